"""Dates and times as people write them: 2024-01-31  31/01/2024  1/31/24 2:30 PM  31 Jan 2024."""

from contextlib import suppress
from datetime import datetime
from itertools import product

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

# Not \p{L}, which takes milliseconds to compile for each column.
_YEAR, _WORD = r"(1[6-9]|2[01]|99)\d\d", r"[a-zA-ZÀ-ÿ]{3,9}\.?"
_DATE = "|".join(
    [
        r"\d{4}[-/.]\d\d?[-/.]\d\d?",
        rf"\d\d?[-/.]\d\d?[-/.]{_YEAR}",
        r"\d\d?/\d\d?/\d\d|[0-3]\d\.[01]\d\.\d\d",
        rf"({_WORD}, )?\d\d?\.? {_WORD} {_YEAR}|\d\d?-{_WORD}-\d\d(\d\d)?",
        rf"({_WORD}, )?{_WORD} \d\d?,? {_YEAR}",
    ]
)
_LOOKS_LIKE_DATE = rf"^({_DATE})(,?[ T]\d\d?:\d\d.{{0,24}})?$"
_TIME_OF_DAY = r"^([01]?\d|2[0-3]):[0-5]\d(:[0-5]\d)?$"

_IN_EITHER_ORDER = (
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%d.%m.%y", "%d-%b-%Y", "%d-%b-%y"),
    *("%d %b %Y", "%d %B %Y", "%a, %d %b %Y", "%b %d, %Y", "%B %d, %Y", "%b %d %Y", "%A, %B %d, %Y"),
)
_DATE_FORMATS = {
    "dmy": ("%d/%m/%Y", "%d/%m/%y", "%d-%m-%Y", *_IN_EITHER_ORDER),
    "mdy": ("%m/%d/%Y", "%m/%d/%y", "%m-%d-%Y", *_IN_EITHER_ORDER),
}
_CLOCKS = ("%H:%M:%S", "%H:%M", "%H:%M:%S.%f", "%I:%M %p", "%I:%M:%S %p")
_TIME_FORMATS = ("", *map("".join, product((" ", "T", ", "), _CLOCKS, ("", "%z", " %z", " %Z"))))
_MOST_FORMATS = 6


def look_like_dates(text: pa.Array) -> pa.Array:
    return pc.match_substring_regex(text, _LOOKS_LIKE_DATE)


def read_dates(text: pa.Array) -> dict[str | None, pa.Array]:
    """The values under each order of day and month, null where one does not fit."""
    iso = _parse_iso(text)
    readings: dict[str | None, pa.Array] = {
        order: _parse(text, order) if iso is None else iso for order in _DATE_FORMATS
    }
    if pc.any(pc.match_substring(text, ":")).as_py():
        return readings
    return {order: times.cast(pa.date32()) for order, times in readings.items()}


def read_times_of_day(text: pa.Array) -> pa.Array | None:
    if not pc.all(pc.match_substring_regex(text, _TIME_OF_DAY)).as_py():
        return None
    with_seconds = pc.replace_substring_regex(text, r"^(\d+:\d+)$", r"\1:00")
    return pc.strptime(with_seconds, "%H:%M:%S", "us").cast(pa.time64("us"))


def _parse_iso(text: pa.Array) -> pa.Array | None:
    """The usual case, which Arrow reads quickly and up to the year 9999."""
    for unit, zone in product(("us", "ns"), (None, "UTC")):
        with suppress(pa.ArrowInvalid):
            text[:100].cast(pa.timestamp(unit, zone))  # a cast that fails is slow
            return text.cast(pa.timestamp(unit, zone))
    return None


def _parse(text: pa.Array, order: str) -> pa.Array:
    parsed = pa.nulls(len(text), pa.timestamp("us", "UTC"))
    pending = look_like_dates(text)
    has_zone = False
    for _ in range(_MOST_FORMATS):
        examples = text.filter(pending)[:8].to_pylist()
        form = next(filter(None, (_format_of(example, order) for example in examples)), None)
        if form is None:
            break
        has_zone |= "%z" in form.lower()
        times = pd.to_datetime(
            pc.if_else(pending, text, None).to_pandas(), format=form, errors="coerce", utc=True
        )
        parsed = pc.coalesce(parsed, pa.array(times).cast(parsed.type, safe=False))
        pending = pc.and_(pending, parsed.is_null())
    return parsed if has_zone else parsed.cast(pa.timestamp("us"))


def _format_of(example: str, order: str) -> str | None:
    for date in _DATE_FORMATS[order]:
        try:
            datetime.strptime(example, date)
            return date
        except ValueError as error:
            if "unconverted data" not in str(error):
                continue
        for time in _TIME_FORMATS:
            with suppress(ValueError):
                datetime.strptime(example, date + time)
                return date + time
    return None
