"""What a batch's verdict shows, in the order in which a reader asks for it."""

from datetime import datetime, time

from dq_core.metrics.results import CheckResult, Verdict
from dq_core.monitor.checks.offenders import Examples
from dq_core.monitor.report import BatchReport
from dq_core.reports import charts, health, metric_names
from dq_core.rows.results import BatchVerdict, DriftReport
from dq_core.storage.batches import ROW_CHECK, Outcome

from .blocks import Banner, Block, Heading, Mark, Subheading, Table, Text
from .report import Report
from .rows import Origin, drift, rows

_FEW_METRICS = 10
_MOST_METRICS = 20
_MOST_CHARTS = 4


def batch(report: BatchReport, origin: Origin | None = None) -> Report:
    """Every check's verdict with its evidence, the worst first."""
    shown = Report(_banner(report))
    for outcome in health.worst_first(report.checks):
        name = "Rows" if outcome.name == ROW_CHECK else outcome.name
        shown += Report(Heading(name.capitalize() if name.isalpha() else name, outcome.status))
        shown += Report(Text(outcome.summary)) + details(outcome, origin)
    return shown


def details(outcome: Outcome, origin: Origin | None = None) -> Report:
    """The charts, tables and example rows behind an outcome's summary."""
    shown = Report()
    for detail in outcome.details:
        if isinstance(detail, BatchVerdict):
            shown += rows(detail, origin)
        elif isinstance(detail, DriftReport) and detail.drifted:
            shown += Report(Subheading("Drift, which by itself fails nothing")) + drift(detail)
        elif isinstance(detail, CheckResult):
            shown += metrics(detail)
        elif isinstance(detail, Examples):
            shown += Report(Subheading(detail.title), Table(detail.header, detail.rows))
    return Report(
        *(each for each in shown.blocks if not (type(each) is Text and each.text in outcome.summary))
    )


def metrics(result: CheckResult) -> Report:
    """The history of each series that failed or was accepted (or else of the first), then the numbers."""
    failures = list(result.failures)
    accepted = [each for each in result.verdicts if each.passed and _was_outside(each)]
    drawn = [_series(each) for each in (failures or accepted or result.verdicts[:1])[:_MOST_CHARTS]]
    blocks: list[Block] = [Text(result.message)]
    blocks += [charts.history_chart(each) for each in drawn if each.is_drawable and len(each) > 1]
    listed = failures[:_MOST_METRICS]
    if len(result.verdicts) <= _FEW_METRICS:
        listed += [verdict for verdict in result.verdicts if verdict.passed]
    if len(listed) > 1:
        blocks.append(Table(["Metric", "Verdict", "Value", "Expected"], [*map(_metric_row, listed)]))
    if len(failures) > _MOST_METRICS:
        blocks.append(Text(f"These are the worst {_MOST_METRICS} of {len(failures):,} failures."))
    return Report(*blocks)


def moment(when: datetime) -> str:
    return f"{when:%Y-%m-%d}" if when.time() == time.min else f"{when:%Y-%m-%d %H:%M %Z}"


def _banner(report: BatchReport) -> Banner:
    record, statuses = report.record, [str(each.status) for each in report.checks]
    counts = (
        f"{statuses.count(each)} {health.worded(each)}" for each in health.WORST_FIRST if each in statuses
    )
    facts = [
        ("Date", moment(report.batch.time)),
        ("Rows", "not read" if record.rows is None else f"{record.rows:,}"),
        *(
            ("Flagged rows", f"{each.flagged:,}")
            for outcome in report.checks
            for each in outcome.details
            if isinstance(each, BatchVerdict)
        ),
        ("Checks", ", ".join(counts)),
        ("Model", f"version {record.model_version}" if record.model_version else "none"),
    ]
    return Banner(f"{report.monitor}: {report.batch.label}", health.of_outcomes(report.checks), facts)


def _was_outside(verdict: Verdict) -> bool:
    """Of a value that a person accepted, whether it needed that."""
    return (
        verdict.accepted and verdict.value is not None and verdict.excess > 1 and verdict.expected is not None
    )


def _series(verdict: Verdict) -> charts.Series:
    series = charts.Series.of(
        verdict.history, *metric_names.of_metric(verdict.analyzer, verdict.part, verdict.title)
    )
    if _was_outside(verdict):
        series.verdicts[-1] = "accepted"
    return series


def _metric_row(verdict: Verdict) -> tuple[object, ...]:
    series = _series(verdict)
    return series.title, Mark(series.verdicts[-1]), series.written(series.values[-1]), series.expected(-1)
