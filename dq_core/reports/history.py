"""Reports on the past: of metrics, and of batches."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from dq_core.reports import charts, health, metric_names
from dq_core.reports.charts import Series
from dq_core.storage.batches import BatchRecord, State

from .blocks import Banner, Block, Heading, Mark, Table, Text
from .report import Report
from .verdicts import moment

if TYPE_CHECKING:
    import pandas as pd

_MOST_LISTED = 20
_MOST_NAMED = 5


def backtest(points: "pd.DataFrame", title: str) -> Report:
    """What a strategy would have flagged in one series."""
    series = Series.of(points, title)
    return Report(Text(f"{title}: {_counts(series)}"), *_evidence(series, ()))


def metric_history(title: str, points: "pd.DataFrame", most: int) -> Report:
    """A summary and an index, then at most so many of the points' ``series``: those with anomalies first."""
    points = points.sort_values("time", kind="stable")
    metrics = [
        (_series(str(name), own), own["message"].tolist())
        for name, own in points.groupby("series", sort=False)
    ]
    metrics.sort(
        key=lambda each: (-each[0].count("failed"), -each[0].count("accepted"), not each[0].count("passed"))
    )
    shown = Report(Banner(title, facts=_facts(points, [each for each, _ in metrics], most), has_index=True))
    for series, messages in metrics[:most]:
        verdict = next(
            (word for word in ("failed", "accepted", "passed") if series.count(word)), "not_judged"
        )
        note = f"{series.count(verdict):,} {verdict}" if verdict != "not_judged" else ""
        shown += Report(
            Heading(series.title, verdict, note), Text(_counts(series)), *_evidence(series, messages)
        )
    return shown


def batches(title: str, state: State) -> Report:
    """Each batch with its verdict, what failed in it and what a person decided. The newest comes first."""
    records = state.batches
    verdicts = [health.of_record(each) for each in records]
    facts = [
        ("Period", f"{records[0].batch.time:%Y-%m-%d} to {records[-1].batch.time:%Y-%m-%d}"),
        ("Batches", f"{len(records):,}"),
        *(
            (health.worded(each).capitalize(), f"{verdicts.count(each):,}")
            for each in health.WORST_FIRST
            if each in verdicts
        ),
    ]
    listed = [
        (
            each.batch.label,
            moment(each.batch.time),
            Mark(verdict),
            each.rows,
            each.model_version,
            _story(each, state),
        )
        for each, verdict in zip(records, verdicts, strict=True)
    ]
    header = ["Batch", "Time", "Verdict", "Rows", "Model", "What happened"]
    return Report(Banner(title, facts=facts), Table(header, listed[::-1]))


def decision(record: BatchRecord) -> str:
    """What a person decided, with the note; empty if nobody has."""
    if not (record.review and record.decision):
        return ""
    review = record.review
    done = {"accept": "Accepted", "accept_change": "Accepted as the new normal", "exclude": "Excluded"}
    who = f" by {review.author}" * bool(review.author)
    return f"{done[review.action]}{who} on {review.at:%Y-%m-%d}" + (
        f': "{review.note}"' if review.note else "."
    )


def _series(title: str, points: "pd.DataFrame") -> Series:
    newest = points.iloc[-1]
    _, unit = metric_names.of_metric(newest.get("analyzer", ""), newest.get("name", ""), title)
    return Series.of(points, title, unit)


def _facts(points: "pd.DataFrame", metrics: Sequence[Series], most: int) -> list[tuple[str, str]]:
    times = np.concatenate([each.times for each in metrics])
    verdicts = np.concatenate([each.verdicts for each in metrics])
    days = np.datetime_as_string(np.unique(times), "D")
    # A batch may have been accepted for its rows, with every metric in order.
    accepted = points.loc[points["feedback"] == "accept", "time"].unique() if "feedback" in points else ()
    named = ", ".join(moment(each) for each in accepted[-_MOST_NAMED:])
    return [
        ("Period", f"{days[0]} to {days[-1]}"),
        ("Batches", f"{len(days):,}"),
        ("Failed", f"{len(np.unique(times[verdicts == 'failed'])):,}"),
        ("Not judged", f"{len(days) - len(np.unique(times[verdicts != 'not_judged'])):,}"),
        ("Metrics", f"{len(metrics):,}" if len(metrics) <= most else f"{most:,} of {len(metrics):,}"),
        (
            "Accepted",
            f"{len(accepted):,}, lately {named}" if len(accepted) > _MOST_NAMED else named or "none",
        ),
    ]


def _counts(series: Series) -> str:
    judged, accepted = len(series) - series.count("not_judged"), series.count("accepted")
    if not judged:
        return f"None of its {len(series):,} points was judged."
    flagged = f"{series.is_marked.sum():,} flagged among {judged:,} judged points, of {len(series):,}."
    return f"{flagged} A person accepted {accepted:,} of those." if accepted else flagged


def _evidence(series: Series, messages: Sequence[object]) -> list[Block]:
    """The chart and the newest anomalies. A fault that has no number is told by its message."""
    marked = np.flatnonzero(series.is_marked)[-_MOST_LISTED:]
    if not series.is_drawable and messages:
        told = [(series.dates[at], Mark(series.verdicts[at]), messages[at]) for at in marked]
        return [Table(["Time", "Verdict", "What was found"], told)] * bool(told)
    flagged = [
        (series.dates[at], series.written(series.values[at]), series.expected(at), Mark(series.verdicts[at]))
        for at in marked
    ]
    blocks: list[Block] = [charts.history_chart(series)] if series.is_drawable else []
    return blocks + [Table(["Time", "Value", "Expected", "Verdict"], flagged)] * bool(flagged)


def _story(record: BatchRecord, state: State) -> str:
    found = (each.summary for each in record.outcomes.values() if each.status not in ("passed", "not_judged"))
    replaced = "It has been written again since." * state.is_replaced(record)
    return " ".join(filter(None, [decision(record), *dict.fromkeys(found), replaced]))
