"""Evidence against a cell by itself: null, new, out of range, or finer than any value seen.

Evidence, here and in the other parts of the default detector, is in odds: how much more likely the
cell is if it is faulty than if it is good. Ordinary cells stay around or below 1.
"""

from dataclasses import dataclass

import numpy as np

from dq_core.columns.cells import SECONDS_PER_DAY
from dq_core.rows.profile import Prepared, Profile
from dq_core.rows.schema import Kind

FEW_VALUES = 20
FEW_FRACTIONS = 64
PLAUSIBLE_TIME = 20 * 365 * SECONDS_PER_DAY  # either side of training; farther is a placeholder date
NEVER_SEEN = 0.02  # counts as seen this many times
RANGE_POWER = 1.7
RANGE_WEIGHT = 0.07
NULL_WEIGHT = 0.3
NEW_WEIGHT = 0.5


@dataclass(frozen=True)
class NumberShape:
    """The values that one numeric field takes."""

    field: int
    widths: tuple[float, float]  # of the lowest and of the highest values
    outside_odds: tuple[float, float]
    decimals: int | None
    finer_odds: float
    few_values: np.ndarray  # all of them, if they are few
    new_value_odds: float

    def too_fine(self, values: np.ndarray) -> np.ndarray:
        return np.zeros(len(values), bool) if self.decimals is None else _too_fine(values, self.decimals)

    def is_new(self, values: np.ndarray) -> np.ndarray:
        if not len(self.few_values):
            return np.zeros(len(values), bool)
        nearest = self.few_values[np.searchsorted((self.few_values[1:] + self.few_values[:-1]) / 2, values)]
        return np.abs(values - nearest) > 2e-7 * np.abs(nearest)


@dataclass(frozen=True)
class Rarity:
    profile: Profile
    null_odds: np.ndarray
    shapes: tuple[NumberShape, ...]
    code_odds: tuple[np.ndarray, ...]  # by field and code; a yes-or-no field has the codes 0 and 1

    def odds(self, batch: Prepared) -> np.ndarray:
        odds = batch.missing * self.null_odds[:, None]
        for field, table in enumerate(self.code_odds):
            if len(table):
                odds[field] += table.take(batch.inputs[field].astype(np.intp))
        outside = self.profile.out_of_range(batch)
        for shape in self.shapes:
            values, row = batch.values[shape.field], odds[shape.field]
            row[shape.too_fine(values)] += shape.finer_odds
            row[shape.is_new(values)] += shape.new_value_odds
            if len(rows := np.flatnonzero(outside[shape.field])):
                row[rows] += self._range_odds(shape, batch.levels[shape.field, rows])
        for field in self.profile.schema.where(Kind.TIME):
            low, high = self.profile.low[field] - PLAUSIBLE_TIME, self.profile.high[field] + PLAUSIBLE_TIME
            if len(rows := np.flatnonzero((batch.values[field] < low) | (batch.values[field] > high))):
                odds[field, rows] += self.profile.rows / NEVER_SEEN
                if field == self.profile.schema.clock:  # The other times are not to blame for their gaps.
                    for gap in self.profile.schema.where(Kind.GAP):
                        odds[gap, rows] = 0
        return odds

    def _range_odds(self, shape: NumberShape, levels: np.ndarray) -> np.ndarray:
        low, high = self.profile.low[shape.field], self.profile.high[shape.field]
        levels = np.clip(levels, -1e300, 1e300)
        side = (levels > high).astype(int)
        beyond = np.log(np.where(side, levels - high, low - levels)) - np.log(np.take(shape.widths, side))
        if low >= 0 and not self.profile.slope[shape.field]:
            beyond = np.where(levels < 0, np.maximum(beyond, 2.0), beyond)
        steep = beyond + (RANGE_POWER - 1) * np.logaddexp(0, beyond)
        return np.take(shape.outside_odds, side) * np.exp(soften(steep))


def soften(log_odds: np.ndarray) -> np.ndarray:
    """Keep huge odds in order without letting them overflow."""
    return np.minimum(log_odds, 30) + np.log1p(np.maximum(log_odds - 30, 0))


def fit_rarity(profile: Profile, batch: Prepared) -> Rarity:
    schema, rows = profile.schema, profile.rows
    null_odds = NULL_WEIGHT * rows / (profile.nulls + NEVER_SEEN)
    null_odds[schema.where(Kind.CYCLE, Kind.GAP)] = 0  # the timestamp itself answers for these
    code_odds = [np.zeros(0)] * len(schema.fields)
    for index, field in enumerate(schema.fields):
        if field.is_coded and field.cycle != "month":
            code_odds[index] = _code_odds(profile.counts[index], field.arrival_share)
        elif field.kind == Kind.SPELLING:
            odd = schema.fields[index - 1].spellings.odd_among_others() & (
                profile.counts[index - 1][:-2] == 1
            )
            times_seen = odd.sum() + batch.values[index].sum()
            code_odds[index] = np.array([0, NEW_WEIGHT * rows / (times_seen + NEVER_SEEN)])
        elif field.kind in (Kind.RESTATEMENT, Kind.FORM):
            code_odds[index] = np.array([0, rows / (np.nansum(batch.values[index]) + NEVER_SEEN)])
    shapes = tuple(_fit_shape(profile, batch, field) for field in profile.numeric)
    return Rarity(profile, null_odds, shapes, tuple(code_odds))


def _code_odds(counts: np.ndarray, arrival_share: float) -> np.ndarray:
    known, total = counts[:-2], counts.sum()
    # Good and Turing: new values turn up about as often as values that were seen once.
    new = NEW_WEIGHT * total / max(np.sum(known == 1) + counts[-2] + NEVER_SEEN, arrival_share * total)
    rare = np.minimum(0.05 * total / max(np.count_nonzero(known), 1) / np.maximum(known, 1), new)
    return np.array([*np.where(known > 0, rare, new), new, 0])


def _fit_shape(profile: Profile, batch: Prepared, field: int) -> NumberShape:
    low, high, spread = profile.low[field], profile.high[field], profile.spread[field]
    levels = batch.levels[field]
    inside = (levels >= low) & (levels <= high) & np.isfinite(levels)
    values, ordered = batch.values[field, inside], np.sort(levels[inside])
    size = len(ordered)
    if not size:
        return NumberShape(field, (1.0, 1.0), (0.0, 0.0), None, 0.0, np.zeros(0), 0.0)
    distinct, counts = np.unique(values, return_counts=True)

    decimals = next((d for d in range(5) if np.mean(_too_fine(values, d)) <= 0.002), None)
    if decimals and len(distinct) < 10:
        decimals = None  # too few values to tell
    finer = 0 if decimals is None else np.sum(_too_fine(values, decimals))
    step = 0 if decimals is None or len(distinct) == 1 else 10.0**-decimals
    is_label, occasions = profile.schema.fields[field].is_label, profile.schema.fields[field].occasions
    least_width = spread * (1 if is_label else 0.02)
    edge = min(max(10, size // 200), size - 1)
    widths = np.maximum([ordered[edge] - low, high - ordered[-edge - 1]], max(least_width, step / 2))
    draws = occasions or size  # a value that all rows of a day share was drawn only once
    outside = RANGE_WEIGHT * draws / np.sqrt(1 + np.array([np.sum(levels < low), np.sum(levels > high)]))
    is_few = len(distinct) <= min(FEW_VALUES if decimals == 0 else FEW_FRACTIONS, draws / 5)
    return NumberShape(
        field=field,
        widths=(float(widths[0]), float(widths[1])),
        outside_odds=(float(outside[0]), float(outside[1])),
        decimals=decimals,
        finer_odds=float(NEW_WEIGHT * size / (finer + NEVER_SEEN)),
        few_values=distinct if is_few and not profile.slope[field] else np.zeros(0),
        new_value_odds=float(0.08 * NEW_WEIGHT * size / (np.sum(counts == 1) + NEVER_SEEN * len(distinct))),
    )


def _too_fine(values: np.ndarray, decimals: int) -> np.ndarray:
    with np.errstate(invalid="ignore", over="ignore"):
        steps = values * 10.0**decimals
        # The margin lets a value pass that went through a float32.
        return np.abs(steps - np.rint(steps)) > 1e-4 + 2e-7 * np.abs(steps)
