"""Predict by visiting every split of a tree for 512 rows at once, one bit per row.

Number a tree's leaves from the left, and let ``beyond[k]`` be the set of rows that end at leaf k or
later. A split whose leaves run from ``first`` to ``end``, with the right child's from ``middle``, gives

    beyond[middle] = beyond[first] where the row goes right, and beyond[end] elsewhere.

Taken in pre-order, that is one vector operation a split, with no branch. The sets spell each row's leaf
number in unary; XOR turns it to binary, and a bit transposition to a byte per row.

The rows that go right come from a rank's two digits, so a feature with n thresholds needs only about
2 * sqrt(n) sets of rows, which stay in the cache. Features that are tables of one category share its
set of rows for each code, and never look at single rows.
"""

from typing import NamedTuple

import numpy as np
from numba import float64, int32, int64, types, uint16, uint32, uint64

from dq_core.trees.compiler import inlined, kernel, load, repeat, store, writes
from dq_core.trees.packing import MAX_LEAVES, PackedTrees, starts
from dq_core.trees.ranking import INPUTS, RANKING, Ranking, rank_rows, read_codes

BLOCK = 512
SET = 8  # A set of rows is this many words. Row r is bit r // 64 of byte r % 64.
ALL_ROWS = np.uint64(2**64 - 1)
ONE_DIGIT_BITS = 4  # Ranks this short are not worth a second digit.
TREES_PER_SUM = 4
MOST_CODES = 256  # With more, it is quicker to look up each row's rank.


class Layout(NamedTuple):
    features: np.ndarray  # those that are split on, with tables of the same codes together
    low_bits: np.ndarray  # per feature: the width of a rank's low digit
    digit_start: np.ndarray  # per feature and digit, high first: its first set
    tree_start: np.ndarray  # per ensemble
    split_start: np.ndarray  # per tree
    split_digits: np.ndarray  # per split: the offsets of the sets for the least rank that goes right
    split_leaves: np.ndarray  # per split: the offsets in ``beyond`` of first, middle and end
    values: np.ndarray  # per leaf


LAYOUT = types.NamedTuple(
    [*[writes(int64)] * 5, writes(uint32, 2), writes(uint16, 2), writes(float64)], Layout
)


class Predictor:
    def __init__(self, trees: PackedTrees, ranking: Ranking, split_rank: np.ndarray) -> None:
        top_rank = np.diff(ranking.threshold_start)
        bits = np.frexp(top_rank)[1].astype(np.int64)
        low_bits = np.where(bits > ONE_DIGIT_BITS, bits // 2, 0)
        digit_start = starts(np.column_stack([(top_rank >> low_bits) + 2, 1 << low_bits]).ravel())
        feature = trees.feature[trees.splits]
        digits = np.divmod(split_rank + 1, (1 << low_bits)[feature])
        splits_per_tree = trees.tree_size // 2
        first_leaf = np.repeat(starts(splits_per_tree + 1)[:-1], splits_per_tree)
        bounds = (trees.splits, trees.right_child, trees.subtree_end)
        self._ranking = ranking
        by_codes = np.lexsort((trees.table_size, trees.feature_input))
        self._layout = Layout(
            by_codes[top_rank[by_codes] > 0],
            low_bits,
            digit_start,
            starts(trees.ensemble_size),
            starts(splits_per_tree),
            _offsets([digit_start[2 * feature + place] + digits[place] for place in (0, 1)], np.uint32),
            _offsets([trees.leaves_before[node] - first_leaf for node in bounds], np.uint16),
            trees.value.copy(),
        )

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        sums = np.zeros((len(self._layout.tree_start) - 1, inputs.shape[1]))
        at_least, leaves = _sets(self._layout.digit_start[-1]), _sets(8 * TREES_PER_SUM)
        scratch = (np.empty(BLOCK, np.int32), _sets(MOST_CODES), at_least, _sets(MAX_LEAVES + 1), leaves)
        _predict(self._ranking, self._layout, inputs, *scratch, sums)
        return sums


def _offsets(sets: list[np.ndarray], dtype: type) -> np.ndarray:
    return np.stack(sets, axis=1, dtype=dtype, casting="unsafe") * SET


def _sets(count: int) -> np.ndarray:
    """Memory in which each set fills one cache line."""
    words = np.empty((count + 1) * SET, np.uint64)
    return words[-words.ctypes.data // 8 % SET :][: count * SET]


@inlined
def _clear(sets: np.ndarray) -> None:
    for offset in range(0, len(sets), SET):
        store(sets, offset, repeat(uint64(0), SET))


@inlined
def _sort_rows(digits: np.ndarray, shift: int, mask: int, sets: np.ndarray) -> None:
    """Make set d the rows whose digit is d."""
    _clear(sets)
    octets = sets.view(np.uint8)
    for row in range(len(digits)):
        octets[uint64((digits[row] >> shift & mask) * 64 + (row & 63))] |= 1 << (row >> 6)


@inlined
def _collect(ranks: np.ndarray, by_code: np.ndarray, shift: int, mask: int, sets: np.ndarray) -> None:
    """Make set d the rows whose digit is at least d. ``ranks`` are of rows, or of sets ``by_code``."""
    if len(by_code):
        _clear(sets)
        for code in range(len(ranks)):
            offset = (ranks[code] >> shift & mask) * SET
            store(sets, offset, load(sets, offset, SET) | load(by_code, code * SET, SET))
    else:
        _sort_rows(ranks, shift, mask, sets)
    rows = repeat(uint64(0), SET)
    for offset in range(len(sets) - SET, -1, -SET):
        rows = rows | load(sets, offset, SET)
        store(sets, offset, rows)


@inlined
def _find_leaves(
    layout: Layout, tree: int, at_least: np.ndarray, beyond: np.ndarray, leaves: np.ndarray, start: int
) -> None:
    """Write each row's leaf number to the 512 bytes from word ``start`` of ``leaves``."""
    first_split, end_split = layout.split_start[tree], layout.split_start[tree + 1]
    leaf_count = end_split - first_split + 1
    store(beyond, 0, repeat(ALL_ROWS, SET))
    store(beyond, leaf_count * SET, repeat(uint64(0), SET))
    for split in range(uint64(first_split), uint64(end_split)):
        high, low = int64(layout.split_digits[split, 0]), layout.split_digits[split, 1]
        higher = load(at_least, high + SET, SET)
        right = higher | load(at_least, high, SET) & load(at_least, low, SET)
        first = load(beyond, layout.split_leaves[split, 0], SET)
        end = load(beyond, layout.split_leaves[split, 2], SET)
        store(beyond, layout.split_leaves[split, 1], end | first & right)

    # Bit b of a number flips at each multiple of 2 ** b.
    rows = repeat(uint64(0), SET)
    for bit in range(7, -1, -1):
        leaf = 1 << bit
        while leaf < leaf_count:
            rows = rows ^ load(beyond, leaf * SET, SET)
            leaf += 2 << bit
        store(leaves, start + bit * SET, rows)

    # Transpose 8 x 8 bits by swapping ever smaller squares.
    for size, pattern in ((4, 0x0F0F0F0F0F0F0F0F), (2, 0x3333333333333333), (1, 0x5555555555555555)):
        shift, mask = repeat(uint64(size), SET), repeat(uint64(pattern), SET)
        for pair in range(4):
            upper = start + (pair + (pair & -size)) * SET
            a, b = load(leaves, upper, SET), load(leaves, upper + size * SET, SET)
            swapped = (a >> shift ^ b) & mask
            store(leaves, upper, a ^ swapped << shift)
            store(leaves, upper + size * SET, b ^ swapped)


@inlined
def _add_values(layout: Layout, first: int, count: int, leaves: np.ndarray, sums: np.ndarray) -> None:
    """Add the leaf values of ``count`` trees. A tree has one more leaf than it has splits."""
    start, values = layout.split_start, layout.values
    if count < TREES_PER_SUM:
        for tree in range(first, first + count):
            offset = uint64(start[tree] + tree)
            for row in range(len(sums)):
                sums[row] += values[offset + leaves[uint64((tree - first) * BLOCK + row)]]
        return
    a, b = uint64(start[first] + first), uint64(start[first + 1] + first + 1)
    c, d = uint64(start[first + 2] + first + 2), uint64(start[first + 3] + first + 3)
    for row in range(len(sums)):
        pair = values[a + leaves[row]] + values[b + leaves[row + BLOCK]]
        sums[row] += pair + (values[c + leaves[row + 2 * BLOCK]] + values[d + leaves[row + 3 * BLOCK]])


@kernel(RANKING, LAYOUT, INPUTS, writes(int32), *[writes(uint64)] * 4, writes(float64, 2))
def _predict(
    ranking: Ranking,
    layout: Layout,
    inputs: np.ndarray,
    ranks: np.ndarray,
    by_code: np.ndarray,
    at_least: np.ndarray,
    beyond: np.ndarray,
    leaves: np.ndarray,
    sums: np.ndarray,
) -> None:
    leaf_numbers = leaves.view(np.uint8)
    for first_row in range(0, inputs.shape[1], BLOCK):
        rows = min(BLOCK, inputs.shape[1] - first_row)
        sorted_input = sorted_codes = -1
        for feature in layout.features:
            source = ranking.feature_input[feature]
            table = ranking.table_ranks[ranking.table_start[feature] : ranking.table_start[feature + 1]]
            codes = len(table) if len(table) <= MOST_CODES else 0
            if not codes:
                rank_rows(ranking, feature, inputs, first_row, rows, ranks)
            elif source != sorted_input or codes != sorted_codes:
                read_codes(inputs[source, first_row:], codes, ranks[:rows])
                _sort_rows(ranks[:rows], 0, -1, by_code[: codes * SET])
                sorted_input, sorted_codes = source, codes
            known, sets = table if codes else ranks[:rows], by_code[: codes * SET]
            high, low = layout.digit_start[2 * feature] * SET, layout.digit_start[2 * feature + 1] * SET
            bits = layout.low_bits[feature]
            _collect(known, sets, bits, -1, at_least[high:low])
            if bits:
                _collect(known, sets, 0, (1 << bits) - 1, at_least[low : low + (SET << bits)])
            store(at_least, low, repeat(ALL_ROWS, SET))

        for ensemble in range(len(sums)):
            end = layout.tree_start[ensemble + 1]
            for first in range(layout.tree_start[ensemble], end, TREES_PER_SUM):
                count = min(TREES_PER_SUM, end - first)
                for tree in range(count):
                    _find_leaves(layout, first + tree, at_least, beyond, leaves, tree * 8 * SET)
                _add_values(layout, first, count, leaf_numbers, sums[ensemble, first_row : first_row + rows])
