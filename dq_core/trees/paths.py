"""What TreeSHAP needs to know about each node and the path that leads to it."""

import numpy as np

from dq_core.trees.packing import LEAF, PackedTrees, starts

UNBOUNDED = np.iinfo(np.int32).max
NODE = np.dtype(
    [
        ("feature", np.int32),
        ("parent", np.int32),  # -1 at a root
        ("slot", np.int32),  # in a stack; the children take the next two
        ("rank", np.int32),  # of the threshold
        ("lowest", np.int32),  # the ranks that earlier splits on this feature allow
        ("highest", np.int32),
        ("range_share", np.float64),  # the product of the shares of cover taken at those splits
        ("left_share", np.float64),
        ("value", np.float64),
    ],
    align=True,
)


class Paths:
    def __init__(self, trees: PackedTrees, split_rank: np.ndarray) -> None:
        self._trees = trees
        self._right = np.zeros(len(trees.feature), int)
        self._right[trees.splits] = trees.right_child
        self.nodes = np.zeros(len(trees.feature), NODE)
        self.nodes["feature"] = trees.feature
        self.nodes["rank"][trees.splits] = split_rank
        roots = starts(trees.tree_size)[:-1]
        levels = self._link(roots)
        means = self._weigh(levels)
        self.nodes["value"] = means
        self._narrow()
        self.depth = len(levels)
        self.expected_value = float(means[roots].sum())

    def _link(self, roots: np.ndarray) -> list[np.ndarray]:
        """Set parents and slots, and return the splits at each depth."""
        parent, slot = self.nodes["parent"], self.nodes["slot"]
        parent[roots] = -1
        levels, level = [], roots
        while len(splits := level[self._trees.feature[level] != LEAF]):
            levels.append(splits)
            left, right = splits + 1, self._right[splits]
            parent[left] = parent[right] = splits
            slot[left], slot[right] = slot[splits] + 1, slot[splits] + 2
            level = np.concatenate([left, right])
        return levels

    def _weigh(self, levels: list[np.ndarray]) -> np.ndarray:
        """Set each split's left share, and return each node's mean value."""
        cover, mean = np.zeros((2, len(self.nodes)))
        leaves = self._trees.feature == LEAF
        cover[leaves], mean[leaves] = self._trees.cover, self._trees.value
        for splits in reversed(levels):
            left, right = splits + 1, self._right[splits]
            cover[splits] = both = cover[left] + cover[right]
            share = np.divide(cover[left], both, out=np.full(len(splits), 0.5), where=both > 0)
            self.nodes["left_share"][splits] = share
            mean[splits] = share * mean[left] + (1 - share) * mean[right]
        return mean

    def _narrow(self) -> None:
        """Walk up from every split, applying the earlier splits on its feature."""
        nodes, feature, parent = self.nodes, self._trees.feature, self.nodes["parent"].astype(int)
        lowest, highest, range_share = nodes["lowest"], nodes["highest"], nodes["range_share"]
        highest[:], range_share[:] = UNBOUNDED, 1
        splits = child = self._trees.splits
        while (rising := parent[child] >= 0).any():
            splits, child = splits[rising], child[rising]
            above = parent[child]
            same, from_left = feature[above] == feature[splits], child == above + 1
            at, earlier = splits[same & from_left], nodes[above[same & from_left]]
            highest[at] = np.minimum(highest[at], earlier["rank"])
            range_share[at] *= earlier["left_share"]
            at, earlier = splits[same & ~from_left], nodes[above[same & ~from_left]]
            lowest[at] = np.maximum(lowest[at], earlier["rank"] + 1)
            range_share[at] *= 1 - earlier["left_share"]
            child = above
