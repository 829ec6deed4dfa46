"""What each field looked like in training, and the scaled inputs that trees read."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dq_core.rows.schema import Kind, Schema
from dq_core.rows.trend import WIDENING_PER_DOUBT, Period, find_period, find_trend

LARGEST = 1e30  # an input, in spreads; it fits a float32
DIRT_SHARE = 0.01  # at each end of a column
DIRT_GAP = 4.0


@dataclass(frozen=True)
class Prepared:
    """One batch. Every matrix is fields by rows; ``inputs`` has the null flags below the fields."""

    values: np.ndarray
    missing: np.ndarray
    levels: np.ndarray  # the values less their trend
    inputs: np.ndarray
    days: np.ndarray
    doubt: np.ndarray  # by how many days a trend may be off

    def __len__(self) -> int:
        return self.values.shape[1]


@dataclass(frozen=True)
class Profile:
    """Arrays with an entry for each field. ``low`` and ``high`` bound the levels, dirt aside."""

    schema: Schema
    rows: int
    nulls: np.ndarray
    centre: np.ndarray
    spread: np.ndarray
    low: np.ndarray
    high: np.ndarray
    slope: np.ndarray
    widening: np.ndarray  # fields by the two ends: how far each moves outwards in a day
    period: Period | None
    counts: tuple[np.ndarray, ...]  # of each code, then of new values, then of nulls

    @cached_property
    def numeric(self) -> list[int]:
        return [index for index, field in enumerate(self.schema.fields) if field.is_numeric]

    @cached_property
    def measures(self) -> list[int]:
        return [index for index in self.numeric if not self.schema.fields[index].is_label]

    @cached_property
    def coded(self) -> list[int]:
        return self.schema.learned(Kind.CATEGORY, Kind.CYCLE)

    @cached_property
    def nullable(self) -> list[int]:
        kinds = self.schema.learned(Kind.NUMBER, Kind.BOOLEAN, Kind.CATEGORY, Kind.TIME)
        return [index for index in kinds if self.nulls[index]]

    @cached_property
    def field_of_input(self) -> np.ndarray:
        return np.array([*range(len(self.schema.fields)), *self.nullable])

    @cached_property
    def moves(self) -> bool:
        return bool(self.slope.any() or self.widening.any())

    def flag_of(self, field: int) -> int:
        """The input that says whether this field is null."""
        return len(self.schema.fields) + self.nullable.index(field)

    def prepare(self, values: np.ndarray) -> Prepared:
        missing = np.isnan(values)
        days, doubt = _days(self.schema, self.period, values)
        levels = values.copy() if self.moves else values
        for field in np.flatnonzero(self.slope):
            levels[field] -= self.slope[field] * days
            slack = abs(self.slope[field]) * doubt
            levels[field] -= np.clip(levels[field] - self.centre[field], -slack, slack)
        for field in np.flatnonzero(self.widening.any(axis=1)):
            down, up = np.outer(self.widening[field], WIDENING_PER_DOUBT * doubt)
            beyond = levels[field] - np.clip(levels[field], self.low[field], self.high[field])
            levels[field] -= np.clip(beyond, -down, up)
        inputs = np.empty((len(self.field_of_input), values.shape[1]), np.float32)
        scaled = inputs[: len(values)]
        with np.errstate(over="ignore"):
            np.divide(levels - self.centre[:, None], self.spread[:, None], out=scaled, casting="same_kind")
        np.clip(scaled, -LARGEST, LARGEST, out=scaled)
        np.copyto(scaled, self._null_inputs, where=missing)
        inputs[len(values) :] = missing[self.nullable]
        return Prepared(values, missing, levels, inputs, days, doubt)

    def usual_value(self, field: int, days: np.ndarray) -> np.ndarray:
        """The median, on its trend, or the commonest code."""
        counts = self.counts[field]
        return (counts[:-1].argmax() if len(counts) else self.centre[field]) + self.slope[field] * days

    def out_of_range(self, batch: Prepared) -> np.ndarray:
        return (batch.levels < self.low[:, None]) | (batch.levels > self.high[:, None])

    @cached_property
    def _null_inputs(self) -> np.ndarray:
        return np.array([[max(len(counts) - 1, 0)] for counts in self.counts], np.float32)


def fit_profile(schema: Schema, values: np.ndarray) -> Profile:
    size = len(values)
    period = None if schema.clock is None else find_period(values[schema.clock])
    days, _ = _days(schema, period, values)
    centre, spread, slope, widening = np.zeros(size), np.ones(size), np.zeros(size), np.zeros((size, 2))
    low, high = np.full(size, -np.inf), np.full(size, np.inf)
    counts = [np.zeros(0, np.int64)] * size
    for index, field in enumerate(schema.fields):
        if field.is_coded:
            codes = np.nan_to_num(values[index], nan=field.known_codes + 1).astype(int)
            counts[index] = np.bincount(codes, minlength=field.known_codes + 2)
        elif field.is_numeric or field.kind == Kind.TIME:
            if period and field.is_numeric:
                slope[index], widening[index] = find_trend(values[index], days)
            levels = values[index] - slope[index] * days
            clean = without_dirt(np.sort(levels[np.abs(levels) < 1e150]))
            if len(clean):
                low[index], high[index], centre[index] = clean[0], clean[-1], clean[len(clean) // 2]
                spread[index] = clean.std() if np.ptp(clean) else max(abs(clean[0]) * 1e-3, 1e-3)
    nulls = np.isnan(values).sum(axis=1)
    return Profile(
        schema, values.shape[1], nulls, centre, spread, low, high, slope, widening, period, tuple(counts)
    )


def without_dirt(ordered: np.ndarray) -> np.ndarray:
    """Drop the few values at either end that stand apart from all the others."""
    if len(ordered) < 50:
        return ordered
    middle = ordered[len(ordered) // 2]
    steps = np.diff(ordered)
    step = steps[steps > 0].min(initial=np.inf)
    # Where most values are the same, such as zero, the few others are not dirt for that alone.
    others = np.count_nonzero(ordered != middle)
    most = math.ceil(DIRT_SHARE * min(len(ordered), 2 * int(others)))
    lowest, highest = ordered[: most + 1][::-1], ordered[-most - 1 :]
    below, above = _past_gap(middle - lowest, step), _past_gap(highest - middle, step)
    if lowest[0] > 0 and (past := _past_gap(1 / (np.maximum(lowest, 0) + step), 0)):
        # A positive column is bounded by zero, so its gaps show as ratios. Zero itself is natural.
        usual_gap = np.diff(np.unique(ordered[past:])[:10]).max(initial=step)
        if ordered[past] - ordered[past - 1] > 2 * usual_gap and ordered[past - 1] != 0:
            below = max(below, past)
    elif lowest[0] == 0 and np.count_nonzero(ordered == 0) > 20 * np.count_nonzero(lowest < 0):
        below = int(np.sum(lowest < 0))
    return ordered[below : len(ordered) - above]


def _past_gap(distances: np.ndarray, step: float) -> int:
    """How many of the rising distances lie past the first gap."""
    gaps = np.flatnonzero((distances[1:] > DIRT_GAP * (distances[:-1] + step)) & (distances[:-1] > 0))
    return len(distances) - 1 - int(gaps[0]) if len(gaps) else 0


def _days(schema: Schema, period: Period | None, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if period is None:
        return np.zeros(values.shape[1]), np.zeros(values.shape[1])
    return period.days(values[schema.clock])
