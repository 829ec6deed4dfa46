"""How far a series strays from its forecasts."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from dq_core.metrics.strategies.forecasts import quantile

P = dict(K=3.3, small=8.0, geo=1.5, ev0=1, ev1=2, evk=3.0, loc=0.5, N=120, hyst=1.0, fq=0.92, ff=1.5, lam=0.05, off=0.1, pw=0.8, back=1, cf=0.5)


@dataclass(frozen=True)
class Noise:
    """``reach`` is half the band, on the scale ``value ** power`` (the logarithm for 0)."""

    power: float
    reach: float

    def forward(self, values: Any) -> Any:
        return values**self.power if self.power else np.log(values)

    def ends(self, centre: float, stretch: float = 1.0) -> tuple[float, float]:
        ends = self.forward(centre) + self.reach * stretch * np.array([-1, 1])
        if self.power != 1:
            ends = np.maximum(ends, 0) ** (1 / self.power) if self.power else np.exp(ends)
        return ends[0], ends[1]


def estimate(values: np.ndarray, forecasts: np.ndarray, level: float, positive: bool) -> Noise:
    """From past values and their forecasts. ``level`` is the next forecast."""
    scale = Noise(_steadiest_power(values, forecasts) if positive and len(values) >= 10 else 1, 0)
    sizes = abs(scale.forward(values) - scale.forward(forecasts))
    whole = abs(level) ** scale.power * (scale.power or 1)  # a change of 100%, to first order
    sigma = deviation(sizes)
    if len(sizes) > 30:  # a rough spell widens the band
        sigma = max(sigma, sigma ** (1 - P["loc"]) * deviation(sizes[-14:]) ** P["loc"])
    reach = P["K"] * sigma
    # Few errors understate the noise; still, what is gross must be caught.
    reach = min(reach * (1 + P["small"] / len(sizes)), max(1.6 * reach, 0.6 * whole))

    # Real metrics have odd days, such as holidays, that are many deviations out yet small beside the
    # value. Once a series has shown some, allow the geometric mean of its noise and its size.
    allowance = math.sqrt(P["geo"] * sigma * whole)
    if allowance > reach:
        odd_days = np.count_nonzero((sizes > P["evk"] * sigma) & (sizes < allowance))
        reach += (allowance - reach) * min(max((odd_days - P["ev0"]) / P["ev1"], 0), 1)

    # What happens every dozen points is no incident, as in a count that is mostly 0.
    outside = sizes > reach
    onsets = outside & ~np.append(False, outside[:-1])
    if np.count_nonzero(onsets) >= 3:
        reach = max(reach, P["ff"] * quantile(sizes * onsets, P["fq"]))
    return Noise(scale.power, reach)


def deviation(sizes: np.ndarray) -> float:
    """The standard deviation of errors of these sizes, were it not for the outliers among them."""
    usual = sizes[sizes <= 2.9 * quantile(sizes, 0.7)]
    return 1.02 * math.sqrt(usual @ usual / len(usual)) if len(usual) else 0.0


def _steadiest_power(values: np.ndarray, forecasts: np.ndarray) -> float:
    """Whether errors are constant (1), grow like those of a count (0.5), or in proportion (0)."""
    log_level = np.log(forecasts).mean()

    def cost(power: float) -> float:
        scale = Noise(power, 0)
        sizes = abs(scale.forward(values) - scale.forward(forecasts)) / (power or 1)
        typical = np.minimum(sizes, quantile(sizes, 0.9)).mean()
        return np.log(typical) + (1 - power) * log_level + P["lam"] * abs(power - 0.5)

    return min((0.5, 1, 0), key=cost)
