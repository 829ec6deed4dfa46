"""Both kernels see a value only as its rank: how many of its feature's thresholds lie below it.

A row goes right at a split if its rank is above the rank of the split's threshold.
"""

from typing import NamedTuple

import numpy as np
from numba import float32, int32, int64, types, uint64

from dq_core.trees.compiler import inlined, reads, writes
from dq_core.trees.packing import PackedTrees, starts


class Ranking(NamedTuple):
    feature_input: np.ndarray
    threshold_start: np.ndarray  # per feature
    thresholds: np.ndarray  # each feature's, distinct and ascending
    table_start: np.ndarray  # per feature
    table_ranks: np.ndarray


RANKING = types.NamedTuple([writes(t) for t in (int32, int64, float32, int64, int32)], Ranking)
INPUTS = reads(float32, 2)


def rank_thresholds(trees: PackedTrees) -> tuple[Ranking, np.ndarray]:
    """How to rank inputs, and the rank of each split's threshold."""
    features = np.arange(len(trees.feature_input))
    split_feature = trees.feature[trees.splits]
    keys, position = np.unique(_sort_keys(split_feature, trees.threshold), return_inverse=True)
    thresholds = np.empty(len(keys), np.float32)
    thresholds[position] = trees.threshold
    start = starts(np.bincount(keys >> 32, minlength=len(features)))
    entry_feature = np.repeat(features, trees.table_size)
    table_ranks = np.searchsorted(keys, _sort_keys(entry_feature, trees.tables)) - start[entry_feature]
    ranking = Ranking(
        trees.feature_input.copy(), start, thresholds, starts(trees.table_size), table_ranks.astype(np.int32)
    )
    return ranking, (position - start[split_feature]).astype(np.int32)


def _sort_keys(feature: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Integers that sort by feature and then by value, with both zeros equal."""
    bits = np.abs(values).view(np.int32).astype(np.int64)
    return (feature.astype(np.int64) << 32) + (1 << 31) + np.where(values < 0, -bits, bits)


@inlined
def read_codes(values: np.ndarray, count: int, codes: np.ndarray) -> None:
    last = float32(count - 1)
    for row in range(len(codes)):
        code = values[row] if values[row] > 0 else float32(0)
        codes[row] = np.int32(code if code < last else last)


@inlined
def rank_rows(
    ranking: Ranking, feature: int, inputs: np.ndarray, first_row: int, rows: int, ranks: np.ndarray
) -> None:
    """Fill ``ranks[:rows]``. Unsigned indexes spare Numba's test for negative ones."""
    values = inputs[ranking.feature_input[feature], first_row:]
    table = ranking.table_ranks[ranking.table_start[feature] : ranking.table_start[feature + 1]]
    if len(table):
        read_codes(values, len(table), ranks[:rows])
        for row in range(rows):
            ranks[row] = table[uint64(ranks[row])]
        return
    thresholds = ranking.thresholds[ranking.threshold_start[feature] : ranking.threshold_start[feature + 1]]
    for row in range(rows):
        ranks[row] = 0
    # A binary search without branches, all rows in step so that their loads overlap.
    candidates = len(thresholds) + 1
    while candidates > 1:
        half = candidates >> 1
        for row in range(rows):
            ranks[row] += half * (thresholds[uint64(ranks[row] + half - 1)] < values[row])
        candidates -= half
