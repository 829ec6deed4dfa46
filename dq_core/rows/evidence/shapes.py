"""The values that a number takes: how its range ends, its decimals, and whether it has only a few."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from dq_core.rows.fields.number import FLOAT32_ERROR, Number
from dq_core.rows.fields.profile import Prepared, Profile
from dq_core.rows.state import State, state_of

NEVER_SEEN = 0.02  # what training never saw counts as seen this many times
NOVELTY_WEIGHT = 0.5  # of the odds against a category, a spelling or a decimal place that is new
NEW_NUMBER_WEIGHT = 0.04
RANGE_WEIGHT = 0.07

FEW_WHOLE_NUMBERS = 20
FEW_FRACTIONS = 64
ROWS_PER_FEW_VALUE = 5
MOST_DECIMALS = 4
MOST_FINER = 0.002  # of the values may have more decimals than their column
LEAST_TO_TELL_DECIMALS = 10  # distinct values
EDGE_SHARE, LEAST_EDGE = 0.005, 10  # the values at either end whose width is the unit beyond it
LEAST_WIDTH = 0.02  # of the spread


@dataclass(frozen=True)
class NumberShape:
    field: int
    widths: tuple[float, float]  # of the lowest and of the highest values
    outside_odds: tuple[float, float]  # of a value that lies one such width outside the range
    decimals: int | None
    finer_odds: float
    few_values: np.ndarray  # all of them, if they are few
    new_value_odds: float

    @classmethod
    def fit(cls, profile: Profile, batch: Prepared, index: int) -> Self:
        field, levels, inside = (
            profile.schema.fields[index],
            batch.levels[index],
            profile.in_range(batch, index),
        )
        assert isinstance(field, Number)
        values, ordered = batch.values[index, inside], np.sort(levels[inside])
        if not (size := len(ordered)):
            return cls(index, (1.0, 1.0), (0.0, 0.0), None, 0.0, np.zeros(0), 0.0)
        counts = np.diff(np.flatnonzero(np.concatenate([[True], ordered[1:] != ordered[:-1], [True]])))
        decimals, finer = _decimals(values)
        if decimals and len(counts) < LEAST_TO_TELL_DECIMALS:
            decimals = None
        step = 0 if decimals is None or len(counts) == 1 else 10.0**-decimals
        least_width = max(profile.spread[index] * (1 if field.is_label else LEAST_WIDTH), step / 2)
        edge = min(max(LEAST_EDGE, int(EDGE_SHARE * size)), size - 1)
        widths = np.maximum([ordered[edge] - ordered[0], ordered[-1] - ordered[-edge - 1]], least_width)
        draws = field.periods or size  # a value that all rows of a day share was drawn only once
        most = min(FEW_WHOLE_NUMBERS if decimals == 0 else FEW_FRACTIONS, draws / ROWS_PER_FEW_VALUE)
        is_few = len(counts) <= most and index not in profile.trending
        return cls(
            field=index,
            widths=tuple(widths.tolist()),
            outside_odds=(RANGE_WEIGHT * draws,) * 2,
            decimals=decimals,
            finer_odds=NOVELTY_WEIGHT * size / (finer + NEVER_SEEN),
            few_values=np.unique(values) if is_few else np.zeros(0),
            new_value_odds=float(NEW_NUMBER_WEIGHT * size / (np.sum(counts == 1) + NEVER_SEEN * len(counts))),
        )

    def too_fine(self, values: np.ndarray) -> np.ndarray:
        """The positions of values with more decimals than the field has."""
        return np.zeros(0, int) if self.decimals is None else _too_fine(values, self.decimals)

    def new(self, values: np.ndarray) -> np.ndarray:
        """The positions of values that are not among its few."""
        if not len(known := self.few_values):
            return np.zeros(0, int)
        nearest = known[np.searchsorted(known[:-1] + np.diff(known) / 2, values)]
        return np.flatnonzero(np.abs(values - nearest) > FLOAT32_ERROR * np.abs(nearest))

    def state(self) -> State:
        return state_of(self, "field widths outside_odds decimals finer_odds few_values new_value_odds")


def _decimals(values: np.ndarray) -> tuple[int | None, int]:
    """The decimals that nearly all values fit in, and how many do not."""
    for decimals in range(MOST_DECIMALS + 1):
        first = values[:200]  # rules most choices out at little cost
        if len(_too_fine(first, decimals)) < len(first) / 10:
            finer = len(_too_fine(values, decimals))
            if finer <= MOST_FINER * len(values):
                return decimals, finer
    return None, 0


def _too_fine(values: np.ndarray, decimals: int) -> np.ndarray:
    with np.errstate(invalid="ignore", over="ignore"):
        steps = values * 10.0**decimals if decimals else values
        rest = np.abs(steps - np.rint(steps))
        rows = np.flatnonzero(rest > 1e-4)
        return rows[rest[rows] > 1e-4 + FLOAT32_ERROR * np.abs(steps[rows])]
