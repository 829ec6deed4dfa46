"""What each kind of verdict shows, in the order in which a reader asks for it."""

from typing import TYPE_CHECKING

from dq_core.metrics.results import CheckResult, Verdict
from dq_core.monitor.checks.offenders import Examples
from dq_core.monitor.report import BatchReport
from dq_core.reports import charts
from dq_core.rows.results import BatchVerdict, DriftReport
from dq_core.storage.batches import ROW_CHECK, Outcome

from .blocks import Block, Heading, Table, Text
from .report import Report

if TYPE_CHECKING:
    import pandas as pd


_MOST_ROWS = 10
_MOST_METRICS = 20
_MOST_CHARTS = 4


def batch(report: BatchReport) -> Report:
    """Every check's verdict, with its evidence."""
    shown = Report()
    for outcome in report.checks:
        name = {ROW_CHECK: "Rows", "metrics": "Metrics", "schema": "Schema"}.get(outcome.name, outcome.name)
        shown += Report(Heading(f"{name}: {outcome.status.replace('_', ' ')}"), Text(outcome.summary))
        shown += details(outcome)
    return shown


def details(outcome: Outcome) -> Report:
    """The charts, tables and example rows behind an outcome's summary."""
    shown = Report()
    for detail in outcome.details:
        if isinstance(detail, BatchVerdict):
            shown += rows(detail)
        elif isinstance(detail, DriftReport) and detail.drifted:
            shown += Report(Heading("Drift, which by itself fails nothing")) + drift(detail)
        elif isinstance(detail, CheckResult):
            shown += metrics(detail)
        elif isinstance(detail, Examples):
            shown += Report(Heading(detail.title), Table(detail.header, detail.rows))
    return Report(
        *(each for each in shown.blocks if not (type(each) is Text and each.text in outcome.summary))
    )


def rows(verdict: BatchVerdict) -> Report:
    """Where the flagged rows concentrate, the columns to blame, the causes and the worst rows."""
    blocks: list[Block] = [Text(verdict.summary)]
    if verdict.passed:  # any good batch has a few odd rows, and they are nobody's business
        return Report(*blocks)
    if verdict.slice and verdict.slice.summary not in verdict.summary:
        blocks.append(Text(verdict.slice.summary))
    if len(verdict.columns) > 1:
        blocks.append(charts.blame_chart(verdict.columns))
    if verdict.causes:
        causes = [(each.column, each.kind, each.rows, each.example) for each in verdict.causes[:_MOST_ROWS]]
        blocks += [Heading("Causes"), Table(["Column", "Cause", "Rows", "Example"], causes)]
    if worst := verdict.worst_rows[:_MOST_ROWS]:
        keys = list(worst[0].key)
        table = Table([*keys, "Reason"], [(*map(row.key.get, keys), row.reason) for row in worst])
        blocks += [Heading("Worst rows"), table]
    return Report(*blocks)


def drift(report: DriftReport) -> Report:
    """Training against this batch, for the columns that moved."""
    moved = [column for column in report.columns if column.drifted]
    blocks: list[Block] = [Text(report.summary)]
    for place, column in enumerate(moved[:_MOST_ROWS]):
        if column.summary not in report.summary:
            blocks.append(Text(column.summary))
        if column.bins and place < _MOST_CHARTS:
            blocks.append(charts.drift_chart(column))
    return Report(*blocks)


def metrics(result: CheckResult) -> Report:
    """The history of each series that failed (or of the first, if none did), then the numbers."""
    failures = list(result.failures)
    blocks: list[Block] = [Text(result.message)]
    for verdict in failures[:_MOST_CHARTS] or result.verdicts[:1]:
        blocks += _history(verdict.history, verdict.title)
    listed = failures[:_MOST_METRICS]
    if len(result.verdicts) <= _MOST_ROWS:
        listed += [verdict for verdict in result.verdicts if verdict.passed]
    if len(listed) > 1:
        blocks.append(
            Table(["Metric", "Verdict", "Value", "Expected from", "to"], [*map(_metric_row, listed)])
        )
    if len(failures) > _MOST_METRICS:
        blocks.append(Text(f"These are the worst {_MOST_METRICS} of {len(failures):,} failures."))
    return Report(*blocks)


def backtest(points: "pd.DataFrame", title: str) -> Report:
    """What a strategy would have flagged in one series."""
    anomalies = points[points["status"] == "anomaly"]
    judged = (points["status"] != "not_evaluated").sum()
    blocks: list[Block] = [
        Text(f"{title}: {len(anomalies):,} flagged among {judged:,} judged points, of {len(points):,}."),
        *_history(points, title),
    ]
    if len(anomalies):
        shown = anomalies[["time", "value", "lower", "upper"]].tail(_MOST_METRICS)
        flagged = [(f"{time:%Y-%m-%d %H:%M}", *numbers) for time, *numbers in shown.itertuples(index=False)]
        blocks.append(Table(["Time", "Value", "Expected from", "to"], flagged))
    return Report(*blocks)


def _history(points: "pd.DataFrame", title: str) -> list[Block]:
    drawable = (points["value"].astype(float).abs() < float("inf")).any()
    return [charts.backtest_chart(points, title)] if drawable else []


def _metric_row(verdict: Verdict) -> tuple[object, ...]:
    return verdict.title, verdict.status.replace("_", " "), verdict.value, verdict.lower, verdict.upper
