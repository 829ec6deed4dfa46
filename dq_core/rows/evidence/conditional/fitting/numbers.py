"""Fitting, by gradient boosting, what a number's line leaves and the size of the error that remains."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from dq_core.rows.evidence.conditional.fitting import growing
from dq_core.rows.evidence.conditional.fitting.lines import FIT_ROWS, PRECISION
from dq_core.rows.evidence.conditional.fitting.predictors import Predictors, coarse_bins, most_important
from dq_core.rows.evidence.conditional.linear import DAYS, Line, Terms
from dq_core.rows.evidence.conditional.numbers import Estimate, NumberModel
from dq_core.rows.evidence.shapes import NumberShape
from dq_core.rows.evidence.survival import Survival
from dq_core.rows.fields.category import Category
from dq_core.trees import Ensemble, Feature, Tree


class Boosting(NamedTuple):
    is_for_sizes: bool  # the gamma loss with a log link, else least squares
    trees: int
    leaves: int
    rate: float
    leaf_rows: int
    rows: int
    least_gain: float  # in the loss on held-out rows, for a tree to count as progress


FOR_MEAN = Boosting(False, trees=40, leaves=31, rate=0.25, leaf_rows=10, rows=30_000, least_gain=0.002)
FOR_ERROR = Boosting(True, trees=20, leaves=15, rate=0.25, leaf_rows=40, rows=15_000, least_gain=0.002)
LEAST_TOTAL_GAIN = 0.01  # in that loss, for the trees together to be worth running
PATIENCE = 2  # trees without progress
VALIDATION_ROWS = 3_000
ROWS_PER_LEAF = 100  # fewer rows get smaller trees
LEAST_LEAVES, LEAST_LEAF_ROWS = 6, 3
ROUNDING_ERROR, LARGEST_STEP = 0.25, 0.2  # the mean error of rounding, in steps; a step's limit, in spreads
LEAST_INEXACT = 0.02  # of the rows; a line that misses fewer needs no trees
MEAN_ERROR_TO_DEVIATION = 1.25
SEASONS_FOR_TREND = 2 * 350  # days; in fewer, the month only stands in for the trend
ERROR_KNOTS, ERROR_TAIL_RATES = 10, (1.3, 4.0)
MOST_TIGHTNESS = 3.0


class Boosted(NamedTuple):
    baseline: float
    ensemble: int | None  # None if trees do not help
    predicted: np.ndarray | float  # by the trees, in every row
    importance: np.ndarray | float  # by field: the variance explained


@dataclass(frozen=True)
class NumberFitter:
    terms: Terms
    matrix: np.ndarray  # the terms in every row of the predictors
    predictors: Predictors

    def fit(
        self, shape: NumberShape, line: Line, predicted: np.ndarray, line_input: int, usable: np.ndarray
    ) -> NumberModel:
        """``line_input`` is the input that holds the line's ``predicted`` values."""
        profile, target, scale = self.terms.profile, shape.field, self.terms.scales[line.target]
        rows, tested = (
            one.astype(np.int32) for one in _split(np.flatnonzero(usable), self.predictors.fitted)
        )
        importance = np.zeros(len(profile.schema.fields))
        for term, weight in zip(line.terms.tolist(), line.weights.tolist(), strict=False):
            if (field := self.terms.fields[term]) != DAYS:
                importance[field] += np.var(weight * self.matrix[term, rows[:FIT_ROWS]])
        # Rounding alone makes errors of up to half a step.
        values = scale.invert(self.matrix[line.target, rows[:FIT_ROWS]])
        step = 0 if shape.decimals is None else 10.0**-shape.decimals / np.exp(scale.log_stretch(values))
        least_error = max(ROUNDING_ERROR * min(step, LARGEST_STEP), 10 * PRECISION)
        own = [Feature(line_input)] if len(line.terms) else []

        left = np.where(usable, self.matrix[line.target] - predicted, 0)
        features, mean = self._features(target, rows, left), Boosted(0.0, None, 0.0, 0.0)
        if features and np.mean(np.abs(left[rows]) > 2 * least_error) > LEAST_INEXACT:
            mean = self._boost(features + own, rows, tested, left, FOR_MEAN)
        importance += mean.importance

        sizes = np.abs(left - mean.baseline - mean.predicted) + least_error
        error = Boosted(float(np.log(sizes[rows].mean())), None, 0.0, 0.0)
        if sizes.max() > 3 * least_error and (
            for_sizes := self._features(target, rows, sizes) + own * (target in profile.trending)
        ):
            error = self._boost(list(dict.fromkeys(for_sizes + own)), rows, tested, sizes, FOR_ERROR)

        unknown_errors = [
            (
                one.input,
                float(np.std(one.table[self.predictors.inputs[one.input, rows[:FIT_ROWS]].astype(int)])),
            )
            for one in features
            if one.table is not None and isinstance(profile.schema.fields[one.input], Category)
        ]
        unknown_yet = Survival(np.zeros(1), np.zeros(1))
        return NumberModel(
            field=target,
            given=most_important(importance),
            decimals=shape.decimals,
            line=line,
            offset=mean.baseline,
            mean_trees=mean.ensemble,
            error_trees=error.ensemble,
            log_error=error.baseline,
            least_error=least_error,
            unknown_errors=tuple(unknown_errors),
            below=unknown_yet,
            above=unknown_yet,
            tightness=0.0,
        )

    def _features(self, target: int, rows: np.ndarray, values: np.ndarray) -> list[Feature]:
        """The related inputs, each category as its mean value."""
        predictors, profile = self.predictors, self.terms.profile
        sources = predictors.related(target, coarse_bins(values[rows[: predictors.tested_rows]]), rows)
        if target in profile.trending and profile.period and profile.period.length < SEASONS_FOR_TREND:
            sources = [source for source in sources if source not in profile.schema.cycles("month")]
        if predictors.coded.isdisjoint(sources):
            return [Feature(source) for source in sources]
        values = values[rows]
        return [
            Feature(
                source,
                _means(predictors.inputs[source, rows].astype(int), values, len(profile.counts[source])),
            )
            if source in predictors.coded
            else Feature(source)
            for source in sources
        ]

    def _boost(
        self, features: list[Feature], rows: np.ndarray, tested: np.ndarray, values: np.ndarray, how: Boosting
    ) -> Boosted:
        binned, rows, tested = self.predictors.binned(features), rows[: how.rows], tested[:VALIDATION_ROWS]
        leaves = min(max(len(rows) // ROWS_PER_LEAF, LEAST_LEAVES), how.leaves)
        leaf_rows = min(max(len(rows) // ROWS_PER_LEAF, LEAST_LEAF_ROWS), how.leaf_rows)
        mean, variance = values[rows].mean(), values[rows].var() + PRECISION**2
        baseline = float(np.log(mean) if how.is_for_sizes else mean)
        # What is left to explain: as a difference, or for sizes as a ratio less 1.
        left = values / mean - 1 if how.is_for_sizes else values - mean
        scratch = (
            np.empty_like(rows),
            np.empty(2 * len(rows)),
            np.empty((leaves, len(features), 2 * growing.BINS)),
        )
        leaf_of, trees, gains, since_progress = np.zeros(len(values), np.int64), list[Tree](), [], 0

        def loss() -> float:
            rest = left[tested]
            return float(
                np.mean(rest - np.log1p(rest))
                if how.is_for_sizes
                else np.log(np.mean(rest**2) + 1e-4 * variance)
            )

        losses, best_left = [loss()], left.copy()
        while len(trees) < how.trees and since_progress < PATIENCE:
            (nodes, node_gains), order = growing.empty_nodes(leaves), rows.copy()
            growing.grow_regression_tree(
                binned.bins, binned.sizes, left, leaf_rows, order, *scratch, nodes, node_gains
            )
            nodes = nodes[: growing.node_count(nodes)]
            steps = np.zeros(len(nodes))
            growing.take_step(nodes, order, how.rate, how.is_for_sizes, left, steps)
            binned.leaves(nodes, tested, leaf_of)
            step = steps[leaf_of[tested]]
            left[tested] = (left[tested] + 1) * np.exp(-step) - 1 if how.is_for_sizes else left[tested] - step
            trees.append(binned.tree(nodes, steps))
            gains.append(binned.gains(nodes, node_gains))
            losses.append(loss())
            since_progress = 0 if losses[-1] < min(losses[:-1]) - how.least_gain else since_progress + 1
            if not since_progress:
                best_left[:] = left
        helpful = trees[: len(trees) - since_progress]
        if losses[0] - losses[len(helpful)] <= LEAST_TOTAL_GAIN:
            return Boosted(baseline, None, 0.0, 0.0)
        self.predictors.ensembles.append(Ensemble(features, helpful))
        explained = np.sum(gains[: len(helpful)], axis=0) * how.rate / len(rows)
        return Boosted(
            baseline,
            len(self.predictors.ensembles) - 1,
            values - mean - best_left,
            self.predictors.by_field(features, explained),
        )


def with_survivals(estimate: Estimate, usable: np.ndarray) -> NumberModel:
    """Learn from rows that the trees were not fitted to how large a number's errors get."""
    errors = np.arcsinh(estimate.error / estimate.usual_error)[usable]
    tightness = float(
        np.clip(-np.log(MEAN_ERROR_TO_DEVIATION * np.median(estimate.usual_error)), 0, MOST_TIGHTNESS)
    )
    return replace(estimate.model, below=_side(-errors), above=_side(errors), tightness=tightness)


def _side(errors: np.ndarray) -> Survival:
    """One side of the errors. Its surprise starts at 0 for no error."""
    side = Survival.fit(np.maximum(errors, 0), knots=ERROR_KNOTS, tail_rates=ERROR_TAIL_RATES)
    return Survival(side.values + 1e-9, np.maximum(side.surprises - np.log(2), 0))


def _split(rows: np.ndarray, fitted: int) -> list[np.ndarray]:
    return np.split(rows, [np.searchsorted(rows, fitted)])


def _means(codes: np.ndarray, values: np.ndarray, size: int) -> np.ndarray:
    """Each category as its mean value, drawn towards the overall mean where that is uncertain."""
    values = values - values.mean()
    counts, squares = np.bincount(codes, minlength=size), values @ values
    means = np.bincount(codes, values, size) / np.maximum(counts, 1)
    within = max(squares - counts @ means**2, 0) / max(len(codes) - np.count_nonzero(counts), 1)
    between = max(squares / len(values) - within, 1e-3 * within, 1e-300)
    return (means * counts / np.maximum(counts + within / between, 1)).astype(np.float32)
