"""DuckDB relations."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import duckdb
import pyarrow as pa

from dq_core.engines.local import LocalFrame
from dq_core.engines.local.arrow import ArrowFrame, replace_columns
from dq_core.engines.local.table import INPUT, LocalTable, Result
from dq_core.engines.protocol import Compute
from dq_core.engines.ranges import Range
from dq_core.engines.sql import SqlTable


class DuckDBFrame(LocalFrame):
    """Streams, but for ``extend``: a relation may give its rows in another order each time."""

    def __init__(self, native: Any) -> None:
        super().__init__(native, native.columns)

    def count(self) -> int:
        return int(self.native.aggregate("count(*)").fetchall()[0][0])

    def table(self, columns: Sequence[str]) -> pa.Table:
        return pa.table(self._select(columns))

    def batches(self, columns: Sequence[str], rows: int) -> Iterable[pa.RecordBatch]:
        return self._select(columns).to_arrow_reader(rows)

    def attach(self, added: pa.Table) -> Any:
        return duckdb.from_arrow(replace_columns(self.table(self.columns), added))

    def split_by_null(self, column: str, dropped: Sequence[str]) -> tuple[Any, Any]:
        nulls, others = (self.native.filter(f"{column} {test}") for test in ("IS NULL", "IS NOT NULL"))
        return nulls.project(f"* EXCLUDE ({', '.join(dropped)})"), others

    def _sql(self) -> SqlTable:
        return _RelationTable(self)

    def _within(self, range_: Range) -> Any:
        rows = self.native.filter(range_.condition(self.sql))
        is_float = self.sql.kind(range_.column) == "float"
        return rows.filter(f"NOT isnan({self.sql.reference(range_.column)})") if is_float else rows

    def _extend(self, columns: Sequence[str], compute: Compute, added: pa.Schema) -> Any:
        return duckdb.from_arrow(ArrowFrame(self.table(self.columns)).extend(columns, compute, added))

    def _select(self, columns: Sequence[str]) -> Any:
        return self.native.project(", ".join(f"#{self.columns.index(name) + 1}" for name in columns))


class _RelationTable(LocalTable):
    """A relation runs on its own connection, where its data is."""

    def __init__(self, frame: DuckDBFrame) -> None:
        super().__init__(frame.columns)
        self._frame = frame.native
        self._schema = pa.table(self._frame.limit(0)).schema

    def arrow_type(self, column: str) -> pa.DataType:
        return self._schema.field(column).type

    def _input(self, columns: list[str]) -> Any:
        chosen = (f"#{self.columns.index(name) + 1} AS c{index}" for index, name in enumerate(columns))
        return self._frame.project(", ".join(chosen))

    def _run(self, columns: list[str], statement: str, read: Callable[[Any], Result]) -> Result:
        return read(self._input(columns).query(INPUT, statement))
