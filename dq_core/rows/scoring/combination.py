"""One raw score from all the evidence.

    cells = the sum of the odds against each cell, over all evidence
    s     = surprise(sum of weight * surprise(score), over the scores of the whole row)
    row   = floor * sqrt(1 + s) + exp(s / 2)
    raw   = log(hypot(cells, row))

A surprise is -log of the share of held-out rows that scored as high. ``row`` starts above the noise of
ordinary cells, so that it ranks ordinary rows, and rises slowly, so that a bad cell outranks a rare row.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce
from typing import Self

import numpy as np

from dq_core.rows.evidence.protocol import Assessment
from dq_core.rows.evidence.survival import Survival, soften
from dq_core.rows.state import State, state_of

# By evidence: the weight of its row score, and the limits on its survival function's tail.
ROW_SCORES = {"forest": (0.15, (10, 100)), "density": (0.7, (2, 12)), "conditional": (0.15, (2, 20))}
BLEND_TAIL_RATES = (0.7, 1.5)
KNOTS = 60
FLOOR_PER_ROOT_NUMBER, FLOOR_PER_CLASS = 5.0, 4.0  # every model gives an ordinary cell some odds


@dataclass(frozen=True)
class RowScore:
    evidence: str
    place: int  # among that evidence's row scores
    weight: float
    survival: Survival

    def state(self) -> State:
        return state_of(self, "evidence place weight survival")


@dataclass(frozen=True)
class Combination:
    row_scores: tuple[RowScore, ...]
    survival: Survival  # of their blend
    floor: float

    @classmethod
    def fit(cls, held_out: Mapping[str, Assessment], numbers: int, classes: int) -> Self:
        parts = tuple(
            RowScore(name, place, weight, Survival.fit(scores, knots=KNOTS, tail_rates=rates))
            for name, (weight, rates) in ROW_SCORES.items()
            for place, scores in enumerate(held_out[name].row_scores)
        )
        floor = 1 + max(FLOOR_PER_ROOT_NUMBER * numbers**0.5, FLOOR_PER_CLASS * classes)
        return cls(
            parts, Survival.fit(_blend(parts, held_out), knots=KNOTS, tail_rates=BLEND_TAIL_RATES), floor
        )

    def row_odds(self, assessments: Mapping[str, Assessment]) -> np.ndarray:
        surprise = self.survival.surprise(_blend(self.row_scores, assessments))
        return self.floor * np.sqrt(1 + surprise) + np.exp(soften(surprise) / 2)

    def state(self) -> State:
        return state_of(self, "row_scores survival floor")

    @classmethod
    def from_state(cls, state: State) -> Self:
        parts = tuple(
            RowScore(**one | {"survival": Survival(**one["survival"])}) for one in state["row_scores"]
        )
        return cls(parts, Survival(**state["survival"]), state["floor"])


def raw_scores(assessments: Mapping[str, Assessment], row_odds: np.ndarray) -> np.ndarray:
    cells = reduce(
        np.add, (ordered_sum(one.cell_odds) for one in assessments.values() if one.cell_odds is not None)
    )
    return np.log(cells**2 + row_odds**2) / 2


def ordered_sum(matrix: np.ndarray) -> np.ndarray:
    """The sum of the rows, rounded the same whatever the batch's size. NumPy's own is not for one column."""
    return matrix.cumsum(axis=0)[-1] if matrix.shape[1] == 1 else np.ascontiguousarray(matrix).sum(axis=0)


def _blend(parts: tuple[RowScore, ...], assessments: Mapping[str, Assessment]) -> np.ndarray:
    surprises = (
        one.weight * one.survival.surprise(assessments[one.evidence].row_scores[one.place]) for one in parts
    )
    return reduce(np.add, surprises)
