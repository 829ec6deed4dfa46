"""Metrics of how often values occur. Those on the same columns and filter share one grouping.

But for the histogram, they leave out the rows on which all of their columns are null.
"""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from dq_core.errors import ConfigError
from dq_core.metrics.analyzers.base import Analyzer, ColumnAnalyzer, ColumnsAnalyzer
from dq_core.metrics.plans import Plan, Sql, Value, as_text, ratio, zero_if_none

_ROWS, _DISTINCT, _UNIQUE = "sum(n)", "count(n)", "count(CASE WHEN n = 1 THEN 1 END)"
_SKETCH_BUCKETS = 1 << 16
_RATIO = "Histogram.ratio."


def _tally(analyzer: Analyzer, sql: Sql, *extras: str) -> str:
    return sql.tally([sql.column(name) for name in analyzer.inputs or sql.table.columns], *extras)


class CountDistinct(ColumnsAnalyzer):
    """The number of distinct values."""

    unit = "count"

    def plan(self, sql: Sql) -> Plan:
        return Plan([_DISTINCT], zero_if_none, _tally(self, sql))


class Distinctness(ColumnsAnalyzer):
    """Distinct values over rows."""

    unit = "share"

    def plan(self, sql: Sql) -> Plan:
        return Plan([_DISTINCT, _ROWS], ratio, _tally(self, sql))


class Uniqueness(ColumnsAnalyzer):
    """Values that occur once, over rows."""

    unit = "share"

    def plan(self, sql: Sql) -> Plan:
        return Plan([_UNIQUE, _ROWS], ratio, _tally(self, sql))


class UniqueValueRatio(ColumnsAnalyzer):
    """Values that occur once, over distinct values."""

    unit = "share"

    def plan(self, sql: Sql) -> Plan:
        return Plan([_UNIQUE, _DISTINCT], ratio, _tally(self, sql))


@dataclass(frozen=True)
class DuplicateRowCount(ColumnsAnalyzer):
    """The number of rows that have a copy, in these columns or in all."""

    columns: str | Sequence[str] = ()

    unit = "count"
    least_columns = 0

    @property
    def labels(self) -> tuple[str, str, str]:
        return super().labels if self.columns else ("Multicolumn", "", "DuplicateRowCount")

    def plan(self, sql: Sql) -> Plan:
        return Plan([f"{_ROWS} - {_UNIQUE}"], zero_if_none, _tally(self, sql))


class Entropy(ColumnAnalyzer):
    """Shannon's entropy, in nats."""

    def plan(self, sql: Sql) -> Plan:
        entropy = f"CASE WHEN {_DISTINCT} = 1 THEN 0 ELSE ln({_ROWS}) - sum(n * ln(n)) / {_ROWS} END"
        return Plan([entropy], source=_tally(self, sql))


class MutualInformation(ColumnsAnalyzer):
    """What one column says about another, in nats."""

    least_columns = most_columns = 2

    def plan(self, sql: Sql) -> Plan:
        def finish(rows: int | None, paired: int | None, terms: float) -> float | None:
            return (terms + paired * math.log(rows)) / rows if rows and paired else None

        margins = [f"sum(count(*)) OVER (PARTITION BY {{group}}, v{side}) AS n{side}" for side in (0, 1)]
        paired = "CASE WHEN v0 IS NOT NULL AND v1 IS NOT NULL THEN n END"
        aggregates = [_ROWS, f"sum({paired})", f"sum({paired} * (ln(n) - ln(n0) - ln(n1)))"]
        return Plan(aggregates, finish, _tally(self, sql, *margins))


class ApproxCountDistinct(ColumnAnalyzer):
    """About the number of distinct values, in fixed memory: within 1% locally, and 5% on Spark."""

    unit = "count"

    def plan(self, sql: Sql) -> Plan:
        column = sql.column(self.column)
        if "approx_count_distinct" in sql.table.functions:
            return Plan([sql.call("approx_count_distinct", sql.filtered(column))], zero_if_none)

        # DuckDB's own sketch is off by 13% or so, which would hide incidents. This one keeps each
        # bucket's least hash, and takes the likeliest count given those.
        def finish(filled: int | None, gaps: float) -> int:
            return round(_SKETCH_BUCKETS * filled / (gaps + _SKETCH_BUCKETS - filled)) if filled else 0

        hashed = f"CASE WHEN {column} IS NOT NULL THEN hash({column}) END"
        source = sql.tally([f"{hashed} & {_SKETCH_BUCKETS - 1}"], "min(carried) AS least", carried=hashed)
        return Plan([_DISTINCT, "sum(least / pow(2, 64))"], finish, source)


class _Distribution(ColumnAnalyzer):
    """Counts and shares by category. A check follows each category's share."""

    unit = "share"

    @property
    def labels(self) -> tuple[str, str, str]:
        return "Column", self.column, "Histogram"

    def part_title(self, part: str) -> str | None:
        if not part.startswith(_RATIO):
            return None if part else self.title
        title = f"Share of {part.removeprefix(_RATIO)!r} in {self.column}"
        return f"{title} where {self.where}" if self.where else title

    @staticmethod
    def _flatten(counts: Mapping[str, int], bins: int, rows: int) -> dict[str, float]:
        values: dict[str, float] = {"Histogram.bins": bins}
        for category, count in counts.items():
            values[f"Histogram.abs.{category}"] = count
            values[_RATIO + category] = count / rows if rows else math.nan
        if tail := rows - sum(counts.values()):
            values["Histogram.tailCount"] = tail
        return values


@dataclass(frozen=True)
class Histogram(_Distribution):
    """The commonest values, as text. Null is ``NullValue``."""

    max_detail_bins: int = 1000

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (isinstance(self.max_detail_bins, int) and 1 <= self.max_detail_bins <= 1000):
            raise ConfigError(f"max_detail_bins must be from 1 to 1000, not {self.max_detail_bins!r}.")

    def plan(self, sql: Sql) -> Plan:
        def finish(values: Any, sizes: Any, nulls: int | None, bins: int | None, rows: int | None) -> Value:
            counts = Counter({"NullValue": nulls} if nulls else {})
            for value, size in zip(values or [], sizes or [], strict=True):
                counts[as_text(value)] += size
            commonest_first = dict(sorted(counts.items(), key=lambda item: (-item[1], item[0])))
            return self._flatten(commonest_first, bins or 0, rows or 0)

        rank = "row_number() OVER (PARTITION BY {group} ORDER BY count(*) DESC, v0 NULLS LAST) AS place"
        top = f"place <= {self.max_detail_bins}"
        lists = [sql.call("collect", each, f"{top} AND v0 IS NOT NULL", "place") for each in ("v0", "size")]
        nulls = f"sum(CASE WHEN {top} AND v0 IS NULL THEN size END)"
        return Plan(
            [*lists, nulls, "count(*)", "sum(size)"], finish, sql.tally([sql.category(self.column)], rank)
        )


class DataType(_Distribution):
    """What the values look like: Boolean, Fractional, Integral, String, or Unknown for null."""

    def plan(self, sql: Sql) -> Plan:
        def finish(*found: int | None) -> dict[str, float]:
            rows, present, *typed = (count or 0 for count in found)
            counts = dict(zip(patterns, typed, strict=True))
            return self._flatten(
                counts | {"Unknown": rows - present, "String": present - sum(typed)}, 5, rows
            )

        patterns = {
            "Boolean": "true|false",
            "Fractional": r"[-+]? ?\d+(\.\d+|(\.\d+)?[Ee][-+]?\d+)",
            "Integral": r"[-+]? ?\d+",
        }
        text = f"CAST({sql.column(self.column)} AS STRING)"
        tests = [sql.call("matches", text, sql.table.literal(rf"^({each})\z")) for each in patterns.values()]
        return Plan([sql.count(), sql.count(f"{text} IS NOT NULL"), *map(sql.count, tests)], finish)
