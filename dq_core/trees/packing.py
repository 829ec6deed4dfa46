"""The stored form of many ensembles: a few flat arrays."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dq_core.trees.ensemble import Ensemble

MAX_LEAVES = 256  # A leaf's number fits a byte.
LEAF = -1

DTYPES = {
    "feature_input": np.int32,
    "table_size": np.int32,
    "tables": np.float32,
    "ensemble_size": np.int32,
    "tree_size": np.int32,
    "feature": np.int32,
    "threshold": np.float32,
    "value": np.float64,
    "cover": np.float64,
}


@dataclass(frozen=True, eq=False)
class PackedTrees:
    """Trees end to end, each in pre-order, which fixes its shape without child pointers.

    The kernels check no bounds, so whatever they rely on is checked here.
    """

    feature_input: np.ndarray  # per feature
    table_size: np.ndarray  # per feature; 0 without a table
    tables: np.ndarray  # end to end
    ensemble_size: np.ndarray  # trees per ensemble
    tree_size: np.ndarray  # nodes per tree
    feature: np.ndarray  # per node; LEAF at a leaf
    threshold: np.ndarray  # per split
    value: np.ndarray  # per leaf
    cover: np.ndarray  # per leaf

    def __post_init__(self) -> None:
        for name, dtype in DTYPES.items():
            array = getattr(self, name)
            _require(array.ndim == 1 and array.dtype == dtype, f"{name} is a vector of {dtype.__name__}")
            _require(not np.isnan(array).any(), f"{name} holds no NaN")
        features = len(self.feature_input)
        _require((self.feature_input >= 0).all(), "no input is negative")
        _require(len(self.table_size) == features, "each feature has a table size")
        _require(_divides(self.table_size, self.tables, least=0), "table sizes add up")
        _require(_divides(self.ensemble_size, self.tree_size, least=0), "ensemble sizes add up")
        _require(_divides(self.tree_size, self.feature, least=1), "tree sizes add up")
        _require((self.tree_size < 2 * MAX_LEAVES).all(), f"a tree has at most {MAX_LEAVES} leaves")
        _require(((self.feature >= LEAF) & (self.feature < features)).all(), "splits use known features")
        _require(len(self.threshold) == len(self.splits), "each split has a threshold")
        leaves = len(self.feature) - len(self.splits)
        _require(len(self.value) == len(self.cover) == leaves, "each leaf has a value and a cover")
        _require((self.cover >= 0).all(), "no cover is negative")
        # Each tree lowers the balance by one, and reaches that new low only at its end.
        lows = np.minimum.accumulate(self._balance)
        ends = np.flatnonzero(np.diff(lows)) + 1
        _require(np.array_equal(ends, np.cumsum(self.tree_size)), "each split has two children")

    @cached_property
    def splits(self) -> np.ndarray:
        """The nodes that are not leaves."""
        return np.flatnonzero(self.feature != LEAF)

    @cached_property
    def leaves_before(self) -> np.ndarray:
        """For each node, the number of its leftmost leaf."""
        return starts(self.feature == LEAF)

    @cached_property
    def right_child(self) -> np.ndarray:
        """For each split, the next node at the same balance. The left child is the next node."""
        # Within a tree the balance spans less than 2 ** 16, and NumPy sorts 16 bits in linear time.
        order = np.argsort(self._balance.astype(np.uint16), kind="stable")
        following = np.zeros_like(order)
        following[order[:-1]] = order[1:]
        return following[self.splits]

    @property
    def subtree_end(self) -> np.ndarray:
        """For each split, the node after its rightmost leaf."""
        last = np.arange(len(self.feature))
        last[self.splits] = self.right_child
        while not np.array_equal(further := last[last], last):
            last = further
        return last[self.splits] + 1

    @cached_property
    def _balance(self) -> np.ndarray:
        """Splits less leaves before each node."""
        return np.arange(len(self.feature) + 1) - 2 * self.leaves_before


def pack(ensembles: Sequence[Ensemble]) -> PackedTrees:
    """Ensembles share the features that they have in common, in order of first appearance."""
    numbers: dict[tuple[int, bytes, int], int] = {}
    parts: dict[str, list] = {name: [] for name in DTYPES}
    for ensemble in ensembles:
        shared = np.array([numbers.setdefault(key, len(numbers)) for key in _feature_keys(ensemble)], int)
        parts["ensemble_size"].append([len(ensemble.trees)])
        for tree in ensemble.trees:
            nodes = np.array(tree.preorder())
            is_split = tree.left[nodes] >= 0
            splits, leaves = nodes[is_split], nodes[~is_split]
            feature = np.full(len(nodes), LEAF)
            feature[is_split] = shared[tree.feature[splits]]
            parts["tree_size"].append([len(nodes)])
            parts["feature"].append(feature)
            parts["threshold"].append(tree.threshold[splits])
            parts["value"].append(tree.value[leaves])
            parts["cover"].append(tree.cover[leaves])
    parts["feature_input"] = [[row for row, _, _ in numbers]]
    parts["tables"] = [np.frombuffer(table, np.float32) for _, table, _ in numbers]
    parts["table_size"] = [[len(table) for table in parts["tables"]]]
    parts["threshold"] = [_round_down(np.concatenate([[], *parts["threshold"]]))]
    return PackedTrees(**{name: np.concatenate([[], *parts[name]]).astype(DTYPES[name]) for name in DTYPES})


def starts(sizes: np.ndarray) -> np.ndarray:
    """Where each of these runs starts when they lie end to end, and then where the last ends."""
    return np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])


def _feature_keys(ensemble: Ensemble) -> Iterable[tuple[int, bytes, int]]:
    """Equal features of one ensemble stay apart, as each gets its own contribution."""
    seen: Counter[tuple[int, bytes]] = Counter()
    for feature in ensemble.features:
        table = b"" if feature.table is None else np.asarray(feature.table, np.float32).tobytes()
        seen[feature.input, table] += 1
        yield feature.input, table, seen[feature.input, table]


def _round_down(thresholds: np.ndarray) -> np.ndarray:
    """The float32 thresholds that send every float32 input the same way as these do."""
    with np.errstate(over="ignore"):
        nearest = thresholds.astype(np.float32)
        return np.where(nearest > thresholds, np.nextafter(nearest, np.float32(-np.inf)), nearest)


def _divides(sizes: np.ndarray, items: np.ndarray, *, least: int) -> bool:
    return bool((sizes >= least).all() and sizes.sum(dtype=np.int64) == len(items))


def _require(holds: bool | np.bool_, rule: str) -> None:
    if not holds:
        raise ValueError(f"These trees break the rule that {rule}.")
