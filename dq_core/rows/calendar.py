"""Parts of a time, and columns such as ``month`` that only restate one."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import numpy as np

from dq_core.columns.cells import SECONDS_PER_DAY

HOUR = 3_600
AGREEMENT = 0.97  # leaves room for dirt


def _days(seconds: np.ndarray) -> np.ndarray:
    return seconds // SECONDS_PER_DAY


def _by_day(part: Callable[[np.ndarray], np.ndarray]) -> Callable[[np.ndarray], np.ndarray]:
    """Calendar arithmetic is slow and a batch has few days, so do it once for each."""

    def of_seconds(seconds: np.ndarray) -> np.ndarray:
        days = _days(seconds)
        if len(days) and days.max() - days.min() < len(days):
            return part(np.arange(days.min(), days.max() + 1).astype("M8[D]"))[days - days.min()]
        return part(days.astype("M8[D]"))

    return of_seconds


def _year(days: np.ndarray) -> np.ndarray:
    return days.astype("M8[Y]").astype(np.int64) + 1970


def _month(days: np.ndarray) -> np.ndarray:
    return days.astype("M8[M]").astype(np.int64) % 12 + 1


def _day_of(period: str, days: np.ndarray) -> np.ndarray:
    return (days - days.astype(f"M8[{period}]")).astype(np.int64) + 1


def _iso_week(days: np.ndarray) -> np.ndarray:
    thursday = days + (3 - (days.astype(np.int64) + 3) % 7).astype("m8[D]")
    return (_day_of("Y", thursday) - 1) // 7 + 1


PARTS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "year": _by_day(_year),
    "month": _by_day(_month),
    "quarter": _by_day(lambda days: (_month(days) + 2) // 3),
    "week": _by_day(_iso_week),
    "day": _by_day(lambda days: _day_of("M", days)),
    "day of the year": _by_day(lambda days: _day_of("Y", days)),
    "year and month": _by_day(lambda days: _year(days) * 100 + _month(days)),
    "date": _by_day(lambda days: _year(days) * 10_000 + _month(days) * 100 + _day_of("M", days)),
    "weekday": lambda seconds: (_days(seconds) + 3) % 7,
    "weekday from 1": lambda seconds: (_days(seconds) + 3) % 7 + 1,
    "weekday from Sunday": lambda seconds: (_days(seconds) + 4) % 7,
    "weekday from Sunday as 1": lambda seconds: (_days(seconds) + 4) % 7 + 1,
    "hour": lambda seconds: seconds // HOUR % 24,
    "minute": lambda seconds: seconds // 60 % 60,
}


def part_of(part: str, seconds: np.ndarray) -> np.ndarray:
    """A part of each time, NaN where the time is."""
    known = ~np.isnan(seconds)
    if known.all():
        return PARTS[part](seconds.astype(np.int64)).astype(float)
    values = np.full(len(seconds), np.nan)
    values[known] = PARTS[part](seconds[known].astype(np.int64))
    return values


@dataclass(frozen=True)
class Restatement:
    """Every reading that fits a column in training: in January, 1 may be the month or the quarter."""

    parts: tuple[str, ...]
    shifts: tuple[int, ...]  # hours from the timestamp's zone to the column's
    constant: float | None

    def expected(self, seconds: np.ndarray) -> np.ndarray:
        return part_of(self.parts[0], seconds + self.shifts[0] * HOUR)

    def contradicted(self, values: np.ndarray, seconds: np.ndarray) -> np.ndarray:
        rows = np.flatnonzero(~np.isnan(seconds) & (values != self.constant))
        for part, shift in product(self.parts, self.shifts):
            if len(rows):
                rows = rows[values[rows] != part_of(part, seconds[rows] + shift * HOUR)]
        wrong = np.zeros(len(values), bool)
        wrong[rows] = True
        return wrong


def find_restatement(values: np.ndarray, seconds: np.ndarray, *, zoned: bool) -> Restatement | None:
    """How a column of whole numbers follows from a time, if it does."""
    rows = np.flatnonzero(~np.isnan(values) & ~np.isnan(seconds))
    rows = rows[:: len(rows) // 1_000 + 1]
    if not len(rows):
        return None
    values, seconds = values[rows], seconds[rows]
    usual = float(np.median(values))
    constant = usual if np.mean(values == usual) >= AGREEMENT else None
    # Local calendar columns often stand beside a UTC timestamp.
    shifts = sorted(range(-12, 15), key=abs)
    seen = set(np.unique(values))
    fits: dict[str, list[int]] = {}
    for part in PARTS:
        if part != "hour" and seen.isdisjoint(part_of(part, seconds)):
            continue
        if part in ("hour", "minute") and (constant is not None or np.ptp(part_of(part, seconds)) == 0):
            continue
        matches = np.array([values == part_of(part, seconds + shift * HOUR) for shift in shifts])
        agreement = matches.mean(axis=1)
        best = int(agreement.argmax())
        neighbours = matches[np.abs(np.array(shifts) - shifts[best]) == 1]
        with_summer_time = (matches[best] | neighbours).mean(axis=1).max()
        if with_summer_time >= AGREEMENT:
            fits[part] = [
                shift for shift, share in zip(shifts, agreement, strict=True) if share == agreement.max()
            ]
    if not fits:
        return None
    fitting = next(iter(fits.values()))
    if fitting[0] != 0 or zoned:
        fitting = list(dict.fromkeys([*fitting, *(shift + step for shift in fitting for step in (-1, 1))]))
    return Restatement(tuple(fits), tuple(fitting), constant)


_CALENDAR_RANGES = {
    "year": (1990, 2100),
    "quarter": (1, 4),
    "month": (1, 12),
    "week": (0, 53),
    "day": (1, 366),
    "hour": (0, 23),
}


def unfinished_calendar(words: list[str], values: np.ndarray) -> tuple[int, int] | None:
    """The bounds of a column with a name like ``month``, if its values have not yet gone round."""
    if not words or words[-1] not in _CALENDAR_RANGES or {"per", "a"} & set(words):
        return None
    part = words[-1]
    first, last = _CALENDAR_RANGES[part]
    inside = (values >= first) & (values <= last)
    seen = np.unique(values[inside])
    if inside.mean() < AGREEMENT:
        return None
    cycle = {"year": 5, "week": 52, "day": 31 if seen[-1] <= 31 else 365, "hour": 12}.get(part, last)
    return (first, last) if len(seen) < cycle else None
