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
from numba import float64, int32, int64, uint8, uint64

from dq_core.trees.compiler import kernel, load, reads, repeat, store, total, writes
from dq_core.trees.packing import LEAF, PackedTrees, starts
from dq_core.trees.ranking import INPUTS, RANKING, Ranking, rank_rows

BLOCK = 128
POINTS = 4
# A zone's coefficients are three vectors: P(left), P(right) and the weighted derivative of P(left).
ZONE = 3 * POINTS
SLOPE = 2 * POINTS
SLOT = BLOCK * POINTS


class Explainer:
    def __init__(self, trees: PackedTrees, ranking: Ranking, split_rank: np.ndarray) -> None:
        raise NotImplementedError
