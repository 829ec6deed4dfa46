"""Splitting a table into hours, days, weeks or months by one of its columns."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from typing import Literal, get_args
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from dq_core.engines.counters import Counters
from dq_core.engines.kinds import TIMES, Kind
from dq_core.engines.ranges import Range
from dq_core.engines.sql import Select, SqlTable
from dq_core.errors import ConfigError, DataError, LimitError

Every = Literal["hour", "day", "week", "month"]

MOST_PERIODS = 200_000
_HOUR = 3_600_000_000
_EPOCH = datetime.fromtimestamp(0, UTC)
# Python has no times beyond these, with room for any zone and period. Placeholders often lie there.
_FIRST, _LAST = date(1, 3, 1), date(9999, 1, 1)


@dataclass(frozen=True)
class Overview:
    """A table at a glance. Times are in the periods' zone.

    Attributes:
        rows: In the whole table.
        undated: The rows whose time is null.
        oldest, newest: Of the times before ``until``; None if there is none.
        counts: The rows of each period that has any from ``since`` to ``until``, by its start, oldest first.
    """

    rows: int
    undated: int
    oldest: datetime | None
    newest: datetime | None
    counts: dict[datetime, int]


@dataclass(frozen=True)
class Periods:
    """Periods go by the wall clock of ``timezone``. Weeks start on Monday."""

    column: str
    every: Every = "day"
    timezone: str = "UTC"

    def __post_init__(self) -> None:
        if self.every not in get_args(Every):
            raise ConfigError(f"every is one of {', '.join(get_args(Every))}, not {self.every!r}.")
        try:
            ZoneInfo(self.timezone)
        except (ZoneInfoNotFoundError, ValueError) as error:
            raise ConfigError(f"{self.timezone!r} is not a time zone like 'Europe/Berlin'.") from error

    def start(self, table: SqlTable) -> str:
        """SQL for the start of a row's period, in microseconds on the wall clock."""
        clock, kind = self._times(table)
        if kind == "zoned timestamp":
            clock, kind = table.call("wall_clock", clock, table.literal(self.timezone)), "timestamp"
        if self.every == "hour":
            number = table.call(f"microseconds of {kind}", clock)
            # In brackets throughout: sqlglot 30.9 and older read a - b % c as (a - b) % c.
            return f"CAST(({number}) - (((({number}) % {_HOUR}) + {_HOUR}) % {_HOUR}) AS BIGINT)"
        day = f"CAST({clock} AS DATE)"
        return table.call("microseconds of date", day if self.every == "day" else table.call(self.every, day))

    def instant(self, table: SqlTable, start: str) -> str:
        """SQL for the moment at which the wall clock shows ``start``, in microseconds."""
        return table.call("instant", start, table.literal(self.timezone))

    def time(self, start: int) -> datetime:
        return (_EPOCH + timedelta(microseconds=int(start))).replace(tzinfo=ZoneInfo(self.timezone))

    def containing(self, moment: datetime) -> datetime:
        """The start of its period."""
        hour = self._here(moment).replace(minute=0, second=0, microsecond=0, fold=0)
        days = {"week": hour.weekday(), "month": hour.day - 1}.get(self.every, 0)
        return hour if self.every == "hour" else hour.replace(hour=0) - timedelta(days)

    def shifted(self, moment: datetime, count: int) -> datetime:
        """The start of the period so many after the one that holds the moment.

        >>> f"{Periods('at', 'month').shifted(datetime(2024, 1, 31, 9), -2):%F %R}"
        '2023-11-01 00:00'
        """
        start = self.containing(moment)
        try:
            if self.every != "month":
                return start + timedelta(**{f"{self.every}s": count})
            years, month = divmod(start.month - 1 + count, 12)
            return start.replace(year=start.year + years, month=month + 1)
        except (OverflowError, ValueError):
            return self._here(_FIRST if count < 0 else _LAST)

    def is_time(self, start: int | None) -> bool:
        """Whether a period is a real one: neither null, nor a placeholder at either end of the calendar."""
        first, last = ((day - _EPOCH.date()).days * 24 * _HOUR for day in (_FIRST, _LAST))
        return start is not None and first <= start < last

    def overview(
        self, table: SqlTable, since: date | None, until: date | None, counters: Counters | None
    ) -> Overview:
        """Only the count of all rows reads the whole table, if the column has an index."""
        times, kind = self._times(table)
        since, until = self._here(since or _FIRST), self._here(until or _LAST)
        before, within = (Range(self.column, start, until).condition(table) for start in (_FIRST, since))
        ends = [table.call(f"microseconds of {kind}", f"{end}({times})") for end in ("min", "max")]
        starts = f"SELECT {self.start(table)} AS dq_start FROM t WHERE {within}"
        counters = counters or Counters(table, {})
        [(rows, *digests)], [(undated,)], [extremes], counts, *added = table.query_all(
            [
                Select(["count(*)", *counters.aggregates()], "t"),
                Select(["count(*)"], f"t WHERE {times} IS NULL"),
                Select(ends, f"t WHERE {before}"),
                Select(["dq_start", "count(*)"], f"({starts}) GROUP BY dq_start LIMIT {MOST_PERIODS + 1}"),
                *counters.selects(Range(self.column, since)),
            ]
        )
        counters.read(digests, added)
        if len(counts) > MOST_PERIODS:
            raise LimitError(
                f"{self.column!r} spans more than {MOST_PERIODS:,} {self.every}s. Use longer ones."
            )
        oldest, newest = (None if each is None else self._moment(each, kind) for each in extremes)
        return Overview(rows, undated, oldest, newest, {self.time(start): n for start, n in sorted(counts)})

    def _here(self, bound: date) -> datetime:
        zone = ZoneInfo(self.timezone)
        moment = bound if isinstance(bound, datetime) else datetime(bound.year, bound.month, bound.day)
        return moment.astimezone(zone) if moment.tzinfo else moment.replace(tzinfo=zone)

    def _moment(self, microseconds: int, kind: Kind) -> datetime:
        time = self.time(microseconds)
        return time.replace(tzinfo=UTC).astimezone(time.tzinfo) if kind == "zoned timestamp" else time

    def _times(self, table: SqlTable) -> tuple[str, Kind]:
        column = table.find(self.column)
        kind, reference = table.kind(column), table.reference(column)
        if kind in ("text", "null"):
            return table.call("as timestamp", reference), "timestamp"
        if kind not in TIMES:
            raise DataError(
                f"Column {self.column!r} has the type {kind}, and periods need dates or timestamps"
            )
        return reference, kind
