"""Statistics of numbers, lengths and times. Nulls and NaN are left out."""

import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal

from dq_core.errors import ConfigError
from dq_core.metrics.analyzers.base import Aggregation, ColumnAnalyzer, ColumnsAnalyzer
from dq_core.metrics.plans import Plan, Quantiles, Sql


class _Statistic(ColumnAnalyzer):
    aggregate: ClassVar[str]  # {0} is the column as doubles, {1} as it is

    def plan(self, sql: Sql) -> Plan:
        return Plan([self.aggregate.format(sql.number(self.column), sql.exact_number(self.column))])


class Minimum(_Statistic):
    """The least value."""

    aggregate = "min({1})"


class Maximum(_Statistic):
    """The greatest value."""

    aggregate = "max({1})"


class Range(_Statistic):
    """The greatest value less the least."""

    aggregate = "CAST(max({1}) AS DOUBLE) - CAST(min({1}) AS DOUBLE)"


class Sum(_Statistic):
    """The sum, which does not wrap around for large integers."""

    aggregate = "sum({0})"


class Mean(_Statistic):
    """The arithmetic mean."""

    aggregate = "avg({0})"


class Variance(_Statistic):
    """The population variance."""

    aggregate = "var_pop({0})"


class StandardDeviation(_Statistic):
    """The population standard deviation."""

    aggregate = "sqrt(var_pop({0}))"


class _Shape(ColumnAnalyzer):
    def plan(self, sql: Sql) -> Plan:
        number = sql.centred(sql.number(self.column))
        aggregates = [sql.call(type(self).__name__.lower(), number), f"count({number})"]
        return Plan(aggregates, lambda value, count: (value or 0) if count else None)


class Skewness(_Shape):
    """The population skewness; 0 for a constant column."""


class Kurtosis(_Shape):
    """The population excess kurtosis; 0 for a constant column."""


class InterquartileRange(ColumnAnalyzer):
    """The distance between the exact quartiles."""

    def plan(self, sql: Sql) -> Plan:
        quartiles = Quantiles("quantiles", sql.number(self.column), (0.25, 0.75))
        return Plan([quartiles], lambda found: found[1] - found[0] if found else None)


@dataclass(frozen=True)
class ExactQuantile(ColumnAnalyzer):
    """A quantile, interpolated between the two nearest values."""

    quantile: float

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set("quantile", _fraction("quantile", self.quantile))

    def stored_name(self, part: str) -> str:
        return super().stored_name(f"ExactQuantile-{self.quantile}")

    def plan(self, sql: Sql) -> Plan:
        return Plan([Quantiles("quantiles", sql.number(self.column), (self.quantile,))], _first)


@dataclass(frozen=True)
class ApproxQuantile(ColumnAnalyzer):
    """A value of the column whose rank is within ``relative_error`` of the quantile."""

    quantile: float
    relative_error: float = 0.01

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set("quantile", _fraction("quantile", self.quantile))
        self._set("relative_error", _fraction("relative_error", self.relative_error))

    @property
    def labels(self) -> tuple[str, str, str]:
        return "Column", self.column, f"ApproxQuantile-{self.quantile}"

    def plan(self, sql: Sql) -> Plan:
        return Plan([_approximate(sql.number(self.column), [self.quantile], self.relative_error)], _first)


@dataclass(frozen=True)
class ApproxQuantiles(ColumnAnalyzer):
    """Several approximate quantiles. A check follows each as a series of its own."""

    quantiles: Sequence[float]
    relative_error: float = 0.01

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set("quantiles", tuple(_fraction("quantiles", quantile) for quantile in self.quantiles))
        self._set("relative_error", _fraction("relative_error", self.relative_error))
        if not self.quantiles:
            raise ConfigError("ApproxQuantiles needs at least one quantile.")

    def part_title(self, part: str) -> str:
        return f"{self.title} at {part.partition('-')[2]}" if part else self.title

    def plan(self, sql: Sql) -> Plan:
        names = [f"ApproxQuantiles-{quantile}" for quantile in self.quantiles]
        quantiles = _approximate(sql.number(self.column), self.quantiles, self.relative_error)
        return Plan([quantiles], lambda found: dict(zip(names, found or [], strict=False)))


class Correlation(ColumnsAnalyzer):
    """Pearson's correlation of two columns, over the rows that have both; NaN if one is constant."""

    least_columns = most_columns = 2

    def plan(self, sql: Sql) -> Plan:
        # Spark's corr() raises on a constant column in ANSI mode.
        def finish(covariance: float | None, first: float, second: float) -> float | None:
            if covariance is None:
                return None
            return covariance / math.sqrt(first) / math.sqrt(second) if first and second else math.nan

        x, y = map(sql.number, self.columns)
        spreads = [
            f"var_pop(CASE WHEN {other} IS NOT NULL THEN {one} END)" for one, other in ((x, y), (y, x))
        ]
        return Plan([f"covar_pop({x}, {y})", *spreads], finish)


@dataclass(frozen=True)
class RatioOfSums(Aggregation):
    """One column's sum over another's; undefined if the second is 0."""

    numerator: str
    denominator: str

    @property
    def inputs(self) -> tuple[str, ...]:
        return self.numerator, self.denominator

    def plan(self, sql: Sql) -> Plan:
        return Plan(["sum({}) / nullif(sum({}), 0)".format(*map(sql.number, self.inputs))])


@dataclass(frozen=True)
class _Length(ColumnAnalyzer):
    null_behavior: Literal["Ignore", "EmptyString", "Fail"] = "Ignore"

    aggregate: ClassVar[str]
    failed: ClassVar[float]

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.null_behavior not in ("Ignore", "EmptyString", "Fail"):
            raise ConfigError(f"null_behavior is Ignore, EmptyString or Fail, not {self.null_behavior!r}.")

    def plan(self, sql: Sql) -> Plan:
        length = f"length({sql.text(self.column)})"
        if self.null_behavior == "Fail":
            aggregates = [f"{self.aggregate}({length})", sql.count(f"{length} IS NULL")]
            return Plan(aggregates, lambda value, nulls: self.failed if nulls else value)
        if self.null_behavior == "EmptyString":
            length = sql.filtered(f"coalesce({length}, 0)")
        return Plan([f"{self.aggregate}({length})"])


class MinLength(_Length):
    """The shortest text, in code points. A null is ignored, is empty, or (Fail) gives the least float."""

    aggregate, failed = "min", -sys.float_info.max


class MaxLength(_Length):
    """The longest text, in code points. A null is ignored, is empty, or (Fail) gives the largest float."""

    aggregate, failed = "max", sys.float_info.max


class Freshness(ColumnAnalyzer):
    """Seconds from the newest date or timestamp to now. In a check, now is the key's time."""

    def plan(self, sql: Sql) -> Plan:
        return Plan([f"({sql.now} - max({sql.microseconds(self.column)})) / 1e6"])


def _fraction(name: str, value: float) -> float:
    if not (isinstance(value, int | float) and 0 <= value <= 1):
        raise ConfigError(f"{name} must be between 0 and 1, not {value!r}.")
    return float(value)


def _approximate(number: str, at: Sequence[float], relative_error: float) -> Quantiles:
    accuracy = math.ceil(1 / max(relative_error, 1e-9))
    return Quantiles("approx_quantiles", number, tuple(at), accuracy)


def _first(found: Sequence[float] | None) -> float | None:
    return found[0] if found else None
