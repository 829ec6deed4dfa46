"""Numbers that rise or fall steadily with the clock."""

from dataclasses import dataclass

import numpy as np

from dq_core.columns.cells import SECONDS_PER_DAY

LEAST_DAYS = 10
PERIODS = 20
DOUBT = 0.5  # outside the training period, a trend may be this much steeper or flatter
WIDENING_PER_DOUBT = 1 + 1 / DOUBT  # a range that widens is allowed all of that, and the doubt on top


@dataclass(frozen=True)
class Period:
    """The stretch of time that training saw, in seconds since 1970."""

    start: float
    end: float

    def days(self, seconds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Days from the period's middle, and by how many days a trend may be off there."""
        days = (seconds - (self.start + self.end) / 2) / SECONDS_PER_DAY
        half = (self.end - self.start) / 2 / SECONDS_PER_DAY
        unknown = np.isnan(days)
        return np.where(unknown, 0, days), np.where(
            unknown, 2 * half, DOUBT * np.maximum(np.abs(days) - half, 0)
        )


def find_period(seconds: np.ndarray) -> Period | None:
    known = seconds[~np.isnan(seconds)]
    if len(np.unique(known // SECONDS_PER_DAY)) < LEAST_DAYS:
        return None
    start, end = np.quantile(known, [0.005, 0.995])
    return Period(float(start), float(end))


def find_trend(values: np.ndarray, days: np.ndarray) -> tuple[float, np.ndarray]:
    """The change per day, and by how much more the low and the high end move outwards.

    The first is 0 unless it is large against the noise. The ends move by themselves where a range
    fills up, as with customers' numbers or their tenure.
    """
    usable = np.isfinite(values)
    if usable.sum() < 2 * PERIODS:
        return 0.0, np.zeros(2)
    order = np.argsort(days[usable], kind="stable")
    values, days = np.clip(values[usable][order], -1e100, 1e100), days[usable][order]
    when = np.array([np.median(part) for part in np.array_split(days, PERIODS)])
    levels = np.array([np.quantile(part, [0.02, 0.5, 0.98]) for part in np.array_split(values, PERIODS)]).T
    slope, intercept = _steady_line(when, levels[1])
    if abs(slope) * np.ptp(when) <= 1.48 * np.median(np.abs(values - slope * days - intercept)):
        slope = 0.0
    low, high = (_steady_line(when, end - slope * when)[0] for end in levels[::2])
    return slope, np.maximum([-low, high], 0)


def _steady_line(when: np.ndarray, level: np.ndarray) -> tuple[float, float]:
    """The slope and intercept; zeros unless the levels keep close to that line."""
    if np.ptp(when) == 0 or len(np.unique(level)) < PERIODS / 2:
        return 0.0, 0.0
    slope, intercept = np.polyfit(when, level, 1)
    steady = np.var(level - slope * when) < 0.15 * np.var(level)
    return (float(slope), float(intercept)) if steady else (0.0, 0.0)
