"""Faulty values among the training rows, which must not widen a column's range."""

import math

import numpy as np

MOST_CONTAMINATION = 0.01  # of the values, at each end
LEAST_VALUES = 50
GAP = 4.0  # a value so many times as far out as the one before it stands apart
ZEROS_PER_NEGATIVE = 20  # with more, zero is the column's floor


def without_contamination(ordered: np.ndarray) -> np.ndarray:
    """Drop the few values at either end that stand apart from all the others."""
    if len(ordered) < LEAST_VALUES:
        return ordered
    middle = ordered[len(ordered) // 2]
    steps = np.diff(ordered)
    step = np.where(steps > 0, steps, np.inf).min()
    # Where most values are the same, such as zero, the few others are not faulty for that alone.
    others = np.count_nonzero(ordered != middle)
    most = math.ceil(MOST_CONTAMINATION * min(len(ordered), 2 * int(others)))
    lowest, highest = ordered[: most + 1][::-1], ordered[-most - 1 :]
    below, above = _past_gap(middle - lowest, step), _past_gap(highest - middle, step)
    if lowest[0] > 0 and (past := _past_gap(1 / (np.maximum(lowest, 0) + max(step, 1e-300)), 0)):
        # A positive column is bounded by zero, so its gaps show as ratios. Zero itself is natural.
        usual_gap = np.diff(np.unique(ordered[past:])[:10]).max(initial=step)
        if ordered[past] - ordered[past - 1] > 2 * usual_gap and ordered[past - 1] != 0:
            below = max(below, past)
    elif lowest[0] == 0 and np.count_nonzero(ordered == 0) > ZEROS_PER_NEGATIVE * np.count_nonzero(
        lowest < 0
    ):
        below = int(np.sum(lowest < 0))
    return ordered[below : len(ordered) - above]


def _past_gap(distances: np.ndarray, step: float) -> int:
    """How many of the rising distances lie past the first gap."""
    gaps = np.flatnonzero((distances[1:] > GAP * (distances[:-1] + step)) & (distances[:-1] > 0))
    return len(distances) - 1 - int(gaps[0]) if len(gaps) else 0
