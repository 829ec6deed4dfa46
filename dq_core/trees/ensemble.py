"""Trees as a fitting library hands them over."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Tree:
    """One array entry per node. The root is node 0, and ``left`` is -1 at a leaf.

    A row goes left if its ``feature`` is at most ``threshold``. ``cover`` counts training rows.
    """

    feature: np.ndarray
    threshold: np.ndarray
    left: np.ndarray
    right: np.ndarray
    value: np.ndarray
    cover: np.ndarray

    def preorder(self) -> list[int]:
        """The nodes, each followed by its left subtree and then its right."""
        left, right = self.left.tolist(), self.right.tolist()
        order, pending = [], [0]
        while pending:
            node = pending.pop()
            order.append(node)
            if len(order) > len(left):
                raise ValueError("A tree's nodes form a loop.")
            if left[node] >= 0:
                pending += (right[node], left[node])
        return order


@dataclass(frozen=True, eq=False)
class Feature:
    """A row of the input matrix or, given a ``table``, the entry that this row's code selects.

    Tables make encodings (one-hot, frequency, the sine of the hour) cost one look-up. They are read
    as float32, and a code beyond either end takes that end's entry.
    """

    input: int
    table: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class Ensemble:
    """Predicts the sum of its trees' leaf values. ``Tree.feature`` indexes ``features``."""

    features: Sequence[Feature]
    trees: Sequence[Tree]
