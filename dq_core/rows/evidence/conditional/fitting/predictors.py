"""The inputs that trees may split on: which of them say something about a target, and their bins."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from dq_core.rows.evidence.conditional.fitting import growing
from dq_core.rows.fields.profile import Profile
from dq_core.trees import Ensemble, Feature, Tree

COARSE_BINS = 12  # for the test of association
TESTED_ROWS = (1_000, 8_000)
TESTED_CELLS = 600_000
LEAST_ASSOCIATION = 4.0  # standard deviations of chi-squared above chance
MOST_PREDICTORS = 20
ROWS_PER_BIN = 4
NAMED_FIELDS, LEAST_NAMED, LEAST_BESIDE_FIRST = 2, 0.02, 0.25


@dataclass(frozen=True)
class Binned:
    """Some features in every row."""

    features: list[Feature]
    bins: np.ndarray
    sizes: np.ndarray
    edges: np.ndarray  # features by the upper edge of each bin

    def leaves(self, nodes: np.ndarray, rows: np.ndarray, out: np.ndarray) -> None:
        growing.route(self.bins, nodes, rows, *np.empty((2, len(rows)), np.int32), out)

    def tree(self, nodes: np.ndarray, values: np.ndarray) -> Tree:
        feature, left = nodes[:, growing.FEATURE], nodes[:, growing.LEFT]
        cover = nodes[:, growing.END] - nodes[:, growing.START]
        return Tree(feature, self.edges[feature, nodes[:, growing.BIN]], left, left + 1, values, cover)

    def gains(self, nodes: np.ndarray, gains: np.ndarray) -> np.ndarray:
        """By feature, over a tree's splits."""
        weights = np.where(nodes[:, growing.LEFT] > 0, gains[: len(nodes)], 0)
        return np.bincount(nodes[:, growing.FEATURE], weights, len(self.features))


class Predictors:
    """``inputs`` has the fitted rows first and then the held-out ones. Trees gather in ``ensembles``."""

    def __init__(self, profile: Profile, inputs: np.ndarray, fitted: int) -> None:
        self.profile, self.inputs, self.fitted = profile, inputs, fitted
        self.ensembles: list[Ensemble] = []
        self.coded = frozenset(profile.coded)
        own = [*profile.measures, *profile.coded, *map(profile.flag_of, profile.nullable)]
        self._sources = [source for source in own if np.ptp(inputs[source, :fitted]) > 0]
        tested = min(fitted, int(np.clip(TESTED_CELLS // max(len(own), 1), *TESTED_ROWS)))
        self._coarse = np.zeros((len(self._sources), tested), np.uint8)
        for row, source in zip(self._coarse, self._sources, strict=True):
            values = inputs[source, :tested]
            row[:] = np.minimum(values, growing.BINS - 1) if source in self.coded else coarse_bins(values)
        self._sizes = self._coarse.max(axis=1, initial=0).astype(np.int64) + 1
        self._binned_input = cache(lambda source: _bins_and_edges(inputs[source], fitted))

    @property
    def tested_rows(self) -> int:
        return self._coarse.shape[1]

    def related(self, target: int, classes: np.ndarray, rows: np.ndarray) -> list[int]:
        """Inputs of other columns, best first; none if none stands out from chance.

        ``classes`` belong to the first of the ascending ``rows``.
        """
        rows = rows[: np.searchsorted(rows, self.tested_rows)]
        classes = classes[: len(rows)]
        width = int(classes.max(initial=0)) + 1
        spread, strength = np.full(self.tested_rows, width, np.uint8), np.zeros(len(self._sources))
        spread[rows] = classes
        table = np.empty((growing.BINS + 1) * (width + 1), np.int32)
        growing.chi_squared(self._coarse, self._sizes, spread, width, table, strength)
        columns, found = self.profile.schema.column_of_field, list[int]()
        for place in np.argsort(-strength, kind="stable").tolist():
            if len(found) == MOST_PREDICTORS or (not found and strength[place] <= LEAST_ASSOCIATION):
                break
            if columns[target] != columns[self.profile.field_of_input[self._sources[place]]]:
                found.append(self._sources[place])
        return found

    def binned(self, features: list[Feature]) -> Binned:
        bins = np.empty((len(features), self.inputs.shape[1]), np.uint8)
        sizes, edges = np.zeros(len(features), np.int64), np.zeros((len(features), growing.BINS))
        for place, feature in enumerate(features):
            if feature.table is None:
                bins[place], upper = self._binned_input(feature.input)
            else:
                upper = _edges(np.sort(feature.table), growing.BINS)
                bins[place] = np.searchsorted(upper, feature.table).take(
                    self.inputs[feature.input].astype(np.intp)
                )
            sizes[place], edges[place, : len(upper)] = len(upper) + 1, upper
        return Binned(features, bins, sizes, edges)

    def by_field(self, features: Sequence[Feature], gains: np.ndarray) -> np.ndarray:
        """A line's prediction counts for none."""
        totals = np.zeros(len(self.profile.schema.fields))
        for feature, gain in zip(features, gains.tolist(), strict=True):
            if feature.input < len(self.profile.field_of_input):
                totals[self.profile.field_of_input[feature.input]] += gain
        return totals


def most_important(importance: np.ndarray) -> tuple[int, ...]:
    """The one or two fields worth naming in a reason."""
    least = max(LEAST_NAMED, LEAST_BESIDE_FIRST * importance.max())
    return tuple(
        one
        for one in np.argsort(-importance, kind="stable")[:NAMED_FIELDS].tolist()
        if importance[one] > least
    )


def coarse_bins(values: np.ndarray) -> np.ndarray:
    ordered = np.sort(values)
    edges = np.unique(ordered[np.arange(1, COARSE_BINS) * len(ordered) // COARSE_BINS])
    return (values > edges[:, None]).sum(axis=0, dtype=np.uint8)


def _bins_and_edges(values: np.ndarray, fitted: int) -> tuple[np.ndarray, np.ndarray]:
    edges = _edges(np.sort(values[:fitted]), min(growing.BINS, max(fitted // ROWS_PER_BIN, 16)))
    return np.searchsorted(edges, values).astype(np.uint8), edges


def _edges(ordered: np.ndarray, bins: int) -> np.ndarray:
    """Halfway between distinct values: all of them, or those nearest to quantiles."""
    steps = np.flatnonzero(ordered[1:] > ordered[:-1])
    if len(steps) >= bins:
        nearest = np.searchsorted(steps, np.arange(1, bins) * len(ordered) // bins)
        steps = np.unique(steps[np.minimum(nearest, len(steps) - 1)])
    return np.unique((ordered[steps] / 2 + ordered[steps + 1] / 2).astype(np.float32))
