"""Growing decision trees best first on binned features, as LightGBM does.

A model fits thousands of small trees, on which a general library spends most of its time setting up.
``bins`` is features by rows. ``order`` lists a tree's rows, and ends up grouped by leaf.
"""

import numpy as np
from numba import boolean, float64, int32, int64, uint8, uint64

from dq_core.trees.compiler import inlined, kernel, load, reads, store, writes

BINS = 256
START, END, FEATURE, BIN, LEFT, SLOT = range(6)  # columns of a node; its right child follows its left
L2 = 1.0  # in rows, drawing a leaf's value towards zero

BINNED, ORDER, NODES, GAINS = reads(uint8, 2), writes(int32), writes(int32, 2), writes(float64)


def empty_nodes(leaves: int) -> tuple[np.ndarray, np.ndarray]:
    """Room for a tree, and for the gain of each node's split."""
    return np.zeros((2 * leaves - 1, 6), np.int32), np.zeros(2 * leaves - 1)


def node_count(nodes: np.ndarray) -> int:
    return max(int(nodes[:, LEFT].max()) + 2, 1) if nodes[0, LEFT] > 0 else 1


@inlined
def _split_best(
    bins: np.ndarray, order: np.ndarray, spare: np.ndarray, nodes: np.ndarray, gains: np.ndarray, size: int
) -> int:
    """Split the leaf that gains most into the nodes ``size`` and ``size + 1``. Returns it, or -1."""
    best = -1
    for node in range(size):
        if nodes[node, LEFT] < 0 and gains[node] > (gains[best] if best >= 0 else 0.0):
            best = node
    if best < 0:
        return best
    start, end, column, last = (
        nodes[best, START],
        nodes[best, END],
        bins[nodes[best, FEATURE]],
        nodes[best, BIN],
    )
    middle, others = uint64(start), uint64(0)
    for place in range(uint64(start), uint64(end)):  # without a branch, which would be mispredicted
        row = order[place]
        goes_left = uint64(column[uint64(row)] <= last)
        order[middle], spare[others] = row, row
        middle, others = middle + goes_left, others + uint64(1) - goes_left
    for place in range(others):
        order[middle + place] = spare[place]
    nodes[best, LEFT] = size
    nodes[size, START], nodes[size, END], nodes[size, LEFT] = start, middle, -1
    nodes[size + 1, START], nodes[size + 1, END], nodes[size + 1, LEFT] = middle, end, -1
    return best


@inlined
def _fill_histogram(
    bins: np.ndarray,
    sizes: np.ndarray,
    rows: np.ndarray,
    targets: np.ndarray,
    pairs: np.ndarray,
    histogram: np.ndarray,
) -> None:
    """For each feature and bin, the sum of the targets and the number of rows."""
    for place in range(len(rows)):
        pairs[2 * place], pairs[2 * place + 1] = targets[uint64(rows[place])], 1.0
    for feature in range(len(bins)):
        column, sums = bins[feature], histogram[feature]
        for place in range(2 * sizes[feature]):
            sums[place] = 0
        for place in range(len(rows)):
            at = 2 * int64(column[uint64(rows[place])])
            store(sums, at, load(sums, at, 2) + load(pairs, 2 * place, 2))


@inlined
def _best_squared_split(histogram: np.ndarray, sizes: np.ndarray, leaf_rows: int, node: np.ndarray) -> float:
    total, rows = 0.0, float(node[END] - node[START])
    for place in range(sizes[0]):
        total += histogram[0, 2 * place]
    unsplit = best = total * total / (rows + L2)
    for feature in range(len(sizes)):
        sums, left, left_rows = histogram[feature], 0.0, 0.0
        for place in range(sizes[feature] - 1):
            left, left_rows = left + sums[2 * place], left_rows + sums[2 * place + 1]
            if rows - left_rows < leaf_rows:
                break
            a, b, right = left_rows + L2, rows - left_rows + L2, total - left
            if left_rows >= leaf_rows and left * left * b + right * right * a > best * a * b:
                best = (left * left * b + right * right * a) / (a * b)
                node[FEATURE], node[BIN] = feature, place
    return best - unsplit


@kernel(
    BINNED,
    reads(int64),
    reads(float64),
    int64,
    ORDER,
    ORDER,
    writes(float64),
    writes(float64, 3),
    NODES,
    GAINS,
)
def grow_regression_tree(
    bins: np.ndarray,
    sizes: np.ndarray,
    targets: np.ndarray,
    leaf_rows: int,
    order: np.ndarray,
    spare: np.ndarray,
    pairs: np.ndarray,
    histograms: np.ndarray,
    nodes: np.ndarray,
    gains: np.ndarray,
) -> None:
    """Least squares. Only the smaller child's histogram is counted: the other is what its parent's leaves."""
    nodes[0, END], nodes[0, LEFT] = len(order), -1
    _fill_histogram(bins, sizes, order, targets, pairs, histograms[0])
    gains[0] = _best_squared_split(histograms[0], sizes, leaf_rows, nodes[0])
    for size in range(1, len(nodes), 2):
        parent = _split_best(bins, order, spare, nodes, gains, size)
        if parent < 0 or size + 2 == len(nodes):
            return
        small = size + (2 * nodes[size, END] > nodes[parent, START] + nodes[parent, END])
        nodes[small, SLOT], nodes[2 * size + 1 - small, SLOT] = size // 2 + 1, nodes[parent, SLOT]
        counted, rest = histograms[nodes[small, SLOT]], histograms[nodes[parent, SLOT]]
        _fill_histogram(bins, sizes, order[nodes[small, START] : nodes[small, END]], targets, pairs, counted)
        for feature in range(len(sizes)):
            whole, part = rest[feature], counted[feature]
            for place in range(2 * sizes[feature]):
                whole[place] -= part[place]
        for child in range(size, size + 2):
            gains[child] = _best_squared_split(histograms[nodes[child, SLOT]], sizes, leaf_rows, nodes[child])


@kernel(reads(int32, 2), reads(int32), float64, boolean, writes(float64), writes(float64))
def take_step(
    nodes: np.ndarray, order: np.ndarray, rate: float, of_ratios: bool, left: np.ndarray, steps: np.ndarray
) -> None:
    """Give each leaf its step, and take that out of what is ``left``: differences, or ratios less 1."""
    for node in range(len(nodes)):
        if nodes[node, LEFT] < 0:
            rows, total = order[nodes[node, START] : nodes[node, END]], 0.0
            for row in rows:
                total += left[uint64(row)]
            mean = total / (len(rows) + L2)
            steps[node] = rate * (np.log1p(mean) if of_ratios else mean)
            factor = np.exp(-steps[node]) if of_ratios else 1.0
            shift = factor - 1 if of_ratios else -steps[node]
            for row in rows:
                left[uint64(row)] = left[uint64(row)] * factor + shift


@inlined
def _best_entropy_split(
    bins: np.ndarray,
    rows: np.ndarray,
    classes: np.ndarray,
    leaf_rows: int,
    x_log_x: np.ndarray,
    labels: np.ndarray,
    table: np.ndarray,
    node: np.ndarray,
) -> float:
    """The gain in log likelihood. ``table`` has a row for each bin, and three more; it is left at zero."""
    totals, left, numbers = table[BINS], table[BINS + 1], table[BINS + 2]
    present = 0  # the classes in this node are numbered anew, since most nodes hold few
    for place in range(len(rows)):
        one = uint64(classes[uint64(rows[place])])
        if not numbers[one]:
            present += 1
            numbers[one] = present
        labels[place] = numbers[one]
        totals[uint64(numbers[one])] += 1
    unsplit = -x_log_x[len(rows)]
    for one in range(1, present + 1):
        unsplit += x_log_x[totals[one]]
    best = unsplit
    for feature in range(len(bins) if present > 1 else 0):
        column, lowest, highest = bins[feature], BINS, 0
        for place in range(len(rows)):
            at = int64(column[uint64(rows[place])])
            table[uint64(at), uint64(labels[place])] += 1
            table[uint64(at), 0] += 1
            lowest, highest = min(lowest, at), max(highest, at)
        merit, left_rows, last = unsplit + x_log_x[len(rows)], 0, 0
        for at in range(lowest, highest + 1):
            counts = table[uint64(at)]
            if not counts[0]:
                continue
            split = merit - x_log_x[left_rows] - x_log_x[len(rows) - left_rows]
            if split > best and leaf_rows <= left_rows <= len(rows) - leaf_rows:
                best, node[FEATURE], node[BIN] = split, feature, (last + at - 1) // 2
            for one in range(uint64(1), uint64(present + 1)):
                if counts[one]:
                    before, after = uint64(left[one]), uint64(left[one] + counts[one])
                    whole = uint64(totals[one])
                    merit += (
                        x_log_x[after] - x_log_x[before] + x_log_x[whole - after] - x_log_x[whole - before]
                    )
                    left[one], counts[one] = after, 0
            left_rows, last, counts[0] = left_rows + counts[0], at, 0
        for one in range(present + 1):
            left[one] = 0
    for one in range(len(totals)):
        totals[one] = numbers[one] = 0
    return best - unsplit


@kernel(
    BINNED,
    reads(uint8),
    int64,
    float64,
    reads(float64),
    ORDER,
    ORDER,
    writes(int32, 2),
    NODES,
    GAINS,
)
def grow_class_tree(
    bins: np.ndarray,
    classes: np.ndarray,
    leaf_rows: int,
    least_gain: float,
    x_log_x: np.ndarray,
    order: np.ndarray,
    spare: np.ndarray,
    table: np.ndarray,
    nodes: np.ndarray,
    gains: np.ndarray,
) -> None:
    """By entropy."""
    nodes[0, END], nodes[0, LEFT] = len(order), -1
    for node in range(len(nodes)):
        if node % 2 and _split_best(bins, order, spare, nodes, gains, node) < 0:
            return
        rows = order[nodes[node, START] : nodes[node, END]]
        if len(rows) >= 2 * leaf_rows:
            gain = _best_entropy_split(bins, rows, classes, leaf_rows, x_log_x, spare, table, nodes[node])
            gains[node] = gain if gain > least_gain else 0.0


@kernel(BINNED, reads(int32, 2), reads(int32), ORDER, ORDER, writes(int64))
def route(
    bins: np.ndarray,
    nodes: np.ndarray,
    rows: np.ndarray,
    order: np.ndarray,
    ends: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write the leaf of each of these rows to its place in ``out``."""
    for place in range(len(rows)):
        order[place], ends[place] = rows[place], 0
    pending = len(rows) if nodes[0, LEFT] > 0 else 0
    for row in rows:
        out[uint64(row)] = 0
    while pending:  # a level at a time, so that the rows' loads overlap
        kept = uint64(0)
        for place in range(pending):
            row, node = uint64(order[place]), uint64(ends[place])
            child = nodes[node, LEFT] + (bins[uint64(nodes[node, FEATURE]), row] > nodes[node, BIN])
            out[row], order[kept], ends[kept] = child, row, child
            kept += uint64(nodes[uint64(child), LEFT] > 0)
        pending = int(np.int64(kept))


@kernel(BINNED, reads(int64), reads(uint8), int64, writes(int32), writes(float64))
def chi_squared(
    bins: np.ndarray, sizes: np.ndarray, classes: np.ndarray, width: int, table: np.ndarray, out: np.ndarray
) -> None:
    """Each feature's dependence on the classes, in standard deviations above chance.

    Rows of the class ``width`` are left out.
    """
    stride, margins = width + 1, table[BINS * (width + 1) :]
    for one in range(stride):
        margins[one] = 0
    for row in range(len(classes)):
        margins[classes[row]] += 1
    rows, seen_classes = len(classes) - margins[width], 0
    for one in range(width):
        seen_classes += margins[one] > 0
    for feature in range(len(bins)):
        column, total, seen_bins = bins[feature], 0.0, 0
        for cell in range(sizes[feature] * stride):
            table[cell] = 0
        for row in range(len(classes)):
            table[uint64(column[row] * stride + classes[row])] += 1
        for at in range(sizes[feature]):
            in_bin, part = 0, 0.0
            for one in range(width):
                count = table[at * stride + one]
                in_bin += count
                part += count * count / max(margins[one], 1)
            if in_bin:
                total, seen_bins = total + part / in_bin, seen_bins + 1
        freedom = max((seen_bins - 1) * (seen_classes - 1), 1)
        out[feature] = (rows * (total - 1) - freedom) / np.sqrt(2 * freedom)
