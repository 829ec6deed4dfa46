"""How far a row's numbers are from any dense region, measured to the centres of small clusters."""

from dataclasses import dataclass

import numpy as np

from dq_core.rows.profile import Profile

MOST_CENTRE_VALUES = 12_000  # centres times numbers, which sets the cost of a row
MOST_CENTRES = 768
ROWS_PER_CENTRE = 3
FARTHEST = 1e6


@dataclass(frozen=True)
class Neighbours:
    fields: np.ndarray
    centres: np.ndarray  # centres by fields

    def distance(self, inputs: np.ndarray) -> np.ndarray:
        """The log of the squared distance to the nearest centre."""
        from dq_core.rows.nearest import nearest_distance

        return np.log(nearest_distance(self._points(inputs), self.centres).astype(float) + 1e-3)

    def offsets(self, inputs: np.ndarray) -> np.ndarray:
        """The squared distance to the nearest centre, as fields by rows."""
        points, centres = self._points(inputs).astype(float), self.centres.astype(float)
        nearest = ((centres**2).sum(axis=1)[:, None] - 2 * centres @ points).argmin(axis=0)
        return (points - centres[nearest].T) ** 2

    def _points(self, inputs: np.ndarray) -> np.ndarray:
        return np.clip(inputs[self.fields], -FARTHEST, FARTHEST)


def fit_neighbours(profile: Profile, inputs: np.ndarray, seed: int) -> Neighbours:
    from sklearn.cluster import KMeans

    fields = np.array(profile.numeric, int)
    if not len(fields):
        return Neighbours(fields, np.zeros((1, 0), np.float32))
    points, weights = np.unique(
        np.clip(inputs[fields, :10_000].T, -FARTHEST, FARTHEST), axis=0, return_counts=True
    )
    wanted = min(
        MOST_CENTRES, max(MOST_CENTRE_VALUES // len(fields), 64), int(weights.sum()) // ROWS_PER_CENTRE
    )
    clusters = KMeans(min(wanted, len(points)), init="random", n_init=1, max_iter=8, random_state=seed)
    clusters.fit(points, sample_weight=weights)
    # A cluster of one is a training row, not a dense region, and has no place in a stored model.
    sizes = np.bincount(clusters.labels_, weights, clusters.n_clusters)
    return Neighbours(fields, clusters.cluster_centers_[sizes > 1].astype(np.float32))
