"""Evidence against a whole row: how far its numbers are from any dense region.

That is the distance to the two nearest of many k-means centres: a nearest-neighbour score
that costs the same for any number of training rows, and stores none of them.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from dq_core.rows.evidence.protocol import Assessment, TrainingRows
from dq_core.rows.faults import Reason
from dq_core.rows.fields.profile import Prepared, Profile
from dq_core.rows.state import State, state_of

ROWS_PER_CENTRE = 3
MOST_CENTRE_VALUES = 8_000  # in many dimensions, more centres cost much and add little
CENTRES = (32, 256)
MOST_ROWS = 6_000
FEW_ROWS = 4_000  # with no more, the held-out rows are clustered too, once they have been scored
ITERATIONS = 5
KNEE_QUANTILE, LEAST_KNEE = 0.7, 0.02
FARTHEST = 1e6  # in spreads
NEAREST = 1e-3  # keeps the logarithm finite


@dataclass(frozen=True)
class Clusters:
    """With ``knees``, distance is the sum of absolute offsets on scales that are logarithmic past the
    knee, which suits skewed numbers. Without, it is the sum of squared offsets."""

    fields: np.ndarray
    knees: np.ndarray | None
    weights: np.ndarray
    centres: np.ndarray  # centres by fields

    @classmethod
    def fit(cls, profile: Profile, inputs: np.ndarray, seed: int) -> Self:
        fields, inputs = np.array(profile.measures, int), inputs[:, :MOST_ROWS]
        usual = np.quantile(np.abs(inputs[fields]), KNEE_QUANTILE, axis=1, keepdims=True).astype(np.float32)
        knees = 2 * np.where(usual > LEAST_KNEE, usual, 1)
        spreads = np.arcsinh(inputs[fields] / knees).std(axis=1, keepdims=True)
        scaled = cls(
            fields, knees, 1 / np.where(spreads > NEAREST, spreads, 1), np.zeros((1, len(fields)), np.float32)
        )
        if not len(fields):
            return scaled
        wanted = min(
            int(np.clip(MOST_CENTRE_VALUES // len(fields), *CENTRES)), inputs.shape[1] // ROWS_PER_CENTRE
        )
        return replace(scaled, centres=_k_means(np.ascontiguousarray(scaled.points(inputs).T), wanted, seed))

    def points(self, inputs: np.ndarray) -> np.ndarray:
        points = inputs.take(self.fields, axis=0)
        np.clip(points, -FARTHEST, FARTHEST, out=points)
        if self.knees is None:
            return points
        points /= self.knees
        # arcsinh, in a third of the time that NumPy's own takes
        bent = np.square(points)
        bent += 1
        np.sqrt(bent, out=bent)
        bent += np.abs(points)
        np.copysign(np.log(bent, out=bent), points, out=points)
        points *= self.weights
        return points

    def log_distance(self, inputs: np.ndarray) -> np.ndarray:
        from dq_core.rows.evidence.nearest import sum_two_nearest

        distance = sum_two_nearest(self.points(inputs), self.centres, squared=self.knees is None)
        return np.log(distance.astype(float) + NEAREST)

    def state(self) -> State:
        return state_of(self, "fields knees weights centres")


@dataclass(frozen=True)
class Density:
    profile: Profile
    clusterings: tuple[Clusters, ...]

    name: ClassVar[str] = "density"

    @classmethod
    def fit(cls, training: TrainingRows) -> tuple[Self, Assessment]:
        profile, seed = training.profile, training.settings.seed
        density = cls(profile, (Clusters.fit(profile, training.fitted.inputs, seed),))
        assessment = density.score(training.held_out)
        if len(training.fitted) < FEW_ROWS:
            rows = training.uncontaminated(slice(MOST_ROWS))
            density = cls(profile, (Clusters.fit(profile, rows.inputs, seed),))
        return density, assessment

    def score(self, batch: Prepared) -> Assessment:
        return Assessment(batch, row_scores=tuple(one.log_distance(batch.inputs) for one in self.clusterings))

    def reasons(self, assessment: Assessment, field: int, rows: np.ndarray) -> Iterator[Reason]:
        yield from ()

    def offsets(self, inputs: np.ndarray) -> np.ndarray:
        """Each field's squared distance from the nearest centre, as fields by rows."""
        clusters = self.clusterings[-1]
        points, centres = clusters.points(inputs).T.astype(float), clusters.centres.astype(float)
        offsets = np.zeros((len(self.profile.schema.fields), len(points)))
        offsets[clusters.fields] = ((points - centres[_nearest(points, centres)]) ** 2).T
        return offsets

    def state(self) -> State:
        return state_of(self, "clusterings")

    @classmethod
    def from_state(cls, state: State, profile: Profile) -> Self:
        return cls(profile, tuple(Clusters(**one) for one in state["clusterings"]))


def _nearest(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    closeness = points @ centres.T
    closeness -= (centres**2).sum(axis=1) / 2
    return closeness.argmax(axis=1)


def _k_means(points: np.ndarray, wanted: int, seed: int) -> np.ndarray:
    """A few of Lloyd's steps from distinct rows. Importing scikit-learn for it would take longer."""
    marks = points @ np.random.default_rng(seed).normal(size=points.shape[1])
    centres = points[np.sort(np.unique(marks, return_index=True)[1])[:wanted]]
    for _ in range(ITERATIONS):
        _, nearest, sizes = np.unique(_nearest(points, centres), return_inverse=True, return_counts=True)
        sums = np.add.reduceat(
            points[np.argsort(nearest, kind="stable")], sizes.cumsum() - sizes, dtype=float
        )
        centres = (sums / sizes[:, None]).astype(np.float32)
    # A cluster of one is a training row, not a dense region, and has no place in a stored model.
    return centres[sizes > 1]
