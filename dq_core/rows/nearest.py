import numba
import numpy as np

BLOCK = 256


@numba.njit(nogil=True, cache=True, fastmath={"nnan", "ninf", "nsz"})
def nearest_distance(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    size, rows = points.shape
    out = np.empty(rows, np.float32)
    block = np.zeros((size, BLOCK), np.float32)
    total = np.empty(BLOCK, np.float32)
    best = np.empty(BLOCK, np.float32)
    for start in range(0, rows, BLOCK):
        count = min(BLOCK, rows - start)
        for field in range(size):
            for row in range(count):
                block[field, row] = points[field, start + row]
        best[:] = 1e38
        for centre in range(len(centres)):
            total[:] = 0
            for field in range(size):
                value = centres[centre, field]
                for row in range(BLOCK):
                    offset = block[field, row] - value
                    total[row] += offset * offset
            for row in range(BLOCK):
                best[row] = min(best[row], total[row])
        for row in range(count):
            out[start + row] = best[row]
    return out
