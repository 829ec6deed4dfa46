"""The two detectors. Each gives a raw score for every row and, on request, the fields to blame."""

from collections.abc import Callable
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
VIEW_WEIGHTS = (0.15, 0.65, 0.1, 0.1)
SUSPECTS = 3
CLEAR_LEAD = 7.0  # in log odds; a suspect that is farther behind the first is not tried


@dataclass(frozen=True)
class Findings:
    """A detector's raw scores for a batch, and what blame and reasons can draw on."""

    batch: Prepared
    raw: np.ndarray
    blame: Callable[[np.ndarray], np.ndarray]  # from some rows to the evidence, as fields by those rows
    forecast: Forecast | None = None
    shapes: tuple[NumberShape, ...] = ()


@dataclass(frozen=True)
class ForestDetector:
    """The Isolation Forest recipe by itself."""

    forest: Forest

    @property
    def profile(self) -> Profile:
        return self.forest.profile

    def examine(self, batch: Prepared) -> Findings:
        def blame(rows: np.ndarray) -> np.ndarray:
            """By how much each field shortens the row's paths."""
            shortening = -self.forest.field_shap(batch.inputs.take(rows, axis=1))
            return np.maximum(shortening, 0) + 1e-9 * (shortening == shortening.max(axis=0))

        return Findings(batch, self.forest.scores(batch.inputs), blame)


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

    def examine(self, batch: Prepared) -> Findings:
        forecast = Forecast(self.expectations, batch)
        own, (given, surprise) = self.rarity.odds(batch), forecast.odds()
        cell_odds = own + given
        row_odds = self.row_odds(row_views(self.first_member, self.neighbours, batch, surprise))

        def blame(rows: np.ndarray) -> np.ndarray:
            odds = cell_odds[:, rows]
            odds += self._shared_row_odds(batch.inputs[:, rows], row_odds[rows], odds)
            return self._evidence(forecast, rows, own[:, rows], odds)

        return Findings(batch, combine(cell_odds, row_odds), blame, forecast, self.rarity.shapes)

    def row_odds(self, views: list[np.ndarray]) -> np.ndarray:
        """They start above the noise of ordinary cells, so that the whole row ranks ordinary rows,
        and rise slowly, so that a bad cell outranks a row that is merely rare."""
        surprise = self.row_tail(blend(self.view_tails, views))
        # Every class model gives an ordinary cell some odds, and these add up.
        noise = max(1 + 9 * np.sqrt(len(self.expectations.numbers)), 4 * len(self.expectations.classes))
        return noise * np.sqrt(1 + surprise) + np.exp(soften(surprise) / 2)

    def _evidence(
        self, forecast: Forecast, positions: np.ndarray, own: np.ndarray, odds: np.ndarray
    ) -> np.ndarray:
        """The evidence against each field of some rows, less what the field most to blame explains.

        One bad cell makes the cells that depend on it look wrong too. The culprit is the suspect
        that, once given its expected value, leaves the rest of the row in order.
        """
        suspicion = np.log(np.minimum(odds, 1e5)) + np.log1p(own)
        suspects = np.argsort(-suspicion - 1e-3 * np.log(odds), axis=0, kind="stable")[:SUSPECTS]
        ranked = np.take_along_axis(suspicion, suspects, axis=0)
        ranks, rows = np.nonzero(ranked > ranked[0] - CLEAR_LEAD)
        fields, trials = suspects[ranks, rows], np.arange(len(rows))

        repaired = forecast.batch.values.take(positions[rows], axis=1)
        for field, alike in groups(fields):
            repaired[field, alike] = forecast.likeliest(field, positions[rows[alike]])
        left = own[:, rows] + Forecast(self.expectations, self.profile.prepare(repaired)).odds()[0]
        left = np.minimum(left, odds[:, rows])
        left[fields, trials] = 0
        guilt = suspicion[fields, rows] - np.log(ordered_sum(left) + 10)
        by_guilt = np.lexsort((-guilt, rows))
        best = by_guilt[np.unique(rows[by_guilt], return_index=True)[1]]

        evidence, culprits = np.log(np.maximum(left[:, best], 1)), (fields[best], rows[best])
        evidence[culprits] = np.maximum(np.log1p(odds[culprits]), 1.05 * evidence.max(axis=0))
        return evidence

    def _shared_row_odds(self, inputs: np.ndarray, row_odds: np.ndarray, cell_odds: np.ndarray) -> np.ndarray:
        """Where no cell stands out, each number answers for its part of the row's distance."""
        shared = np.full(cell_odds.shape, 1e-9)
        if len(rows := np.flatnonzero(cell_odds.max(axis=0) < 50)):
            offsets = self.neighbours[-1].offsets(inputs[:, rows])
            shares = offsets / (ordered_sum(offsets) + 1e-9)
            shared[np.ix_(self.neighbours[-1].fields, rows)] += row_odds[rows] * shares
        return shared


Detector = ForestDetector | AutoDetector


def combine(cell_odds: np.ndarray, row_odds: np.ndarray) -> np.ndarray:
    """Nearly the larger of the two odds, as a log."""
    return np.log(ordered_sum(cell_odds) ** 2 + row_odds**2) / 2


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
