"""Checks that suit a table, from its schema and a profile of some of its rows."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dq_core.errors import DataError
from dq_core.frames import wrap
from dq_core.frames.sql import NUMBERS, TIMES
from dq_core.frames.sql_duckdb import arrow_kind
from dq_core.metrics.analyzers.base import Analyzer
from dq_core.metrics.analyzers.counts import Completeness, Size
from dq_core.metrics.analyzers.frequencies import ApproxCountDistinct, Histogram, Uniqueness
from dq_core.metrics.analyzers.statistics import Freshness, Mean
from dq_core.metrics.catalog import analyzer_from_id
from dq_core.metrics.checks import MetricCheck, SuggestedChecks
from dq_core.metrics.ledger import Ledger, instant
from dq_core.metrics.strategies.auto import AutoStrategy

PROFILED_ROWS = 5_000
MOST_CATEGORIES = 20
WATCHED_FOR = 5  # batches in which a metric cannot be measured, after which it is dropped

_CALENDAR_PART = re.compile(
    r"(^|_)(year|yr|quarter|month|week|weekday|day|dow|date|dt|ds)($|_(of|key|id|num))"
)


def suggest_checks(frame: Any, **options: Any) -> list[MetricCheck]:
    """The checks that :class:`SuggestedChecks` with these options finds for this frame, to read and edit."""
    suggested = SuggestedChecks(**options)
    return expand(suggested, profile(frame, suggested, None))


def expand(suggested: SuggestedChecks, analyzers: Sequence[Analyzer]) -> list[MetricCheck]:
    return [
        # Completeness already reports a column without values.
        MetricCheck(
            analyzer, _strategy(analyzer, suggested.sensitivity), level=suggested.level, required=False
        )
        for analyzer in dict.fromkeys(analyzers)
        if _allowed(analyzer, suggested)
    ]


def profile(frame: Any, suggested: SuggestedChecks, time: datetime | None) -> list[Analyzer]:
    if frame is None:
        raise DataError("Suggested checks need a table.")
    table = wrap(frame)
    analyzers: list[Analyzer] = [Size(), *map(Completeness, suggested.columns or ())]
    columns = [name for name in table.columns if _allowed(Completeness(name), suggested)]
    sample = table.sample(columns, PROFILED_ROWS, 0) if columns else pa.table({})
    for name in columns:
        analyzers += [Completeness(name), *_for_column(name, sample[name].drop_null(), time)]
    return analyzers


def watched(ledger: Ledger, time: datetime) -> list[Analyzer]:
    """What the latest batches measured on a suggestion, unless a person has accepted that it is gone."""
    now, found = instant(time), []
    for analyzer, track in ledger.tracks.items():
        recent = track.times[(track.times >= ledger.start(analyzer, now)) & (track.times < now)][
            -WATCHED_FOR:
        ]
        if not len(recent):
            continue
        points = np.concatenate(
            [each[slice(*each["time"].searchsorted([recent[0], now + 1]))] for each in track.series.values()]
        )
        failed = points["status"] == "error"
        measured = points["time"][points["suggested"] & ~failed & (points["time"] < now)]
        if len(measured) and not (failed & points["accepted"] & (points["time"] > measured.max())).any():
            found.append(analyzer_from_id(analyzer))
    return found


def _allowed(analyzer: Analyzer, suggested: SuggestedChecks) -> bool:
    hidden = {*suggested.exclude_columns, *(() if isinstance(analyzer, Completeness) else suggested.redact)}
    inputs = set(analyzer.inputs)
    return not inputs & hidden and (suggested.columns is None or inputs <= set(suggested.columns))


def _for_column(name: str, values: pa.ChunkedArray, time: datetime | None) -> Iterator[Analyzer]:
    kind = arrow_kind(values.type)
    if kind in ("null", "other") or not len(values):
        return
    if pa.types.is_dictionary(values.type):
        values = values.cast(values.type.value_type)
    if kind in TIMES:
        newest = pc.max(values).cast(pa.timestamp("us"), safe=False).value
        if time and abs(np.datetime64(newest, "us") - instant(time)) < timedelta(days=32):
            yield Freshness(name)
        return
    distinct = pc.count_distinct(values).as_py()
    # One value per batch is the partition's key or a constant; neither has a distribution to follow.
    if distinct == 1 or _restates_date(name, values):
        return
    if distinct == len(values) >= 20 and kind in ("integer", "text"):
        yield Uniqueness(name)
    elif kind in NUMBERS:
        yield Mean(name)
    elif distinct <= min(MOST_CATEGORIES, len(values) / 5):
        yield Histogram(name, max_detail_bins=2 * MOST_CATEGORIES)
    else:
        yield ApproxCountDistinct(name)


def _restates_date(name: str, values: pa.ChunkedArray) -> bool:
    if arrow_kind(values.type) == "text":
        return pc.all(pc.match_substring_regex(values[:100], r"^\d{4}[-/]\d\d([-/]\d\d|$)")).as_py()
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|\W", "_", name).lower()
    return bool(_CALENDAR_PART.search(words)) and arrow_kind(values.type) == "integer"


def _strategy(analyzer: Analyzer, sensitivity: float) -> AutoStrategy:
    if isinstance(analyzer, Freshness):
        return AutoStrategy(sensitivity, "up", min_change=timedelta(hours=18).total_seconds())
    return AutoStrategy(sensitivity if isinstance(analyzer, Size) else sensitivity * 0.6)
