"""How far a series strays from its forecasts."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from dq_core.metrics.strategies.auto.forecasts import median, quantile

DEVIATIONS = 3.3
SPELL = 14  # the latest points, whose noise counts extra


@dataclass(frozen=True)
class Noise:
    """``reach`` is half the band, on the scale ``value ** power`` (the logarithm for 0)."""

    power: float
    reach: float

    def ends(self, centre: float, stretch: float = 1.0) -> tuple[float, float]:
        ends = _scaled(centre, self.power) + self.reach * stretch * np.array([-1, 1])
        if self.power != 1:
            ends = np.maximum(ends, 0) ** (1 / self.power) if self.power else np.exp(ends)
        return ends[0], ends[1]


def estimate(values: np.ndarray, forecasts: np.ndarray, level: float, positive: bool) -> Noise:
    """From past values and their forecasts. ``level`` is the next forecast."""
    power = _steadiest_power(values, forecasts, level) if positive and len(values) >= SPELL else 1
    sizes = abs(_scaled(values, power) - _scaled(forecasts, power))
    whole = abs(level) ** power * (power or 1)  # a change of 100%, to first order
    sigma = deviation(sizes)
    if len(sizes) > 2 * SPELL:
        sigma = math.sqrt(sigma * min(max(deviation(sizes[-SPELL:]), sigma), 3 * sigma))
    # Few errors understate the noise; still, what is gross must be caught.
    reach = DEVIATIONS * sigma
    reach = min(reach * (1 + 8 / len(sizes)), max(1.6 * reach, 0.6 * whole))

    # Real metrics have odd days, such as holidays, that are many deviations out yet small beside the
    # value. The more of them a series has shown, the more of this allowance it gets.
    allowance = math.sqrt(2 * sigma * whole)
    odd_days = np.count_nonzero((sizes > 3 * sigma) & (sizes < allowance))
    reach += max(allowance - reach, 0) * min(odd_days / (1.5 + len(sizes) / 100), 1)

    # What happens every dozen points is no incident, as in a count that is mostly 0.
    outside = sizes > reach
    onsets = outside & ~np.append(False, outside[:-1])
    if np.count_nonzero(onsets) >= 3:
        reach = max(reach, 1.5 * quantile(sizes * onsets, 0.92))
    return Noise(power, reach)


def deviation(sizes: np.ndarray) -> float:
    """The standard deviation of errors of these sizes, were it not for the outliers among them."""
    usual = sizes[sizes <= 2.9 * quantile(sizes, 0.7)]
    return 1.02 * math.sqrt(usual @ usual / len(usual)) if len(usual) else 0.0


def _steadiest_power(values: np.ndarray, forecasts: np.ndarray, level: float) -> float:
    """Whether errors are constant (1), grow like those of a count (0.5), or in proportion (0)."""
    log_level = np.log(forecasts).mean()
    # A series with one level fits all three alike. If it has just left that level, prefer the widest.
    preferred, weight = 0.5, 0.01
    if not quantile(forecasts, 0.15) / 1.5 < level < quantile(forecasts, 0.85) * 1.5:
        preferred, weight = float(level < median(forecasts)), 0.2

    def cost(power: float) -> float:
        sizes = abs(_scaled(values, power) - _scaled(forecasts, power)) / (power or 1)
        typical = np.minimum(sizes, quantile(sizes, 0.9)).mean()
        return np.log(typical) + (1 - power) * log_level + weight * abs(power - preferred)

    return min((0.5, 1, 0), key=cost)


def _scaled(values: Any, power: float) -> Any:
    return values**power if power else np.log(values)
