"""The kernel that finds each row's two nearest centres. Importing it loads Numba."""

import numpy as np
from numba import boolean, float32

from dq_core.trees.compiler import absolute, kernel, larger, load, reads, repeat, smaller, store, writes

LANES = 32


@kernel(reads(float32, 3), reads(float32, 2), boolean, writes(float32))
def _sum_two_nearest(blocks: np.ndarray, centres: np.ndarray, squared: bool, out: np.ndarray) -> None:
    size = centres.shape[1]
    for block in range(len(blocks)):
        nearest = second = repeat(float32(1e30), LANES)
        for centre in range(len(centres)):
            total = repeat(float32(0), LANES)
            for field in range(size):
                offset = load(blocks, (block * size + field) * LANES, LANES) - repeat(
                    centres[centre, field], LANES
                )
                total = total + offset * offset if squared else total + absolute(offset)
            second = smaller(second, larger(nearest, total))
            nearest = smaller(nearest, total)
        store(out, block * LANES, nearest + (second if len(centres) > 1 else nearest))


def sum_two_nearest(points: np.ndarray, centres: np.ndarray, *, squared: bool) -> np.ndarray:
    """Distances are sums of absolute, or squared, offsets. ``points`` is fields by rows."""
    size, rows = points.shape
    padded = np.zeros((size, rows + -rows % LANES), np.float32)
    padded[:, :rows] = points
    blocks = padded.reshape(size, padded.shape[1] // LANES, LANES).transpose(1, 0, 2)
    out = np.empty(padded.shape[1], np.float32)
    _sum_two_nearest(np.ascontiguousarray(blocks), np.ascontiguousarray(centres), squared, out)
    return out[:rows]
