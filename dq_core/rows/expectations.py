"""What each cell should be, given the rest of its row, and the odds against the value it has."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial, reduce

import numpy as np

from dq_core.rows.linear import Line, Terms
from dq_core.rows.profile import Prepared
from dq_core.rows.rarity import soften
from dq_core.rows.tail import Tail
from dq_core.trees import TreeBank

# The odds are tempered and weighted to agree with each other on faults planted in real tables.
NUMBER_WEIGHT, NUMBER_TEMPER = 0.6, 0.92
CLASS_WEIGHT = 5.0


@dataclass(frozen=True)
class NumberModel:
    """A line, trees for what it leaves, and trees for the size of the error that then remains."""

    field: int
    given: tuple[int, ...]  # the fields that matter most
    line: Line
    mean_trees: int | None  # positions in the bank
    error_trees: int | None
    log_error: float
    least_error: float
    unknown_errors: tuple[tuple[int, float], ...]  # added where this other field is null, or a new category
    below: Tail  # of arcsinh(error / usual error)
    above: Tail
    tightness: float  # the log of how much narrower the other columns make this one

    @cached_property
    def _both_sides(self) -> tuple[np.ndarray, np.ndarray]:
        return (
            np.concatenate([-self.below.values[::-1], self.above.values]),
            np.concatenate([self.below.surprises[::-1], self.above.surprises]),
        )

    def surprise(self, errors: np.ndarray) -> np.ndarray:
        return np.interp(np.arcsinh(errors), *self._both_sides)


@dataclass(frozen=True)
class Context:
    """Class counts for each combination of one or two categories, such as a route's carriers.

    Trees blur a category with many values; this remembers it exactly.
    """

    inputs: tuple[int, ...]
    row_of_codes: np.ndarray  # an axis for each input; row 0 is for combinations never seen
    counts: np.ndarray  # rows by classes
    weight: float  # of the trees' opinion, in rows

    def rows(self, inputs: np.ndarray) -> np.ndarray:
        return self.row_of_codes[tuple(inputs[list(self.inputs)].astype(np.intp))]

    def counting(self, inputs: np.ndarray, classes: np.ndarray) -> "Context":
        counts = self.counts.copy()
        np.add.at(counts, (self.rows(inputs), classes), 1)
        counts[0] = 0
        return replace(self, counts=counts)

    def refine(self, shares: np.ndarray, rows: np.ndarray, classes: np.ndarray) -> np.ndarray:
        return (self.counts[rows, classes] + self.weight * shares) / (self._totals[rows] + self.weight)

    @cached_property
    def _totals(self) -> np.ndarray:
        return self.counts.sum(axis=1)


@dataclass(frozen=True)
class ClassModel:
    """Trees whose leaves hold the share of each class: a category, a null flag or a small code."""

    field: int
    given: tuple[int, ...]
    input: int
    values: np.ndarray  # of the classes
    edges: np.ndarray  # between the classes, on the input's scale
    first_tree: int
    counts: np.ndarray  # trees by leaves by classes
    weight: float  # of the overall shares, in rows
    context: Context | None

    @property
    def is_for_nulls(self) -> bool:
        return self.input != self.field

    @cached_property
    def overall(self) -> np.ndarray:
        totals = self.counts[0].sum(axis=0) + 0.5
        return totals / totals.sum()

    @cached_property
    def shares(self) -> np.ndarray:
        totals = self.counts.sum(axis=2, keepdims=True)
        return ((self.counts + self.weight * self.overall) / (totals + self.weight)).astype(np.float32)

    def counting(self, batch: Prepared, predicted: np.ndarray) -> "ClassModel":
        """With these rows added to the counts."""
        rows = self.is_for_nulls | ~batch.missing[self.field]
        classes, counts = self.classes(batch.inputs)[rows], self.counts.copy()
        np.add.at(counts, (np.arange(len(counts))[:, None], self.leaves(predicted)[:, rows], classes), 1)
        context = self.context and self.context.counting(batch.inputs[:, rows], classes)
        return replace(self, counts=counts, context=context)

    def classes(self, inputs: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.edges, inputs[self.input])

    def leaves(self, predicted: np.ndarray) -> np.ndarray:
        return predicted[self.first_tree : self.first_tree + len(self.counts)].astype(np.intp)

    def all_shares(self, inputs: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        """Rows by classes."""
        by_tree = zip(self.shares, self.leaves(predicted), strict=True)
        shares = reduce(np.add, (shares[leaves] for shares, leaves in by_tree)) / len(self.shares)
        if self.context:
            return self.context.refine(
                shares, self.context.rows(inputs)[:, None], np.arange(len(self.values))
            )
        return shares

    def odds(self, inputs: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        classes = self.classes(inputs)
        trees, leaves, width = self.shares.shape
        cells = (self.leaves(predicted) + leaves * np.arange(trees)[:, None]) * width + classes
        total = np.zeros(len(classes))
        for share in self.shares.take(cells, mode="clip"):
            total += share
        shares = total / trees
        if self.context:
            shares = self.context.refine(shares, self.context.rows(inputs), classes)
        return self.overall[classes] / shares


@dataclass(frozen=True)
class Estimate:
    """One number model on one batch, on the scale of its line."""

    model: NumberModel
    actual: np.ndarray
    expected: np.ndarray
    usual_error: np.ndarray
    slack: np.ndarray | None  # for a trend beyond the training period

    @property
    def error(self) -> np.ndarray:
        error = self.actual - self.expected
        return error if self.slack is None else error - np.clip(error, -self.slack, self.slack)


@dataclass(frozen=True)
class Expectations:
    terms: Terms
    bank: TreeBank
    numbers: tuple[NumberModel, ...]
    classes: tuple[ClassModel, ...]

    def estimates(
        self, batch: Prepared, predicted: np.ndarray, models: Sequence[NumberModel] | None = None
    ) -> Iterator[Estimate]:
        models = self.numbers if models is None else models
        used = {term for model in models for term in (model.line.target, *model.line.terms.tolist())}
        terms = {term: self.terms.read(batch, term) for term in used}
        unknown = cache(partial(self._unknown_rows, batch))
        for model in models:
            expected = model.line.predict(terms, len(batch))
            if model.mean_trees is not None:
                expected += predicted[model.mean_trees]
            log_error = np.zeros(len(batch)) if model.error_trees is None else predicted[model.error_trees]
            usual_error = np.exp(log_error + model.log_error) + model.least_error
            for field, error in model.unknown_errors:
                usual_error[unknown(field)] += error
            per_day = np.abs(model.line.weights[np.flatnonzero(self.terms.fields[model.line.terms] < 0)])
            slack = per_day[0] * batch.doubt if len(per_day) else None
            yield Estimate(model, terms[model.line.target], expected, usual_error, slack)

    def odds(self, batch: Prepared) -> tuple[np.ndarray, np.ndarray]:
        """The odds against each cell, and each row's summed surprise."""
        odds, total = np.zeros(batch.values.shape), np.zeros(len(batch))
        predicted = self.bank.predict(batch.inputs)
        for estimate in self.estimates(batch, predicted):
            model, error = estimate.model, estimate.error
            error[batch.missing[model.field]] = 0
            surprise = model.surprise(error / estimate.usual_error)
            if surprise.max(initial=0) > 30:
                surprise = soften(surprise)
            total += model.tightness * surprise
            # A faulty value is seldom close to the right one, so a small error counts for less.
            odds[model.field] = (
                NUMBER_WEIGHT * np.exp(NUMBER_TEMPER * surprise) * np.minimum(np.abs(error), 1)
            )
        for classifier in self.classes:
            class_odds = classifier.odds(batch.inputs, predicted) * CLASS_WEIGHT
            if not classifier.is_for_nulls:
                class_odds[batch.missing[classifier.field]] = 0
            odds[classifier.field] += class_odds
        return odds, total

    def counting(self, batch: Prepared) -> "Expectations":
        """With rows that were held out added to what the class models have seen."""
        predicted = self.bank.predict(batch.inputs)
        return replace(self, classes=tuple(model.counting(batch, predicted) for model in self.classes))

    def expected_values(self, batch: Prepared) -> np.ndarray:
        """Fields by rows: the likeliest value of each cell, given the others."""
        profile = self.terms.profile
        expected = profile.usual_values(batch)
        predicted = self.bank.predict(batch.inputs)
        for estimate in self.estimates(batch, predicted):
            expected[estimate.model.field] = self.terms.scales[estimate.model.line.target].invert(
                estimate.expected
            )
        for classifier in self.classes:
            likeliest = classifier.all_shares(batch.inputs, predicted).argmax(axis=1)
            if classifier.is_for_nulls:
                expected[classifier.field, likeliest == 1] = np.nan
            else:
                expected[classifier.field] = classifier.values[likeliest]
        return expected

    def expected_range(self, estimate: Estimate) -> tuple[np.ndarray, np.ndarray]:
        """Where 98 in 100 good values lie, in the column's own unit."""
        model, slack = estimate.model, 0 if estimate.slack is None else estimate.slack
        below, above = (
            np.sinh(tail.value_at(0.02)) * estimate.usual_error + slack for tail in (model.below, model.above)
        )
        scale = self.terms.scales[model.line.target]
        return scale.invert(estimate.expected - below), scale.invert(estimate.expected + above)

    def _unknown_rows(self, batch: Prepared, index: int) -> np.ndarray:
        field = self.terms.profile.schema.fields[index]
        return np.flatnonzero(
            batch.values[index] == field.known_codes if field.is_coded else batch.missing[index]
        )
