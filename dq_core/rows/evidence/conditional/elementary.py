"""The exponential and arcsinh for kernels, right to ten digits. Importing this loads Numba.

They have neither branches nor calls, so loops over them are vectorised, which the C library's prevent.
"""

import math

import numpy as np

from dq_core.trees.compiler import fused, inlined

FRACTION_BITS = 52
LOG_2 = math.log(2)
ROUNDER = 1.5 * 2.0**FRACTION_BITS  # adding it leaves the nearest whole number in the lowest bits
LARGEST_RATIO = 1e18
EXP_SERIES = tuple(1 / math.factorial(power) for power in range(9, -1, -1))
ARCTANH_SERIES = tuple(1 / power for power in range(15, 0, -2))


@inlined
def exp(value: float) -> float:
    """For values within 700 of zero."""
    rounded = value * (1 / LOG_2) + ROUNDER
    power_of_two = np.float64(rounded).view(np.int64) << FRACTION_BITS
    rest = _polynomial(EXP_SERIES, value - (rounded - ROUNDER) * LOG_2)
    return np.int64(np.float64(rest).view(np.int64) + power_of_two).view(np.float64)


@inlined
def arcsinh_of_ratio(size: float, unit: float) -> float:
    """``arcsinh(size / unit)``, for a size that is not negative and a unit from 1e-150 to 1e130."""
    size = min(size, LARGEST_RATIO * unit)
    above = size + np.sqrt(size * size + unit * unit)
    # log(above / unit), once the unit has been doubled to within a factor of 1.5 of it.
    above_bits, unit_bits = np.float64(above).view(np.int64), np.float64(unit).view(np.int64)
    doublings = (above_bits - unit_bits + (1 << FRACTION_BITS - 1)) >> FRACTION_BITS
    near = np.int64(unit_bits + (doublings << FRACTION_BITS)).view(np.float64)
    tanh = (above - near) / (above + near)
    return doublings * LOG_2 + 2 * tanh * _polynomial(ARCTANH_SERIES, tanh * tanh)


@inlined
def _polynomial(coefficients: tuple[float, ...], value: float) -> float:
    total = coefficients[0]
    for coefficient in coefficients[1:]:
        total = fused(total, value, coefficient)
    return total
