"""The part of a column's shape that is counted on every row, wherever the table lives."""

from dataclasses import dataclass, field

from dq_core.engines.sql import NUMBERS, TIMES
from dq_core.metrics.analyzers.base import ColumnAnalyzer, ColumnsAnalyzer
from dq_core.metrics.plans import Plan, Sql


@dataclass(frozen=True)
class Shape(ColumnAnalyzer):
    """A column's shape, as the suggested checks follow it. Measured alone, it gives the exact counts.

    Args:
        is_key: Also count the distinct values, as a sample seldom holds both copies of a row.
    """

    is_key: bool = field(default=False, compare=False)

    def part_title(self, part: str) -> str:
        return f"Shape({self.column or '*'})" + (f": {part}" if part else "")

    def plan(self, sql: Sql) -> Plan:
        column, kind = sql.filtered(sql.column(self.column)), sql.kind(self.column)
        aggregates = {"present": f"count({column})"}
        if kind in NUMBERS:
            number = sql.number(self.column)
            aggregates |= {"zero": sql.count(f"{number} = 0"), "negative": sql.count(f"{number} < 0")}
            aggregates["mean"] = f"avg({number})"
        elif kind in TIMES:
            aggregates["age"] = f"({sql.now} - max({sql.microseconds(self.column)})) / 1e6"
        if self.is_key:
            aggregates["distinct"] = f"count(DISTINCT {column})"

        def finish(*found: float | None) -> dict[str, float]:
            return {name: value for name, value in zip(aggregates, found, strict=True) if value is not None}

        return Plan(list(aggregates.values()), finish)


@dataclass(frozen=True)
class RepeatedRows(ColumnsAnalyzer):
    """The share of rows that repeat another, among those with a number in a range.

    Copies have the same number, so a range holds both or neither, and a narrow one is quick to group.
    """

    within: tuple[str, float, float] | None = None

    def plan(self, sql: Sql) -> Plan:
        if self.within:
            column, least, most = self.within
            sql.where = f"{sql.number(column)} BETWEEN {least!r} AND {most!r}"
        source = sql.tally([sql.column(name) for name in self.columns])
        return Plan(
            ["count(n)", "sum(n)"],
            lambda distinct, rows: {"repeats": 1 - distinct / rows} if rows else {},
            source,
        )
