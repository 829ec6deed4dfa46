"""Fields of text that repeats: its code, and whether a new value is misspelt."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Self

import numpy as np
import pyarrow as pa

from dq_core.columns import cells, wording
from dq_core.columns.privacy import REDACTED, digest
from dq_core.columns.roles import ColumnType
from dq_core.rows.faults import Fault, Reason
from dq_core.rows.fields.base import Earlier, Field, Seen
from dq_core.rows.fields.spellings import Spellings

LISTED_VALUES = 3
LEAST_LISTED_SHARE = 0.05


@dataclass(frozen=True)
class Category(Field):
    """A value's position among the labels, commonest first.

    Attributes:
        novelty: The share of later rows that brought a new value in training.
        salt: If given, the labels are digests.
    """

    labels: tuple[str, ...] = ()
    novelty: float = 0.0
    salt: str | None = None

    kind = "category"
    keys = "labels novelty salt"
    is_coded = True

    @property
    def codes(self) -> int:
        return len(self.labels)

    @property
    def column_type(self) -> ColumnType:
        return ColumnType("category", () if self.salt else self.labels, not self.optional)

    def digested(self, salt: str) -> Self:
        return replace(self, labels=tuple(digest(label, salt) for label in self.labels), salt=salt)

    def read(self, array: pa.Array, earlier: Earlier) -> np.ndarray:
        return cells.read_codes(self.column, digests_of(self.column, array, self.salt), self._label_array)

    def reasons(self, seen: Seen) -> Iterator[Reason]:
        codes, counts = np.fmax(seen.values, 0).astype(int), seen.counts
        usual = likeliest(np.arange(self.codes), counts[None, : self.codes] / max(counts[:-1].sum(), 1))
        yield self.new(seen, np.broadcast_to(usual, (len(codes), usual.shape[1])))
        yield Reason(
            Fault.UNUSUAL,
            np.ones(len(codes), bool),
            lambda share: f", as in {wording.percent(share)} of training rows, but not in rows like this",
            (counts[codes] / counts.sum(),),
        )

    def new(self, seen: Seen, expected: np.ndarray, given: str = "") -> Reason:
        """The reason for values that training did not see, with the codes ``expected`` in each row."""
        codes = np.fmax(seen.values, 0).astype(int)

        def clause(code: int, *usual: float) -> str:
            new = ", which is new" + " to this segment" * (code < self.codes)
            if usual[0] < np.inf:
                return new + self.expects_one_of(usual) + given
            return f"{new}; training saw {self.codes:,} other values"

        return Reason(
            Fault.NEW, (codes == self.codes) | (seen.counts[codes] == 0), clause, (codes, *expected.T)
        )

    def subjects(self, values: np.ndarray, array: pa.Array) -> list[str]:
        texts = cells.read_text(self.column, array).to_numpy(zero_copy_only=False).tolist()
        return list(map(cache(lambda text: f"{self.column} is {wording.quoted(text or '')}"), texts))

    def shown(self, value: float) -> str:
        return REDACTED if self.salt else wording.quoted(self.labels[int(value)])

    @cached_property
    def spellings(self) -> Spellings:
        return Spellings(self.labels)

    @cached_property
    def _label_array(self) -> pa.Array:
        return pa.array(self.labels, pa.large_string())


@dataclass(frozen=True)
class Spelling(Field):
    """1 for a new value of the ``category`` that is not written like the known ones."""

    category: Category

    kind = "spelling"
    is_constraint = True

    def read(self, array: pa.Array, earlier: Earlier) -> np.ndarray:
        values = np.zeros(len(array))
        if len(new := np.flatnonzero(earlier[self.column] == self.category.codes)):
            values[new] = self.category.spellings.are_odd(cells.read_text(self.column, array.take(new)))
        return values

    def reasons(self, seen: Seen) -> Iterator[Reason]:
        return self.category.reasons(seen)


def digests_of(column: str, array: pa.Array, salt: str | None) -> pa.Array:
    """The digest of each cell; without a salt, the cells as they are."""
    if salt is None:
        return array
    coded = cells.read_text(column, array).dictionary_encode()
    digests = pa.array([digest(text, salt) for text in coded.dictionary.to_pylist()], pa.large_string())
    return pa.DictionaryArray.from_arrays(coded.indices, digests)


def likeliest(values: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """For each row of ``shares``, the few values that together are likelier than not; padded with inf."""
    if not shares.shape[1]:
        return np.full((len(shares), 1), np.inf)
    order = np.argsort(-shares, axis=1, kind="stable")[:, :LISTED_VALUES]
    top = np.take_along_axis(shares, order, axis=1)
    return np.where(
        (top > LEAST_LISTED_SHARE) & (top.sum(axis=1, keepdims=True) > 0.5), values[order], np.inf
    )
