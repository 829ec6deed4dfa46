"""Stored shapes as plain metrics, for those who read the history."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from dq_core.metrics.analyzers.base import Analyzer
from dq_core.metrics.analyzers.counts import Completeness
from dq_core.metrics.analyzers.frequencies import Distinctness, Histogram
from dq_core.metrics.analyzers.statistics import Freshness, Mean
from dq_core.metrics.shapes.counts import Shape
from dq_core.metrics.shapes.record import AT, LAYOUT, Facet, decoded, labels_of

# The statistics that are metrics in their own right, and whether the metric is the opposite share.
METRICS: dict[str, tuple[type, bool]] = {
    "missing": (Completeness, True),
    "mean": (Mean, False),
    "age": (Freshness, False),
    "copies": (Distinctness, True),
}


def with_shape(analyzer: Analyzer) -> list[str]:
    """The ids that feedback on an analyzer is about: its own, and that of the shape that holds it."""
    is_held = isinstance(analyzer, (Histogram, *(each for each, _ in METRICS.values())))
    if is_held and len(analyzer.inputs) == 1 and not (analyzer.where or analyzer.group_by):
        return [analyzer.id, Shape(analyzer.inputs[0]).id]
    return [analyzer.id]


def listed(rows: pd.DataFrame) -> pd.DataFrame:
    """Each shape's row gives way to those of its metrics. If it failed, it stays, with its reason."""
    is_shape = rows["kind"] == "shape"
    shapes = rows[is_shape & (rows["part"] == LAYOUT)]
    if not len(shapes):
        return rows[~is_shape]
    failed = shapes[shapes["status"] == "anomaly"].assign(value=np.nan, has_value=False)
    metrics = [each for name, own in shapes.groupby("instance") if name for each in _metrics(str(name), own)]
    found = pd.concat(
        [each for each in (rows[~is_shape], failed, *metrics) if len(each)] or [failed], ignore_index=True
    )
    return found.drop_duplicates(["dataset_date", "tags", "analyzer", "group", "part"])


def _metrics(column: str, rows: pd.DataFrame) -> Iterator[pd.DataFrame]:
    records = decoded(rows["shape"])

    def labelled(analyzer: Analyzer, part: str = "", **given: Any) -> dict[str, Any]:
        names = {
            "analyzer": analyzer.id,
            "name": analyzer.stored_name(part),
            "metric": analyzer.part_title(part),
        }
        return names | {"part": part, "entity": "Column"} | given

    for statistic in ("missing", "mean", "age"):
        (analyzer, is_opposite), at = METRICS[statistic], AT[statistic]
        numbers = np.vstack([records["values"][:, at], records["bands"][:, :, at].T])
        numbers[1:][~np.isfinite(numbers[1:])] = np.nan
        value, expected, lower, upper = 1 - numbers[[0, 1, 3, 2]].clip(0, 1) if is_opposite else numbers
        failed = records["failed"][:, at] > 0
        status = np.where(failed, "anomaly", np.where(np.isnan(expected), "not_evaluated", "ok"))
        found = labelled(
            analyzer(column), value=value, expected=expected, lower=lower, upper=upper, status=status
        )
        yield rows.assign(**found, message=rows["message"].where(failed))[~np.isnan(value)]

    shares = [
        labelled(
            Histogram(column),
            f"Histogram.ratio.{labels[key]}",
            value=count / record["sampled"] * (1 - record["values"][AT["missing"]]),
            row=row,
        )
        for row, (record, labels) in enumerate(zip(records, map(labels_of, rows["shape"]), strict=True))
        if labels
        for key, count in zip(
            record["keys"][Facet.VALUE].tolist(), record["counts"][Facet.VALUE].tolist(), strict=True
        )
        if key in labels
    ]
    if shares:
        found = pd.DataFrame(shares).to_dict("list")
        yield rows.iloc[found.pop("row")].assign(**found, status="", message=None)
