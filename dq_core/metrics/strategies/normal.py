"""Strategies that allow some number of standard deviations around the history's mean."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING

from dq_core.metrics.strategies.protocol import OPEN, History, Judgement, limits, require_number

if TYPE_CHECKING:
    import numpy as np

_GROSS_CHANCE = 1e-6
_SPIKE_DEVIATIONS = 12  # median absolute deviations; about 8 standard ones


@dataclass(frozen=True)
class _NormalStrategy:
    lower_deviation_factor: float | None = 3.0
    upper_deviation_factor: float | None = 3.0

    def __post_init__(self) -> None:
        limits(self, "lower_deviation_factor", "upper_deviation_factor")
        require_number("lower_deviation_factor", self.lower_deviation_factor or 0, 0)
        require_number("upper_deviation_factor", self.upper_deviation_factor or 0, 0)

    def _within(self, value: float, mean: float, reach: Callable[[float], float]) -> Judgement:
        """``reach`` turns a factor into a distance from the mean."""
        down, up = self.lower_deviation_factor, self.upper_deviation_factor
        lower = -OPEN if down is None else mean - reach(down)
        return Judgement.within(value, mean, lower, OPEN if up is None else mean + reach(up))


@dataclass(frozen=True)
class OnlineNormalStrategy(_NormalStrategy):
    """Deviations of the history together with the new value. A factor of None switches that side off.

    Args:
        ignore_start_percentage: Nothing is judged until the history is this share of the series.
        ignore_anomalies: Leave out earlier spikes, which would hide later ones.
    """

    ignore_start_percentage: float = 0.1
    ignore_anomalies: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        require_number("ignore_start_percentage", self.ignore_start_percentage, 0, 1)

    def judge(self, value: float, time: datetime, history: History) -> Judgement:
        history = history.finite()
        if not history:
            return Judgement.warming_up(0, 1)
        if len(history) < (len(history) + 1) * self.ignore_start_percentage:
            return Judgement("not_evaluated", note="It is within ignore_start_percentage.")
        values = history.values[~_spikes(history)] if self.ignore_anomalies else history.values
        count, (mean, squares) = len(values), _moments(values)

        def reach(factor: float) -> float:
            """Solves |x - mean| = factor * deviation for x, where both include x."""
            if count > factor**2:
                return factor * math.sqrt(squares * (count + 1) / count / (count - factor**2))
            # With so few points there is no such x, and Deequ passes anything. Catch what is gross.
            from scipy.special import stdtrit

            if not squares:
                return abs(mean) if mean else OPEN
            return -stdtrit(count - 1, _GROSS_CHANCE) * math.sqrt(squares * (count + 1) / count / (count - 1))

        if count == 1 and (self.lower_deviation_factor or self.upper_deviation_factor or 0) >= 1:
            return Judgement.warming_up(1, 2)
        return self._within(value, mean, reach)


@dataclass(frozen=True)
class BatchNormalStrategy(_NormalStrategy):
    """Sample deviations of the whole history. A factor of None switches that side off.

    Args:
        include_interval: Count the new value in the mean and the deviation.
    """

    include_interval: bool = False

    def judge(self, value: float, time: datetime, history: History) -> Judgement:
        import numpy as np

        values = history.finite().values
        own = self.include_interval and math.isfinite(value)
        if len(values) + own < 2:
            return Judgement.warming_up(len(values), 2 - own)
        mean, squares = _moments(np.append(values, value) if own else values)
        deviation = math.sqrt(squares / (len(values) + own - 1))
        return self._within(value, mean, lambda factor: factor * deviation)


def _moments(values: np.ndarray) -> tuple[float, float]:
    """The mean and the sum of squared deviations; exact for a constant series."""
    offsets = values - values[0]
    return float(values[0] + offsets.mean()), float(offsets.var() * len(values))


def _spikes(history: History) -> np.ndarray:
    """Points far from the median, unless they are the latest and have lasted: that is a new level."""
    import numpy as np

    distance = abs(history.values - np.median(history.values))
    far = (distance > _SPIKE_DEVIATIONS * np.median(distance)) & ~history.accepted
    if len(far) < 10 or far.mean() > 0.2:  # too few to tell, or too many to be spikes
        return np.zeros_like(far)
    lasted = int(np.argmin(far[::-1]))
    if lasted > 1:
        far[-lasted:] = False
    return far
