"""Finding the column that says when each row came, where that is clear."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import cache
from itertools import pairwise
from statistics import median

from dq_core.columns.names import Name
from dq_core.engines.kinds import TIMES
from dq_core.engines.periods import Every, Overview
from dq_core.engines.protocol import Frame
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
    hidden = options.redacted_among(table.columns)
    columns = [
        name
        for name, kind in table.column_kinds().items()
        if kind in TIMES and name not in (*hidden, *(options.exclude_columns or ()))
        if _OTHER.isdisjoint(Name.of(name).words)
    ][:_MOST_COLUMNS]
    ranks = [
        [name for name in columns if not words.isdisjoint(Name.of(name).words)]
        for words in (_UPDATED, _LOADED, _CREATED)
    ]
    events = [name for name in columns if not any(name in rank for rank in ranks)]

    @cache
    def days(column: str) -> Overview:
        return table.overview(column, "day", options.timezone, until=until)

    def candidates() -> Iterator[str]:
        for rank in [*ranks, events]:
            if len(rank) == 1 and _has_a_past(days(rank[0]), may_be_batch, until):
                yield rank[0]

    column = next(candidates(), None)
    # Rows that all happened on one day are that day's batch, however old the things that they refer to.
    if column is None or any(_is_one_batch(days(name)) for name in (columns if may_be_batch else events)):
        return None
    return column, days(column)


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
