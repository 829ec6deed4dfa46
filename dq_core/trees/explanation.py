"""Exact path-dependent TreeSHAP, in time linear in the nodes.

Reveal each of a row's features with probability t. The row then goes left at a split with some
probability, which depends only on t and on its *zone*: left or right of the threshold, or outside the
range that earlier splits on the same feature allow. A Shapley value is the integral over t of the
prediction's derivative in that feature's probability, and a split adds to this derivative

    P(reaching the split) * d P(left) * (mean value of the left subtree - that of the right).

The sum is a polynomial in t of lower degree than the tree's depth, so Gauss-Legendre quadrature is
exact: four points, held in one vector, serve depth 8. Deeper trees take further rounds of four.

The first factor depends only on a row's zones above the split, and the others only on its zones at and
below it. Where those have fewer combinations than there are rows, a factor is computed once for each
combination, and rows look it up. The arithmetic is the same either way, and so is the result.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import float64, from_dtype, int32, int64, types, uint16, uint64

from dq_core.trees.compiler import dot, inlined, kernel, load, reads, repeat, store, writes
from dq_core.trees.packing import LEAF, PackedTrees
from dq_core.trees.paths import NODE, UNBOUNDED, Paths
from dq_core.trees.ranking import INPUTS, RANKING, Ranking, rank_rows

BLOCK = 2_560
POINTS = 4
# A split has up to three zones, and a zone three vectors of coefficients, at these offsets.
BELOW, ABOVE, OUTSIDE = range(3)
LEFT, RIGHT, SLOPE, ZONE = 0, POINTS, 2 * POINTS, 3 * POINTS


class Factor(NamedTuple):
    """A vector for each slot and row, in which rows that are alike share an entry."""

    size: np.ndarray  # per slot: the entries in use
    entry: np.ndarray  # per slot and row; two more slots serve for one entry in all, and for one a row
    vectors: np.ndarray  # per slot; POINTS numbers for each entry


class Scratch(NamedTuple):
    ranks: np.ndarray  # per feature and row
    zone: Factor  # whose entries are three vectors long
    reach: Factor  # the probability of reaching the split
    mean: Factor  # of the subtree's values
    slopes: np.ndarray  # per entry of one split's mean: its derivative
    pairs: np.ndarray  # per row
    terms: np.ndarray  # per pair of one split's entries of reach and mean


FACTOR = types.NamedTuple([writes(int64), writes(uint16, 2), writes(float64, 2)], Factor)
SCRATCH = types.NamedTuple(
    [writes(int32, 2), FACTOR, FACTOR, FACTOR, writes(float64), writes(uint16), writes(float64)], Scratch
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
        features, rows = len(self._ranking.feature_input), min(inputs.shape[1], BLOCK)
        scratch = Scratch(
            np.empty((features, rows), np.int32),
            self._factor(rows, 3 * ZONE),
            self._factor(rows, rows * POINTS),
            self._factor(rows, rows * POINTS),
            np.empty(rows * POINTS),
            np.empty(rows, np.uint16),
            np.empty(rows),
        )
        values = np.zeros((features, inputs.shape[1]))
        _explain(self._ranking, self._nodes, *self._quadrature, inputs, scratch, values)
        return values.T

    def _factor(self, rows: int, numbers: int) -> Factor:
        entry = np.zeros((self._slots + 2, rows), np.uint16)
        entry[-1] = np.arange(rows)
        return Factor(np.empty(self._slots, np.int64), entry, np.empty((self._slots, numbers)))


@inlined
def _at(vectors: np.ndarray, entry: Any) -> Any:
    return load(vectors, int64(entry) * POINTS, POINTS)


@inlined
def _listed(factor: Factor, slot: int, rows: int) -> int:
    """Where in ``entry`` a slot's entries are."""
    size, slots = factor.size[slot], len(factor.size)
    return slots if size == 1 else slots + 1 if size == rows else slot


@inlined
def _pair(high: np.ndarray, size: int, low: np.ndarray, rows: int, pairs: np.ndarray) -> None:
    """Number each row's pair of entries, of which ``low`` has ``size``."""
    for row in range(rows):
        pairs[row] = high[row] * size + low[row]


@inlined
def _prepare(node: Any, t: Any, weight: Any, rows: int, scratch: Scratch) -> None:
    """Find each row's zone at a split, and each zone's P(left), P(right) and weighted d P(left)."""
    ranks, zones = scratch.ranks[node.feature], scratch.zone.entry[node.slot]
    lowest, highest, threshold = node.lowest, node.highest, node.rank
    if (lowest == 0) & (highest == UNBOUNDED):
        scratch.zone.size[node.slot] = 2
        for row in range(rows):
            zones[row] = ranks[row] > threshold
    else:
        scratch.zone.size[node.slot] = 3
        for row in range(rows):
            rank = ranks[row]
            zones[row] = uint16(rank > threshold) if (rank >= lowest) & (rank <= highest) else uint16(OUTSIDE)

    zero, one = repeat(0.0, POINTS), repeat(1.0, POINTS)
    share, in_range = repeat(node.left_share, POINTS), repeat(node.range_share, POINTS)
    scale = one / (in_range * (one - t) + t)
    left_if_hidden = share * in_range * (one - t) * scale
    slope = in_range * scale * scale * weight
    coefficients = scratch.zone.vectors[node.slot]
    for zone, left, derivative in (
        (BELOW, left_if_hidden + t * scale, slope * (one - share)),
        (ABOVE, left_if_hidden, zero - slope * share),
        (OUTSIDE, share, zero),
    ):
        store(coefficients, zone * ZONE + LEFT, left)
        store(coefficients, zone * ZONE + RIGHT, one - left)
        store(coefficients, zone * ZONE + SLOPE, derivative)


@inlined
def _descend(slot: int, parent: int, side: int, rows: int, zone: Factor, reach: Factor) -> None:
    """Find the probability of reaching a split from that of reaching its parent."""
    zones, coefficients, before = zone.entry[parent], zone.vectors[parent], reach.size[parent]
    parent_entry, parent_vectors, vectors = (
        reach.entry[_listed(reach, parent, rows)],
        reach.vectors[parent],
        reach.vectors[slot],
    )
    reach.size[slot] = min(zone.size[parent] * before, rows)
    if reach.size[slot] < rows:
        for each in range(zone.size[parent]):
            step = load(coefficients, each * ZONE + side, POINTS)
            for earlier in range(before):
                store(vectors, (each * before + earlier) * POINTS, _at(parent_vectors, earlier) * step)
        _pair(zones, before, parent_entry, rows, reach.entry[slot])
        return
    for row in range(rows):
        step = load(coefficients, zones[row] * ZONE + side, POINTS)
        store(vectors, row * POINTS, _at(parent_vectors, parent_entry[row]) * step)


@inlined
def _blend(left: Any, right: Any, coefficients: np.ndarray, zone: Any) -> Any:
    """A split's mean value, and its derivative."""
    gap, at = left - right, int64(zone) * ZONE
    return right + gap * load(coefficients, at + LEFT, POINTS), gap * load(coefficients, at + SLOPE, POINTS)


@inlined
def _ascend(slot: int, scratch: Scratch, totals: np.ndarray) -> None:
    """Find a split's mean value from its children's, and add its term to each row's total."""
    rows, mean, slopes = len(totals), scratch.mean, scratch.slopes
    zones, coefficients = scratch.zone.entry[slot], scratch.zone.vectors[slot]
    left_entry, right_entry = (
        mean.entry[_listed(mean, slot + 1, rows)],
        mean.entry[_listed(mean, slot + 2, rows)],
    )
    means, lefts, rights = mean.vectors[slot], mean.vectors[slot + 1], mean.vectors[slot + 2]
    left_size, right_size = mean.size[slot + 1], mean.size[slot + 2]
    mean.size[slot] = min(scratch.zone.size[slot] * left_size * right_size, rows)
    if mean.size[slot] < rows:
        at = 0
        for zone in range(scratch.zone.size[slot]):
            for left in range(left_size):
                for right in range(right_size):
                    value, slope = _blend(_at(lefts, left), _at(rights, right), coefficients, zone)
                    store(means, at, value)
                    store(slopes, at, slope)
                    at += POINTS
        _pair(left_entry, right_size, right_entry, rows, scratch.pairs)
        _pair(zones, left_size * right_size, scratch.pairs, rows, mean.entry[slot])
        _add_terms(slot, scratch, totals)
        return
    reach_entry, reaches = (
        scratch.reach.entry[_listed(scratch.reach, slot, rows)],
        scratch.reach.vectors[slot],
    )
    for row in range(rows):
        value, slope = _blend(
            _at(lefts, left_entry[row]), _at(rights, right_entry[row]), coefficients, zones[row]
        )
        store(means, row * POINTS, value)
        totals[row] += dot(_at(reaches, reach_entry[row]), slope)


@inlined
def _add_terms(slot: int, scratch: Scratch, totals: np.ndarray) -> None:
    reach_entry, reaches = (
        scratch.reach.entry[_listed(scratch.reach, slot, len(totals))],
        scratch.reach.vectors[slot],
    )
    entry, size, slopes, terms = (
        scratch.mean.entry[slot],
        scratch.mean.size[slot],
        scratch.slopes,
        scratch.terms,
    )
    if 2 * scratch.reach.size[slot] * size > len(totals):
        for row in range(len(totals)):
            totals[row] += dot(_at(reaches, reach_entry[row]), _at(slopes, entry[row]))
        return
    before = scratch.reach.size[slot]
    for below in range(size):
        slope = _at(slopes, below)
        for above in range(before):
            terms[uint64(below * before + above)] = dot(_at(reaches, above), slope)
    _pair(entry, before, reach_entry, len(totals), scratch.pairs)
    for row in range(len(totals)):
        totals[row] += terms[scratch.pairs[row]]


@inlined
def _fill(factor: Factor, slot: int, value: float) -> None:
    """Give all rows the same value."""
    factor.size[slot] = 1
    store(factor.vectors[slot], 0, repeat(value, POINTS))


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
    for first_row in range(0, values.shape[1], BLOCK):
        rows = min(BLOCK, values.shape[1] - first_row)
        for feature in range(len(values)):
            rank_rows(ranking, feature, inputs, first_row, rows, scratch.ranks[feature])
        for first_point in range(0, len(points), POINTS):
            t, weight = load(points, first_point, POINTS), load(weights, first_point, POINTS)
            for index in range(len(nodes)):  # depth first
                node = nodes[index]
                child, parent = index, int64(node.parent)
                if node.feature != LEAF:
                    _prepare(node, t, weight, rows, scratch)
                    if parent < 0:
                        _fill(scratch.reach, node.slot, 1.0)
                    else:
                        side = LEFT if child == parent + 1 else RIGHT
                        _descend(node.slot, nodes[parent].slot, side, rows, scratch.zone, scratch.reach)
                    continue
                _fill(scratch.mean, node.slot, node.value)
                while (parent >= 0) & (child != parent + 1):  # a right child completes its parent
                    split = nodes[parent]
                    _ascend(split.slot, scratch, values[split.feature][first_row : first_row + rows])
                    child, parent = parent, int64(split.parent)
