"""Evidence against a whole row: how soon random splits isolate it (Liu, Ting and Zhou's Isolation Forest)."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, reduce
from math import ceil
from typing import Any, ClassVar, Self

import numpy as np

from dq_core.rows.evidence.protocol import Assessment, TrainingRows
from dq_core.rows.faults import Reason
from dq_core.rows.fields.base import Field
from dq_core.rows.fields.profile import Prepared, Profile
from dq_core.rows.fields.time import Cycle
from dq_core.rows.settings import TrainingSettings
from dq_core.rows.state import State
from dq_core.trees import Ensemble, Feature, TreeBank
from dq_core.trees.from_sklearn import average_path_length, isolation_trees

ONE_HOT_LIMIT = 20
ROWS_PER_TREE = 256
SATURDAY = 5


@dataclass(frozen=True)
class Forest:
    """``members`` explain a row and measure their own disagreement.

    Beside other evidence the first of them is enough for the score, and is kept apart as ``scoring``.
    """

    profile: Profile
    members: TreeBank
    scoring: TreeBank | None
    trees: int  # in all members together
    usual_path_sum: float  # of one member's trees

    name: ClassVar[str] = "forest"

    @classmethod
    def fit(cls, training: TrainingRows) -> tuple[Self, Assessment]:
        settings, is_alone = training.settings, training.settings.detector == "isolation_forest"
        features = list(forest_features(training.profile).values())
        matrix = feature_matrix(features, training.fitted.inputs)
        rows = min(ROWS_PER_TREE, len(matrix))
        if is_alone:
            grown = [isolation_trees(member) for member in fit_members(matrix, settings)]
        else:
            from dq_core.rows.evidence.isolation import grow_isolation_trees

            size = ceil(settings.trees / settings.ensemble_size)
            seeds = range(settings.seed, settings.seed + settings.ensemble_size)
            grown = [grow_isolation_trees(matrix, size, rows, seed) for seed in seeds]
        members = [Ensemble(features, trees) for trees in grown]
        forest = cls(
            training.profile,
            members=TreeBank(members),
            scoring=None if is_alone else TreeBank(members[:1]),
            trees=sum(map(len, grown)),
            usual_path_sum=len(grown[0]) * float(average_path_length(rows)),
        )
        return forest, forest.score(training.held_out)

    def score(self, batch: Prepared) -> Assessment:
        members = self._scores(self.scoring or self.members, batch)
        return Assessment(batch, row_scores=(reduce(np.add, members) / len(members),))

    def reasons(self, assessment: Assessment, field: int, rows: np.ndarray) -> Iterator[Reason]:
        yield from ()

    def disagreement(self, batch: Prepared) -> np.ndarray:
        """The standard deviation of the members' scores."""
        return np.ascontiguousarray(self._scores(self.members, batch).T).std(axis=1)

    def field_shap(self, inputs: np.ndarray) -> np.ndarray:
        """SHAP values of the summed path lengths, as fields by rows."""
        by_field = np.zeros((len(self.profile.schema.fields), inputs.shape[1]))
        for field, values in zip(self._field_of_feature, self.members.shap(inputs).T, strict=True):
            by_field[field] += values
        return by_field

    def state(self) -> State:
        return {
            "members": self.members.to_arrays(),
            "scoring": self.scoring and self.scoring.to_arrays(),
            "trees": self.trees,
            "usual_path_sum": self.usual_path_sum,
        }

    @classmethod
    def from_state(cls, state: State, profile: Profile) -> Self:
        members, scoring = (state[key] and TreeBank.from_arrays(state[key]) for key in ("members", "scoring"))
        return cls(profile, members, scoring, state["trees"], state["usual_path_sum"])

    def _scores(self, bank: TreeBank, batch: Prepared) -> np.ndarray:
        """Members by rows, from 0 to 1: minus scikit-learn's ``score_samples``."""
        return np.exp2(bank.predict(batch.inputs) / -self.usual_path_sum)

    @cached_property
    def _field_of_feature(self) -> np.ndarray:
        return self.profile.field_of_input[self.members.to_arrays()["feature_input"]]


def forest_features(profile: Profile) -> dict[tuple[int, str], Feature]:
    """Scaled numbers, booleans, one-hot or frequency categories, cyclic time, and null flags.

    Each is named by its field and what it says of it.
    """
    features = {(index, "value"): Feature(index) for index in profile.numeric}
    for index in profile.coded:
        tables = _code_tables(profile.schema.fields[index], profile.counts[index])
        features |= {
            (index, name): Feature(index, table.astype(np.float32)) for name, table in tables.items()
        }
    features |= {(index, "is null"): Feature(profile.flag_of(index)) for index in profile.nullable}
    # A forest needs one feature, even if it is a constant.
    return features or {(0, "constant"): Feature(0, np.zeros(1, np.float32))}


def _code_tables(field: Field, counts: np.ndarray) -> dict[str, np.ndarray]:
    codes = np.arange(len(counts))
    known = codes < field.codes
    if isinstance(field, Cycle):
        angle = 2 * np.pi * codes / field.codes
        tables = {
            f"{field.cycle} sine": np.sin(angle) * known,
            f"{field.cycle} cosine": np.cos(angle) * known,
        }
        return tables | ({"weekend": (codes >= SATURDAY) & known} if field.cycle == "weekday" else {})
    seen = np.flatnonzero(counts * known)
    if len(seen) <= ONE_HOT_LIMIT:
        return {f"is code {code}": codes == code for code in seen}
    return {"frequency": counts * known / counts.sum()}


def feature_matrix(features: list[Feature], inputs: np.ndarray) -> np.ndarray:
    """Rows by features."""
    matrix = np.empty((len(features), inputs.shape[1]), np.float32)
    for row, feature in zip(matrix, features, strict=True):
        source = inputs[feature.input]
        row[:] = source if feature.table is None else feature.table.take(source.astype(int), mode="clip")
    return matrix.T


def fit_members(matrix: np.ndarray, settings: TrainingSettings) -> list[Any]:
    """The forest by itself is scikit-learn's, seed for seed."""
    from sklearn.ensemble import IsolationForest

    return [
        IsolationForest(
            n_estimators=settings.trees,
            max_samples=min(ROWS_PER_TREE, len(matrix)),
            random_state=settings.seed + member,
        ).fit(matrix)
        for member in range(settings.ensemble_size)
    ]
