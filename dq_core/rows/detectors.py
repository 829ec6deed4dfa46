"""The two detectors. Each gives a raw score for every row and, on request, the fields to blame."""

from dataclasses import dataclass

import numpy as np

from dq_core.rows.expectations import Expectations
from dq_core.rows.forest import Forest
from dq_core.rows.neighbours import Neighbours
from dq_core.rows.profile import Prepared, Profile
from dq_core.rows.rarity import Rarity
from dq_core.rows.tail import Tail

# How far the whole row is from the good rows: by forest, by neighbours, and by summed surprise.
VIEW_WEIGHTS = (0.08, 0.45, 0.24, 0.23)
ROW_WEIGHT, ROW_POWER, ROW_CEILING = 20.0, 0.25, 12.0
POWER = 2.0
SUSPECTS = 3


@dataclass(frozen=True)
class ForestDetector:
    """The Isolation Forest recipe by itself."""

    forest: Forest

    @property
    def profile(self) -> Profile:
        return self.forest.profile

    def raw_scores(self, batch: Prepared, member_scores: np.ndarray) -> np.ndarray:
        return ordered_sum(member_scores) / len(member_scores)

    def blame(self, batch: Prepared) -> np.ndarray:
        """Fields by rows: how much each field shortens the row's paths."""
        shortening = -self.forest.field_shap(batch.inputs)
        return np.maximum(shortening, 0) + 1e-9 * (shortening == shortening.max(axis=0))


@dataclass(frozen=True)
class AutoDetector:
    """The odds against each cell, by itself and given its row, plus the odds against the whole row."""

    forest: Forest
    rarity: Rarity
    expectations: Expectations
    neighbours: tuple[Neighbours, ...]
    view_tails: tuple[Tail, ...]
    row_tail: Tail

    @property
    def profile(self) -> Profile:
        return self.forest.profile

    def raw_scores(self, batch: Prepared, member_scores: np.ndarray) -> np.ndarray:
        given, surprise = self.expectations.odds(batch)
        views = row_views(self.neighbours, batch, member_scores, surprise)
        return self.combine(self.rarity.odds(batch) + given, views)

    def combine(self, odds: np.ndarray, views: list[np.ndarray]) -> np.ndarray:
        return np.log(ordered_sum(odds**POWER) + self.row_odds(views) ** POWER) / POWER

    def row_odds(self, views: list[np.ndarray]) -> np.ndarray:
        surprise = self.row_tail(blend(self.view_tails, views))
        return ROW_WEIGHT * np.exp(ROW_POWER * ROW_CEILING * np.log1p(surprise / ROW_CEILING))

    def blame(self, batch: Prepared) -> np.ndarray:
        """Fields by rows: the evidence against each, less what the field most to blame explains.

        One bad cell makes the cells that depend on it look wrong too. The culprit is the suspect
        that, once given its expected value, leaves the rest of the row in order.
        """
        rows = np.arange(len(batch))
        own, (given, surprise) = self.rarity.odds(batch), self.expectations.odds(batch)
        views = row_views(self.neighbours, batch, self.forest.member_scores(batch.inputs), surprise)
        offsets = np.zeros_like(own)
        offsets[self.neighbours[-1].fields] = self.neighbours[-1].offsets(batch.inputs)
        odds = own + given
        odds += (
            self.row_odds(views) * offsets / (ordered_sum(offsets) + 1e-9) * (odds.max(axis=0) < 100) + 1e-9
        )

        suspicion = np.log(np.minimum(odds, 1e5)) + np.log1p(own)
        suspects = np.argsort(-suspicion - 1e-3 * np.log(odds), axis=0, kind="stable")[:SUSPECTS]
        expected = self.expectations.expected_values(batch)
        best, culprit, evidence = np.full(len(batch), -np.inf), suspects[0].copy(), np.zeros_like(odds)
        for suspect in suspects:
            repaired = batch.values.copy()
            repaired[suspect, rows] = expected[suspect, rows]
            left = np.minimum(own + self.expectations.odds(self.profile.prepare(repaired))[0], odds)
            left[suspect, rows] = 0
            guilt = suspicion[suspect, rows] - np.log(ordered_sum(left) + 10)
            better = guilt > best
            best[better], culprit[better], evidence[:, better] = (
                guilt[better],
                suspect[better],
                left[:, better],
            )
        evidence = np.log(np.maximum(evidence, 1))
        evidence[culprit, rows] = np.maximum(np.log1p(odds[culprit, rows]), 1.05 * evidence.max(axis=0))
        return evidence


Detector = ForestDetector | AutoDetector


def row_views(
    neighbours: tuple[Neighbours, ...], batch: Prepared, member_scores: np.ndarray, surprise: np.ndarray
) -> list[np.ndarray]:
    return [
        ordered_sum(member_scores) / len(member_scores),
        *(one.distance(batch.inputs) for one in neighbours),
        np.log1p(surprise),
    ]


def blend(tails: tuple[Tail, ...], views: list[np.ndarray]) -> np.ndarray:
    return ordered_sum(
        np.array([w * tail(view) for w, tail, view in zip(VIEW_WEIGHTS, tails, views, strict=True)])
    )


def ordered_sum(matrix: np.ndarray) -> np.ndarray:
    """The sum of the rows, rounded the same whatever the batch's size; NumPy's own is not."""
    total = np.zeros(matrix.shape[1])
    for row in matrix:
        total += row
    return total
