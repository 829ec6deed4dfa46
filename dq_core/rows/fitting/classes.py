"""Fitting the chances of a category, a small code or a null from the other columns."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
from sklearn.ensemble import RandomForestClassifier

from dq_core.rows.association import Association, cross_count, most_important
from dq_core.rows.expectations import ClassModel, Context
from dq_core.rows.forest import feature_matrix
from dq_core.rows.profile import Prepared, Profile
from dq_core.trees import Ensemble, Feature, TreeBank
from dq_core.trees.from_sklearn import decision_tree

TREES = 6
SHAPING_ROWS = 12_000  # shape the trees; all rows then fill their leaves
PRIOR_WEIGHTS = (0.1, 0.3, 1, 3, 10, 30, 100)  # in rows; held-out rows choose
MOST_FEATURES = 24
MOST_CONTEXTS = 4_000
LEAST_EXPLAINED = 0.02  # of the entropy


@dataclass
class ClassFitter:
    profile: Profile
    association: Association
    known: Prepared
    held_out: Prepared
    ensembles: list[Ensemble]  # fitted trees are added here
    seed: int

    def fit(self, target: int, source: int, values: np.ndarray) -> ClassModel | None:
        """``source`` is the input that holds the classes, ``values``: the target or its null flag."""
        edges = (values[1:] + values[:-1]) / 2
        if source == target:
            edges = (edges - self.profile.centre[target]) / self.profile.spread[target]
        rows, test_rows = (
            np.flatnonzero(~batch.missing[target] | (source != target))
            for batch in (self.known, self.held_out)
        )
        inputs, test = self.known.inputs.take(rows, axis=1), self.held_out.inputs.take(test_rows, axis=1)
        classes, test_classes = (np.searchsorted(edges, one[source]) for one in (inputs, test))
        if len(np.unique(classes[:SHAPING_ROWS])) < 2 or len(test_rows) < 10:
            return None
        sources = self.association.for_classes(target, classes, rows)
        features = [feature for one in sources for feature in self._features(one, inputs[one], classes)]
        features = features[:MOST_FEATURES]
        if not features:
            return None
        trees, importance = self._grow(features, inputs, classes, len(values))

        bank, by_tree = TreeBank(trees), np.arange(TREES)[:, None]
        leaves, test_leaves = bank.predict(inputs).astype(int), bank.predict(test).astype(int)
        counts = np.array([cross_count(one, leaves.max() + 1, classes, len(values)) for one in leaves])
        overall = (counts[0].sum(axis=0) + 0.5) / (len(classes) + 0.5 * len(values))
        smoothed = [(counts + w * overall) / (counts.sum(axis=2, keepdims=True) + w) for w in PRIOR_WEIGHTS]
        chances = [shares[by_tree, test_leaves, test_classes].mean(axis=0) for shares in smoothed]
        best = int(np.log(chances).sum(axis=1).argmax())

        likelihood, context = np.log(chances[best]).mean(), None
        for candidate in self._contexts(sources, inputs, classes, len(values)):
            refined = np.log(candidate.refine(chances[best], candidate.rows(test), test_classes)).mean()
            if refined > likelihood + 0.002:
                likelihood, context = refined, candidate
        if likelihood - np.log(overall[test_classes]).mean() < LEAST_EXPLAINED * -(overall @ np.log(overall)):
            return None
        self.ensembles += trees
        return ClassModel(
            field=target,
            given=context.inputs if context else most_important(importance),
            input=source,
            values=values,
            edges=edges,
            first_tree=len(self.ensembles) - TREES,
            counts=counts.astype(np.uint32),
            weight=PRIOR_WEIGHTS[best],
            context=context,
        )

    def _features(self, source: int, codes: np.ndarray, classes: np.ndarray) -> list[Feature]:
        """A category as the main directions in which its class shares differ from the others'."""
        if source not in self.profile.coded:
            return [Feature(source)]
        table = cross_count(codes.astype(int), len(self.profile.counts[source]), classes, classes.max() + 1)
        counts, overall = table.sum(axis=1, keepdims=True), table.sum(axis=0) / len(classes)
        offsets = (table - counts * overall) / (counts + 1) / np.sqrt(overall + 0.01)
        directions = np.linalg.eigh((offsets * counts).T @ offsets)[1][:, ::-1]
        wanted = min(3, table.shape[1] - 1, np.count_nonzero(counts) - 1)
        return [Feature(source, (offsets @ directions[:, one]).astype(np.float32)) for one in range(wanted)]

    def _grow(
        self, features: list[Feature], inputs: np.ndarray, classes: np.ndarray, size: int
    ) -> tuple[list[Ensemble], np.ndarray]:
        """Trees that each predict the number of a row's leaf, and each field's importance to them."""
        inputs, classes = inputs[:, :SHAPING_ROWS], classes[:SHAPING_ROWS]
        forest = RandomForestClassifier(
            TREES,
            criterion="entropy",
            max_features=0.55,
            max_leaf_nodes=256,
            min_samples_leaf=4,
            min_impurity_decrease=(4 + 0.2 * size) / len(classes),
            random_state=self.seed,
        ).fit(feature_matrix(features, inputs), classes)
        trees = [decision_tree(member) for member in forest.estimators_]
        numbering = [
            Ensemble(features, [replace(tree, value=np.cumsum(tree.left < 0) - 1.0)]) for tree in trees
        ]
        fields = self.profile.field_of_input[[feature.input for feature in features]]
        return numbering, np.bincount(fields, forest.feature_importances_)

    def _contexts(
        self, sources: list[int], inputs: np.ndarray, classes: np.ndarray, size: int
    ) -> Iterator[Context]:
        coded = [source for source in sources if source in self.profile.coded][:4]
        for given in [*combinations(coded, 1), *combinations(coded, 2)]:
            shape = [len(self.profile.counts[source]) for source in given]
            codes = np.ravel_multi_index(tuple(inputs[list(given)].astype(int)), shape)
            if (
                np.prod(shape) > 50 * MOST_CONTEXTS
                or len(seen := np.flatnonzero(np.bincount(codes))) > MOST_CONTEXTS
            ):
                continue
            row_of_codes = np.zeros(shape, np.uint16)
            row_of_codes.flat[seen] = np.arange(1, len(seen) + 1)
            counts = cross_count(row_of_codes.take(codes).astype(int), len(seen) + 1, classes, size)
            yield from (Context(given, row_of_codes, counts.astype(np.uint32), w) for w in PRIOR_WEIGHTS[:-1])
