"""One-step forecasts of a series, made of medians so that past incidents do not move them.

Every array here has one entry per point of the history and a last one for the point being judged.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

CYCLES = 8  # a season's shape comes from this many of its latest cycles
SLOPES = 21  # a trend comes from this many of the latest slopes
SIMPLER_BY = 0.93  # a season or a trend must cut the error to this share


class Calendar:
    """Where each point lies in time, and in each season that the spacing allows."""

    def __init__(self, times: np.ndarray) -> None:
        self.times = times
        self.days = (times - times[-1]) / np.timedelta64(1, "D")
        gaps = np.diff(self.days[-200:])
        self.spacing = median(gaps[gaps > 0]) or 1.0

    @cached_property
    def seasons(self) -> dict[str, np.ndarray]:
        """Each point's place in each cycle. Places go by time, so a missed run shifts nothing."""
        if 27 < self.spacing < 93:
            return {"time of year": np.rint(self.days / 30.437).astype(int) % 12}
        if self.spacing > 3.5:
            return {}
        per_day = int(np.clip(np.rint(1 / self.spacing), 1, 96))
        steps = np.rint(self.days * per_day).astype(int)
        cycles = {"time of day": per_day, "weekday" if per_day == 1 else "time of the week": 7 * per_day}
        return {name: steps % length for name, length in cycles.items() if 1 < length <= -steps[0]}

    def a_year_ago(self) -> np.ndarray:
        """The points on the same date, or the same weekday, of last year."""
        return np.flatnonzero(
            abs(self.days + 364.8) < (max(1.3, self.spacing / 2) if self.spacing > 0.9 else 0)
        )

    def same_day_of_month(self) -> Iterator[np.ndarray]:
        """Earlier points on today's day of the month: from its start or end, in days or working days."""
        if not (0.9 < self.spacing < 1.1 and self.days[0] < -55):
            return
        months, dates = (self.times[-100:].astype(f"datetime64[{unit}]") for unit in "MD")
        working = np.is_busday(dates)
        for edge in (months.astype(dates.dtype), (months + 1).astype(dates.dtype)):
            ways = [
                dates - edge,
                *([np.where(working, np.busday_count(edge, dates), 99)] if working[-1] else []),
            ]
            yield from (np.flatnonzero(day[:-1] == day[-1]) + len(self.times) - len(dates) for day in ways)

    def first_weekend(self) -> bool:
        """Whether this is the weekend, and the history has seen no earlier one."""
        if not -6.5 < self.days[0] <= -1.5:
            return False
        weekday = (self.times.astype("datetime64[D]").astype(int) + 3) % 7
        return bool(weekday[-1] >= 5 and (weekday < 5).any())


@dataclass(frozen=True)
class Forecast:
    """``values`` is NaN for the first points, which have nothing to go by. ``shape`` is the season's part."""

    values: np.ndarray
    shape: np.ndarray
    season: str | None = None
    trend: bool = False


def best_forecast(values: np.ndarray, calendar: Calendar, run: int) -> Forecast:
    """The simplest forecast that no other clearly beats. A level is new once ``run`` points agree on it."""
    series, width = np.append(values, np.nan), 2 * run - 1
    recent = slice(-max(120, int(21 / calendar.spacing)), -1)

    def better(new: Forecast, old: Forecast) -> Forecast:
        errors = abs(np.array([new.values[recent], old.values[recent]]) - series[recent])
        errors = errors[:, ~np.isnan(errors).any(axis=0)]
        if errors.shape[1] < 5:
            return old
        # Incidents are missed by both, so they count for little.
        new_loss, old_loss = np.minimum(errors, quantile(errors.max(axis=0), 0.9)).mean(axis=1)
        return new if new_loss < old_loss * (SIMPLER_BY - 1 / errors.shape[1]) else old

    best = Forecast(row_medians(trailing(series, width)), np.zeros(len(series)))
    for name, places in calendar.seasons.items():
        offsets = _seasonal_offsets(series, places)
        level = row_medians(trailing(series - offsets, width))
        # The first cycle only gives the shape.
        level[np.unique(places, return_index=True)[1]] = np.nan
        if np.isnan(level[-1]):
            level[-1] = best.values[-1] - offsets[-1]
        best = better(Forecast(level + offsets, offsets, name), best)
    trending = _trending(series - best.shape, calendar.days, width) + best.shape
    return better(Forecast(trending, best.shape, best.season, trend=True), best)


def _seasonal_offsets(series: np.ndarray, places: np.ndarray) -> np.ndarray:
    """How far each point's place in the cycle lay from the level, in the cycles before it."""
    order = np.argsort(places, kind="stable")
    same = trailing(places[order].astype(float), CYCLES) == places[order, None]

    def typical(deviations: np.ndarray) -> np.ndarray:
        found = np.empty(len(series))
        found[order] = row_medians(np.where(same, trailing(deviations[order], CYCLES), np.nan))
        return np.where(np.isnan(found), np.nan_to_num(deviations), found)

    # The level needs the season taken out, and the season the level: start from a level over whole cycles.
    length = int(np.count_nonzero(np.bincount(places)))
    rough = typical(series - _cycle_level(series[:-1], length))
    return typical(series - _centred_medians((series - rough)[:-1], 9))


def _cycle_level(values: np.ndarray, length: int) -> np.ndarray:
    length = min(length, len(values))
    starts = np.arange(len(values) - length, -1, -max(length // 4, 1))[::-1]
    levels = row_medians(values[starts[:, None] + np.arange(length)])
    return np.interp(np.arange(len(values) + 1), starts + (length - 1) / 2, levels)


def _centred_medians(values: np.ndarray, width: int) -> np.ndarray:
    medians = row_medians(trailing(np.append(values, np.nan), width))
    return medians[np.minimum(np.arange(len(values) + 1) + width // 2 + 1, len(values))]


def _trending(series: np.ndarray, days: np.ndarray, width: int) -> np.ndarray:
    lag = min(7, len(series) // 3)
    slopes = np.full(len(series), np.nan)
    slopes[lag:] = (series[lag:] - series[:-lag]) / np.maximum(days[lag:] - days[:-lag], 1e-9)
    slope = row_medians(trailing(slopes, SLOPES))
    return row_medians(trailing(series, width) + slope[:, None] * (days[:, None] - trailing(days, width)))


def trailing(series: np.ndarray, width: int) -> np.ndarray:
    """Row i holds the ``width`` entries before entry i, with NaN before the start."""
    padded = np.concatenate([np.full(width, np.nan), series])
    return np.ndarray((len(series), width), padded.dtype, padded, strides=padded.strides * 2)


def row_medians(rows: np.ndarray) -> np.ndarray:
    """Ignores NaN, like ``np.nanmedian`` at a tenth of its cost."""
    ordered = np.sort(rows, axis=1)
    counts, each = np.count_nonzero(ordered == ordered, axis=1), np.arange(len(rows))
    return (ordered[each, (counts - 1) // 2] + ordered[each, counts // 2]) / 2


def quantile(values: np.ndarray, share: float) -> float:
    """The nearest rank; 0 for no values."""
    return float(np.sort(values)[round(share * (len(values) - 1))]) if len(values) else 0.0


def median(values: np.ndarray) -> float:
    return quantile(values, 0.5)
