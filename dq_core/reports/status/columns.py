"""Each table's stored metrics, by column. Shapes are read as arrays, since a site has thousands of them."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from dq_core.metrics.shapes.record import AT, LAYOUT, QUANTILES, Measure, decoded
from dq_core.reports import health, metric_names
from dq_core.reports.charts.series import Series, verdicts_of
from dq_core.storage.repository import MetricsRepository

from .overview import TableStatus

WHOLE_TABLE = ""

_TABLES_A_READ = 20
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
    verdict: str = "not_judged"
    sentence: str = ""

    def add(self, series: Series, is_main: bool) -> None:
        self.metrics.append(series)
        if series.is_drawable and (series.is_marked.any() or (is_main and series.varies)):
            self.drawn.append(series)


def columns_of(
    tables: Sequence[TableStatus], repository: MetricsRepository
) -> Iterator[tuple[TableStatus, list[Column]]]:
    """In any order. Tables whose batches begin at about the same time are read together."""
    yield from ((each, []) for each in tables if not each.batches)
    by_start = sorted((each for each in tables if each.batches), key=lambda each: each.batches[0].batch.time)
    for start in range(0, len(by_start), _TABLES_A_READ):
        together = by_start[start : start + _TABLES_A_READ]
        batches = [_batches(each) for each in together]
        tags = sorted({text for each in batches for text in each["tags"]})
        rows = repository.stored(tags, after=together[0].batches[0].batch.time)
        for table, own in zip(together, batches, strict=True):
            yield table, _columns(table, rows.merge(own, on=["tags", "dataset_date"]))


def _batches(table: TableStatus) -> pd.DataFrame:
    """What the results know of each point: its time on the table's own clock, and its acceptance."""
    keys = [each.batch.result_key(table.name) for each in table.batches]
    found = {
        "tags": [key.tags_text for key in keys],
        "dataset_date": pd.to_datetime([key.time for key in keys], utc=True).as_unit("us"),
        "time": [each.batch.time.replace(tzinfo=None) for each in table.batches],
        "accepted": [each.accepted for each in table.batches],
    }
    return pd.DataFrame(found).drop_duplicates(["tags", "dataset_date"], keep="last")


def _columns(table: TableStatus, rows: pd.DataFrame) -> list[Column]:
    schema = next((each.schema for each in reversed(table.batches) if each.schema), {})
    redacted = {name.lower() for name in table.latest.redacted} if table.latest else set()
    columns = {WHOLE_TABLE: Column(WHOLE_TABLE)}
    columns |= {name: Column(name, kind, name.lower() in redacted) for name, kind in schema.items()}
    arrays = {name: rows[name].to_numpy() for name in rows.columns}
    arrays["accepted"] = arrays["accepted"] | (arrays["feedback"] == "accept")
    has_groups, newest = rows["tags"].nunique() > 1, defaultdict(list)
    for (tags, *_), places in rows.groupby(
        ["tags", "analyzer", "group", "part"], observed=True
    ).indices.items():
        points = {name: values[places] for name, values in arrays.items()}
        last = {name: values[-1] for name, values in points.items()}
        group = ", ".join(text for name, text in json.loads(tags).items() if name != "dataset") * has_groups
        suffix, name = f" [{group}]" * bool(group), last["instance"]
        if last["kind"] != "shape":
            column = columns.get(name, columns[WHOLE_TABLE])
            # Its history may be from before the column was redacted.
            if not redacted & set(re.findall(r"\w+", last["analyzer"].lower())) and not column.is_redacted:
                column.add(_metric(points, suffix), is_main=True)
        elif last["part"] == LAYOUT:
            column = columns.setdefault(
                name, Column(name, "gone" if schema else "", name.lower() in redacted)
            )
            for series, is_main in _statistics(points, suffix, column.is_redacted):
                column.add(series, is_main)
        else:
            continue
        if last["dataset_date"] == arrays["dataset_date"][arrays["tags"] == tags][-1]:
            newest[column.name].append(verdicts_of(points["status"], points["accepted"])[-1])
    for name, verdicts in newest.items():
        columns[name].verdict = health.worst(each for each in verdicts if each != "not_judged")
    if table.telling and table.health in health.RED:
        for cause in (
            each
            for outcome in table.telling.outcomes.values()
            if not outcome.passed
            for each in outcome.causes
        ):
            for column in (columns[name] for name in cause.columns or [WHOLE_TABLE] if name in columns):
                column.verdict, column.sentence = "failed", column.sentence or cause.sentence
    found = [each for each in columns.values() if each.name or each.metrics]
    return sorted(found, key=lambda each: each.verdict != "failed")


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
        is_main = name in ("missing", "age") or (name, measure) == ("middle", Measure.AMOUNT)
        yield Series(title + suffix, points["time"], values, lower, upper, verdicts[:, at], unit), is_main
