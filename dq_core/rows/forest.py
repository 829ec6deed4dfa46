"""The Isolation Forest ensemble and its features. scikit-learn fits it; our kernel scores it."""

from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np

from dq_core.rows.profile import Profile
from dq_core.rows.schema import Field
from dq_core.rows.settings import TrainingSettings
from dq_core.trees import Ensemble, Feature, TreeBank

ONE_HOT_LIMIT = 20
ROWS_PER_TREE = 256


@dataclass(frozen=True)
class NamedFeature:
    name: str
    feature: Feature


@dataclass(frozen=True)
class Forest:
    profile: Profile
    bank: TreeBank
    usual_path_sum: float  # of one member's trees

    @cached_property
    def features(self) -> list[NamedFeature]:
        return forest_features(self.profile)

    def member_scores(self, inputs: np.ndarray) -> np.ndarray:
        """Members by rows, from 0 to 1: minus scikit-learn's ``score_samples``."""
        return np.exp2(self.bank.predict(inputs) / -self.usual_path_sum)

    def scores(self, inputs: np.ndarray) -> np.ndarray:
        members = self.member_scores(inputs)
        return reduce(np.add, members) / len(members)

    def field_shap(self, inputs: np.ndarray) -> np.ndarray:
        """SHAP values of the summed path lengths, as fields by rows."""
        fields = self.profile.field_of_input[[named.feature.input for named in self.features]]
        by_field = np.zeros((len(self.profile.schema.fields), inputs.shape[1]))
        for field, values in zip(fields, self.bank.shap(inputs).T, strict=True):
            by_field[field] += values
        return by_field


def forest_features(profile: Profile) -> list[NamedFeature]:
    """Scaled numbers, booleans, one-hot or frequency categories, cyclic time, and null flags."""
    fields = profile.schema.fields
    features = [NamedFeature(fields[index].column, Feature(index)) for index in profile.numeric]
    for index in profile.coded:
        tables = _code_tables(fields[index], profile.counts[index])
        features += [
            NamedFeature(f"{fields[index].column} {name}", Feature(index, table.astype(np.float32)))
            for name, table in tables.items()
        ]
    features += [
        NamedFeature(f"{fields[index].column} is null", Feature(profile.flag_of(index)))
        for index in profile.nullable
    ]
    # scikit-learn needs one feature, even if it is a constant.
    return features or [NamedFeature("constant", Feature(0, np.zeros(1, np.float32)))]


def _code_tables(field: Field, counts: np.ndarray) -> dict[str, np.ndarray]:
    codes = np.arange(len(counts))
    known = codes < field.known_codes
    if field.cycle:
        angle = 2 * np.pi * codes / field.known_codes
        tables = {
            f"{field.cycle} sine": np.sin(angle) * known,
            f"{field.cycle} cosine": np.cos(angle) * known,
        }
        return tables | ({"weekend": (codes >= 5) & known} if field.cycle == "weekday" else {})
    seen = np.flatnonzero(counts * known)
    if len(seen) <= ONE_HOT_LIMIT:
        return {f"= {field.labels[code]}": codes == code for code in seen}
    return {"frequency": counts * known / counts.sum()}


def feature_matrix(features: list[Feature], inputs: np.ndarray) -> np.ndarray:
    """Rows by features, as a library that fits trees wants them."""
    matrix = np.empty((len(features), inputs.shape[1]), np.float32)
    for row, feature in zip(matrix, features, strict=True):
        source = inputs[feature.input]
        row[:] = source if feature.table is None else feature.table.take(source.astype(int), mode="clip")
    return matrix.T


def fit_members(matrix: np.ndarray, settings: TrainingSettings) -> list[Any]:
    from sklearn.ensemble import IsolationForest

    return [
        IsolationForest(
            n_estimators=settings.trees,
            max_samples=min(ROWS_PER_TREE, len(matrix)),
            random_state=settings.seed + member,
        ).fit(matrix)
        for member in range(settings.ensemble_size)
    ]


def fit_forest(profile: Profile, inputs: np.ndarray, settings: TrainingSettings) -> tuple[Forest, Forest]:
    """The whole ensemble, and its first member alone."""
    from dq_core.trees.from_sklearn import average_path_length, isolation_trees

    features = [named.feature for named in forest_features(profile)]
    fitted = fit_members(feature_matrix(features, inputs), settings)
    members = [Ensemble(features, isolation_trees(member)) for member in fitted]
    usual_path_sum = settings.trees * float(average_path_length(fitted[0].max_samples_))
    return Forest(profile, TreeBank(members), usual_path_sum), Forest(
        profile, TreeBank(members[:1]), usual_path_sum
    )
