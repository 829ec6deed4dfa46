"""When something that recurs is next expected. Time passes only on the days and hours on which it happens."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from functools import lru_cache
from itertools import pairwise
from statistics import median
from typing import Self
from zoneinfo import ZoneInfo

from dq_core.metrics.strategies.calendar import Calendar

HOUR, DAY = 3_600, 86_400

_WEEKEND = (5, 6)
_RARE = 0.5  # of the busiest weekday's or hour's share, below which one is idle
_LONGEST_COUNTED = 800 * DAY  # further back, idle time makes no difference


@dataclass(frozen=True)
class Rhythm:
    """Times are Unix seconds. ``usual`` and ``long`` are gaps between events, in working seconds.

    >>> monday = 4 * DAY
    >>> weekdays = [monday + day * DAY for day in range(19) if day % 7 < 5]
    >>> rhythm = Rhythm.of(weekdays, "UTC")
    >>> (rhythm.after(weekdays[-1] + HOUR, rhythm.usual) - weekdays[-1]) // DAY
    3.0
    """

    timezone: str
    calendar: Calendar | None = None
    idle_days: frozenset[int] = frozenset()
    idle_hours: frozenset[int] = frozenset()
    usual: float = 0
    long: float = 0

    @classmethod
    def of(cls, times: Sequence[float], timezone: str, calendar: Calendar | None = None) -> Self:
        """From two or more ascending times."""
        gap = median(later - earlier for earlier, later in pairwise(times))
        moments = [datetime.fromtimestamp(time, ZoneInfo(timezone)) for time in times]
        rhythm = cls(
            timezone,
            calendar,
            _idle_days({moment.date() for moment in moments}) if gap < 5 * DAY else frozenset(),
            _idle_hours(moments) if gap < 6 * HOUR else frozenset(),
        )
        gaps = sorted(filter(None, (rhythm.between(*pair) for pair in pairwise(times)))) or [gap]
        # The very longest are outages, which must not hide the next.
        return replace(rhythm, usual=median(gaps), long=gaps[-1 - (len(gaps) + 12) // 20])

    @classmethod
    def on_days_of(cls, times: Sequence[float], timezone: str) -> Self:
        """Only the idle days, which one time is enough for."""
        days = {datetime.fromtimestamp(time, ZoneInfo(timezone)).date() for time in times}
        return cls(timezone, idle_days=_idle_days(days))

    def between(self, start: float, stop: float) -> float:
        """The working seconds from one time to another; plain and negative if that one is earlier."""
        if not 0 < stop - start < _LONGEST_COUNTED:
            return stop - start
        passed = 0.0
        while start < stop:
            end, works = self._stretch(start)
            passed, start = passed + works * (min(end, stop) - start), end
        return passed

    def after(self, start: float, seconds: float) -> float:
        """The time at which so many working seconds have passed."""
        limit = start + _LONGEST_COUNTED
        while seconds > 0 and start < limit:
            end, works = self._stretch(start)
            if works and end - start > seconds:
                break
            seconds, start = seconds - works * (end - start), end
        return start + seconds

    def _stretch(self, time: float) -> tuple[float, bool]:
        """When the day or hour ends, and whether it is a working one."""
        moment = datetime.fromtimestamp(time, ZoneInfo(self.timezone))
        works = moment.weekday() not in self.idle_days and not _is_holiday(self.calendar, moment.date())
        hour = moment.replace(minute=0, second=0, microsecond=0)
        if works and self.idle_hours:
            return hour.timestamp() + HOUR, moment.hour not in self.idle_hours
        return max((hour.replace(hour=0) + timedelta(days=1)).timestamp(), time + 1), works


def _idle_days(days: set[date]) -> frozenset[int]:
    """A weekend that has not come yet is taken for idle."""
    first = min(days)
    passed = Counter((first + timedelta(days=n)).weekday() for n in range((max(days) - first).days + 1))
    busy = Counter(day.weekday() for day in days)
    shares = {weekday: busy[weekday] / passed[weekday] for weekday in passed}
    idle = {weekday for weekday, share in shares.items() if share < _RARE * max(shares.values())}
    return frozenset(idle | set(_WEEKEND).difference(passed))


def _idle_hours(moments: Sequence[datetime]) -> frozenset[int]:
    busy = Counter(hour for _, hour in {(moment.date(), moment.hour) for moment in moments})
    return frozenset(hour for hour in range(24) if busy[hour] < _RARE / 2 * max(busy.values()))


@lru_cache(4_096)
def _is_holiday(calendar: Calendar | None, day: date) -> bool:
    if calendar is None:
        return False
    import numpy as np

    return bool(calendar.includes(np.array([day], "datetime64[D]"))[0])
