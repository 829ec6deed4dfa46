"""``np.interp`` for unordered values, in a third of its time. Importing this loads Numba."""

import numpy as np
from numba import float64, uint32, uint64

from dq_core.trees.compiler import kernel, reads, writes

BLOCK = 1_024


def interpolate(values: np.ndarray, knots: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """``knots`` rise. Beyond them the height stays that of the nearest."""
    slopes, out = np.zeros(len(knots)), np.empty(len(values))
    widths = knots[1:] - knots[:-1]
    np.divide(heights[1:] - heights[:-1], widths, out=slopes[:-1], where=widths > 0)
    table = np.array([knots, heights, slopes], float)
    _interpolate(np.ascontiguousarray(values, float), table, np.empty(BLOCK, np.uint32), out)
    return out


@kernel(reads(float64), reads(float64, 2), writes(uint32), writes(float64))
def _interpolate(values: np.ndarray, table: np.ndarray, places: np.ndarray, out: np.ndarray) -> None:
    knots, heights, slopes = table[0], table[1], table[2]
    for start in range(0, len(values), BLOCK):
        block, results = values[start : start + BLOCK], out[start : start + BLOCK]
        for row in range(len(block)):
            places[row] = 0
        # A binary search without branches, all rows in step so that their loads overlap.
        candidates = len(knots)
        while candidates > 1:
            half = candidates >> 1
            for row in range(len(block)):
                places[row] += half * (knots[uint64(places[row] + half)] <= block[row])
            candidates -= half
        for row in range(len(block)):
            place, inside = places[row], min(max(block[row], knots[0]), knots[-1])
            results[row] = heights[place] + slopes[place] * (inside - knots[place])
