"""Growing isolation trees. Importing this loads Numba.

scikit-learn spends over a millisecond on each tree's set-up, which a model of many segments cannot afford.
"""

import numpy as np
from numba import float32, float64, int32, int64

from dq_core.trees import Tree
from dq_core.trees.compiler import kernel, reads, writes
from dq_core.trees.from_sklearn import average_path_length

START, END, DEPTH, FEATURE, LEFT = range(5)  # a node's right child follows its left


def grow_isolation_trees(matrix: np.ndarray, count: int, rows: int, seed: int) -> list[Tree]:
    """``matrix`` is rows by features. Each tree isolates ``rows`` rows; a leaf holds its path length."""
    rng, columns = np.random.default_rng(seed), np.ascontiguousarray(matrix.T)
    # The rows are in random order, so any run of them is a random sample.
    runs = np.concatenate([rng.permutation(len(matrix)) for _ in range(-(-count * rows // len(matrix)))])
    samples = runs[: count * rows].reshape(count, rows).astype(np.int32)
    nodes, thresholds = np.zeros((count, 2 * rows, 5), np.int32), np.zeros((count, 2 * rows))
    sizes, features = np.zeros(count, np.int32), np.arange(len(columns), dtype=np.int32)
    draws = rng.random(len(columns) + 2 * samples.size + 1)
    _isolate(columns, samples, draws, max(int(np.ceil(np.log2(rows))), 1), features, nodes, thresholds, sizes)
    covers = nodes[..., END] - nodes[..., START]
    lengths = nodes[..., DEPTH] + average_path_length(np.arange(rows + 1))[covers]
    return [
        Tree(
            one[:size, FEATURE],
            cuts[:size],
            one[:size, LEFT],
            one[:size, LEFT] + 1,
            length[:size],
            cover[:size],
        )
        for one, cuts, length, cover, size in zip(
            nodes, thresholds, lengths, covers, sizes.tolist(), strict=True
        )
    ]


@kernel(
    reads(float32, 2),
    writes(int32, 2),
    reads(float64),
    int64,
    writes(int32),
    writes(int32, 3),
    writes(float64, 2),
    writes(int32),
)
def _isolate(
    columns: np.ndarray,
    samples: np.ndarray,
    draws: np.ndarray,
    most_depth: int,
    features: np.ndarray,
    all_nodes: np.ndarray,
    thresholds: np.ndarray,
    sizes: np.ndarray,
) -> None:
    drawn = 0
    for tree in range(len(samples)):
        rows, nodes = samples[tree], all_nodes[tree]
        nodes[0, END], node, size = len(rows), 0, 1
        while node < size:
            start, end, depth = nodes[node, START], nodes[node, END], nodes[node, DEPTH]
            nodes[node, LEFT] = -1
            # Try the features in random order until one varies in this node.
            for tried in range(len(features) if end - start > 1 and depth < most_depth else 0):
                drawn = (drawn + 1) % (len(draws) - 1)
                pick = tried + int(draws[drawn] * (len(features) - tried))
                features[tried], features[pick] = features[pick], features[tried]
                values = columns[features[tried]]
                low = high = values[rows[start]]
                for place in range(start, end):
                    low, high = min(low, values[rows[place]]), max(high, values[rows[place]])
                drawn += 1
                cut = float32(low + draws[drawn] * (float64(high) - low))
                if low <= cut < high:
                    middle = start
                    for place in range(start, end):
                        if values[rows[place]] <= cut:
                            rows[middle], rows[place] = rows[place], rows[middle]
                            middle += 1
                    nodes[node, FEATURE], nodes[node, LEFT], thresholds[tree, node] = (
                        features[tried],
                        size,
                        cut,
                    )
                    nodes[size, START], nodes[size, END], nodes[size, DEPTH] = start, middle, depth + 1
                    nodes[size + 1, START], nodes[size + 1, END], nodes[size + 1, DEPTH] = (
                        middle,
                        end,
                        depth + 1,
                    )
                    size += 2
                    break
            node += 1
        sizes[tree] = size
