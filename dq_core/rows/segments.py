"""Segments: groups of rows that each get a detector of their own."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from dq_core.columns import cells
from dq_core.columns.numbers import explained, ranks_of
from dq_core.columns.privacy import Privacy
from dq_core.errors import LimitError
from dq_core.rows.fields.category import Category, digests_of
from dq_core.rows.fields.number import Number
from dq_core.rows.fields.schema import Schema
from dq_core.rows.settings import MAX_SEGMENTS, MIN_SEGMENT_ROWS
from dq_core.rows.state import State, state_of

GLOBAL = "global"
MOST_DISCOVERED = 50
MOST_NULLS = 0.1
LEAST_COVERED = 0.8  # of the rows, by segments that are large enough
COMPARED_ROWS = 20_000


@dataclass(frozen=True)
class Segments:
    """A column with a salt is redacted, and its part of each key is a digest."""

    columns: tuple[str, ...] = ()
    keys: tuple[tuple[str, ...], ...] = ()
    salts: tuple[str | None, ...] = ()

    def state(self) -> State:
        return state_of(self, "columns keys salts")

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(
            "_".join(f"{column}={value}" for column, value in zip(self.columns, key, strict=True))
            for key in self.keys
        )

    def of_rows(self, batch: pa.RecordBatch) -> np.ndarray:
        """Each row's segment, from 1; 0 for a row of none, which the global detector scores."""
        if not self.keys or not set(self.columns) <= set(batch.schema.names):
            return np.zeros(len(batch), int)
        # A column at a time, narrow each row down to the first key that agrees with it so far.
        of_rows, of_keys = np.ones(len(batch), int), np.ones(len(self.keys), int)
        for field, key_codes in self._codes:
            codes = field.read(batch[field.column], {})
            narrowed = np.zeros((len(self.keys) + 1, len(field.labels) + 1), int)
            narrowed[of_keys[::-1], key_codes[::-1]] = np.arange(len(self.keys), 0, -1)
            of_rows = narrowed[of_rows, np.nan_to_num(codes, nan=len(field.labels)).astype(int)]
            of_keys = narrowed[of_keys, key_codes]
        return of_rows

    @cached_property
    def _codes(self) -> list[tuple[Category, np.ndarray]]:
        found = [np.unique(values, return_inverse=True) for values in zip(*self.keys, strict=True)]
        return [
            (Category(column, tuple(labels.tolist()), salt=salt), codes)
            for column, (labels, codes), salt in zip(self.columns, found, self.salts, strict=True)
        ]


def find_segments(sample: pa.RecordBatch, columns: Sequence[str], salts: Sequence[str | None]) -> Segments:
    """Every combination of the columns' values that has enough rows."""
    keys = pa.table(
        {
            f"key{index}": cells.read_text(name, digests_of(name, sample[name], salts[index]))
            for index, name in enumerate(columns)
        }
    )
    sizes = keys.drop_null().group_by(keys.column_names).aggregate([([], "count_all")])
    large = sizes.filter(sizes["count_all"].to_numpy() >= MIN_SEGMENT_ROWS).select(keys.column_names)
    if len(large) > MAX_SEGMENTS:
        raise LimitError(
            f"segment_by={list(columns)} gives {len(large):,} segments; the limit is {MAX_SEGMENTS}. "
            "Segment by coarser columns, or by none: the default detector already allows for categories."
        )
    return Segments(
        tuple(columns), tuple(sorted(tuple(row.values()) for row in large.to_pylist())), tuple(salts)
    )


def discover_segment_column(schema: Schema, values: np.ndarray, privacy: Privacy) -> tuple[str, ...]:
    """Of the categories with few values, few nulls and enough rows, the one that best splits the numbers."""
    numbers = [ranks_of(row) for row in values[schema.where(Number), :COMPARED_ROWS]]
    merits = {}
    for index in schema.learned:
        field, codes = schema.fields[index], values[index]
        if not isinstance(field, Category) or privacy.hides(field.column):
            continue
        sizes = np.bincount(codes[~np.isnan(codes)].astype(int))
        if (
            2 <= len(field.labels) <= MOST_DISCOVERED
            and np.isnan(codes).mean() <= MOST_NULLS
            and np.sum(sizes >= MIN_SEGMENT_ROWS) >= 2
            and sizes[sizes >= MIN_SEGMENT_ROWS].sum() >= LEAST_COVERED * len(codes)
        ):
            groups = np.nan_to_num(codes[:COMPARED_ROWS], nan=len(sizes)).astype(int)
            merits[field.column] = sum(explained(ranks, groups) for ranks in numbers) / np.log(len(sizes) + 1)
    return (max(merits, key=merits.__getitem__),) if merits else ()
