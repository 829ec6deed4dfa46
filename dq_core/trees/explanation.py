"""Exact path-dependent TreeSHAP, in time linear in the nodes.

Reveal each of a row's features with probability t. The row then goes left at a split with some
probability, which depends only on t and on its *zone*: left or right of the threshold, or outside the
range that earlier splits on the same feature allow. A Shapley value is the integral over t of the
prediction's derivative in that feature's probability, and a split adds to this derivative

    P(reaching the split) * d P(left) * (mean value of the left subtree - that of the right).

The sum is a polynomial in t of lower degree than the tree's depth, so Gauss-Legendre quadrature is
exact: four points, held in one vector, serve depth 8. Deeper trees take further rounds of four.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import float64, from_dtype, int32, int64, types, uint8, uint64

from dq_core.trees.compiler import inlined, kernel, load, reads, repeat, store, writes
from dq_core.trees.packing import LEAF, PackedTrees
from dq_core.trees.paths import NODE, Paths
from dq_core.trees.ranking import INPUTS, RANKING, Ranking, rank_rows

BLOCK = 128
POINTS = 4
SLOT = BLOCK * POINTS
# A split has three zones, and a zone three vectors of coefficients, at these offsets.
OUTSIDE, BELOW, ABOVE, ZONES = 0, 3 * POINTS, 6 * POINTS, 9 * POINTS
LEFT, RIGHT, SLOPE = 0, POINTS, 2 * POINTS


class Scratch(NamedTuple):
    ranks: np.ndarray  # per feature and row
    zones: np.ndarray  # per slot and row
    coefficients: np.ndarray  # per slot and zone
    stack: np.ndarray  # per slot, row and point
    terms: np.ndarray  # per feature, row and point


SCRATCH = types.NamedTuple(
    [writes(int32, 2), writes(uint8, 2), writes(float64, 2), writes(float64, 3), writes(float64, 3)], Scratch
)


class Explainer:
    def __init__(self, trees: PackedTrees, ranking: Ranking, split_rank: np.ndarray) -> None:
        paths = Paths(trees, split_rank)
        self.expected_value = paths.expected_value
        self._ranking, self._nodes = ranking, paths.nodes
        self._slots = 2 * paths.depth + 1
        rounds = max(1, -(-min(paths.depth, len(trees.feature_input)) // (2 * POINTS)))
        points, weights = np.polynomial.legendre.leggauss(rounds * POINTS)
        self._quadrature = np.array([(points + 1) / 2, weights / 2])

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        features = len(self._ranking.feature_input)
        scratch = Scratch(
            np.zeros((features, BLOCK), np.int32),
            np.zeros((self._slots, BLOCK), np.uint8),
            np.zeros((self._slots, ZONES)),
            np.zeros((self._slots, BLOCK, POINTS)),
            np.zeros((features, BLOCK, POINTS)),
        )
        values = np.zeros((inputs.shape[1], features))
        _explain(self._ranking, self._nodes, *self._quadrature, inputs, scratch, values)
        return values


@inlined
def _prepare(node: Any, t: Any, weight: Any, rows: int, scratch: Scratch) -> None:
    """Find each row's zone at a split, and each zone's P(left), P(right) and weighted d P(left)."""
    slot, feature = uint64(node.slot), uint64(node.feature)
    lowest, highest, threshold = node.lowest, node.highest, node.rank
    for row in range(rows):
        rank = scratch.ranks[feature, row]
        zone = ABOVE if rank > threshold else BELOW
        scratch.zones[slot, row] = zone if (rank >= lowest) & (rank <= highest) else OUTSIDE

    zero, one = repeat(0.0, POINTS), repeat(1.0, POINTS)
    share, in_range = repeat(node.left_share, POINTS), repeat(node.range_share, POINTS)
    scale = one / (in_range * (one - t) + t)
    left_if_hidden = share * in_range * (one - t) * scale
    slope = in_range * scale * scale * weight
    for zone, left, derivative in (
        (OUTSIDE, share, zero),
        (BELOW, left_if_hidden + t * scale, slope * (one - share)),
        (ABOVE, left_if_hidden, zero - slope * share),
    ):
        store(scratch.coefficients, node.slot * ZONES + zone + LEFT, left)
        store(scratch.coefficients, node.slot * ZONES + zone + RIGHT, one - left)
        store(scratch.coefficients, node.slot * ZONES + zone + SLOPE, derivative)


@inlined
def _descend(slot: int, parent_slot: int, side: int, rows: int, scratch: Scratch) -> None:
    """Put each row's probability of reaching a split in that split's slot."""
    for row in range(rows):
        zone = parent_slot * ZONES + scratch.zones[uint64(parent_slot), row]
        reach = load(scratch.stack, parent_slot * SLOT + row * POINTS, POINTS)
        reach = reach * load(scratch.coefficients, zone + side, POINTS)
        store(scratch.stack, slot * SLOT + row * POINTS, reach)


@inlined
def _ascend(node: Any, left_stride: int, right_stride: int, rows: int, scratch: Scratch) -> None:
    """Add a split's term, and put each row's mean value of its subtree in its slot."""
    slot, terms = int64(node.slot), node.feature * SLOT
    for row in range(rows):
        zone = slot * ZONES + scratch.zones[uint64(slot), row]
        right = load(scratch.stack, (slot + 2) * SLOT + row * right_stride, POINTS)
        gap = load(scratch.stack, (slot + 1) * SLOT + row * left_stride, POINTS) - right
        reach = load(scratch.stack, slot * SLOT + row * POINTS, POINTS)
        term = reach * load(scratch.coefficients, zone + SLOPE, POINTS) * gap
        mean = right + gap * load(scratch.coefficients, zone + LEFT, POINTS)
        store(scratch.terms, terms + row * POINTS, load(scratch.terms, terms + row * POINTS, POINTS) + term)
        store(scratch.stack, slot * SLOT + row * POINTS, mean)


@inlined
def _visit(nodes: np.ndarray, index: int, t: Any, weight: Any, rows: int, scratch: Scratch) -> None:
    """One step of the depth-first walk."""
    node = nodes[index]
    if node.feature != LEAF:
        _prepare(node, t, weight, rows, scratch)
        if node.parent >= 0:
            side = LEFT if index == node.parent + 1 else RIGHT
            _descend(node.slot, nodes[node.parent].slot, side, rows, scratch)
        else:
            for row in range(rows):
                store(scratch.stack, row * POINTS, repeat(1.0, POINTS))
        return
    # A leaf's value is stored once and read with a stride of 0. A right child completes its parent.
    store(scratch.stack, node.slot * SLOT, repeat(node.value, POINTS))
    child, parent = index, int64(node.parent)
    while (parent >= 0) & (child != parent + 1):
        left_stride = POINTS * (nodes[parent + 1].feature != LEAF)
        right_stride = POINTS * (nodes[child].feature != LEAF)
        _ascend(nodes[parent], left_stride, right_stride, rows, scratch)
        child, parent = parent, int64(nodes[parent].parent)


@kernel(RANKING, reads(from_dtype(NODE)), reads(float64), reads(float64), INPUTS, SCRATCH, writes(float64, 2))
def _explain(
    ranking: Ranking,
    nodes: np.ndarray,
    points: np.ndarray,
    weights: np.ndarray,
    inputs: np.ndarray,
    scratch: Scratch,
    values: np.ndarray,
) -> None:
    features = values.shape[1]
    for first_row in range(0, len(values), BLOCK):
        rows = min(BLOCK, len(values) - first_row)
        for feature in range(features):
            rank_rows(ranking, feature, inputs, first_row, rows, scratch.ranks[feature])
        for first_point in range(0, len(points), POINTS):
            t, weight = load(points, first_point, POINTS), load(weights, first_point, POINTS)
            for index in range(len(nodes)):
                _visit(nodes, index, t, weight, rows, scratch)
        for feature in range(features):
            for row in range(rows):
                for point in range(POINTS):
                    values[first_row + row, feature] += scratch.terms[feature, row, point]
                    scratch.terms[feature, row, point] = 0
