"""The rows of a history, as every repository keeps them.

A row is one number with its verdict, or a person's feedback. Rows are only added: of the numbers for
one time, tags and analyzer, those of the latest write count.
"""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from dq_core.metrics.analyzers.base import Analyzer
from dq_core.metrics.keys import ResultKey
from dq_core.metrics.measurement import Metric
from dq_core.metrics.results import Verdict

SCHEMA = pa.schema(
    {
        "dataset_date": pa.timestamp("us", "UTC"),
        "tags": pa.string(),  # JSON
        "kind": pa.string(),  # metric, suggested or shape; else feedback: accept, exclude, restart or clear
        "analyzer": pa.string(),  # its id; empty in feedback on all analyzers
        "group": pa.string(),
        "part": pa.string(),  # which of a metric's numbers, if it has several
        "value": pa.float64(),
        "absent": pa.bool_(),  # a group or category that was looked for and had no rows
        "status": pa.string(),  # empty if nothing judged it
        "expected": pa.float64(),
        "lower": pa.float64(),
        "upper": pa.float64(),
        "entity": pa.string(),
        "instance": pa.string(),
        "name": pa.string(),
        "metric": pa.string(),
        "message": pa.string(),
        "shape": pa.binary(),  # see shapes/record.py; ``part`` names its layout, and ``value`` is a checksum
    }
)
FOR_CHECKS = SCHEMA.names[: SCHEMA.names.index("entity")]
FOR_SHAPES = [*FOR_CHECKS[: FOR_CHECKS.index("absent")], "instance", "shape"]
FORMAT_VERSION = 2  # 1 had no shapes
NUMBER_KINDS = ["metric", "suggested", "shape"]
SERIES = ["tags", "analyzer", "group", "part"]

Record = dict[str, Any]


def record(key: ResultKey, kind: str, analyzer: str, **given: Any) -> Record:
    defaults = {"group": "", "part": "", "status": "", "absent": False}
    return (
        {"dataset_date": key.time, "tags": key.tags_text, "kind": kind, "analyzer": analyzer}
        | defaults
        | given
    )


def title(analyzer: Analyzer, group: str, part: str) -> str:
    named = analyzer.part_title(part) or f"{part} of {analyzer.title}"
    if analyzer.group_by:
        return f"{named} for {group}" if group else f"{named} by {', '.join(analyzer.group_by)}"
    return named


def metric_records(
    key: ResultKey, metric: Metric, verdicts: Iterable[Verdict] = (), kind: str = "metric"
) -> Iterator[Record]:
    """At least one row, so that a run without a value still replaces the run before it."""
    judged = {(each.group, each.part): each for each in sorted(verdicts, key=lambda each: not each.passed)}
    measured = metric.numbers()
    numbers = measured | {series: verdict.value for series, verdict in judged.items()}
    analyzer = metric.analyzer
    for (group, part), value in (numbers or {("", ""): None}).items():
        row = record(
            key, kind, analyzer.id, group=group, part=part, value=value, metric=title(analyzer, group, part)
        )
        row.update(entity=metric.entity, instance=metric.instance, name=analyzer.stored_name(part))
        row.update(absent=(group, part) not in measured)
        if verdict := judged.get((group, part)):
            row.update(
                {name: getattr(verdict, name) for name in ("status", "expected", "lower", "upper", "message")}
            )
        yield row


def current(rows: pa.Table) -> tuple[pd.DataFrame, pd.DataFrame]:
    """From rows in the order written: the numbers that count, and the restarts in force.

    The numbers are in time order, with the ``feedback`` that holds for each.
    """
    # pandas does not tell a missing value from NaN.
    frame = rows.append_column("has_value", rows["value"].is_valid()).to_pandas(strings_to_categorical=True)
    is_number = frame["kind"].isin(NUMBER_KINDS)
    numbers, feedback = frame[is_number], frame[~is_number].astype(dict.fromkeys([*SERIES, "kind"], object))
    writes = pd.Series(pd.factorize(numbers["write_id"])[0], numbers.index)
    run = [numbers[name] for name in ("dataset_date", "tags", "analyzer")]
    numbers = numbers[writes == writes.groupby(run, observed=True, sort=False).transform("max")]
    numbers = numbers.sort_values("dataset_date", kind="stable", ignore_index=True)

    for position, cleared in feedback[feedback["kind"] == "clear"].iterrows():
        same = (feedback["dataset_date"] == cleared["dataset_date"]) & (feedback["tags"] == cleared["tags"])
        if cleared["analyzer"]:
            same &= feedback["analyzer"] == cleared["analyzer"]
        feedback = feedback[~(same & (feedback.index <= position))]
    restarts = feedback["kind"] == "restart"
    return numbers.assign(feedback=_marks(numbers, feedback[~restarts])), feedback[restarts]


def same_value(first: Any, second: Any) -> Any:
    """Sums taken in parallel differ in their last digits from run to run."""
    return np.isclose(first, second, rtol=1e-9, atol=0, equal_nan=True)


def _marks(numbers: pd.DataFrame, marks: pd.DataFrame) -> np.ndarray:
    """Feedback is about a value, so it lapses when a re-run stores another."""
    found = np.full(len(numbers), "", "U7")
    if len(marks):
        point = ["dataset_date", *SERIES]
        marked = numbers.loc[numbers["dataset_date"].isin(marks["dataset_date"]), [*point, "value"]]
        pairs = marked.reset_index().merge(marks.drop_duplicates(point, keep="last"), on=point)
        pairs = pairs[same_value(pairs["value_x"], pairs["value_y"])]
        found[pairs["index"]] = pairs["kind"]
    return found
