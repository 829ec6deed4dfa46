"""Where each point lies in the calendar. Places go by time, so a missed run shifts nothing."""

from dataclasses import dataclass

import numpy as np

from dq_core.metrics.strategies.auto import state

GAPS = 31  # the spacing is the median of this many of the latest gaps
_DAY = np.timedelta64(1, "D")
_MONTH = 30.437
_PER_DAY = 96, 72, 48, 24, 12, 8, 6, 4, 3, 2, 1
# Days between points: from a quarter of an hour to a year.
_SPACINGS = np.array([*(1 / np.array(_PER_DAY)), 7, 14, _MONTH, 3 * _MONTH, 365.25])
_BETWEEN = np.sqrt(_SPACINGS[1:] * _SPACINGS[:-1])
_EARLY = 0.05  # jobs run on the hour, so a slot begins a little before it


def spacings(times: np.ndarray, start: int) -> np.ndarray:
    """The usual gap, in days, as it seemed at each point from ``start`` on."""
    first = max(start - GAPS, 0)
    kinds = _BETWEEN.searchsorted(np.diff(times[first:]) / _DAY)
    if (kinds == kinds[0]).all():
        return np.full(len(times) - start, _SPACINGS[kinds[0]])
    at_most = np.zeros((len(kinds) + 1, len(_SPACINGS)), int)
    np.cumsum(kinds[:, None] <= np.arange(len(_SPACINGS)), axis=0, out=at_most[1:])
    stops = np.arange(start, len(times)) - first
    counts = at_most[stops] - at_most[np.maximum(stops - GAPS, 0)]
    return _SPACINGS[(2 * counts >= counts[:, -1:]).argmax(axis=1)]


@dataclass(frozen=True)
class Places:
    """``table`` has a row for each point and the columns that ``state`` names. -1 is no place."""

    table: np.ndarray
    spacing: float
    steps: np.ndarray
    weekend: np.ndarray
    seasons: tuple[str, ...]

    @property
    def week(self) -> int:
        """The season whose cycle is a week, or 0."""
        return 0 if self.spacing > 1 else 2 if self.spacing == 1 else 3

    @property
    def first_weekend(self) -> np.ndarray:
        return self.weekend & ((self.steps - self.steps[0]) * self.spacing < 6.5)

    @classmethod
    def of(cls, times: np.ndarray, spacing: float) -> "Places":
        table = np.full((len(times), state.COLUMNS), -1, np.int32)
        table[:, state.WHOLE] = 0
        days = (times - np.datetime64("1970-01-05")) / _DAY  # since a Monday
        if spacing > 1:
            months = times.astype("datetime64[M]").astype(int)
            weeks = np.minimum((times - times.astype("datetime64[Y]")) // (7 * _DAY), 51)
            table[:, 1] = (days + _EARLY) // 7 % 2 if spacing == 7 else months % 3
            table[:, 2] = table[:, 3] = weeks // int(spacing / 7) if spacing < _MONTH else months % 12
            short = "week of the fortnight" if spacing == 7 else "month of the quarter"
            return cls(
                table,
                spacing,
                days / spacing,
                np.zeros(len(times), bool),
                ("", short, "time of year", "time of year"),
            )

        per_day = round(1 / spacing)
        slots = np.floor(days * per_day + _EARLY).astype(int)
        weekday, time_of_day = slots // per_day % 7, slots % per_day
        daily = per_day == 1
        kind_of_day = np.maximum(weekday - 4, 0)  # a working day, Saturday or Sunday
        table[:, 1] = kind_of_day if daily else time_of_day
        table[:, 2] = weekday if daily else kind_of_day * per_day + time_of_day
        table[:, 3] = slots % (14 if daily else 7 * per_day)
        table[:, state.PART_OF_WEEK] = np.where(weekday < 5, state.WEEKDAYS, state.WEEKENDS)
        hour = time_of_day * 24 // per_day
        table[:, state.HOUR] = -1 if daily else 3 + hour
        table[:, state.DAY_OR_HOUR] = 3 + (weekday if daily else hour + 24 * table[:, state.PART_OF_WEEK])
        table[:, state.HOLIDAY] = time_of_day
        table[:, state.TIME_OF_WEEK] = -1 if daily else table[:, 3]
        if days[-1] - days[0] > 27:
            dates = times.astype("datetime64[D]")
            distinct, which = (dates, slice(None)) if daily else np.unique(dates, return_inverse=True)
            kinds = _kinds_of_day(distinct)[which]
            table[:, state.MONTH_END :] = np.where(kinds < 0, -1, kinds * per_day + time_of_day[:, None])
        seasons = (
            ("weekday", "weekday", "day of the fortnight")
            if daily
            else ("time of day", *["time of the week"] * 2)
        )
        return cls(table, spacing, days / spacing, weekday >= 5, ("", *seasons))


def _kinds_of_day(dates: np.ndarray) -> np.ndarray:
    """Each date's number in its month, quarter and year, in each of the ways that businesses count."""
    months = dates.astype("datetime64[M]").astype(int)
    quarters = months - months % 3
    starts = np.arange(quarters[0], quarters[-1] + 4).astype("datetime64[M]").astype("datetime64[D]")
    # Days since a Monday, so that whole weeks have five working days.
    day, starts = dates.astype(int) - 4, starts.astype(int) - 4
    month, next_month, quarter, next_quarter = (
        starts[each - quarters[0]] for each in (months, months + 1, quarters, quarters + 3)
    )

    def working_days(first: np.ndarray, stop: np.ndarray) -> np.ndarray:
        count = 5 * (stop // 7 - first // 7) + np.minimum(stop % 7, 5) - np.minimum(first % 7, 5)
        return np.where(day % 7 < 5, count, -1)

    weekday_of_month = months % 12 * 7 + day % 7
    kinds = {
        state.MONTH_END: next_month - day,
        state.MONTH_START: day - month,
        state.WORKING_END: working_days(day, next_month),
        state.WORKING_START: working_days(month, day),
        state.NTH_WEEKDAY: day % 7 * 5 + (day - month) // 7,
        state.QUARTER_END: next_quarter - day,
        state.QUARTER_START: day - quarter,
        state.QUARTER_WORKING_END: working_days(day, next_quarter),
        state.DATE: months % 12 * 31 + day - month,
        state.NTH_WEEKDAY_OF_YEAR: weekday_of_month * 5 + (day - month) // 7,
        state.LAST_WEEKDAY_OF_YEAR: weekday_of_month * 5 + (next_month - day - 1) // 7,
    }
    return np.column_stack([kinds[column] for column in sorted(kinds)])
