"""The chances of a category, a small code or a null."""

from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Self

import numpy as np

from dq_core.rows.state import State, state_of

PRIOR_ROWS = 0.5  # each class counts as seen so many times more


@dataclass(frozen=True)
class Context:
    """Class counts for each combination of one or two categories, such as a route's carriers.

    Only models from format 1 have them: the trees do as well alone.
    """

    inputs: tuple[int, ...]
    row_of_codes: np.ndarray  # an axis for each input; row 0 is for combinations never seen
    counts: np.ndarray  # rows by classes
    weight: float  # of the trees' opinion, in rows

    def rows(self, inputs: np.ndarray) -> np.ndarray:
        place = inputs[self.inputs[0]]
        for source, size in zip(self.inputs[1:], self.row_of_codes.shape[1:], strict=True):
            place = place * size + inputs[source]
        return self.row_of_codes.take(place.astype(np.intp)).astype(np.intp)

    def refine(self, shares: np.ndarray, rows: np.ndarray, classes: np.ndarray) -> np.ndarray:
        seen = self.counts.take(rows * self.counts.shape[1] + classes)
        return (seen + self.weight * shares) / self._totals.take(rows)

    def state(self) -> State:
        return state_of(self, "inputs row_of_codes counts weight")

    @cached_property
    def _totals(self) -> np.ndarray:
        return self.counts.sum(axis=1) + float(self.weight)


@dataclass(frozen=True)
class ClassModel:
    """Bagged trees whose leaves count each class."""

    field: int
    given: tuple[int, ...]  # the fields that matter most
    input: int  # holds the classes: the field, or its null flag
    values: np.ndarray  # of the classes
    edges: np.ndarray  # between the classes, on the input's scale
    first_tree: int  # in the bank; each tree predicts the number of a row's leaf
    counts: np.ndarray  # trees by leaves by classes
    weight: float  # of the overall shares, in rows
    context: Context | None
    excuses_new: bool  # new categories come so often that one is no surprise in any row

    @property
    def is_for_nulls(self) -> bool:
        return self.input != self.field

    @cached_property
    def overall(self) -> np.ndarray:
        totals = self.counts[0].sum(axis=0) + PRIOR_ROWS
        return totals / totals.sum()

    def classes(self, inputs: np.ndarray) -> np.ndarray:
        if self._counts_from_zero:
            return np.clip(np.ceil(inputs[self.input] - 0.5), 0, len(self.edges)).astype(np.intp)
        return np.searchsorted(self.edges, inputs[self.input])

    def odds(self, inputs: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        """How much rarer each row's class is in rows like it than in all rows."""
        from dq_core.rows.evidence.conditional.kernels import sum_class_shares

        classes, shares = self.classes(inputs), np.zeros(inputs.shape[1])
        if len(leaves := self._leaves(predicted)) != len(self.counts):
            raise ValueError("A class model refers to trees that the bank does not have.")
        sum_class_shares(self._shares, leaves, classes, shares)
        shares /= len(self.counts)
        if self.context:
            shares = self.context.refine(shares, self.context.rows(inputs), classes)
        return self.overall.take(classes) / shares

    def chances(self, inputs: np.ndarray, predicted: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Some rows by all classes."""
        by_tree = zip(self._shares, self._leaves(predicted)[:, rows].astype(np.intp), strict=True)
        shares = reduce(np.add, (shares[leaves] for shares, leaves in by_tree)) / len(self.counts)
        if not self.context:
            return shares
        return self.context.refine(
            shares, self.context.rows(inputs[:, rows])[:, None], np.arange(len(self.values))
        )

    def state(self) -> State:
        return state_of(self, "field given input values edges first_tree counts weight context excuses_new")

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(**state | {"context": state["context"] and Context(**state["context"])})

    def _leaves(self, predicted: np.ndarray) -> np.ndarray:
        return predicted[self.first_tree : self.first_tree + len(self.counts)]

    @cached_property
    def _counts_from_zero(self) -> bool:
        return np.array_equal(self.edges, np.arange(len(self.edges)) + 0.5)

    @cached_property
    def _shares(self) -> np.ndarray:
        totals = self.counts.sum(axis=2, keepdims=True)
        return ((self.counts + self.weight * self.overall) / (totals + self.weight)).astype(np.float32)


def cross_count(first: np.ndarray, second: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    return np.bincount(first * shape[1] + second, minlength=shape[0] * shape[1]).reshape(shape)
