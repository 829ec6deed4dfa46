"""Fitting a number's expected value, and the size of its error, from the other columns."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor

from dq_core.rows.association import Association, most_important
from dq_core.rows.expectations import NumberModel
from dq_core.rows.forest import feature_matrix
from dq_core.rows.linear import PRECISION, Terms, fit_line, usable_rows
from dq_core.rows.profile import Prepared
from dq_core.rows.schema import Kind
from dq_core.rows.tail import Tail
from dq_core.trees import Ensemble, Feature, Tree, TreeBank
from dq_core.trees.from_sklearn import boosted_trees


class Boosting(NamedTuple):
    loss: str
    trees: int
    leaves: int
    rate: float
    leaf_rows: int
    rows: int


FOR_MEAN = Boosting("squared_error", trees=40, leaves=31, rate=0.25, leaf_rows=10, rows=30_000)
FOR_ERROR = Boosting("gamma", trees=20, leaves=15, rate=0.25, leaf_rows=40, rows=15_000)


@dataclass
class NumberFitter:
    terms: Terms
    association: Association
    known: Prepared
    ensembles: list[Ensemble]  # fitted trees are added here
    seed: int

    def fit(self, target: int, decimals: int | None) -> NumberModel | None:
        profile = self.terms.profile
        rows = np.flatnonzero(usable_rows(profile, self.known, target))
        if len(rows) < 20:
            return None
        matrix, inputs = self._term_matrix, self.known.inputs
        if len(rows) < len(self.known):
            matrix, inputs = matrix.take(rows, axis=1), inputs.take(rows, axis=1)
        values = self.known.values[target, rows]
        line = fit_line(self.terms, matrix, values, target)
        left = matrix[line.target] - line.predict(matrix, len(rows))
        importance = np.zeros(len(profile.schema.fields))
        for term, weight in zip(line.terms, line.weights, strict=False):
            if (field := self.terms.fields[term]) >= 0:
                importance[field] += np.var(weight * matrix[term])
        # Rounding alone makes errors of up to half a step.
        step = (
            0
            if decimals is None
            else 10.0**-decimals / np.exp(self.terms.scales[line.target].log_stretch(values))
        )
        least_error = max(0.25 * min(step, 0.2), 10 * PRECISION)

        features = self._features(target, rows, inputs, left)
        unknown_errors = tuple(
            (feature.input, float(np.std(feature.table[inputs[feature.input].astype(int)])))
            for feature in features
            if feature.table is not None and profile.schema.fields[feature.input].kind == Kind.CATEGORY
        )
        mean_trees = None
        if features and np.quantile(np.abs(left), 0.98) > 2 * least_error:
            baseline, mean_trees = self._boost(features, inputs, left, FOR_MEAN)
            line, left = replace(line, intercept=line.intercept + baseline), left - baseline
        if mean_trees is not None:
            left -= TreeBank([self.ensembles[mean_trees]]).predict(inputs)[0]
            fields = profile.field_of_input[[feature.input for feature in features]]
            for tree in self.ensembles[mean_trees].trees:
                np.add.at(
                    importance, fields[tree.feature[tree.left >= 0]], _split_gains(tree) / FOR_MEAN.rate
                )

        sizes = np.minimum(np.abs(left), np.quantile(np.abs(left), 0.995)) + least_error
        log_error, error_trees = float(np.log(sizes.mean())), None
        if sizes.max() > 3 * least_error and (
            features := self._features(target, rows, inputs, np.log(sizes))
        ):
            log_error, error_trees = self._boost(features, inputs, sizes, FOR_ERROR)
        unknown_errors += tuple(
            (field, min(float(np.sqrt(importance[field])), 1.0))
            for field in profile.numeric
            if importance[field] > 0.01
        )
        unknown_yet = Tail(np.zeros(1), np.zeros(1))
        return NumberModel(
            field=target,
            given=most_important(importance),
            line=line,
            mean_trees=mean_trees,
            error_trees=error_trees,
            log_error=log_error,
            least_error=least_error,
            unknown_errors=unknown_errors,
            below=unknown_yet,
            above=unknown_yet,
            tightness=0.0,
        )

    @cached_property
    def _term_matrix(self) -> np.ndarray:
        return np.array([self.terms.read(self.known, term) for term in range(len(self.terms.fields))])

    def _features(
        self, target: int, rows: np.ndarray, inputs: np.ndarray, values: np.ndarray
    ) -> list[Feature]:
        profile = self.terms.profile
        return [
            Feature(source, _means(inputs[source].astype(int), values, len(profile.counts[source])))
            if source in profile.coded
            else Feature(source)
            for source in self.association.for_numbers(target, values, rows)
        ]

    def _boost(
        self, features: list[Feature], inputs: np.ndarray, values: np.ndarray, how: Boosting
    ) -> tuple[float, int | None]:
        """The baseline, and the trees' place among the ensembles (None if they do not help)."""
        inputs, values = inputs[:, : how.rows], values[: how.rows]
        booster = HistGradientBoostingRegressor(
            loss=how.loss,
            max_iter=how.trees,
            max_leaf_nodes=int(np.clip(len(values) // 100, 6, how.leaves)),
            learning_rate=how.rate,
            min_samples_leaf=int(np.clip(len(values) // 100, 3, how.leaf_rows)),
            l2_regularization=1.0,
            early_stopping=True,
            validation_fraction=0.15,
            n_iter_no_change=2,
            tol=1e-3 * (values.var() if how is FOR_MEAN else 2),
            random_state=self.seed,
        ).fit(feature_matrix(features, inputs), values)
        baseline, trees = boosted_trees(booster)
        if not (helpful := trees[: int(np.argmax(booster.validation_score_))]):
            return baseline, None
        self.ensembles.append(Ensemble(features, helpful))
        return baseline, len(self.ensembles) - 1


def _means(codes: np.ndarray, values: np.ndarray, size: int) -> np.ndarray:
    """Each category as its mean value, drawn towards the overall mean where that is uncertain."""
    values = values - values.mean()
    counts = np.bincount(codes, minlength=size)
    means = np.bincount(codes, values, size) / np.maximum(counts, 1)
    within = np.sum((values - means[codes]) ** 2) / max(len(codes) - np.count_nonzero(counts), 1)
    between = max(values.var() - within, 1e-3 * within, 1e-300)
    return (means * counts / np.maximum(counts + within / between, 1)).astype(np.float32)


def _split_gains(tree: Tree) -> np.ndarray:
    """The variance that each split explains."""
    means = tree.value.astype(float)
    splits = np.flatnonzero(tree.left >= 0)
    left, right = tree.left[splits], tree.right[splits]
    for node, a, b in zip(splits[::-1], left[::-1], right[::-1], strict=True):
        means[node] = (means[a] * tree.cover[a] + means[b] * tree.cover[b]) / tree.cover[node]
    weight = tree.cover[left] / tree.cover[splits] * tree.cover[right] / tree.cover[0]
    return weight * (means[left] - means[right]) ** 2
