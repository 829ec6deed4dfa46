"""Splitting a table into hours, days, weeks or months by one of its columns."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Literal, get_args
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from dq_core.engines.sql import SqlTable
from dq_core.errors import ConfigError
from dq_core.metrics.plans import Sql

Every = Literal["hour", "day", "week", "month"]

_HOUR = 3_600_000_000
_DAY = 24 * _HOUR


@dataclass(frozen=True)
class Periods:
    """Periods go by the wall clock of ``timezone``. Weeks start on Monday."""

    column: str
    every: Every
    timezone: str

    def __post_init__(self) -> None:
        if self.every not in get_args(Every):
            raise ConfigError(f"every is one of {', '.join(get_args(Every))}, not {self.every!r}.")
        try:
            ZoneInfo(self.timezone)
        except (ZoneInfoNotFoundError, ValueError) as error:
            raise ConfigError(f"{self.timezone!r} is not a time zone like 'Europe/Berlin'.") from error

    def start(self, table: SqlTable) -> str:
        """SQL for the start of a row's period, in microseconds on the wall clock."""
        sql = Sql(table)
        if sql.kind(self.column) == "text":
            clock = sql.call(
                "microseconds of timestamp", sql.call("text_as_timestamp", sql.column(self.column))
            )
        elif sql.kind(self.column) == "zoned timestamp":
            local = sql.call("wall_clock", sql.column(self.column), table.literal(self.timezone))
            clock = sql.call("microseconds of timestamp", local)
        else:
            clock = sql.microseconds(self.column)
        if self.every == "hour":
            return _floor(clock, _HOUR)
        if self.every == "week":  # 1970 began on a Thursday
            return f"{_floor(f'{clock} + {3 * _DAY}', 7 * _DAY)} - {3 * _DAY}"
        day = _floor(clock, _DAY)
        if self.every == "month":
            return f"{day} - (dayofmonth(DATE '1970-01-01' + CAST({day} / {_DAY} AS INT)) - 1) * {_DAY}"
        return day

    def instant(self, table: SqlTable, start: str) -> str:
        """SQL for the moment at which the wall clock shows ``start``, in microseconds."""
        return Sql(table).call("instant", start, table.literal(self.timezone))

    def time(self, start: int) -> datetime:
        clock = datetime.fromtimestamp(0, UTC) + timedelta(microseconds=start)
        return clock.replace(tzinfo=ZoneInfo(self.timezone))


def _floor(number: str, step: int) -> str:
    return f"(({number}) - (({number}) % {step} + {step}) % {step})"
