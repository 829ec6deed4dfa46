"""Fitting the expected value of each column from the others, with scikit-learn."""

from dataclasses import dataclass, field, replace

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingRegressor, RandomForestClassifier

from dq_core.rows.association import Association
from dq_core.rows.expectations import ClassModel, Expectations, NumberModel
from dq_core.rows.forest import feature_matrix
from dq_core.rows.linear import PRECISION, Terms, fit_line, fit_terms, usable_rows
from dq_core.rows.profile import Prepared, Profile
from dq_core.rows.rarity import Rarity
from dq_core.rows.schema import Kind
from dq_core.rows.tail import Tail, fit_tail
from dq_core.trees import Ensemble, Feature, Tree, TreeBank
from dq_core.trees.from_sklearn import boosted_trees, decision_tree

MEAN_TREES, MEAN_LEAVES, MEAN_RATE = 40, 31, 0.25
ERROR_TREES, ERROR_LEAVES, ERROR_RATE = 20, 15, 0.25
CLASS_TREES, CLASS_ROWS, MOST_CLASSES = 6, 12_000, 128
CLASS_FEATURES = 0.6
CLASS_FOREST = RandomForestClassifier
FEW_CLASSES = 5
TAIL_SLOPES = (1.3, 4.0)
UNFITTED = Tail(np.zeros(1), np.zeros(1))


@dataclass
class _Fitter:
    """Fits on ``known`` and judges on ``held_out``; both are in random order."""

    profile: Profile
    terms: Terms
    known: Prepared
    held_out: Prepared
    seed: int
    ensembles: list[Ensemble] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.association = Association(self.profile, self.known.inputs)
        self.term_matrix = np.array([self.terms.read(self.known, t) for t in range(len(self.terms.fields))])

    def number(self, target: int, decimals: int | None) -> NumberModel | None:
        rows = np.flatnonzero(usable_rows(self.profile, self.known, target))
        if len(rows) < 20:
            return None
        matrix, inputs = self.term_matrix[:, rows], self.known.inputs[:, rows]
        values = self.known.values[target, rows]
        line = fit_line(self.terms, matrix, values, target)
        scale = self.terms.scales[line.target]
        left = matrix[line.target] - line.predict(matrix, len(rows))
        # Rounding alone makes errors of half a step.
        step = 0 if decimals is None else 10.0**-decimals / np.exp(scale.log_stretch(values))
        least_error = max(0.25 * min(step, 0.2), 10 * PRECISION)

        sources = self.association.predictors(target, left, rows)
        encoded = {source: self._by_mean(source, inputs[source], left) for source in sources}
        features = list(encoded.values())
        unknown_errors = tuple(
            (source, float(np.std(feature.table[inputs[source].astype(int)])))
            for source, feature in encoded.items()
            if feature.table is not None and self.profile.schema.fields[source].kind == Kind.CATEGORY
        )
        mean_trees, intercept, importance = None, 0.0, np.zeros(len(self.profile.schema.fields))
        if features and np.quantile(np.abs(left), 0.98) > 2 * least_error:
            mean_trees, intercept, fitted = self._boost(
                features, inputs, left, MEAN_TREES, MEAN_LEAVES, MEAN_RATE, importance
            )
            left = left - fitted
        for term, weight in zip(line.terms, line.weights, strict=False):
            if self.terms.fields[term] >= 0:
                importance[self.terms.fields[term]] += np.var(weight * matrix[term])

        sizes = np.minimum(np.abs(left), np.quantile(np.abs(left), 0.995)) + least_error
        sources = self.association.predictors(target, sizes, rows)
        features = [self._by_mean(source, inputs[source], np.log(sizes)) for source in sources]
        error_trees, log_error = None, float(np.log(sizes.mean()))
        if features and sizes.max() > 3 * least_error:
            error_trees, log_error, _ = self._boost(
                features, inputs, sizes, ERROR_TREES, ERROR_LEAVES, ERROR_RATE, loss="gamma"
            )
        return NumberModel(
            field=target,
            given=_most_important(importance),
            line=replace(line, intercept=line.intercept + intercept),
            mean_trees=mean_trees,
            error_trees=error_trees,
            log_error=log_error,
            least_error=least_error,
            unknown_errors=unknown_errors,
            below=UNFITTED,
            above=UNFITTED,
            tightness=0.0,
        )

    def classifier(self, target: int, source: int, values: np.ndarray) -> ClassModel | None:
        """``values`` are the classes; ``source`` is the input that holds them."""
        edges = (values[1:] + values[:-1]) / 2
        if source == target:
            edges = (edges - self.profile.centre[target]) / self.profile.spread[target]
        fit, test = (
            batch.inputs if source != target else batch.inputs[:, ~batch.missing[target]]
            for batch in (self.known, self.held_out)
        )
        rows = np.arange(len(self.known)) if source != target else np.flatnonzero(~self.known.missing[target])
        classes, test_classes = (np.searchsorted(edges, inputs[source]) for inputs in (fit, test))
        if len(np.unique(classes)) < 2 or len(test_classes) < 10:
            return None
        sources = self.association.class_predictors(target, classes, rows)
        features = [feature for one in sources for feature in self._by_classes(one, fit[one], classes)]
        if not features:
            return None
        matrix = feature_matrix(features, fit)
        forest = CLASS_FOREST(
            CLASS_TREES,
            criterion="entropy",
            max_features=CLASS_FEATURES,
            max_leaf_nodes=256,
            min_samples_leaf=5,
            min_impurity_decrease=(4 + 0.2 * len(values)) / min(len(classes), CLASS_ROWS),
            bootstrap=True,
            random_state=self.seed,
        ).fit(matrix[:CLASS_ROWS], classes[:CLASS_ROWS])

        trees = [_numbering_leaves(decision_tree(member)) for member in forest.estimators_]
        leaves, test_leaves = (
            np.array(
                [tree.value[nodes] for tree, nodes in zip(trees, forest.apply(part).T, strict=True)], int
            )
            for part in (matrix, feature_matrix(features, test))
        )
        counts = np.zeros((len(trees), leaves.max() + 1, len(values)))
        np.add.at(counts, (np.arange(len(trees))[:, None], leaves, classes), 1)
        overall = (counts[0].sum(axis=0) + 0.5) / (len(classes) + 0.5 * len(values))

        def smoothed(weight: float) -> np.ndarray:
            return (counts + weight * overall) / (counts.sum(axis=2, keepdims=True) + weight)

        def likelihood(shares: np.ndarray) -> float:
            chances = shares[np.arange(len(trees))[:, None], test_leaves, test_classes].mean(axis=0)
            return float(np.log(chances / overall[test_classes]).mean())

        shares = max((smoothed(weight) for weight in (0.3, 1, 3, 10, 30, 100)), key=likelihood)
        if likelihood(shares) < -0.02 * np.sum(overall * np.log(overall)):
            return None
        importance = np.zeros(len(self.profile.schema.fields))
        fields = self.profile.field_of_input[[feature.input for feature in features]]
        np.add.at(importance, fields, forest.feature_importances_)
        self.ensembles += [Ensemble(features, [tree]) for tree in trees]
        first_tree = len(self.ensembles) - len(trees)
        return ClassModel(
            target,
            _most_important(importance),
            source,
            values,
            edges,
            first_tree,
            shares.astype(np.float32),
            overall,
        )

    def _boost(
        self,
        features: list[Feature],
        inputs: np.ndarray,
        target: np.ndarray,
        trees: int,
        leaves: int,
        rate: float,
        importance: np.ndarray | None = None,
        loss: str = "squared_error",
    ) -> tuple[int | None, float, np.ndarray]:
        """The trees' place in the bank (None if they do not help), their baseline, and their fit."""
        matrix = feature_matrix(features, inputs)
        rows = len(target)
        booster = HistGradientBoostingRegressor(
            loss=loss,
            max_iter=trees,
            max_leaf_nodes=int(np.clip(rows // 100, 6, leaves)),
            learning_rate=rate,
            min_samples_leaf=int(np.clip(rows // 100, 3, 10 if loss == "squared_error" else 40)),
            l2_regularization=1.0,
            early_stopping=True,
            validation_fraction=0.15,
            n_iter_no_change=2,
            tol=1e-3 * target.var() if loss == "squared_error" else 2e-3,
            random_state=self.seed,
        ).fit(matrix, target)
        baseline, fitted = boosted_trees(booster)
        fitted = fitted[: int(np.argmax(booster.validation_score_))]
        if not fitted:
            return None, float(baseline), np.full(rows, baseline)
        ensemble = Ensemble(features, fitted)
        if importance is not None:
            fields = self.profile.field_of_input[[feature.input for feature in features]]
            for tree in fitted:
                np.add.at(importance, fields[tree.feature[tree.left >= 0]], _split_gains(tree))
        self.ensembles.append(ensemble)
        return (
            len(self.ensembles) - 1,
            float(baseline),
            baseline + TreeBank([ensemble]).predict(np.ascontiguousarray(inputs))[0],
        )

    def _by_mean(self, source: int, codes: np.ndarray, target: np.ndarray) -> Feature:
        """A category as the mean of the target in it, drawn towards zero where that is uncertain."""
        if source not in self.profile.coded:
            return Feature(source)
        codes, size = codes.astype(int), len(self.profile.counts[source])
        target = target - target.mean()
        counts = np.bincount(codes, minlength=size)
        means = np.bincount(codes, target, size) / np.maximum(counts, 1)
        within = np.sum((target - means[codes]) ** 2) / max(len(codes) - np.count_nonzero(counts), 1)
        between = max(target.var() - within, 1e-3 * within, 1e-300)
        return Feature(source, (means * counts / np.maximum(counts + within / between, 1)).astype(np.float32))

    def _by_classes(self, source: int, codes: np.ndarray, classes: np.ndarray) -> list[Feature]:
        """A category as the main directions in which its class shares differ from the others'."""
        if source not in self.profile.coded:
            return [Feature(source)]
        table = np.zeros((len(self.profile.counts[source]), classes.max() + 1))
        np.add.at(table, (codes.astype(int), classes), 1)
        counts, overall = table.sum(axis=1, keepdims=True), table.sum(axis=0) / len(classes)
        offsets = (table - counts * overall) / (counts + 1) / np.sqrt(overall + 0.01)
        directions = np.linalg.eigh((offsets * counts).T @ offsets)[1][:, ::-1]
        wanted = min(3, table.shape[1] - 1, np.count_nonzero(counts) - 1)
        return [Feature(source, (offsets @ directions[:, one]).astype(np.float32)) for one in range(wanted)]


def fit_expectations(rarity: Rarity, known: Prepared, held_out: Prepared, seed: int) -> Expectations:
    profile = rarity.profile
    terms = fit_terms(profile, known)
    fitter = _Fitter(profile, terms, known, held_out, seed)
    scaled = {scale.field for scale in terms.scales}
    numbers, classes = [], []
    for shape in rarity.shapes:
        target, few = shape.field, shape.few_values
        are_codes = len(few) > 1 and (
            len(few) <= FEW_CLASSES or (shape.decimals == 0 and np.ptp(few) > 3 * len(few))
        )
        if are_codes:
            classes.append(fitter.classifier(target, target, few))
        if target in scaled and not (are_codes and len(few) <= FEW_CLASSES):
            numbers.append(fitter.number(target, shape.decimals))
    for target in profile.coded:
        if (cycle := profile.schema.fields[target].cycle) in (None, "hour"):
            size = profile.schema.fields[target].known_codes
            classes.append(
                fitter.classifier(target, target, np.arange(min(size + (not cycle), MOST_CLASSES)))
            )
    for target in profile.nullable:
        if profile.nulls[target] >= 20:
            classes.append(fitter.classifier(target, profile.flag_of(target), np.arange(2)))
    rough = Expectations(
        terms, TreeBank(fitter.ensembles), tuple(filter(None, numbers)), tuple(filter(None, classes))
    )
    return _with_tails(rough, known, held_out)


def _with_tails(rough: Expectations, known: Prepared, held_out: Prepared) -> Expectations:
    """Learn from rows that the trees have not seen how large each number's errors get."""
    numbers = []
    for estimate in rough.estimates(held_out, rough.bank.predict(held_out.inputs)):
        rows = usable_rows(rough.terms.profile, held_out, estimate.model.field)
        errors = np.arcsinh(estimate.error / estimate.usual_error)[rows]
        if len(errors) >= 10:
            below, above = (_side(side * errors) for side in (-1, 1))
            tightness = float(np.clip(-np.log(1.25 * np.median(estimate.usual_error)), 0, 3))
            numbers.append(replace(estimate.model, below=below, above=above, tightness=tightness))
    return replace(rough, numbers=tuple(numbers))


def _side(errors: np.ndarray) -> Tail:
    """One side of the errors. Its surprise starts at 0 for no error."""
    tail = fit_tail(np.maximum(errors, 0), knots=10, slopes=TAIL_SLOPES)
    return Tail(tail.values + 1e-9, np.maximum(tail.surprises - np.log(2), 0))


def _numbering_leaves(tree: Tree) -> Tree:
    return replace(tree, value=np.cumsum(tree.left < 0) - 1.0)


def _split_gains(tree: Tree) -> np.ndarray:
    """The variance that each split explains."""
    means = tree.value.astype(float)
    splits = np.flatnonzero(tree.left >= 0)
    left, right = tree.left[splits], tree.right[splits]
    for node, a, b in zip(splits[::-1], left[::-1], right[::-1], strict=True):
        means[node] = (means[a] * tree.cover[a] + means[b] * tree.cover[b]) / tree.cover[node]
    weight = tree.cover[left] * tree.cover[right] / tree.cover[splits] / tree.cover[0]
    return weight * (means[left] - means[right]) ** 2 / MEAN_RATE


def _most_important(importance: np.ndarray) -> tuple[int, ...]:
    order = np.argsort(-importance, kind="stable")[:2]
    return tuple(int(one) for one in order if importance[one] > max(0.02, 0.25 * importance.max()))
