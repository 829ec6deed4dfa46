"""Predict by visiting every split of a tree for 128 rows at once, a byte per row.

Leaves are numbered from left to right, and each row starts at leaf 0. Splits come in pre-order. A row
is at a split if it holds that split's leftmost leaf; to go right, it takes the right child's. That is
four vector operations a split, with no branch and no gather.

Ranks are cut into bands of 255, so that each comparison fits a byte.
"""

import numpy as np
from numba import float64, int32, int64, uint8, uint32, uint64

from dq_core.trees.compiler import kernel, load, reads, repeat, store, where, writes
from dq_core.trees.packing import PackedTrees, starts
from dq_core.trees.ranking import INPUTS, RANKING, Ranking, rank_rows

BLOCK = 128
BAND = 255
TREES_PER_SUM = 4


class Predictor:
    def __init__(self, trees: PackedTrees, ranking: Ranking, split_rank: np.ndarray) -> None:
        self._band_start = starts(-(-np.diff(ranking.threshold_start) // BAND))
        band, rank_in_band = np.divmod(split_rank, BAND)
        band = band + self._band_start[trees.feature[trees.splits]]
        splits_per_tree = trees.tree_size // 2
        leaf_start = starts(splits_per_tree + 1)
        first_leaf = np.repeat(leaf_start[:-1], splits_per_tree)
        steps = np.empty((len(band), 3), np.uint8)
        steps[:, 0] = rank_in_band
        steps[:, 1] = trees.leaves_before[trees.splits] - first_leaf
        steps[:, 2] = trees.leaves_before[trees.right_child] - first_leaf
        self._ensembles = len(trees.ensemble_size)
        self._layout = (
            ranking,
            self._band_start,
            starts(trees.ensemble_size),
            starts(splits_per_tree),
            (band * BLOCK).astype(np.uint32),
            steps,
            leaf_start,
            trees.value,
        )

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        sums = np.zeros((self._ensembles, inputs.shape[1]))
        ranks = np.zeros(BLOCK, np.int32)
        bands = _aligned_blocks(self._band_start[-1])
        _predict(*self._layout, inputs, ranks, bands, _aligned_blocks(TREES_PER_SUM), sums)
        return sums


def _aligned_blocks(count: int) -> np.ndarray:
    """Loads that straddle cache lines are slower."""
    memory = np.empty((count + 1) * BLOCK, np.uint8)
    return memory[-memory.ctypes.data % BLOCK :][: count * BLOCK].reshape(count, BLOCK)


@kernel(
    RANKING,
    *[reads(int64)] * 3,
    reads(uint32),
    reads(uint8, 2),
    reads(int64),
    reads(float64),
    INPUTS,
    writes(int32),
    *[writes(uint8, 2)] * 2,
    writes(float64, 2),
)
def _predict(
    ranking: Ranking,
    band_start: np.ndarray,
    tree_start: np.ndarray,
    split_start: np.ndarray,
    split_band: np.ndarray,
    steps: np.ndarray,
    leaf_start: np.ndarray,
    values: np.ndarray,
    inputs: np.ndarray,
    ranks: np.ndarray,
    bands: np.ndarray,
    leaves: np.ndarray,
    sums: np.ndarray,
) -> None:
    for first_row in range(0, inputs.shape[1], BLOCK):
        rows = min(BLOCK, inputs.shape[1] - first_row)
        for feature in range(len(band_start) - 1):
            if band_start[feature] < band_start[feature + 1]:
                rank_rows(ranking, feature, inputs, first_row, rows, ranks)
            for band in range(band_start[feature], band_start[feature + 1]):
                floor = (band - band_start[feature]) * BAND
                for row in range(rows):
                    bands[band, row] = min(max(int32(ranks[row] - floor), int32(0)), int32(BAND))

        for ensemble in range(len(sums)):
            block_sums = sums[ensemble, first_row:]
            for first in range(tree_start[ensemble], tree_start[ensemble + 1], TREES_PER_SUM):
                count = min(TREES_PER_SUM, tree_start[ensemble + 1] - first)
                for tree in range(first, first + count):
                    leaf = repeat(uint8(0), BLOCK)
                    for split in range(uint64(split_start[tree]), uint64(split_start[tree + 1])):
                        above = load(bands, split_band[split], BLOCK) > repeat(steps[split, 0], BLOCK)
                        here = leaf == repeat(steps[split, 1], BLOCK)
                        leaf = where(here & above, repeat(steps[split, 2], BLOCK), leaf)
                    store(leaves, (tree - first) * BLOCK, leaf)

                if count == TREES_PER_SUM:
                    a, b = values[leaf_start[first] :], values[leaf_start[first + 1] :]
                    c, d = values[leaf_start[first + 2] :], values[leaf_start[first + 3] :]
                    for row in range(rows):
                        pair = a[leaves[0, row]] + b[leaves[1, row]]
                        block_sums[row] += pair + (c[leaves[2, row]] + d[leaves[3, row]])
                else:
                    for tree in range(count):
                        a = values[leaf_start[first + tree] :]
                        for row in range(rows):
                            block_sums[row] += a[leaves[tree, row]]
