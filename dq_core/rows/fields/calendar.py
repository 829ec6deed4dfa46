"""Parts of a time, and columns such as ``month`` that only restate one."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dq_core.columns.cells import SECONDS_PER_DAY
from dq_core.columns.names import Name

HOUR = 3_600
AGREEMENT = 0.97  # leaves room for a few faulty rows
LEAST_UNSHIFTED_AGREEMENT = 0.1
COMPARED_ROWS = 1_000
SHIFTS = np.array(sorted(range(-12, 15), key=abs))  # local calendar columns often stand beside a UTC time
# By a part's highest value, how many values show that training has seen it go round.
FULL_ROUND = {2100: 5, 4: 4, 12: 12, 53: 52, 7: 5, 366: 365, 23: 12}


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
    "hour": lambda seconds: seconds // HOUR - 24 * _days(seconds),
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


class Reading(NamedTuple):
    """How a column follows from a time: see ``time.Restatement``."""

    parts: tuple[str, ...]
    shifts: tuple[int, ...]
    constant: float | None


def find_reading(values: np.ndarray, seconds: np.ndarray, *, zoned: bool) -> Reading | None:
    """How a column of whole numbers follows from a time, if it does."""
    rows = np.flatnonzero(~np.isnan(values) & ~np.isnan(seconds))
    rows = rows[:: len(rows) // COMPARED_ROWS + 1]
    if not len(rows):
        return None
    values, seconds = values[rows], seconds[rows]
    usual = float(np.median(values))
    constant = usual if np.mean(values == usual) >= AGREEMENT else None
    fits: dict[str, list[int]] = {}
    for part in PARTS:
        unshifted = part_of(part, seconds)
        if part != "hour" and np.mean(values == unshifted) < LEAST_UNSHIFTED_AGREEMENT:
            continue
        if part in ("hour", "minute") and (constant is not None or np.ptp(unshifted) == 0):
            continue
        matches = values == part_of(part, (seconds + SHIFTS[:, None] * HOUR).ravel()).reshape(len(SHIFTS), -1)
        agreement = matches.mean(axis=1)
        best = int(agreement.argmax())
        with_summer_time = matches[best] | matches[np.abs(SHIFTS - SHIFTS[best]) == 1]
        if with_summer_time.mean(axis=1).max() >= AGREEMENT:
            fits[part] = SHIFTS[agreement == agreement.max()].tolist()
    if not fits:
        return None
    shifts = next(iter(fits.values()))
    if shifts[0] != 0 or zoned:
        shifts = list(dict.fromkeys([*shifts, *(shift + step for shift in shifts for step in (-1, 1))]))
    return Reading(tuple(fits), tuple(shifts), constant)


def unfinished_range(name: Name, values: np.ndarray) -> tuple[int, int] | None:
    """The bounds of a column with a name like ``month``, if its values have not yet gone round."""
    if (limits := name.calendar_range) is None:
        return None
    seen = np.unique(values[(values >= limits[0]) & (values <= limits[1])])
    is_day_of_month = limits[1] == 366 and seen.max(initial=0) <= 31
    return limits if len(seen) < (31 if is_day_of_month else FULL_ROUND[limits[1]]) else None
