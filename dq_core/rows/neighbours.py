"""How far a row's numbers are from any dense region, measured to the centres of small clusters."""

import warnings
from dataclasses import dataclass

import numpy as np

from dq_core.rows.linear import arcsinh
from dq_core.rows.profile import Profile

ROWS_PER_CENTRE = 3
MOST_CENTRE_VALUES = 16_000
MOST_ROWS = 6_000
FARTHEST = 1e6


@dataclass(frozen=True)
class Neighbours:
    """Without ``knees``, squared distance, which one far value dominates. With them, the sum of
    absolute offsets on scales that are logarithmic past the knee, which suits skewed numbers."""

    fields: np.ndarray
    knees: np.ndarray | None
    weights: np.ndarray
    centres: np.ndarray  # centres by fields

    def distance(self, inputs: np.ndarray) -> np.ndarray:
        """The log of the distance to the two nearest centres."""
        from dq_core.rows.nearest import sum_two_nearest

        distance = sum_two_nearest(self.points(inputs), self.centres, squared=self.knees is None)
        return np.log(distance.astype(float) + 1e-3)

    def offsets(self, inputs: np.ndarray) -> np.ndarray:
        """The squared distance to the nearest centre, as fields by rows."""
        points, centres = self.points(inputs).astype(float), self.centres.astype(float)
        nearest = ((centres**2).sum(axis=1) - 2 * points.T @ centres.T).argmin(axis=1)
        return (points - centres[nearest].T) ** 2

    def points(self, inputs: np.ndarray) -> np.ndarray:
        points = np.clip(inputs[self.fields], -FARTHEST, FARTHEST)
        return points if self.knees is None else arcsinh(points / self.knees) * self.weights


def fit_neighbours(profile: Profile, inputs: np.ndarray, seed: int) -> tuple[Neighbours, ...]:
    # In many dimensions more centres cost much and add little.
    centres = int(np.clip(MOST_CENTRE_VALUES // max(len(profile.measures), 1), 64, 512))
    return _fit(profile, inputs, seed, centres, bent=True), _fit(
        profile, inputs, seed, centres // 2, bent=False
    )


def _fit(profile: Profile, inputs: np.ndarray, seed: int, centres: int, *, bent: bool) -> Neighbours:
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning

    fields, inputs = np.array(profile.measures, int), inputs[:, :MOST_ROWS]
    knees = None
    weights: np.ndarray = np.ones((len(fields), 1), np.float32)
    if bent:
        usual = np.quantile(np.abs(inputs[fields]), 0.7, axis=1, keepdims=True).astype(np.float32)
        knees = 2 * np.where(usual > 0.02, usual, 1)
        spreads = np.arcsinh(inputs[fields] / knees).std(axis=1, keepdims=True)
        weights = 1 / np.where(spreads > 1e-3, spreads, 1)
    found = np.zeros((1, len(fields)))
    if len(fields):
        points, counts = np.unique(
            Neighbours(fields, knees, weights, found).points(inputs).T, axis=0, return_counts=True
        )
        wanted = min(centres, inputs.shape[1] // ROWS_PER_CENTRE, len(points))
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            clusters = KMeans(wanted, init="random", n_init=1, max_iter=6, random_state=seed).fit(
                points, None, counts
            )
        # A cluster of one is a training row, not a dense region, and has no place in a stored model.
        found = clusters.cluster_centers_[np.bincount(clusters.labels_, counts, wanted) > 1]
    return Neighbours(fields, knees, weights, found.astype(np.float32))
