"""Dates and times as people write them: 2024-01-31  31/01/2024  1/31/24 2:30 PM  31 Jan 2024  45322."""

from contextlib import suppress
from itertools import product

import pyarrow as pa
import pyarrow.compute as pc

from .database import connect

# Not \p{L}, which takes milliseconds to compile for each column.
_YEAR, _WORD = r"(?:1[6-9]|2[01]|99)\d\d", r"[a-zA-ZÀ-ÿ]{3,9}\.?"
_DATE = "|".join(
    [
        r"\d{4}[-/.]\d\d?[-/.]\d\d?",
        rf"\d\d?[-/.]\d\d?[-/.]{_YEAR}",
        r"\d\d?/\d\d?/\d\d|[0-3]\d\.[01]\d\.\d\d",
        rf"\d\d?\.? {_WORD} {_YEAR}|\d\d?-{_WORD}-\d\d(?:\d\d)?|{_WORD} \d\d?,? {_YEAR}",
    ]
)
_DATE_AND_CLOCK = rf"^(?:{_WORD}, )?(?P<date>{_DATE})(?:,?[ T](?P<clock>\d\d?:\d\d.{{0,24}}))?$"

# Short years first: %Y takes 24 for a year too.
_IN_EITHER_ORDER = ["%d.%m.%y", "%d.%m.%Y", "%d-%b-%y", "%d-%b-%Y", "%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d"]
_IN_EITHER_ORDER += ["%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y", "%b %d %Y", "%B %d %Y"]
_DATES = {"dmy": ["%d/%m/%y", "%d/%m/%Y", "%d-%m-%Y"], "mdy": ["%m/%d/%y", "%m/%d/%Y", "%m-%d-%Y"]}
_CLOCKS = ["%H:%M:%S", "%H:%M", "%H:%M:%S.%n", "%I:%M %p", "%I:%M:%S %p"]
_PARSE = """
    SELECT try_strptime(date, $dates) + (try_strptime(clock, $clocks)::TIMESTAMP - TIMESTAMP '1900-01-01')
    FROM parts
"""

_DAYS_BEFORE_1970, _LAST_SERIAL = 25_569, 2_958_465  # spreadsheets count from 1899-12-30 to 9999-12-31


def look_like_dates(text: pa.Array) -> pa.Array:
    return pc.match_substring_regex(text, _DATE_AND_CLOCK)


def read_dates(text: pa.Array) -> dict[str | None, pa.Array]:
    """The values under each order of day and month, null where one does not fit."""
    iso = _parse_iso(text)
    readings: dict[str | None, pa.Array] = _parse(text) if iso is None else dict.fromkeys(_DATES, iso)
    if pc.any(pc.match_substring(text, ":")).as_py():
        return readings
    return {order: times.cast(pa.date32()) for order, times in readings.items()}


def read_times_of_day(text: pa.Array) -> pa.Array | None:
    if not pc.all(pc.match_substring_regex(text, r"^([01]?\d|2[0-3]):[0-5]\d(:[0-5]\d)?$")).as_py():
        return None
    with_seconds = pc.replace_substring_regex(text, r"^(\d+:\d+)$", r"\1:00")
    return pc.strptime(with_seconds, "%H:%M:%S", "us").cast(pa.time64("us"))


def read_serial_dates(numbers: pa.Array) -> pa.Array | None:
    """A spreadsheet's days, with the time of day as a fraction. None if some number can be no such day."""
    days = numbers.cast(pa.float64(), safe=False)
    if not pc.all(pc.and_(pc.greater_equal(days, 0), pc.less(days, _LAST_SERIAL + 1))).as_py():
        return None
    seconds = pc.round(pc.multiply(pc.subtract(days, _DAYS_BEFORE_1970), 86_400)).cast(pa.int64())
    times = seconds.cast(pa.timestamp("s")).cast(pa.timestamp("us"))
    return times.cast(pa.date32()) if pc.floor(days).equals(days) else times


def _parse_iso(text: pa.Array) -> pa.Array | None:
    """The usual case, which Arrow reads quickly and to the nanosecond."""
    for unit, zone in product(("us", "ns"), (None, "UTC")):
        with suppress(pa.ArrowInvalid):
            text[:100].cast(pa.timestamp(unit, zone))  # a cast that fails is slow
            return text.cast(pa.timestamp(unit, zone))
    return None


def _parse(text: pa.Array) -> dict[str | None, pa.Array]:
    date, clock = pc.extract_regex(text, _DATE_AND_CLOCK).flatten()
    clock = pc.replace_substring_regex(
        pc.if_else(pc.equal(clock, ""), "0:00", clock), " ?(Z|UTC|GMT)$", "+00"
    )
    clock = pc.replace_substring_regex(clock, " ([-+])", r"\1")
    zone = "UTC" if pc.any(pc.match_substring_regex(clock, "[-+]")).as_py() else None
    clocks = [each + offset for offset in ("", "%z") for each in _CLOCKS]
    with connect() as database:
        database.register("parts", pa.table({"date": date, "clock": clock}))
        return {
            order: pa.table(
                database.sql(_PARSE, params={"dates": dates + _IN_EITHER_ORDER, "clocks": clocks})
            )[0]
            .combine_chunks()
            .cast(pa.timestamp("us", zone))
            for order, dates in _DATES.items()
        }
