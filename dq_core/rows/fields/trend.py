"""Numbers that rise or fall steadily with the clock."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from dq_core.columns.cells import SECONDS_PER_DAY
from dq_core.rows.state import State, state_of

LEAST_DAYS = 10
STRETCHES = 20  # of the training period; a trend is fitted to their medians
EXTRAPOLATION_MARGIN = 0.5  # outside the training period, a trend may be this much steeper or flatter
MOST_UNEXPLAINED = 0.15  # of the stretches' variance, for a trend to count as steady
COMPOUND_ADVANTAGE = 4.0  # compound growth must leave so many times less unexplained than a straight line
MAD_TO_DEVIATION = 1.48
LARGEST_EXPONENT = 200.0


@dataclass(frozen=True)
class Period:
    """The stretch of time that training saw, in seconds since 1970."""

    start: float
    end: float
    extrapolation_margin: float = EXTRAPOLATION_MARGIN

    @classmethod
    def of(cls, seconds: np.ndarray) -> Self | None:
        known = seconds[~np.isnan(seconds)]
        if len(np.unique(known // SECONDS_PER_DAY)) < LEAST_DAYS:
            return None
        return cls(*np.quantile(known, [0.005, 0.995]).tolist())

    @property
    def length(self) -> float:
        """In days."""
        return (self.end - self.start) / SECONDS_PER_DAY

    @property
    def widening_per_margin(self) -> float:
        """A range that widens is allowed all of the days beyond training, and the margin on top."""
        return 1 + 1 / self.extrapolation_margin

    def days(self, seconds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Days from the period's middle, and by how many days a trend may be off there."""
        days = (seconds - (self.start + self.end) / 2) / SECONDS_PER_DAY
        margin = self.extrapolation_margin * np.maximum(np.abs(days) - self.length / 2, 0)
        unknown = np.isnan(days)
        return np.where(unknown, 0, days), np.where(unknown, self.length, margin)

    def state(self) -> State:
        return state_of(self, "start end extrapolation_margin")


@dataclass(frozen=True)
class Trend:
    """How one field moves in a day. Its level is what it would be in the middle of the training period.

    Attributes:
        rate: What is added or, if the growth is ``compound``, the log of the factor.
        widening: How much further the low and the high end move outwards, as when a range fills up.
    """

    field: int
    rate: float
    compound: bool
    widening: tuple[float, float]

    def moved(self, levels: np.ndarray | float, days: np.ndarray) -> np.ndarray:
        """What these levels become after so many days. Negative days take the trend out."""
        if self.compound:
            with np.errstate(over="ignore"):
                return levels * np.exp(np.clip(self.rate * days, -LARGEST_EXPONENT, LARGEST_EXPONENT))
        return levels + self.rate * days

    def state(self) -> State:
        return state_of(self, "field rate compound widening")


def find_trend(field: int, values: np.ndarray, days: np.ndarray) -> Trend | None:
    """``days`` are in order. The rate is 0 unless it is large against the noise."""
    usable = np.isfinite(values)
    size = np.count_nonzero(usable) // STRETCHES
    if size < 2:
        return None
    values, days = (one[usable][-size * STRETCHES :].reshape(STRETCHES, size) for one in (values, days))
    values = np.sort(np.clip(values, -1e100, 1e100), axis=1)
    when = days[:, size // 2]
    low, middle, high = np.quantile(values, [0.02, 0.5, 0.98], axis=1)
    rate, unexplained = _steady_rate(when, middle)
    compound = False
    if low.min() > 0:
        growth, log_unexplained = _steady_rate(when, np.log(middle))
        if compound := bool(growth and COMPOUND_ADVANTAGE * log_unexplained < unexplained):
            rate = growth
    if abs(middle[-1] - middle[0]) <= MAD_TO_DEVIATION * np.median(np.abs(values - middle[:, None])):
        rate, compound = 0.0, False
    level = Trend(field, rate, compound, (0, 0))
    down, up = (_steady_rate(when, level.moved(end, -when))[0] for end in (low, high))
    widening = max(-down, 0.0), max(up, 0.0)
    return Trend(field, rate, compound, widening) if rate or any(widening) else None


def _steady_rate(when: np.ndarray, levels: np.ndarray) -> tuple[float, float]:
    """The slope, or 0 unless the levels keep close to a line; and the share of variance left."""
    if np.ptp(when) == 0 or len(np.unique(levels)) < STRETCHES / 2 or not (variance := np.var(levels)):
        return 0.0, 1.0
    slope = float((when - when.mean()) @ levels / len(when) / np.var(when))
    unexplained = float(np.var(levels - slope * when) / variance)
    return slope if unexplained < MOST_UNEXPLAINED else 0.0, unexplained
