"""The rows of a history, as every repository keeps them.

A row is one number with its verdict, or a person's feedback. Rows are only added: of the numbers for
one time, tags and analyzer, those of the latest write count.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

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
_POINT = ["dataset_date", *SERIES]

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


def current(rows: pa.Table) -> tuple[pd.DataFrame, list[Record]]:
    """:func:`counting`, with the numbers in pandas, which does not tell a missing value from NaN."""
    numbers, restarts = counting(rows)
    frame = numbers.append_column("has_value", numbers["value"].is_valid()).to_pandas(
        strings_to_categorical=True
    )
    return frame.astype({"feedback": str}), restarts


def counting(rows: pa.Table) -> tuple[pa.Table, list[Record]]:
    """From rows in the order written: the numbers that count, and the restarts in force.

    The numbers are in time order, with the ``feedback`` that holds for each.
    """
    is_number = pc.is_in(rows["kind"], pa.array(NUMBER_KINDS)).to_numpy()
    writes, runs = codes(rows, ["write_id"]), codes(rows, ["dataset_date", "tags", "analyzer"])
    latest = np.full(len(rows), -1)
    np.maximum.at(latest, runs[is_number], writes[is_number])
    kept = np.flatnonzero(is_number & (writes == latest[runs]))
    numbers = rows.take(kept[np.argsort(rows["dataset_date"].to_numpy()[kept], kind="stable")])

    feedback: list[Record] = []
    for row in rows.select([*_POINT, "kind", "value"]).filter(~is_number).to_pylist():
        if row["kind"] != "clear":
            feedback.append(row)
            continue
        same = ["dataset_date", "tags", *["analyzer"] * bool(row["analyzer"])]
        feedback = [each for each in feedback if any(each[name] != row[name] for name in same)]
    marks = _marks(numbers, [each for each in feedback if each["kind"] != "restart"])
    return numbers.append_column("feedback", marks), [each for each in feedback if each["kind"] == "restart"]


def codes(rows: pa.Table, columns: Sequence[str]) -> np.ndarray:
    """A number for each combination of values, counting up in the order in which they appear."""
    found = np.zeros(len(rows), np.int64)
    for name in columns:
        own = rows[name].combine_chunks().dictionary_encode(null_encoding="encode")
        found = pd.factorize(found * len(own.dictionary) + own.indices.to_numpy())[0]
    return found


def same_value(first: Any, second: Any) -> Any:
    """Sums taken in parallel differ in their last digits from run to run."""
    return np.isclose(first, second, rtol=1e-9, atol=0, equal_nan=True)


def _marks(numbers: pa.Table, marks: list[Record]) -> pa.Array:
    """Feedback is about a value, so it lapses when a re-run stores another."""
    found = np.full(len(numbers), "", object)
    if marks and len(numbers):
        given = pa.Table.from_pylist(marks, pa.schema(SCHEMA.field(name) for name in marks[0]))
        points = codes(
            pa.concat_tables([given, numbers.select(given.column_names).cast(given.schema)]), _POINT
        )
        last = np.full(len(points), -1)
        np.maximum.at(last, points[: len(given)], np.arange(len(given)))
        mark = last[points[len(given) :]]
        holds = (mark >= 0) & same_value(numbers["value"].to_numpy(), given["value"].to_numpy()[mark])
        found[holds] = given["kind"].to_numpy()[mark[holds]]
    return pa.array(found, pa.string())
