"""What each field looked like in training, and the scaled inputs that trees and distances read."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from dq_core.rows.fields.base import Seen
from dq_core.rows.fields.contamination import without_contamination
from dq_core.rows.fields.number import Number
from dq_core.rows.fields.schema import Schema
from dq_core.rows.fields.time import Time
from dq_core.rows.fields.trend import Period, Trend, find_trend
from dq_core.rows.state import State, state_of

LARGEST_INPUT = 1e30  # in spreads; it fits a float32
LARGEST_LEVEL = 1e150  # its square fits a double
SMALLEST_SPREAD = 1e-150
CONSTANT_SPREAD = 1e-3  # of a constant's size, or of 1
TREND_ROWS = 30_000


@dataclass(frozen=True)
class Prepared:
    """Some rows, ready for evidence. Every matrix is fields by rows."""

    values: np.ndarray
    missing: np.ndarray
    levels: np.ndarray  # the values less their trend
    inputs: np.ndarray  # standardised levels or codes, without NaN; below them, the null flags
    days: np.ndarray  # from the middle of the training period
    margin: np.ndarray  # by how many days a trend may be off
    ignored: frozenset[int] = frozenset()  # fields whose values are only stand-ins

    def __len__(self) -> int:
        return self.values.shape[1]

    def take(self, rows: np.ndarray | slice) -> "Prepared":
        matrices = (self.values, self.missing, self.levels, self.inputs)
        values, missing, levels, inputs = (np.ascontiguousarray(one[:, rows]) for one in matrices)
        return Prepared(values, missing, levels, inputs, self.days[rows], self.margin[rows], self.ignored)

    def followed_by(self, other: "Prepared") -> "Prepared":
        names = ("values", "missing", "levels", "inputs", "days", "margin")
        values, missing, levels, inputs, days, margin = (
            np.hstack([getattr(self, one), getattr(other, one)]) for one in names
        )
        return Prepared(values, missing, levels, inputs, days, margin)


@dataclass(frozen=True)
class Profile:
    """Arrays with an entry for each field. ``low`` and ``high`` bound the levels, contamination aside."""

    schema: Schema
    rows: int
    nulls: np.ndarray
    centre: np.ndarray
    spread: np.ndarray
    low: np.ndarray
    high: np.ndarray
    counts: tuple[np.ndarray, ...]  # of each code, then of new values, then of nulls
    period: Period | None
    trends: tuple[Trend, ...]

    @classmethod
    def fit(cls, schema: Schema, values: np.ndarray, like: "Profile | None" = None) -> Self:
        """``values`` are in random order. Given a profile that it is ``like``, its trends are kept."""
        period, trends = (like.period, like.trends) if like else _find_trends(schema, values)
        days, size = _days(schema, period, values)[0], len(values)
        centre, spread, low, high = (
            np.zeros(size),
            np.ones(size),
            np.full(size, -np.inf),
            np.full(size, np.inf),
        )
        counts = [np.zeros(0, np.int64)] * size
        moving = {trend.field: trend for trend in trends}
        for index, field in enumerate(schema.fields):
            if field.is_coded:
                codes = np.fmin(values[index], field.codes + 1).astype(int)
                counts[index] = np.bincount(codes, minlength=field.codes + 2)
            elif isinstance(field, Number | Time):
                levels = moving[index].moved(values[index], -days) if index in moving else values[index]
                if len(clean := without_contamination(np.sort(levels[np.abs(levels) < LARGEST_LEVEL]))):
                    low[index], high[index], centre[index] = clean[0], clean[-1], clean[len(clean) // 2]
                    varies = clean[-1] - clean[0] > SMALLEST_SPREAD
                    spread[index] = clean.std() if varies else CONSTANT_SPREAD * max(abs(clean[0]), 1)
        nulls = np.isnan(values).sum(axis=1)
        return cls(schema, values.shape[1], nulls, centre, spread, low, high, tuple(counts), period, trends)

    @cached_property
    def numeric(self) -> list[int]:
        return self.schema.where(Number)

    @cached_property
    def measures(self) -> list[int]:
        """The numbers whose size means something."""
        fields = enumerate(self.schema.fields)
        return [index for index, field in fields if isinstance(field, Number) and not field.is_label]

    @cached_property
    def coded(self) -> list[int]:
        return [at for at, field in enumerate(self.schema.fields) if field.is_coded and not field.optional]

    @cached_property
    def nullable(self) -> list[int]:
        return [index for index in self.schema.learned if self.nulls[index]]

    @cached_property
    def field_of_input(self) -> np.ndarray:
        return np.array([*range(len(self.schema.fields)), *self.nullable])

    @cached_property
    def trending(self) -> dict[int, Trend]:
        """The trends whose middle moves, by field."""
        return {trend.field: trend for trend in self.trends if trend.rate}

    def flag_of(self, field: int) -> int:
        """The input that says whether this field is null."""
        return len(self.schema.fields) + self.nullable.index(field)

    def prepare(self, values: np.ndarray, ignored: frozenset[int] = frozenset()) -> Prepared:
        missing = np.isnan(values)
        days, margin = _days(self.schema, self.period, values)
        levels = values.copy() if self.trends else values
        for trend in self.trends:
            levels[trend.field] = self._levels(trend, values[trend.field], days, margin)
        inputs = np.empty((len(self.field_of_input), values.shape[1]), np.float32)
        with np.errstate(over="ignore"):
            for block in _blocks(*values.shape):
                scaled = inputs[block]
                np.divide(levels[block] - self.centre[block, None], self.spread[block, None], out=scaled)
                np.clip(scaled, -LARGEST_INPUT, LARGEST_INPUT, out=scaled)
                if missing[block].any():
                    np.copyto(scaled, self._null_inputs[block], where=missing[block])
        inputs[len(values) :] = missing[self.nullable]
        return Prepared(values, missing, levels, inputs, days, margin, ignored)

    def on_trend(self, field: int, level: float, days: np.ndarray) -> np.ndarray:
        trend = self.trending.get(field)
        return trend.moved(level, days) if trend else np.full(len(days), level, float)

    def usual_value(self, field: int, days: np.ndarray) -> np.ndarray:
        """The median, on its trend, or the commonest code."""
        counts = self.counts[field]
        return self.on_trend(field, int(counts[:-1].argmax()) if len(counts) else self.centre[field], days)

    def seen(self, batch: Prepared, field: int, rows: np.ndarray) -> Seen:
        low, high = (self.on_trend(field, end[field], batch.days[rows]) for end in (self.low, self.high))
        return Seen(batch.values[field, rows], low, high, self.counts[field])

    def out_of_range(self, batch: Prepared) -> np.ndarray:
        return (batch.levels < self.low[:, None]) | (batch.levels > self.high[:, None])

    def in_range(self, batch: Prepared, field: int) -> np.ndarray:
        levels = batch.levels[field]
        return (levels >= self.low[field]) & (levels <= self.high[field]) & np.isfinite(levels)

    def state(self) -> State:
        return state_of(self, "rows nulls centre spread low high counts period trends")

    @classmethod
    def from_state(cls, state: State, schema: Schema) -> Self:
        period = state["period"] and Period(**state["period"])
        return cls(
            schema, **state | {"period": period, "trends": tuple(Trend(**one) for one in state["trends"])}
        )

    def _levels(self, trend: Trend, values: np.ndarray, days: np.ndarray, margin: np.ndarray) -> np.ndarray:
        """Without the trend, and as much nearer to the usual as the margin allows."""
        centre, low, high = self.centre[trend.field], self.low[trend.field], self.high[trend.field]
        levels = trend.moved(values, -days)
        earlier, later = trend.moved(levels, -margin), trend.moved(levels, margin)
        levels = np.clip(centre, np.minimum(earlier, later), np.maximum(earlier, later))
        down, up = np.outer(trend.widening, margin * (self.period.widening_per_margin if self.period else 0))
        return levels - np.clip(levels - np.clip(levels, low, high), -down, up)

    @cached_property
    def _null_inputs(self) -> np.ndarray:
        return np.array([[max(len(counts) - 1, 0)] for counts in self.counts], np.float32)


def _blocks(fields: int, rows: int) -> list[slice]:
    """Runs of fields that stay in the processor's cache from one step to the next."""
    size = max(1, 16_384 // max(rows, 1))
    return [slice(start, min(start + size, fields)) for start in range(0, fields, size)]


def _find_trends(schema: Schema, values: np.ndarray) -> tuple[Period | None, tuple[Trend, ...]]:
    if schema.clock is None or (period := Period.of(values[schema.clock])) is None:
        return None, ()
    days = period.days(values[schema.clock, :TREND_ROWS])[0]
    order = np.argsort(days, kind="stable")
    found = (find_trend(index, values[index, order], days[order]) for index in schema.where(Number))
    return period, tuple(filter(None, found))


def _days(schema: Schema, period: Period | None, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if period is None:
        return np.zeros(values.shape[1]), np.zeros(values.shape[1])
    return period.days(values[schema.clock])
