"""The models of what each cell should be, given the rest of its row."""

from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np

from dq_core.rows.linear import Line, Terms, arcsinh
from dq_core.rows.profile import Prepared
from dq_core.rows.tail import Tail
from dq_core.trees import TreeBank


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
        return np.interp(arcsinh(errors), *self._both_sides)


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
class Expectations:
    terms: Terms
    bank: TreeBank
    numbers: tuple[NumberModel, ...]
    classes: tuple[ClassModel, ...]

    @cached_property
    def used_terms(self) -> set[int]:
        return {term for model in self.numbers for term in (model.line.target, *model.line.terms.tolist())}

    def counting(self, batch: Prepared) -> "Expectations":
        """With rows that were held out added to what the class models have seen."""
        predicted = self.bank.predict(batch.inputs)
        return replace(self, classes=tuple(model.counting(batch, predicted) for model in self.classes))
