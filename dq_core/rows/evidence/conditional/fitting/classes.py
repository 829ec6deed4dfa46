"""Fitting the chances of a category, a small code or a null from the other columns."""

from dataclasses import dataclass, replace

import numpy as np

from dq_core.rows.evidence.conditional.classes import PRIOR_ROWS, ClassModel, cross_count
from dq_core.rows.evidence.conditional.fitting import growing
from dq_core.rows.evidence.conditional.fitting.predictors import Binned, Predictors, most_important
from dq_core.rows.fields.category import Category
from dq_core.rows.fields.time import Cycle
from dq_core.trees import Ensemble, Feature, Tree

TREES = 6
LEAVES = 256
LEAF_ROWS = 4
SHAPING_ROWS = 12_000  # are drawn to shape each tree; all rows then fill its leaves
LEAST_GAIN = 3.5  # in log likelihood, for a split
MOST_FEATURES = 24
DIRECTIONS = 3  # features for each category
PRIOR_WEIGHTS = (0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0)  # in rows; held-out rows choose
LEAST_EXPLAINED = 0.02  # of the entropy
LEAST_TESTED = 10
USUAL_NOVELTY = 0.005  # of rows; above it, a new category is no surprise in any row


@dataclass(frozen=True)
class ClassFitter:
    predictors: Predictors
    rng: np.random.Generator

    def fit(
        self, target: int, source: int, values: np.ndarray, usable: np.ndarray
    ) -> tuple[ClassModel, ClassModel] | None:
        """The model without the held-out rows in its counts, and with them.

        ``source`` is the input that holds the classes, ``values``: the target or its null flag.
        """
        predictors, profile, size = self.predictors, self.predictors.profile, len(values)
        edges = (values[1:] + values[:-1]) / 2
        if source == target:
            edges = (edges - profile.centre[target]) / profile.spread[target]
        everyone = np.flatnonzero(usable).astype(np.int32)
        split = int(np.searchsorted(everyone, predictors.fitted))
        of_all_rows = np.searchsorted(edges, predictors.inputs[source]).astype(np.uint8)
        rows, classes = everyone[:split], of_all_rows[everyone].astype(np.intp)
        known, tested = classes[:split], classes[split:]
        if len(tested) < LEAST_TESTED or not split or np.ptp(known) == 0:
            return None
        sources = predictors.related(target, known, rows)
        if isinstance(
            profile.schema.fields[target], Cycle
        ):  # A running total tells the time only in training.
            sources = [one for one in sources if one not in profile.trending]
        features = [feature for one in sources for feature in self._features(one, rows, known)][
            :MOST_FEATURES
        ]
        if not features:
            return None
        trees, leaves, importance = self._grow(
            predictors.binned(features), everyone, split, of_all_rows, size
        )

        shape = int(leaves.max()) + 1, size
        counts, more = (
            np.array([cross_count(one[part], classes[part], shape) for one in leaves], np.uint32)
            for part in (slice(split), slice(split, None))
        )
        overall = (counts[0].sum(axis=0) + PRIOR_ROWS) / (split + PRIOR_ROWS * size)
        by_tree = np.arange(TREES)[:, None]
        seen, totals = (
            counts[by_tree, leaves[:, split:], tested],
            counts.sum(axis=2)[by_tree, leaves[:, split:]],
        )
        chances = [
            ((seen + weight * overall[tested]) / (totals + weight)).mean(axis=0) for weight in PRIOR_WEIGHTS
        ]
        best = int(np.log(chances).sum(axis=1).argmax())

        likelihood = np.log(chances[best]).mean()
        if likelihood - np.log(overall[tested]).mean() < LEAST_EXPLAINED * -(overall @ np.log(overall)):
            return None
        predictors.ensembles.extend(Ensemble(features, [tree]) for tree in trees)
        field = profile.schema.fields[target]
        model = ClassModel(
            field=target,
            given=most_important(importance / max(importance.sum(), 1e-300)),
            input=source,
            values=values,
            edges=edges,
            first_tree=len(predictors.ensembles) - TREES,
            counts=counts,
            weight=PRIOR_WEIGHTS[best],
            context=None,
            excuses_new=source == target and isinstance(field, Category) and field.novelty > USUAL_NOVELTY,
        )
        return model, replace(model, counts=counts + more)

    def _features(self, source: int, rows: np.ndarray, classes: np.ndarray) -> list[Feature]:
        """A category as the main directions in which its class shares differ from the others'."""
        if source not in self.predictors.coded:
            return [Feature(source)]
        codes = self.predictors.inputs[source, rows].astype(int)
        table = cross_count(codes, classes, (len(self.predictors.profile.counts[source]), classes.max() + 1))
        counts, overall = table.sum(axis=1, keepdims=True), table.sum(axis=0) / len(classes)
        offsets = (table - counts * overall) / (counts + 1) / np.sqrt(overall + 0.01)
        directions = np.linalg.svd(offsets * np.sqrt(counts), full_matrices=False)[2]
        wanted = min(DIRECTIONS, table.shape[1] - 1, np.count_nonzero(counts) - 1)
        return [Feature(source, (offsets @ one).astype(np.float32)) for one in directions[:wanted]]

    def _grow(
        self, binned: Binned, everyone: np.ndarray, split: int, classes: np.ndarray, size: int
    ) -> tuple[list[Tree], np.ndarray, np.ndarray]:
        """Trees that each predict the number of a row's leaf, those numbers, and each field's importance."""
        drawn, count = min(split, SHAPING_ROWS), len(binned.features)
        x_log_x = np.arange(drawn + 1) * np.log(np.maximum(np.arange(drawn + 1), 1))
        scratch = np.empty(drawn, np.int32), np.zeros((growing.BINS + 3, size + 1), np.int32)
        trees, leaves, leaf_of, gains = [], [], np.zeros(len(classes), np.int64), np.zeros(count)
        for _ in range(TREES):
            nodes, node_gains = growing.empty_nodes(LEAVES)
            order = everyone[np.sort(self.rng.integers(split, size=drawn))]
            growing.grow_class_tree(
                binned.bins,
                classes,
                LEAF_ROWS,
                LEAST_GAIN,
                x_log_x,
                order,
                *scratch,
                nodes,
                node_gains,
            )
            nodes = nodes[: growing.node_count(nodes)]
            numbers = np.cumsum(nodes[:, growing.LEFT] < 0) - 1
            binned.leaves(nodes, everyone, leaf_of)
            trees.append(binned.tree(nodes, numbers.astype(float)))
            leaves.append(numbers[leaf_of[everyone]])
            gains += binned.gains(nodes, node_gains)
        return trees, np.array(leaves), self.predictors.by_field(binned.features, gains)
