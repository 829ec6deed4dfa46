"""Checks that suit a table, from its schema and a profile of some of its rows."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dq_core.engines import wrap
from dq_core.engines.sql import NUMBERS, TIMES
from dq_core.engines.sql_duckdb import arrow_kind
from dq_core.errors import DataError
from dq_core.metrics.analyzers.base import Analyzer
from dq_core.metrics.analyzers.counts import Completeness, Size
from dq_core.metrics.analyzers.frequencies import ApproxCountDistinct, Histogram, Uniqueness
from dq_core.metrics.analyzers.statistics import Freshness, Mean
from dq_core.metrics.catalog import analyzer_from_id
from dq_core.metrics.checks import MetricCheck, SuggestedChecks
from dq_core.metrics.ledger import TICK, Ledger, Track, instant
from dq_core.metrics.strategies.auto import AutoStrategy

PROFILED_ROWS = 5_000
MOST_CATEGORIES = 20
LARGE_SHARE = 0.1
WATCHED_FOR = 5  # batches in which a metric cannot be measured, after which it is dropped

# Sensitivity, then the least absolute and relative change that is flagged.
_SETTINGS: dict[type, tuple[float, float, float]] = {
    Size: (0.85, 0, 0.1),
    Completeness: (0.75, 0.04, 0),
    Mean: (0.7, 0, 0.05),
    Histogram: (0.75, LARGE_SHARE, 0),
    ApproxCountDistinct: (0.75, 0, 0.2),
}
_KEY = re.compile(r"(^|_)(id|key|no|number)$")
_CALENDAR_PART = re.compile(
    r"(^|_)(year|yr|quarter|month|week|weekday|day|dow|date|dt|ds)($|_(of|key|id|num))"
)


def suggest_checks(frame: Any, **options: Any) -> list[MetricCheck]:
    """The checks that :class:`SuggestedChecks` with these options finds for this frame, to read and edit."""
    return expand(SuggestedChecks(**options), frame)


def expand(
    suggested: SuggestedChecks, frame: Any, time: datetime | None = None, earlier: Sequence[Analyzer] = ()
) -> list[MetricCheck]:
    """The checks for a batch at that time, given what ``earlier`` batches measured."""
    if frame is None:
        raise DataError("Suggested checks need a table.")
    table = wrap(frame)
    columns = [name for name in table.columns if _allowed(Completeness(name), suggested)]
    sample = table.sample(columns, PROFILED_ROWS, 0) if columns else pa.table({})
    analyzers: list[Analyzer] = [Size()]
    for name in columns:
        analyzers += [Completeness(name), *_for_column(name, sample[name].drop_null(), time, earlier)]
    analyzers += [*map(Completeness, suggested.columns or ()), *earlier]
    return [
        # Completeness already reports a column without values.
        MetricCheck(each, _strategy(each, suggested.sensitivity), level=suggested.level, required=False)
        for each in dict.fromkeys(analyzers)
        if _allowed(each, suggested)
    ]


def watched(ledger: Ledger, time: datetime) -> list[Analyzer]:
    """What the latest batches measured on a suggestion, unless a person has accepted that it is gone."""
    now, found = instant(time), []
    for analyzer, track in ledger.tracks.items():
        recent = track.times[(track.times >= ledger.start(analyzer, now)) & (track.times < now)][
            -WATCHED_FOR:
        ]
        if not len(recent):
            continue
        points = np.concatenate([track.between(name, recent[0], now + TICK) for name in track.series])
        failed = points["status"] == "error"
        measured = points["time"][points["suggested"] & ~failed & (points["time"] < now)]
        if len(measured) and not (failed & points["accepted"] & (points["time"] > measured.max())).any():
            each = analyzer_from_id(analyzer)
            is_futile = isinstance(each, Histogram) and _keeps_changing(track, now)
            found.append(ApproxCountDistinct(*each.inputs) if is_futile else each)
    counted = {each.inputs for each in found if isinstance(each, ApproxCountDistinct)}
    return [each for each in found if not (isinstance(each, Histogram) and each.inputs in counted)]


def _keeps_changing(track: Track, now: np.datetime64) -> bool:
    """Whether one batch in four brought a large new category, as with campaigns or the names of files."""
    earlier = [track.before(name, now) for name in track.series if name != ("", "")]
    firsts = {each["time"][each["value"] > 0][0] for each in earlier if np.any(each["value"] >= LARGE_SHARE)}
    return len(firsts - {track.times[0]}) >= max(2, track.times.searchsorted(now) / 4)


def _allowed(analyzer: Analyzer, suggested: SuggestedChecks) -> bool:
    hidden = {*suggested.exclude_columns, *(() if isinstance(analyzer, Completeness) else suggested.redact)}
    inputs = set(analyzer.inputs)
    return not inputs & hidden and (suggested.columns is None or inputs <= set(suggested.columns))


def _for_column(
    name: str, values: pa.ChunkedArray, time: datetime | None, earlier: Sequence[Analyzer]
) -> Iterator[Analyzer]:
    kind = arrow_kind(values.type)
    if kind in ("null", "other") or not len(values):
        return
    values = _plain(values)
    if kind in TIMES:
        newest = np.datetime64(pc.max(values).cast(pa.timestamp("us"), safe=False).value, "us")
        if time and abs(newest - instant(time)) < timedelta(days=32):
            yield Freshness(name)
        return
    counts = pc.value_counts(values).field("counts").to_numpy()
    # One value per batch is the partition's key or a constant; neither has a distribution to follow.
    if len(counts) == 1 or _restates_date(name, values):
        return
    is_flag = kind in NUMBERS and len(counts) == 2 and set(values.unique().to_pylist()) == {0, 1}
    shares, distinct = Histogram(name, max_detail_bins=2 * MOST_CATEGORIES), ApproxCountDistinct(name)
    if len(counts) == len(values) >= 20 and _could_be_key(name, values):
        yield Uniqueness(name)
    elif kind in NUMBERS and not is_flag:
        yield Mean(name)
    elif shares not in earlier and distinct not in earlier:
        # Many values seen just once mean that there are many more to come.
        closed = len(counts) <= MOST_CATEGORIES and (counts == 1).sum() <= max(1, len(values) / 100)
        yield shares if closed and len(values) >= 5 * len(counts) else distinct


def _plain(values: pa.ChunkedArray) -> pa.ChunkedArray:
    """In a type that Arrow's functions take."""
    kind = arrow_kind(values.type)
    if pa.types.is_dictionary(values.type):
        values = values.cast(values.type.value_type)
    if kind in ("float", "decimal"):
        values = values.cast(pa.float64())
        return values.filter(pc.is_finite(values))
    return values.cast(pa.large_string()) if kind == "text" else values


def _could_be_key(name: str, values: pa.ChunkedArray) -> bool:
    """Whether distinct values are an identifier, rather than amounts that happen not to repeat."""
    if arrow_kind(values.type) != "integer":
        return arrow_kind(values.type) == "text"
    span = pc.max(values).as_py() - pc.min(values).as_py()
    return span < len(values) ** 2 / 20 or span < 2 * len(values) or bool(_KEY.search(_words(name)))


def _restates_date(name: str, values: pa.ChunkedArray) -> bool:
    if arrow_kind(values.type) == "text":
        return pc.all(pc.match_substring_regex(values[:100], r"^\d{4}[-/]\d\d([-/]\d\d|$)")).as_py()
    return arrow_kind(values.type) == "integer" and bool(_CALENDAR_PART.search(_words(name)))


def _words(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|\W", "_", name).lower()


def _strategy(analyzer: Analyzer, sensitivity: float) -> AutoStrategy:
    """Dozens of metrics have dozens of chances of a false alarm, so each gets a wider band and a floor."""
    if isinstance(analyzer, Freshness):
        return AutoStrategy(sensitivity, "up", min_change=timedelta(hours=18).total_seconds())
    factor, absolute, relative = _SETTINGS.get(type(analyzer), (0.75, 0, 0.01))
    return AutoStrategy(sensitivity * factor, "both", absolute / sensitivity, relative / sensitivity)
