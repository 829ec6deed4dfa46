"""The two detectors. Each gives a raw score for every row and, on request, the fields to blame."""

from dataclasses import dataclass

import numpy as np

from dq_core.rows.expectations import Expectations
from dq_core.rows.forecast import Forecast
from dq_core.rows.forest import Forest
from dq_core.rows.groups import groups
from dq_core.rows.neighbours import Neighbours
from dq_core.rows.profile import Prepared, Profile
from dq_core.rows.rarity import NumberShape, Rarity, soften
from dq_core.rows.tail import Tail

# Views of how far a whole row is from the good ones: the forest, two distances, summed surprise.
VIEW_WEIGHTS = (0.04, 0.68, 0.14, 0.14)
SUSPECTS = 3
CLEAR_LEAD = 7.0  # in log odds; a suspect that is farther behind the first is not tried


@dataclass(frozen=True)
class Blame:
    """The evidence against each field of some rows, and what a reason can draw on."""

    batch: Prepared
    evidence: np.ndarray
    forecast: Forecast | None = None
    shapes: tuple[NumberShape, ...] = ()


@dataclass(frozen=True)
class ForestDetector:
    """The Isolation Forest recipe by itself."""

    forest: Forest

    @property
    def profile(self) -> Profile:
        return self.forest.profile

    def raw_scores(self, batch: Prepared) -> np.ndarray:
        return self.forest.scores(batch.inputs)

    def blame(self, batch: Prepared) -> Blame:
        """By how much each field shortens the row's paths."""
        shortening = -self.forest.field_shap(batch.inputs)
        return Blame(batch, np.maximum(shortening, 0) + 1e-9 * (shortening == shortening.max(axis=0)))


@dataclass(frozen=True)
class AutoDetector:
    """The odds against each cell, by itself and given its row, and the odds against the whole row."""

    forest: Forest
    first_member: Forest  # enough for the score, at a third of the cost
    rarity: Rarity
    expectations: Expectations
    neighbours: tuple[Neighbours, ...]
    view_tails: tuple[Tail, ...]
    row_tail: Tail

    @property
    def profile(self) -> Profile:
        return self.forest.profile

    def raw_scores(self, batch: Prepared) -> np.ndarray:
        given, surprise = Forecast(self.expectations, batch).odds()
        views = row_views(self.first_member, self.neighbours, batch, surprise)
        return self.combine(self.rarity.odds(batch) + given, views)

    def combine(self, cell_odds: np.ndarray, views: list[np.ndarray]) -> np.ndarray:
        """Nearly the larger of the two odds, as a log."""
        return np.log(ordered_sum(cell_odds) ** 2 + self._row_odds(views) ** 2) / 2

    def blame(self, batch: Prepared) -> Blame:
        """The evidence against each field, less what the field most to blame explains.

        One bad cell makes the cells that depend on it look wrong too. The culprit is the suspect
        that, once given its expected value, leaves the rest of the row in order.
        """
        forecast = Forecast(self.expectations, batch)
        own, (given, surprise) = self.rarity.odds(batch), forecast.odds()
        odds = own + given + self._shared_row_odds(batch, surprise, own + given)
        suspicion = np.log(np.minimum(odds, 1e5)) + np.log1p(own)
        suspects = np.argsort(-suspicion - 1e-3 * np.log(odds), axis=0, kind="stable")[:SUSPECTS]
        ranked = np.take_along_axis(suspicion, suspects, axis=0)
        ranks, rows = np.nonzero(ranked > ranked[0] - CLEAR_LEAD)
        fields, trials = suspects[ranks, rows], np.arange(len(rows))

        repaired = batch.values.take(rows, axis=1)
        for field, alike in groups(fields):
            repaired[field, alike] = forecast.likeliest(field, rows[alike])
        left = own[:, rows] + Forecast(self.expectations, self.profile.prepare(repaired)).odds()[0]
        left = np.minimum(left, odds[:, rows])
        left[fields, trials] = 0
        guilt = suspicion[fields, rows] - np.log(ordered_sum(left) + 10)
        by_guilt = np.lexsort((-guilt, rows))
        best = by_guilt[np.unique(rows[by_guilt], return_index=True)[1]]

        evidence, culprits = np.log(np.maximum(left[:, best], 1)), (fields[best], rows[best])
        evidence[culprits] = np.maximum(np.log1p(odds[culprits]), 1.05 * evidence.max(axis=0))
        return Blame(batch, evidence, forecast, self.rarity.shapes)

    def _row_odds(self, views: list[np.ndarray]) -> np.ndarray:
        """They start above the noise of ordinary cells, so that the whole row ranks ordinary rows,
        and rise slowly, so that a bad cell outranks a row that is merely rare."""
        surprise = self.row_tail(blend(self.view_tails, views))
        noise = 1 + 9 * np.sqrt(len(self.expectations.numbers))
        return noise * np.sqrt(1 + surprise) + np.exp(soften(surprise) / 2)

    def _shared_row_odds(self, batch: Prepared, surprise: np.ndarray, cell_odds: np.ndarray) -> np.ndarray:
        """Where no cell stands out, each number answers for its part of the row's distance."""
        shared = np.full(cell_odds.shape, 1e-9)
        if len(rows := np.flatnonzero(cell_odds.max(axis=0) < 50)):
            batch = self.profile.prepare(batch.values[:, rows])
            row_odds = self._row_odds(row_views(self.first_member, self.neighbours, batch, surprise[rows]))
            offsets = self.neighbours[-1].offsets(batch.inputs)
            shares = offsets / (ordered_sum(offsets) + 1e-9)
            shared[np.ix_(self.neighbours[-1].fields, rows)] += row_odds * shares
        return shared


Detector = ForestDetector | AutoDetector


def row_views(
    forest: Forest, neighbours: tuple[Neighbours, ...], batch: Prepared, surprise: np.ndarray
) -> list[np.ndarray]:
    return [
        forest.scores(batch.inputs),
        *(one.distance(batch.inputs) for one in neighbours),
        np.log1p(surprise),
    ]


def blend(tails: tuple[Tail, ...], views: list[np.ndarray]) -> np.ndarray:
    parts = zip(VIEW_WEIGHTS, tails, views, strict=True)
    return ordered_sum(np.array([weight * tail(view) for weight, tail, view in parts]))


def ordered_sum(matrix: np.ndarray) -> np.ndarray:
    """The sum of the rows, rounded the same whatever the batch's size; NumPy's own is not."""
    total = np.zeros(matrix.shape[1])
    for row in matrix:
        total += row
    return total
