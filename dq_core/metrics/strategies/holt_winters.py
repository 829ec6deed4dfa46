"""Additive Holt-Winters: a level, a trend and one season, refitted for every verdict."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import product
from typing import NamedTuple

from dq_core.errors import ConfigError
from dq_core.metrics.strategies.protocol import History, Judgement, require_number

_PERIODS = {("hourly", "daily"): 24, ("daily", "weekly"): 7, ("monthly", "yearly"): 12}
_ROUNDING = 1e-9
_NUDGE = 1e-8


class Smoothing(NamedTuple):
    alpha: float
    beta: float
    gamma: float


@dataclass(frozen=True)
class HoltWinters:
    """Give ``period``, or one of the pairs Hourly/Daily, Daily/Weekly, Monthly/Yearly.

    Args:
        false_alarm_rate: The share of clean points that should fall outside the band.
    """

    metrics_interval: str | None = None
    seasonality: str | None = None
    period: int | None = None
    false_alarm_rate: float = 0.002

    def __post_init__(self) -> None:
        pair = (str(self.metrics_interval).lower(), str(self.seasonality).lower())
        if self.metrics_interval or self.seasonality or self.period is None:
            if pair not in _PERIODS or self.period not in (None, _PERIODS[pair]):
                raise ConfigError(
                    "HoltWinters needs either period=, or metrics_interval and seasonality as one of "
                    "Hourly and Daily, Daily and Weekly, Monthly and Yearly."
                )
            object.__setattr__(self, "period", _PERIODS[pair])
        require_number("period", self._period, 1, whole=True)
        require_number("false_alarm_rate", self.false_alarm_rate, 1e-12, 0.5)

    @property
    def _period(self) -> int:
        return self.period or 0

    @property
    def lookback(self) -> int:
        return max(200, 10 * self._period)

    def judge(self, value: float, time: datetime, history: History) -> Judgement:
        history = history.finite()
        found = self._judge(value, time, history)
        if found.status == "anomaly":
            # A spike drags the forecast after it, and the return to normal is no anomaly.
            without_last = self._judge(value, time, history[:-1])
            if without_last.status == "ok":
                return without_last
        return found

    def _judge(self, value: float, time: datetime, history: History) -> Judgement:
        from scipy.special import stdtrit

        period, needed = self._period, max(2 * self._period, self._period + 4)
        values = _on_grid(history, time, period, 2 * self.lookback)
        known = [each for each in values if not math.isnan(each)]
        if len(known) < needed:
            return Judgement.warming_up(len(known), needed)
        # The optimiser sees the same problem at every scale.
        centre, size = known[0], (max(known) - min(known)) or 1.0
        values = [(each - centre) / size for each in values]
        squares, forecast = smooth(values, period, fit(values, period))
        # The first cycle and the three weights are fitted, so they say nothing about the error.
        freedom = len(known) - period - 3
        deviation = size * math.sqrt(squares / freedom * (1 + period / len(known)))
        reach = -stdtrit(freedom, self.false_alarm_rate / 2) * deviation + _ROUNDING * max(map(abs, known))
        expected = centre + size * forecast
        return Judgement.within(value, expected, expected - reach, expected + reach)


def smooth(values: Sequence[float], period: int, weights: Smoothing) -> tuple[float, float]:
    """The sum of squared one-step errors, and the next forecast. NaN is a step without a value."""
    alpha, beta, gamma = weights
    first, second = _cycle(values, period, 0), _cycle(values, period, 1)
    level, trend = sum(first) / period, (sum(second) - sum(first)) / period**2
    season = [each - level for each in first]
    squares = 0.0
    for step, value in enumerate(values):
        level += trend
        error = value - level - season[step % period]
        if not math.isnan(error):
            squares += error * error
            season[step % period] += gamma * error
            level += alpha * error
            trend += alpha * beta * error
    return squares, level + trend + season[len(values) % period]


def fit(values: Sequence[float], period: int) -> Smoothing:
    """The weights with the least squared error. There are local minima, so it starts in several places."""
    from scipy.optimize import minimize

    def loss(weights: Sequence[float]) -> float:
        squares = smooth(values, period, Smoothing(*map(float, weights)))[0]
        return math.log(squares + 1e-300) if squares < math.inf else 1e3

    def with_gradient(weights: Sequence[float]) -> tuple[float, list[float]]:
        """SciPy's own differences take longer than the recurrence does."""
        here = loss(weights)
        nudged = (
            [each + _NUDGE * (index == which) for index, each in enumerate(weights)] for which in range(3)
        )
        return here, [(loss(there) - here) / _NUDGE for there in nudged]

    starts = [min(product((0.0, 0.2, 0.6, 1.0), repeat=3), key=loss), (0.3, 0.1, 0.1)]
    ends = [
        minimize(with_gradient, start, jac=True, method="L-BFGS-B", bounds=[(0, 1)] * 3) for start in starts
    ]
    return Smoothing(*map(float, min(ends, key=lambda end: end.fun).x))


def _cycle(values: Sequence[float], period: int, number: int) -> list[float]:
    """One cycle. A gap takes the value of its place in a later cycle, or else the first value."""
    places = (values[number * period + place :: period] for place in range(period))
    return [next((each for each in place if not math.isnan(each)), values[0]) for place in places]


def _on_grid(history: History, time: datetime, period: int, most: int) -> list[float]:
    """The values at even steps up to just before ``time``, so that a missed run does not shift the season."""
    import numpy as np

    times = np.append(history.times, np.datetime64(time, "us"))
    gaps = np.diff(times) / np.timedelta64(1, "D")
    if not (gaps > 0).any():
        return []
    spacing = np.median(gaps[gaps > 0])
    steps = np.rint(gaps / spacing).astype(int)
    days = times.astype("datetime64[D]")
    weekdays = np.bincount((days.astype(int) + 3) % 7, minlength=7) > 0
    if round(spacing, 1) == 1 and weekdays.sum() == period < 7:  # the cycle is a working week
        steps = np.busday_count(days[:-1], days[1:], weekmask=weekdays)
    steps[-1] = max(steps[-1], 1)
    back = steps[::-1].cumsum()[::-1]
    kept = back <= most
    grid = np.full(back[kept].max(initial=0), np.nan)
    grid[-back[kept]] = history.values[kept]
    return grid.tolist()
