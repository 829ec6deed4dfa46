"""A half-open range of a column's times or numbers."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from numbers import Real
from typing import Any

from dq_core.engines.kinds import NUMBERS, TIMES, Kind
from dq_core.engines.sql import SqlTable
from dq_core.errors import DataError

Bound = date | float | Decimal | None
_NANOSECOND_ENDS = datetime(1677, 9, 23), datetime(2262, 4, 11)


@dataclass(frozen=True)
class Range:
    """From ``start`` up to, but not including, ``stop``. Either may be None; a null is never inside.

    A column without a zone is compared with a bound's own wall clock. For a column with one, a bound
    without is in UTC.
    """

    column: str
    start: Bound = None
    stop: Bound = None

    def bounds(self, table: SqlTable) -> tuple[Bound, Bound]:
        """In the column's own type, so that comparing needs no cast that would hide it from an index."""
        column = table.find(self.column)
        start, stop = (
            held(table, column, self._as(table.kind(column), end)) for end in (self.start, self.stop)
        )
        return start, stop

    def condition(self, table: SqlTable) -> str:
        column = table.find(self.column)
        kind, value = table.kind(column), table.reference(column)
        if kind == "null":
            return "FALSE"
        if kind == "text":
            value = table.call("as timestamp", value)
        ends = zip((">=", "<"), self.bounds(table), strict=True)
        tests = [f"{value} {test} {constant(table, bound)}" for test, bound in ends if bound is not None]
        return " AND ".join(tests) or f"{value} IS NOT NULL"

    def _as(self, kind: Kind, bound: Bound) -> Bound:
        if bound is None or kind == "null" or (kind in NUMBERS and isinstance(bound, Real | Decimal)):
            return bound
        if kind not in (*TIMES, "text") or not isinstance(bound, date):
            raise DataError(
                f"Column {self.column!r} has the type {kind}, which cannot be compared with a "
                f"{type(bound).__name__}. Name a column of times or numbers, and give bounds to match."
            )
        moment = datetime.combine(bound, bound.timetz() if isinstance(bound, datetime) else time())
        if kind == "zoned timestamp":
            return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
        if kind == "date":
            return moment.date() + timedelta(days=moment.time() != time())
        return moment.replace(tzinfo=None)


def held(table: SqlTable, column: str, bound: Any) -> Any:
    """The nearest time that a column of nanoseconds can hold, as it cannot be compared with others."""
    if not (isinstance(bound, datetime) and getattr(table.arrow_type(column), "unit", "") == "ns"):
        return bound
    first, last = (end.replace(tzinfo=bound.tzinfo) for end in _NANOSECOND_ENDS)
    return min(max(bound, first), last)


def constant(table: SqlTable, value: object) -> str:
    """A time, number, truth or text as SQL."""
    if isinstance(value, datetime):
        return table.call(f"as {'zoned ' * bool(value.tzinfo)}timestamp", table.literal(value.isoformat(" ")))
    if isinstance(value, date):
        return f"CAST('{value.isoformat()}' AS DATE)"
    if isinstance(value, Real | Decimal):
        return str(value) if Decimal(float(value)).is_finite() else f"CAST('{value}' AS DOUBLE)"
    return table.literal(str(value))
