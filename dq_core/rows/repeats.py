"""Rows that come again in batch after batch, as in daily snapshots or overlapping extracts.

Learning from every copy would memorise them, and make each truly new row look wrong.
"""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dq_core.columns import cells
from dq_core.rows.settings import MIN_ROWS

COMPARED_ROWS = 500
LEAST_UNCHANGED = 0.75  # of the cells that would differ by chance; fewer, and the rows are new measurements


def without_repeats(sample: pa.RecordBatch, batches: np.ndarray, seed: int) -> np.ndarray | None:
    """The positions of one copy of each row. None if rows do not repeat, or no new ones ever come."""
    older, newer = (np.flatnonzero(batches == batches.max() - back) for back in (1, 0))
    if min(len(older), len(newer)) < 20:
        return None
    last_two = sample.take(np.concatenate([older, newer]))
    codes = {name: np.split(_codes(last_two[name]), [len(older)]) for name in sample.schema.names}
    codes = {name: pair for name, pair in codes.items() if np.ptp(pair[1]) > 0}
    for key in _keys(list(codes)):
        before, after = (_joined([codes[name][side] for name in key]) for side in (0, 1))
        if _is_same_rows(before, after, [pair for name, pair in codes.items() if [name] != key]):
            order = np.random.default_rng(seed).permutation(len(sample))
            everyone = _joined([_codes(sample[name]) for name in key])
            kept = np.sort(order[np.unique(everyone[order], return_index=True)[1]])
            return kept if len(kept) >= max(MIN_ROWS, 1.02 * np.count_nonzero(batches == 0)) else None
    return None


def _keys(names: list[str]) -> Iterator[list[str]]:
    """One column may name a row; failing that, all its cells do."""
    yield from ([name] for name in names)
    if len(names) > 1:
        yield names


def _is_same_rows(before: np.ndarray, after: np.ndarray, columns: list[list[np.ndarray]]) -> bool:
    """Whether a key tells rows apart, and its rows are much the same in two batches."""
    if len(np.unique(after)) < 0.98 * len(after):
        return False
    _, first, second = np.intersect1d(before, after, return_indices=True)
    if len(first) < 0.2 * len(after):
        return False
    first, second = first[:COMPARED_ROWS], second[:COMPARED_ROWS]
    strangers = np.random.default_rng(0).permutation(first)
    changed, by_chance = (
        sum(np.count_nonzero(old[rows] != new[second]) for old, new in columns) for rows in (first, strangers)
    )
    return bool(changed < (1 - LEAST_UNCHANGED) * by_chance)


def _codes(column: pa.Array) -> np.ndarray:
    """Equal for equal cells, and for all cells of a type that is not modelled."""
    column = cells.decoded(column)
    if any(is_kind(column.type) for is_kind in (cells.is_text, cells.is_number, cells.is_time)):
        return pc.rank(column, tiebreaker="dense").to_numpy()
    return np.zeros(len(column), np.uint64)


def _joined(columns: list[np.ndarray]) -> np.ndarray:
    """A hash of each row."""
    joined = np.zeros(len(columns[0]), np.uint64)
    for codes in columns:
        joined = joined * np.uint64(0x9E3779B97F4A7C15) + codes
    return joined
