"""DuckDB's SQL, for its own tables and for every local frame."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, ClassVar

import duckdb
import pyarrow as pa

from dq_core.engines.dialects.base import FINITE, MOMENTS
from dq_core.engines.dialects.columns import Column, retyped
from dq_core.engines.dialects.database import DatabaseDialect, Fault, Part, Run, Session, cancelled_after
from dq_core.engines.kinds import Kind

# By the name of a type: its kind, and how to read it.
_TYPES: dict[str, tuple[Kind, str]] = {
    "U?(TINY|SMALL|BIG)INT|U?INTEGER": ("integer", "{}"),
    "FLOAT|DOUBLE": ("float", "nullif({}, 'NaN')"),
    r"DECIMAL\([\d, ]+\)|HUGEINT": ("decimal", "{}"),
    "UHUGEINT|BIGNUM|VARINT": ("float", "CAST({} AS DOUBLE)"),
    "VARCHAR": ("text", "{}"),
    r"UUID|JSON|ENUM\(.*\)": ("text", "CAST({} AS VARCHAR)"),
    "BOOLEAN": ("boolean", "{}"),
    "DATE": ("date", "{}"),
    "TIMESTAMP(_[MN]?S)?": ("timestamp", "{}"),
    "TIMESTAMP WITH TIME ZONE": ("zoned timestamp", "{}"),
    "TIMESTAMPTZ_NS": ("zoned timestamp", "CAST({} AS TIMESTAMPTZ)"),
}


class DuckDB(DatabaseDialect):
    name = "duckdb"
    most_expressions = 10_000
    inlined = "NOT MATERIALIZED"
    functions: ClassVar = (
        FINITE
        | MOMENTS
        | {
            "quantiles": "quantile_cont({0}, [{1}])",
            # DuckDB's own sketch is slower than the exact answer.
            "approx_quantiles": "quantile_disc({0}, [{1}])",
            "collect": "array_agg({0}) FILTER (WHERE {1})",
            "centred": "{0} - any_value({0}) OVER (PARTITION BY {1})",
            "matches": "regexp_matches({0}, {1})",
            "microseconds of date": "epoch_us({0})",
            "microseconds of timestamp": "epoch_us({0})",
            "microseconds of zoned timestamp": "epoch_us({0})",
            "wall_clock": "timezone({1}, {0})",
            "instant": "epoch_us(timezone({1}, make_timestamp({0})))",
            "week": "CAST(date_trunc('week', {0}) AS DATE)",
            "month": "CAST(date_trunc('month', {0}) AS DATE)",
            "as timestamp": "CAST({0} AS TIMESTAMP)",
            "as zoned timestamp": "CAST({0} AS TIMESTAMPTZ)",
            "random": "hash(hash(row_number() OVER ()) // 2 + {0}) / pow(2, 64)",
            "position": "row_number() OVER ()",
        }
    )

    def describe(self, parts: Sequence[Part], run: Run) -> tuple[str, list[Column]]:
        table = self.qualified([part.name for part in parts])
        return table, [_column(*row[:2]) for row in run(f"DESCRIBE SELECT * FROM {table}", self.rows)]

    @contextmanager
    def cursor(self, session: Session, statement: str) -> Iterator[Any]:
        connection = session.driver
        # The number stays the same only within a transaction of the user's, which is theirs to end.
        ours = len({connection.execute("SELECT txid_current()").fetchall()[0] for _ in range(2)}) == 2
        if ours:
            connection.execute("BEGIN TRANSACTION READ ONLY")
        try:
            with cancelled_after(session.timeout, connection.interrupt):
                yield connection.sql(statement)
        finally:
            if ours:
                connection.execute("ROLLBACK")

    def fault(self, error: BaseException) -> Fault:
        if isinstance(error, duckdb.BinderException | duckdb.ParserException | duckdb.CatalogException):
            return "statement"
        broken = duckdb.IOException | duckdb.ConnectionException | duckdb.OutOfMemoryException
        return "database" if isinstance(error, broken) else "value"

    def arrow(self, cursor: Any, columns: Sequence[Column]) -> pa.Table:
        return retyped(cursor.to_arrow_table(), columns)


def _column(name: str, type_: str) -> Column:
    known = (found for pattern, found in _TYPES.items() if re.fullmatch(pattern, type_, re.DOTALL))
    kind, reading = next(known, ("other", "{}"))
    return Column(name, kind, reading, pa.timestamp("ns") if type_ == "TIMESTAMP_NS" else None)
