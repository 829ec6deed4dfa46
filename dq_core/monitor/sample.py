"""Rows from several batches as one table to train on, and some to test the result on."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from dq_core.errors import NotEnoughDataError
from dq_core.rows.settings import MIN_ROWS

_HELD_OUT_SHARE = 0.2
_NEWEST_ROWS = 10_000  # of which that share is held out


@dataclass(frozen=True)
class Sample:
    """``training`` has the oldest rows first, and ``origins`` gives each one's position in ``partitions``,
    which are newest first."""

    partitions: tuple[str, ...]
    training: pa.Table
    origins: np.ndarray
    held_out: pa.Table

    @classmethod
    def of(cls, newest_first: Mapping[str, pa.Table], required: Collection[str], seed: int) -> "Sample":
        """The columns that all have, from the partitions since a type changed or a required column came."""
        table = pa.table({})
        sizes: list[int] = []
        for rows in map(_untype_empty_columns, newest_first.values()):
            stacked = _stack(table, rows, required) if sizes else rows
            if stacked is None:
                break
            table, sizes = stacked, [*sizes, len(rows)]
        if len(table) < MIN_ROWS:
            raise NotEnoughDataError(
                f"There are {len(table):,} good rows to learn from, and training needs {MIN_ROWS}."
            )
        newest = min(len(table), _NEWEST_ROWS)
        count = min(round(newest * _HELD_OUT_SHARE), len(table) - MIN_ROWS)
        held = np.zeros(len(table), bool)
        held[np.random.default_rng(seed).choice(newest, count, replace=False)] = True
        origins, kept = np.repeat(range(len(sizes)), sizes), np.flatnonzero(~held)
        oldest_first = kept[np.argsort(-origins[kept], kind="stable")]
        return cls(
            partitions=tuple(newest_first)[: len(sizes)],
            training=table.take(oldest_first),
            origins=origins[oldest_first],
            held_out=table.filter(held) if count else table,
        )


def _stack(newer: pa.Table, older: pa.Table, required: Collection[str]) -> pa.Table | None:
    shared = [name for name in newer.column_names if name in older.column_names]
    if not shared or not set(required) <= set(shared):
        return None
    try:
        return pa.concat_tables([newer.select(shared), older.select(shared)], promote_options="permissive")
    except (pa.ArrowTypeError, pa.ArrowInvalid):
        return None


def _untype_empty_columns(table: pa.Table) -> pa.Table:
    """pandas gives a column with no values the type float, whatever it holds on other days."""
    columns = [pa.nulls(len(each)) if each.null_count == len(each) else each for each in table.columns]
    return pa.table(columns, names=table.column_names)
