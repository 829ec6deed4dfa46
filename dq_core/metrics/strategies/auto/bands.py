"""The ranges in which AutoStrategy expects the next value.

The first is the forecast, give or take its past errors. The others are precedents, such as a value
that a person accepted or last year's holiday; a value that fits any of them is normal.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dq_core.metrics.strategies.auto import noise
from dq_core.metrics.strategies.auto.forecasts import Calendar, best_forecast, median, quantile
from dq_core.metrics.strategies.protocol import History

ERRORS = 200  # the noise comes from this many of the latest errors, or two weeks of them
_PRECEDENT = 0.6  # how wide a precedent's band is, beside the usual one
_ROUNDING = 1e-11


@dataclass(frozen=True)
class Band:
    expected: float
    lower: float
    upper: float
    note: str = ""
    growth: float | None = None  # what an ever-growing total should have gained


def bands(history: History, calendar: Calendar, run: int) -> Iterator[Band]:
    """A level is new once ``run`` points agree on it."""
    if _only_grows(history.values[-60:]):
        yield from _growing(history, calendar, run)
    elif history.unit == "share" and median(history.values) > 0.5:
        # What varies in proportion is the small side: the nulls, not the values present.
        for band in _Level(replace(history, values=1 - history.values), calendar, run).bands():
            yield Band(1 - band.expected, 1 - band.upper, 1 - band.lower, band.note)
    else:
        yield from _Level(history, calendar, run).bands()


class _Level:
    """A series that moves about a level. If it is not negative, its seasons and trend multiply."""

    def __init__(self, history: History, calendar: Calendar, run: int, additive: bool = False) -> None:
        self._history, self._calendar, self._run = history, calendar, run
        values = history.values
        self._positive = not additive and quantile(values, 0.02) >= 0 and values.max() > 0
        self._offset = 0.0
        if self._positive:
            # The offset keeps zeros, and noise near them, in hand under the logarithm. But it bends
            # ratios, so a series that stays well above zero gets next to none.
            latest = values[-max(28, int(7 / calendar.spacing)) :]
            high = quantile(latest, 0.75) or abs(values).mean()
            self._offset = max(0.25 * high - 2 * quantile(latest, 0.2), 0.002 * high)
            values = np.log(np.maximum(values, 0) + self._offset)
        self._series = values
        self._forecast = best_forecast(values, calendar, run)

        recent = slice(-max(ERRORS, int(14 / calendar.spacing)), None)
        self._fitted = self._forecast.values + _carried_over(values - self._forecast.values[:-1], recent)
        self._errors = values - self._fitted[:-1]
        known = np.flatnonzero(~np.isnan(self._errors))[recent]
        shifted = self._shifted(self._fitted)
        self._noise = noise.estimate(
            self._shifted(values[known]), shifted[known], shifted[-1], self._positive
        )

    @property
    def forecasts(self) -> np.ndarray:
        return self._shifted(self._fitted) - self._offset

    def bands(self) -> Iterator[Band]:
        forecast, centre = self._forecast, self._fitted[-1]
        follows = [*filter(None, [forecast.season]), *(["trend"] if forecast.trend else [])]
        usual = self._band(centre, f"That allows for the {' and the '.join(follows)}." if follows else "")
        monthly = list(self._monthly(usual))
        if settled := [band for band, always in monthly if always]:
            yield from settled
            return
        yield usual
        yield from (band for band, _ in monthly)

        levels, season = self._series - forecast.shape[:-1], forecast.shape[-1]
        for level in levels[-2 * self._run :][self._history.accepted[-2 * self._run :]]:
            yield self._band(level + season, "That goes by a value that a person accepted.")
        if not forecast.trend:
            yield self._band(
                median(levels[-4 * self._run - 1 :]) + season, "It is back at its earlier level.", _PRECEDENT
            )
        for name, places in self._calendar.seasons.items():
            alike = self._series[places[:-1] == places[-1]]
            if len(alike) <= 2:  # too few cycles for the season to have proved itself
                yield from (self._band(each, f"It was so at this {name} before.") for each in alike)
        for point in self._calendar.a_year_ago():
            if self._history.values[point] and not np.isnan(self._errors[point]):
                yield self._band(centre + self._errors[point], "It was so a year ago.", _PRECEDENT)

    def _monthly(self, usual: Band) -> Iterator[tuple[Band, bool]]:
        """Bands for a day that stood out in two of the last three months, and whether it did in all."""
        centre = self._fitted[-1]
        for points in self._calendar.same_day_of_month():
            errors = self._errors[points[-3:]]
            repeated = self._shifted(centre + errors) - self._offset
            for outside in (repeated < usual.lower, repeated > usual.upper):
                if np.count_nonzero(outside) >= 2:
                    band = self._band(
                        centre + errors[outside].mean(), "That allows for the day of the month.", 1.5
                    )
                    yield band, np.count_nonzero(outside) == 3

    def _band(self, centre: float, note: str, stretch: float = 1.0) -> Band:
        expected = self._shifted(centre)
        lower, upper = self._noise.ends(expected, stretch)
        offset, rounding = self._offset, _ROUNDING * abs(expected)
        expected = expected - offset if abs(expected - offset) > rounding else 0.0
        return Band(expected, lower - offset - rounding, upper - offset + rounding, note)

    def _shifted(self, series: Any) -> Any:
        """Back from the logarithm, but with the offset still in."""
        return np.exp(series) if self._positive else series


def _carried_over(errors: np.ndarray, recent: slice) -> np.ndarray | float:
    """The part of each error that lasts into the next point, in a series that wanders."""
    errors = np.nan_to_num(errors)
    errors = np.where(abs(errors) <= 3 * noise.deviation(abs(errors[recent])), errors, 0)
    latest = errors[recent]
    share = (latest[1:] @ latest[:-1]) / (latest @ latest) if len(latest) >= 14 and latest.any() else 0
    return np.append(0, share * errors) if share > 2 / math.sqrt(len(latest)) else 0.0


def _only_grows(values: np.ndarray) -> bool:
    """A total may have a few large falls, which are incidents. Small ones mean a noisy trend."""
    steps = np.diff(values)
    falls = steps[steps < 0]
    if len(steps) < 6 or (steps > 0).mean() < 0.6 or len(falls) > 0.15 * len(steps):
        return False
    return bool(np.count_nonzero(falls > -2 * median(steps)) <= len(steps) // 30)


def _growing(history: History, calendar: Calendar, run: int) -> Iterator[Band]:
    """An ever-growing total: the last sound value, plus what is usually added."""
    values, width = history.values, 2 * run - 1
    gaps = np.maximum(np.rint(np.diff(calendar.days) / calendar.spacing), 1)
    added = History(history.times[1:], np.diff(values) / gaps[:-1], history.accepted[1:])
    steps = _Level(added, Calendar(calendar.times[1:]), run, additive=True)
    expected_steps = np.maximum(np.nan_to_num(steps.forecasts, nan=median(added.values)), 0) * gaps
    typical = expected_steps[-width:].mean()
    # Where each recent value would have got to by the last point.
    projected = values[-width:] + np.append(np.cumsum(expected_steps[-2::-1])[::-1], 0)[-width:]

    for step in steps.bands():
        reach = max(step.upper - step.expected, 0.6 * max(step.expected, typical / 2))
        sound = abs(projected - median(projected)) <= 3 * max(reach, typical)
        sound |= history.accepted[-width:]
        bases = np.append([median(projected)] * 2, projected[sound])
        since_sound = int(np.argmax(sound[::-1]))
        yield _grown(bases[-1], step.expected, reach * (1 + since_sound), gaps[-1])
        if bases[-1] < bases[-2] - reach:  # the last load fell short, and this one may make up for it
            yield _grown(bases[-2], step.expected, reach, gaps[-1])


def _grown(base: float, step: float, reach: float, runs: float) -> Band:
    """If runs were missed, anything from one run's growth to that of all of them is normal."""
    upper = base + (step + reach) * runs
    return Band(base + step * runs, base + step - reach, upper, "That allows for its growth.", growth=step)
