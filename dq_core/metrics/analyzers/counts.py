"""Counts and shares of rows."""

from dataclasses import dataclass

from dq_core.metrics.analyzers.base import Aggregation, ColumnAnalyzer
from dq_core.metrics.plans import Plan, Sql, ratio, zero_if_none


@dataclass(frozen=True)
class Size(Aggregation):
    """The number of rows."""

    unit = "count"

    def plan(self, sql: Sql) -> Plan:
        return Plan([sql.count()], zero_if_none)


class Completeness(ColumnAnalyzer):
    """The share of rows on which the column is neither null nor NaN."""

    unit = "share"

    def plan(self, sql: Sql) -> Plan:
        return Plan([f"count({sql.filtered(sql.column(self.column))})", sql.count()], ratio)


class ZerosCount(ColumnAnalyzer):
    """The number of values that are 0."""

    unit = "count"

    def plan(self, sql: Sql) -> Plan:
        return Plan([sql.count(f"{sql.number(self.column)} = 0")], zero_if_none)


@dataclass(frozen=True)
class Compliance(Aggregation):
    """The share of rows on which a Spark SQL condition is true. ``instance`` is its label."""

    instance: str
    predicate: str

    unit = "share"

    @property
    def labels(self) -> tuple[str, str, str]:
        return "Column", self.instance, "Compliance"

    def plan(self, sql: Sql) -> Plan:
        return Plan([sql.count(sql.table.translate(self.predicate)), sql.count()], ratio)


@dataclass(frozen=True)
class PatternMatch(ColumnAnalyzer):
    """The share of rows in which a regular expression is found. Nulls count against it."""

    pattern: str

    unit = "share"

    def plan(self, sql: Sql) -> Plan:
        found = sql.call("matches", sql.text(self.column), sql.table.literal(self.pattern))
        return Plan([sql.count(found), sql.count()], ratio)
