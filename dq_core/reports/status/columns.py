"""Each table's stored metrics, by column. Shapes are read as arrays, since a site has thousands of them."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd

from dq_core.metrics.records import SERIES
from dq_core.metrics.shapes.record import AT, LAYOUT, QUANTILES, Measure, decoded
from dq_core.reports import health, metric_names
from dq_core.reports.charts.series import Series, verdicts_of
from dq_core.storage.batches import utc_now
from dq_core.storage.repository import MetricsRepository

from .overview import BATCHES, TableStatus

WHOLE_TABLE = ""

_TABLES_A_READ = 20
_FILLED = timedelta(days=90)
_IN_OWN_UNIT = (*QUANTILES, "mean", "age")
_NEAR_A_ROW = ("bottom", "low", "high", "top")  # in a small batch, each is one row's value


@dataclass
class Column:
    """``drawn`` are the metrics that have had an anomaly, and the main ones that vary."""

    name: str
    kind: str = ""
    is_redacted: bool = False
    metrics: list[Series] = field(default_factory=list)
    drawn: list[Series] = field(default_factory=list)
    verdicts: list[str] = field(default_factory=list)
    sentence: str = ""

    @property
    def verdict(self) -> str:
        """Of its newest batch."""
        return health.worst(each for each in self.verdicts if each != "not_judged")

    def add(self, series: Series, is_main: bool) -> None:
        self.metrics.append(series)
        if series.is_drawable and (series.is_marked.any() or (is_main and series.varies)):
            self.drawn.append(series)


def columns_of(
    tables: Sequence[TableStatus], repository: MetricsRepository
) -> Iterator[tuple[TableStatus, list[Column]]]:
    """In any order. Tables whose batches begin at about the same time are read together."""
    tags_of = defaultdict(list)
    for text in repository.tag_sets():
        tags_of[json.loads(text).get("dataset")].append(text)
    by_start = sorted(tables, key=_start)
    for first in range(0, len(by_start), _TABLES_A_READ):
        together = by_start[first : first + _TABLES_A_READ]
        tags = [text for each in together for text in tags_of[each.name]]
        rows = repository.stored(tags, after=_start(together[0]))
        for table in together:
            yield table, _columns(table, _with_batches(rows[rows["tags"].isin(tags_of[table.name])], table))


def _start(table: TableStatus) -> datetime:
    """The history of a young monitor may have been filled from before its first batch."""
    first = table.batches[0].batch.time if table.batches else utc_now()
    return first if len(table.state.batches) >= BATCHES else first - _FILLED


def _with_batches(rows: pd.DataFrame, table: TableStatus) -> dict[str, np.ndarray]:
    """The rows' columns, with each point's time on the table's own clock, and its acceptance."""
    arrays = {name: rows[name].to_numpy() for name in rows.columns if name != "dataset_date"}
    places, instants = pd.factorize(rows["dataset_date"])
    clocks = {each.batch.time: each.batch.time for each in table.batches}  # equal whatever their zones
    zone = table.batches[-1].batch.time.tzinfo if table.batches else UTC
    local = [
        clocks.get(each, each.astimezone(zone)).replace(tzinfo=None) for each in instants.to_pydatetime()
    ]
    arrays["time"], arrays["accepted"] = (
        np.array(local, "datetime64[us]")[places],
        arrays["feedback"] == "accept",
    )
    for key in (each.batch.result_key(table.name) for each in table.batches if each.accepted):
        arrays["accepted"] |= (arrays["tags"] == key.tags_text) & (
            rows["dataset_date"] == key.time
        ).to_numpy()
    return arrays


def _columns(table: TableStatus, rows: dict[str, np.ndarray]) -> list[Column]:
    """Those at fault come first, then the whole table, then those with charts."""
    schema = next((each.schema for each in reversed(table.batches) if each.schema), {})
    redacted = {name.lower() for name in table.latest.redacted} if table.latest else set()
    columns = {
        name: Column(name, kind, name.lower() in redacted)
        for name, kind in {WHOLE_TABLE: "", **schema}.items()
    }
    newest = dict(zip(rows["tags"], rows["time"], strict=True))
    for points in _series(rows):
        last = {name: values[-1] for name, values in points.items()}
        name, suffix = last["instance"], _suffix(last["tags"]) if len(newest) > 1 else ""
        if last["kind"] != "shape":
            column = columns.get(name, columns[WHOLE_TABLE])
            # Its history may be from before the column was redacted.
            if not any(hidden in last["analyzer"].lower() for hidden in redacted):
                column.add(_metric(points, suffix), is_main=True)
        elif last["part"] == LAYOUT:
            column = columns.setdefault(
                name, Column(name, "gone" if schema else "", name.lower() in redacted)
            )
            for series, is_main in _statistics(points, suffix, column.is_redacted):
                column.add(series, is_main)
        else:
            continue
        if last["time"] == newest[last["tags"]]:
            column.verdicts.append(verdicts_of(points["status"], points["accepted"])[-1])
    outcomes = table.telling.outcomes.values() if table.telling and table.health in health.RED else ()
    for cause in (cause for each in outcomes if not each.passed for cause in each.causes):
        for column in (columns[name] for name in cause.columns or [WHOLE_TABLE] if name in columns):
            column.verdicts.append("failed")
            column.sentence = column.sentence or cause.sentence
    found = [each for each in columns.values() if each.name or each.metrics]
    return sorted(
        found, key=lambda each: (each.verdict != "failed", bool(each.name), -min(len(each.drawn), 2))
    )


def _series(rows: dict[str, np.ndarray]) -> Iterator[dict[str, np.ndarray]]:
    places = defaultdict(list)
    for place, series in enumerate(zip(*(rows[name] for name in SERIES), strict=True)):
        places[series].append(place)
    for own in places.values():
        yield {name: values[own[-BATCHES:]] for name, values in rows.items()}


def _suffix(tags: str) -> str:
    group = ", ".join(text for name, text in json.loads(tags).items() if name != "dataset")
    return f" [{group}]" if group else ""


def _metric(points: dict[str, np.ndarray], suffix: str) -> Series:
    title, unit = metric_names.of_metric(*(points[name][-1] for name in ("analyzer", "part", "metric")))
    verdicts = verdicts_of(points["status"], points["accepted"])
    return Series(
        title + suffix, points["time"], points["value"], points["lower"], points["upper"], verdicts, unit
    )


def _statistics(
    points: dict[str, np.ndarray], suffix: str, is_redacted: bool
) -> Iterator[tuple[Series, bool]]:
    records = decoded(points["shape"])
    measure = next((Measure(each) for each in records["measure"][::-1] if each), Measure.NOTHING)
    is_hidden = is_redacted or records["is_coarse"].any()
    statuses = np.where(records["failed"], "anomaly", np.where(np.isnan(records["bands"][:, 0]), "", "ok"))
    verdicts = verdicts_of(statuses, points["accepted"][:, None])
    for name, at in AT.items():
        values, lower, upper = records["values"][:, at], *records["bands"][:, 1:, at].T.astype(float)
        has_failed = records["failed"][:, at].any()
        if (
            np.isnan(values).all()
            or (is_hidden and name in _IN_OWN_UNIT)
            or (name in _NEAR_A_ROW and not has_failed)
        ):
            continue
        title, unit = metric_names.of_statistic(name, measure)
        if unit == "share":
            lower, upper = lower.clip(0, 1), upper.clip(0, 1)
        is_main = name in ("missing", "age") or name == ("middle" if measure == Measure.AMOUNT else "variety")
        yield Series(title + suffix, points["time"], values, lower, upper, verdicts[:, at], unit), is_main
