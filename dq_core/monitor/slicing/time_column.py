"""Finding the column that says when each row came, where that is clear."""

import re
from datetime import datetime, timedelta
from functools import cache
from itertools import pairwise
from statistics import median

from dq_core.columns.names import Name
from dq_core.engines.kinds import TIMES
from dq_core.engines.periods import Every, Overview
from dq_core.engines.protocol import Frame
from dq_core.engines.sql import QueryError, Select
from dq_core.monitor.options import MonitorOptions

_UPDATED = {"updated", "update", "modified", "changed", "edited", "modstamp", "systemmodstamp"}
_LOADED = {"loaded", "load", "ingested", "ingestion", "inserted", "synced", "extracted", "etl", "snapshot"}
_CREATED = {"created", "creation", "event"}
# These tell of something else than a row's coming.
_OTHER = {
    "birth",
    "birthday",
    "birthdate",
    "dob",
    "born",
    "due",
    "expiry",
    "expires",
    "expiration",
    "deleted",
}

_MOST_COLUMNS = 6
_FEWEST_PERIODS, _FEWEST_IN_A_BATCH = 7, 14
_FEWEST_ROWS = 20  # of a usual period; a table that changes less is better judged whole
_RECENT = 28  # periods
_STRAY_SHARE = 0.01  # of rows, without a time or in the future
_LEAST_AGREEMENT = 0.95  # the share of rows by which two columns give the same counts of days
_ISO_TIME = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:[\d.]+)?(Z|\+00(:?00)?)?)?")


def rows_move(column: str) -> bool:
    return not _UPDATED.isdisjoint(Name.of(column).words)


def usual_period(days: Overview) -> Every:
    """A table whose rows are dated by the week or month has those for periods."""
    gaps = [(later - earlier).days for earlier, later in pairwise(list(days.counts)[-_RECENT:])]
    gap = median(gaps or [1])
    return "month" if gap >= 25 else "week" if gap >= 5 else "day"


def find(
    table: Frame, options: MonitorOptions, until: datetime, *, may_be_batch: bool
) -> tuple[str, Overview] | None:
    """The column, and the table by its days. What ``may_be_batch`` must also prove to be a whole table."""
    hidden = {*options.redacted_among(table.columns), *(options.exclude_columns or ())}
    kinds = {
        name: kind
        for name, kind in table.column_kinds().items()
        if name not in hidden and _OTHER.isdisjoint(Name.of(name).words)
    }
    texts = [name for name, kind in kinds.items() if kind == "text" and Name.of(name).is_time]
    typed = [name for name, kind in kinds.items() if kind in TIMES]
    columns = (typed or _written_as_times(table, texts))[:_MOST_COLUMNS]
    ranks = [
        [name for name in columns if not words.isdisjoint(Name.of(name).words)]
        for words in (_UPDATED, _LOADED, _CREATED)
    ]
    events = [name for name in columns if not any(name in rank for rank in ranks)]

    @cache
    def days(column: str) -> Overview:
        try:
            return table.overview(column, "day", options.timezone, until=until)
        except QueryError:
            if typed:
                raise
            return Overview(0, 0, None, None, {})  # some of the text is no time

    def clear_among(rank: list[str]) -> str | None:
        """Of several that tell the same days, as a trip's start and end do, any will serve."""
        fitting = [name for name in rank if _has_a_past(days(name), may_be_batch, until)]
        agree = all(_agree(days(fitting[0]), days(name)) for name in fitting[1:])
        return fitting[0] if fitting and agree else None

    column = next(filter(None, map(clear_among, [*ranks, events])), None)
    # Rows that all happened on one day are that day's batch, however old the things that they refer to.
    if column is None or any(_is_one_batch(days(name)) for name in (columns if may_be_batch else events)):
        return None
    return column, days(column)


def _written_as_times(table: Frame, columns: list[str]) -> list[str]:
    """ISO 8601 in UTC or without a zone, which is all that every engine reads alike."""
    references = map(table.sql.reference, columns[:_MOST_COLUMNS])
    firsts = table.sql.query_all(
        [Select([each], f"t WHERE {each} IS NOT NULL LIMIT 20") for each in references]
    )
    return [
        name
        for name, rows in zip(columns, firsts, strict=False)
        if rows and all(_ISO_TIME.fullmatch(text) for (text,) in rows)
    ]


def _agree(one: Overview, other: Overview) -> bool:
    shared = sum(min(rows, other.counts.get(day, 0)) for day, rows in one.counts.items())
    return shared >= _LEAST_AGREEMENT * sum(one.counts.values())


def _has_a_past(days: Overview, may_be_batch: bool, until: datetime) -> bool:
    counts = list(days.counts.values())
    if len(counts) < _FEWEST_PERIODS or sum(counts) < (1 - _STRAY_SHARE) * days.rows:
        return False
    if median(counts[-_RECENT:]) < _FEWEST_ROWS:
        return False
    is_current = days.newest is not None and until - days.newest < timedelta(days=4)
    is_spread = len(counts) >= _FEWEST_IN_A_BATCH and sum(counts[-3:]) < days.rows / 3
    return not may_be_batch or (is_current and is_spread)


def _is_one_batch(days: Overview) -> bool:
    return len(days.counts) <= 2 and sum(days.counts.values()) > days.rows / 2
