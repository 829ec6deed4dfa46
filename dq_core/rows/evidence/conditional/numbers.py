"""The prediction of a number, and of how far off it usually is."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from dq_core.rows.evidence.conditional.linear import Line
from dq_core.rows.evidence.survival import USUAL_KNOTS, Survival
from dq_core.rows.state import State, state_of

SHOWN_MISS = 0.02  # the range in a reason leaves out this share of good values


@dataclass(frozen=True)
class NumberModel:
    """A line, boosted trees for what it leaves, and trees for the size of the error that then remains.

    Errors are on the scale of the line's target.
    """

    field: int
    given: tuple[int, ...]  # the fields that matter most
    decimals: int | None
    line: Line
    offset: float  # the trees' baseline
    mean_trees: int | None  # positions in the bank
    error_trees: int | None
    log_error: float
    least_error: float
    unknown_errors: tuple[tuple[int, float], ...]  # added where this other field is unknown: a new category
    below: Survival  # of arcsinh(error / usual error)
    above: Survival
    tightness: float  # the log of how much narrower the other columns make this one

    @cached_property
    def knots(self) -> np.ndarray:
        """Both survival functions, as ``kernels.number_odds`` reads them."""
        sides = self.below, self.above
        table = np.full((2, max(USUAL_KNOTS, *(len(side.values) + 2 for side in sides)), 3), np.inf)
        for rows, side in zip(table, sides, strict=True):
            values, surprises = np.append(0, side.values), np.append(side.surprises[0], side.surprises)
            slopes = np.append(np.diff(surprises) / np.maximum(np.diff(values), 1e-300), 0)
            rows[: len(values)] = np.column_stack([values, surprises, slopes])
        return table

    @cached_property
    def usual_reach(self) -> np.ndarray:
        """How many usual errors below and above the prediction nearly all good values lie."""
        return np.sinh([[self.below.value_at(SHOWN_MISS)], [self.above.value_at(SHOWN_MISS)]])

    def state(self) -> State:
        prediction = state_of(self, "field given decimals line offset mean_trees error_trees")
        return prediction | state_of(self, "log_error least_error unknown_errors below above tightness")

    @classmethod
    def from_state(cls, state: State) -> Self:
        sides = {side: Survival(**state[side]) for side in ("below", "above")}
        return cls(**state | sides | {"line": Line(**state["line"])})


@dataclass(frozen=True)
class Estimate:
    """One number model on one batch."""

    model: NumberModel
    expected: np.ndarray
    error: np.ndarray  # less the slack; 0 for a null
    usual_error: np.ndarray
    slack: np.ndarray | None  # for a trend beyond the training period

    def usual_range(self, rows: np.ndarray) -> np.ndarray:
        reach = self.model.usual_reach * self.usual_error[rows] + (
            0 if self.slack is None else self.slack[rows]
        )
        return self.expected[rows] + reach * [[-1], [1]]
