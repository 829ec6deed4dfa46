"""The loops that score every cell against its prediction. Importing this loads Numba."""

import numpy as np
from numba import float32, float64, int64, uint64

from dq_core.rows.evidence.conditional.elementary import arcsinh_of_ratio, exp
from dq_core.rows.evidence.survival import LARGEST_LOG_ODDS, USUAL_KNOTS
from dq_core.rows.fields.profile import LARGEST_INPUT
from dq_core.trees.compiler import fused, kernel, load, reads, repeat, store, writes

VECTOR, MATRIX, INDEXES = reads(float64), reads(float64, 2), reads(int64)
LANES, BLOCK = 16, 512


@kernel(MATRIX, INDEXES, INDEXES, MATRIX, writes(float64, 2))
def scale_terms(
    values: np.ndarray, terms: np.ndarray, fields: np.ndarray, scales: np.ndarray, out: np.ndarray
) -> None:
    """A row of ``scales`` is a term's knee (0 for none), centre, spread, and the stand-in for a null."""
    for term in terms:
        knee, centre, spread, usual = scales[term, 0], scales[term, 1], scales[term, 2], scales[term, 3]
        source, scaled = values[fields[term]], out[term]
        for row in range(len(source)):
            scaled[row] = source[row] if source[row] == source[row] else usual
        if knee:
            for row in range(len(source)):
                scaled[row] = np.copysign(arcsinh_of_ratio(abs(scaled[row]) * (1 / knee), 1.0), scaled[row])
        for row in range(len(source)):
            scaled[row] = min(max((scaled[row] - centre) * (1 / spread), -LARGEST_INPUT), LARGEST_INPUT)


@kernel(MATRIX, VECTOR, INDEXES, reads(int64, 2), VECTOR, writes(float64, 2))
def predict_lines(
    terms: np.ndarray,
    intercepts: np.ndarray,
    starts: np.ndarray,
    factors: np.ndarray,
    weights: np.ndarray,
    out: np.ndarray,
) -> None:
    """Each part of a line is a weight times one term or, unless the second of its factors is -1, two."""
    rows = out.shape[1]
    whole = rows - rows % LANES
    for block in range(0, whole, BLOCK):  # Its terms stay in the cache from one line to the next.
        for line in range(len(out)):
            for row in range(block, min(block + BLOCK, whole), LANES):
                totals = repeat(intercepts[line], LANES)
                for part in range(starts[line], starts[line + 1]):
                    values = load(terms, factors[part, 0] * rows + row, LANES)
                    if factors[part, 1] >= 0:
                        values = values * load(terms, factors[part, 1] * rows + row, LANES)
                    totals = fused(repeat(weights[part], LANES), values, totals)
                store(out, line * rows + row, totals)
    for line in range(len(out)):  # The last few rows, rounded in the same way.
        for row in range(whole, rows):
            total = intercepts[line]
            for part in range(starts[line], starts[line + 1]):
                second = terms[factors[part, 1], row] if factors[part, 1] >= 0 else 1.0
                total = fused(weights[part], terms[factors[part, 0], row] * second, total)
            out[line, row] = total


@kernel(VECTOR, VECTOR, reads(float64, 3), float64, float64, float64, writes(float64), writes(float64))
def number_odds(
    errors: np.ndarray,
    usual_errors: np.ndarray,
    knots: np.ndarray,
    weight: float,
    temper: float,
    tightness: float,
    odds: np.ndarray,
    total: np.ndarray,
) -> None:
    """Write the odds against each error, and add its surprise to its row's ``total``.

    ``knots`` holds the survival functions below and above: for each knot its value, surprise and slope.
    """
    for row in range(len(errors)):
        odds[row] = arcsinh_of_ratio(abs(errors[row]), usual_errors[row])
    for row in range(len(errors)):
        size, side, knot = odds[row], uint64(errors[row] > 0), uint64(0)
        for next_knot in range(1, USUAL_KNOTS):  # without a branch, which would be mispredicted
            knot += uint64(size > knots[side, next_knot, 0])
        while size > knots[side, knot + uint64(1), 0]:
            knot += uint64(1)
        surprise = knots[side, knot, 1] + knots[side, knot, 2] * (size - knots[side, knot, 0])
        if surprise > LARGEST_LOG_ODDS:
            surprise = LARGEST_LOG_ODDS + np.log1p(surprise - LARGEST_LOG_ODDS)
        odds[row] = surprise
        total[row] += tightness * surprise
    for row in range(len(errors)):
        # A faulty value is seldom close to the right one, so a small error counts for less.
        odds[row] = weight * exp(temper * odds[row]) * min(abs(errors[row]), 1.0)


@kernel(reads(float32, 3), MATRIX, INDEXES, writes(float64))
def sum_class_shares(shares: np.ndarray, leaves: np.ndarray, classes: np.ndarray, out: np.ndarray) -> None:
    """Add up, over the trees, the share that each row's class has of its leaf."""
    last_leaf, last_class = uint64(shares.shape[1] - 1), uint64(shares.shape[2] - 1)
    for tree in range(len(shares)):
        table, leaf = shares[tree], leaves[tree]
        for row in range(len(out)):
            out[row] += table[min(uint64(leaf[row]), last_leaf), min(uint64(classes[row]), last_class)]
