"""Exact path-dependent TreeSHAP, in time linear in the nodes.

Reveal each of a row's features with probability t. The row then goes left at a split with some
probability, which depends only on t and on its *zone*: left or right of the threshold, or outside the
range that earlier splits on the same feature allow. A Shapley value is the integral over t of the
prediction's derivative in that feature's probability, and a split adds to this derivative

    P(reaching the split) * d P(left) * (mean value of the left subtree - that of the right).

The sum is a polynomial in t of lower degree than the tree's depth, so Gauss-Legendre quadrature is
exact: four points, held in one vector, serve depth 8. Deeper trees take further rounds of four.
"""

import numpy as np
from numba import float64, from_dtype, int32, int64, uint8, uint64

from dq_core.trees.compiler import kernel, load, reads, repeat, store, total, writes
from dq_core.trees.packing import LEAF, PackedTrees, starts
from dq_core.trees.ranking import INPUTS, RANKING, Ranking, rank_rows

BLOCK = 128
POINTS = 4
# A zone has three vectors of coefficients, at these offsets. A split has three zones.
LEFT, RIGHT, SLOPE = 0, POINTS, 2 * POINTS
OUTSIDE, BELOW, ABOVE = 0, 3 * POINTS, 6 * POINTS
ZONES = 9 * POINTS

NODE = np.dtype(
    [
        ("value", float),
        ("left_share", float),  # of the cover
        ("range_share", float),  # the product of the shares taken at earlier splits on this feature
        ("feature", np.int32),
        ("parent", np.int32),
        ("right", np.int32),
        ("slot", np.int32),  # in the kernel's stacks
        ("rank", np.int32),  # of the threshold
        ("lowest", np.int32),  # the ranks that earlier splits on this feature allow
        ("highest", np.int32),
    ],
    align=True,
)


class Explainer:
    def __init__(self, trees: PackedTrees, ranking: Ranking, split_rank: np.ndarray) -> None:
        self._ranking = ranking
        self._nodes = nodes = np.zeros(len(trees.feature), NODE)
        nodes["feature"] = trees.feature
        nodes["value"][trees.feature == LEAF] = trees.value
        nodes["rank"][trees.splits] = split_rank
        nodes["right"][trees.splits] = trees.right_child
        roots = starts(trees.tree_size)[:-1]
        levels = _link(nodes, roots)
        self.expected_value = float(_weigh(nodes, levels, trees.cover)[roots].sum())
        _narrow(nodes, trees.splits)
        rounds = max(1, -(-min(len(levels), len(trees.feature_input)) // (2 * POINTS)))
        points, weights = np.polynomial.legendre.leggauss(rounds * POINTS)
        self._quadrature = ((points + 1) / 2, weights / 2)
        self._slots = nodes["slot"].max(initial=0) + 1

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        features = len(self._ranking.feature_input)
        values = np.zeros((inputs.shape[1], features))
        _explain(
            self._ranking,
            self._nodes,
            *self._quadrature,
            inputs,
            np.zeros((features, BLOCK), np.int32),
            np.zeros((self._slots, BLOCK), np.uint8),
            np.zeros(self._slots * ZONES),
            np.zeros(self._slots * BLOCK * POINTS),
            np.zeros((features, BLOCK)),
            values,
        )
        return values


def _link(nodes: np.ndarray, roots: np.ndarray) -> list[np.ndarray]:
    """Set parents and slots, and return the splits at each depth."""
    nodes["parent"] = -1
    levels, level = [], roots
    while len(splits := level[nodes["feature"][level] != LEAF]):
        levels.append(splits)
        children = (splits + 1, nodes["right"][splits])
        for offset, child in enumerate(children, start=1):
            nodes["parent"][child] = splits
            nodes["slot"][child] = nodes["slot"][splits] + offset
        level = np.concatenate(children)
    return levels


def _weigh(nodes: np.ndarray, levels: list[np.ndarray], leaf_cover: np.ndarray) -> np.ndarray:
    """Set each split's left share, and return each node's mean value."""
    cover, mean = np.zeros(len(nodes)), nodes["value"].copy()
    cover[nodes["feature"] == LEAF] = leaf_cover
    for splits in reversed(levels):
        left, right = splits + 1, nodes["right"][splits]
        cover[splits] = both = cover[left] + cover[right]
        share = np.divide(cover[left], both, out=np.full(len(splits), 0.5), where=both > 0)
        nodes["left_share"][splits] = share
        mean[splits] = share * mean[left] + (1 - share) * mean[right]
    return mean


def _narrow(nodes: np.ndarray, splits: np.ndarray) -> None:
    """Walk up from every split, applying the earlier splits on its feature."""
    feature, parent, rank = (nodes[name].copy() for name in ("feature", "parent", "rank"))
    lowest, highest, range_share = nodes["lowest"], nodes["highest"], nodes["range_share"]
    highest[:], range_share[:] = np.iinfo(np.int32).max, 1
    child = splits
    while (rising := parent[child] >= 0).any():
        splits, child = splits[rising], child[rising]
        above = parent[child]
        same, from_left = feature[above] == feature[splits], child == above + 1
        at, by = splits[same & from_left], above[same & from_left]
        highest[at] = np.minimum(highest[at], rank[by])
        range_share[at] *= nodes["left_share"][by]
        at, by = splits[same & ~from_left], above[same & ~from_left]
        lowest[at] = np.maximum(lowest[at], rank[by] + 1)
        range_share[at] *= 1 - nodes["left_share"][by]
        child = above


@kernel(
    RANKING,
    reads(from_dtype(NODE)),
    *[reads(float64)] * 2,
    INPUTS,
    writes(int32, 2),
    writes(uint8, 2),
    *[writes(float64)] * 2,
    *[writes(float64, 2)] * 2,
)
def _explain(
    ranking: Ranking,
    nodes: np.ndarray,
    points: np.ndarray,
    weights: np.ndarray,
    inputs: np.ndarray,
    ranks: np.ndarray,
    zones: np.ndarray,
    coefficients: np.ndarray,
    stack: np.ndarray,
    block_values: np.ndarray,
    values: np.ndarray,
) -> None:
    """Walk the trees depth first. On the way down, a node's slot of ``stack`` gets each row's
    probability of reaching it; on the way up, that gives way to its subtree's mean value."""
    one = repeat(1.0, POINTS)
    for first_row in range(0, inputs.shape[1], BLOCK):
        rows = min(BLOCK, inputs.shape[1] - first_row)
        for feature in range(len(ranks)):
            rank_rows(ranking, feature, inputs, first_row, rows, ranks[feature])

        for first_point in range(0, len(points), POINTS):
            t, weight = load(points, first_point, POINTS), load(weights, first_point, POINTS)
            for index in range(len(nodes)):
                node = nodes[index]
                slot = uint64(node.slot)
                here = int64(slot) * BLOCK * POINTS
                if node.feature != LEAF:
                    lowest, highest, threshold = node.lowest, node.highest, node.rank
                    feature = uint64(node.feature)
                    for row in range(rows):
                        rank = ranks[feature, row]
                        zone = ABOVE if rank > threshold else BELOW
                        zones[slot, row] = zone if (rank >= lowest) & (rank <= highest) else OUTSIDE

                    share, hidden = repeat(node.left_share, POINTS), repeat(node.range_share, POINTS)
                    scale = one / (hidden * (one - t) + t)
                    left, slope = share * hidden * (one - t) * scale, hidden * scale * scale * weight
                    own = int64(slot) * ZONES
                    for zone, probability, derivative in (
                        (OUTSIDE, share, one - one),
                        (BELOW, left + t * scale, slope * (one - share)),
                        (ABOVE, left, slope * (one - one - share)),
                    ):
                        store(coefficients, own + zone + LEFT, probability)
                        store(coefficients, own + zone + RIGHT, one - probability)
                        store(coefficients, own + zone + SLOPE, derivative)

                    if node.parent < 0:
                        for row in range(rows):
                            store(stack, here + row * POINTS, one)
                        continue
                    slot = uint64(nodes[node.parent].slot)
                    above = int64(slot) * BLOCK * POINTS
                    side = int64(slot) * ZONES + (LEFT if index == node.parent + 1 else RIGHT)
                    for row in range(rows):
                        step = load(coefficients, side + zones[slot, row], POINTS)
                        store(stack, here + row * POINTS, load(stack, above + row * POINTS, POINTS) * step)
                    continue

                # A leaf's value is stored once, not per row. A right child completes its parent.
                store(stack, here, repeat(node.value, POINTS))
                done = index
                while nodes[done].parent >= 0 and done != nodes[done].parent + 1:
                    right_stride = POINTS * (nodes[done].feature != LEAF)
                    done = nodes[done].parent
                    left_stride = POINTS * (nodes[done + 1].feature != LEAF)
                    slot, feature = uint64(nodes[done].slot), uint64(nodes[done].feature)
                    here = int64(slot) * BLOCK * POINTS
                    for row in range(rows):
                        zone = int64(slot) * ZONES + zones[slot, row]
                        right = load(stack, here + 2 * BLOCK * POINTS + row * right_stride, POINTS)
                        gap = load(stack, here + BLOCK * POINTS + row * left_stride, POINTS) - right
                        reach = load(stack, here + row * POINTS, POINTS)
                        block_values[feature, row] += total(reach * gap * load(coefficients, zone + SLOPE, POINTS))
                        store(stack, here + row * POINTS, right + gap * load(coefficients, zone + LEFT, POINTS))

        for feature in range(len(ranks)):
            for row in range(rows):
                values[first_row + row, feature] = block_values[feature, row]
                block_values[feature, row] = 0
