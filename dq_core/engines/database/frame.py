"""A table in a database as a frame: SQL runs there, and one bounded sample serves all that needs rows."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import pyarrow as pa

from dq_core.engines.database import DatabaseTable
from dq_core.engines.database.table import RemoteTable, describe
from dq_core.engines.dialects.columns import Column
from dq_core.engines.local.arrow import ArrowFrame
from dq_core.engines.periods import Overview
from dq_core.engines.protocol import Compute, Frame, Summary
from dq_core.engines.ranges import Range
from dq_core.errors import LimitError

_SEED = 0


class DatabaseFrame(Frame):
    """Remembers the columns, the count and the sample, so it is good for one check."""

    sample_limit: int
    sql: RemoteTable

    def __init__(self, native: DatabaseTable, part: RemoteTable | None = None) -> None:
        self.native, self.sample_limit, self._part = native, native.sample_rows, part
        self._count: int | None = None

    def __repr__(self) -> str:
        return repr(self.native)

    @cached_property
    def columns(self) -> list[str]:  # type: ignore[override]
        return list(self.sql.columns)

    def count(self) -> int:
        """A part is counted by fetching its sample, which is seldom left unused."""
        if self._count is None and self.sql.conditions:
            self._sample.count()
        if self._count is None:
            self._count = int(self.sql.query("SELECT count(*) FROM t")[0][0])
        return self._count

    def overview(self, *arguments: Any, **options: Any) -> Overview:
        overview = super().overview(*arguments, **options)
        self._count = overview.rows
        return overview

    def collect(self) -> pa.Table:
        """Never a sample: what returns every row must not drop some unseen."""
        if self.count() > self.sample_limit:
            raise LimitError(
                f"This returns every row, and {self.native.name} has {self.count():,}, more than the "
                f"{self.sample_limit:,} that may be fetched. Give sql_table a larger sample_rows, or leave "
                "the rows in the database: model.check judges a sample, and count_offenders counts what "
                "breaks a rule."
            )
        return self._sample.native

    def sample(self, columns: Sequence[str], rows: int, seed: int) -> pa.Table:
        return self._sample.sample(columns, rows, seed)

    def sample_groups(
        self, columns: Sequence[str], by: Sequence[str], fraction: float, least: int, seed: int
    ) -> pa.Table:
        fetched = self._sample.count()
        return self._sample.sample_groups(columns, by, fraction * self.count() / max(fetched, 1), least, seed)

    def extend(
        self,
        columns: Sequence[str],
        compute: Compute,
        added: pa.Schema,
        conditions: Mapping[str, str] | None = None,
    ) -> pa.Table:
        return ArrowFrame(self.collect()).extend(columns, compute, added, conditions)

    def summarise(
        self,
        columns: Sequence[str],
        summarise: Callable[[pa.RecordBatch, int | None], Summary],
        merge: Callable[[Summary, Summary], Summary],
    ) -> Summary | None:
        return self._sample.summarise(columns, lambda batch, _: summarise(batch, None), merge)

    def where(self, condition: str) -> "DatabaseFrame":
        return self._narrowed(self.sql.translate(condition))

    def split_by_null(self, column: str, dropped: Sequence[str]) -> tuple[Any, Any]:
        return ArrowFrame(self.collect()).split_by_null(column, dropped)

    def _sql(self) -> RemoteTable:
        return self._part or RemoteTable(self.native, describe(self.native))

    def _within(self, range_: Range) -> "DatabaseFrame":
        return self._narrowed(range_.condition(self.sql))

    def _narrowed(self, condition: str) -> "DatabaseFrame":
        part = RemoteTable(self.native, self.sql.described, (*self.sql.conditions, condition))
        return DatabaseFrame(self.native, part)

    @cached_property
    def _sample(self) -> ArrowFrame:
        """Every row draws a number, and the lowest win. The same statement counts the rows."""
        sql, most = self.sql, self.sample_limit
        names = ", ".join(map(sql.fetchable, self.columns))
        total = "(SELECT count(*) FROM t)" if self._count is None else str(self._count)
        drawn = (
            f"SELECT *, {sql.call('random', _SEED)} AS dq_draw, {sql.call('position')} AS dq_position FROM t"
        )
        # Rows with no chance of winning are dropped before the sort.
        likely = f"dq_draw * {total} < {most + 6 * most**0.5 + 10:.0f}"
        extras = [Column("dq_position", "integer"), Column("dq_total", "integer")]
        rows = sql.read(
            f"SELECT {names}, dq_position, {total} FROM ({drawn}) "
            f"WHERE {likely} ORDER BY dq_draw LIMIT {most}",
            [*sql.described.columns.values(), *extras],
        )
        self._count = rows["dq_total"][0].as_py() if len(rows) == most else len(rows)
        return ArrowFrame(rows.sort_by("dq_position").select(self.columns))
