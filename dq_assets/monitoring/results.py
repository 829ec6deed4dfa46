"""Findings as check results: a report to read, and numbers for Dagster's own plots."""

import json
import math
from typing import Any, NamedTuple

import dagster as dg

import dq_core
from dq_assets.monitor import Monitor
from dq_assets.monitoring.description import describe
from dq_assets.monitoring.inspection import Inspection
from dq_assets.options import DRIFT_CHECK
from dq_core import reports
from dq_core.reports import Heading, Report, Text
from dq_core.reports.charts import Chart
from dq_core.storage.batches import ROW_CHECK, Batch, Ledger

_MOST_NUMBERS = 100
_LONGEST_SUMMARY = 1_000
_MOST_LINKED = 30
LASTING = 3  # failed batches in a row


class _Outcome(NamedTuple):
    passed: bool
    summary: str
    report: Report
    numbers: dict[str, Any]


def result(monitor: Monitor, name: str, inspection: Inspection, ledger: Ledger) -> dg.AssetCheckResult:
    if name in inspection.errors:
        return could_not_run(monitor, inspection.errors[name])
    passed, summary, report, numbers = _outcome(monitor, name, inspection)
    links: dict[str, str] = {}
    logged = ledger.get(inspection.batch)
    if not passed and logged and logged.accepted:
        passed, report = True, Report(Text("A person accepted this batch.")) + report
    elif not passed and name != DRIFT_CHECK:
        advice, links = _advice(monitor, name, inspection.batch, ledger)
        report += advice
    return dg.AssetCheckResult(
        passed=bool(passed),
        severity=dg.AssetCheckSeverity.WARN if name == DRIFT_CHECK else _severity(monitor),
        description=describe(report.markdown(), links, partitioned=bool(inspection.batch.partition)),
        metadata={**numbers, **_labels(monitor, summary)},
    )


def could_not_run(monitor: Monitor, error: Exception) -> dg.AssetCheckResult:
    return plain(monitor, False, f"The check could not run. {error}")


def plain(monitor: Monitor, passed: bool, summary: str) -> dg.AssetCheckResult:
    return dg.AssetCheckResult(
        passed=passed,
        severity=_severity(monitor),
        description=reports.escape(summary),
        metadata=_labels(monitor, summary),
    )


def _severity(monitor: Monitor) -> dg.AssetCheckSeverity:
    return dg.AssetCheckSeverity(monitor.options.severity.upper())


def _labels(monitor: Monitor, summary: str) -> dict[str, Any]:
    return {"monitor": monitor.name, "summary": summary[:_LONGEST_SUMMARY]}


def _outcome(monitor: Monitor, name: str, inspection: Inspection) -> _Outcome:
    if name in inspection.metrics:
        return _metrics(inspection.metrics[name])
    found = inspection.rows
    assert found is not None
    if found.verdict is None or found.drift is None:
        return _Outcome(found.passed, found.note, Report(Text(found.note)), {})
    verdict, drift = found.verdict, found.drift
    numbers: dict[str, Any] = {
        "model_version": found.version,
        "drift": max((float(column.score) for column in drift.columns), default=0.0),
    }
    if name == DRIFT_CHECK:
        return _Outcome(not drift.drifted, drift.summary, reports.drift(drift), numbers)

    report = Report(Text(found.note)) if found.note else Report()
    # A chart of the few rows that any good batch has flagged would only alarm.
    report += Report(
        *(b for b in reports.rows(verdict).blocks if not (verdict.passed and isinstance(b, Chart)))
    )
    if drift.drifted and not monitor.options.drift_check:
        report += Report(Heading("Drift")) + reports.drift(drift)
    numbers |= {
        "rows": int(verdict.rows),
        "flagged_rows": int(verdict.flagged),
        "flagged_share": float(verdict.flagged_share),
        "allowed_share": float(verdict.allowed_share),
    }
    return _Outcome(verdict.passed, verdict.summary, report, numbers)


def _metrics(checked: "dq_core.CheckResult") -> _Outcome:
    numbers: dict[str, Any] = {}
    for verdict in [*checked.failures, *checked.verdicts]:
        if len(numbers) < _MOST_NUMBERS and verdict.value is not None and math.isfinite(verdict.value):
            numbers[verdict.title[:150]] = float(verdict.value)
    return _Outcome(checked.passed, checked.message, reports.metrics(checked), numbers)


def _advice(monitor: Monitor, name: str, batch: Batch, ledger: Ledger) -> tuple[Report, dict[str, str]]:
    """What a person can do about a failure, and links that open the review job ready to launch."""
    run = [check.batch for check in ledger.failing(batch.group, before=batch.time)] + [batch]
    job = monitor.named("review")

    def launchpad(action: str, batches: list[Batch]) -> str:
        config = {"action": action, "partitions": list(dict.fromkeys(each.label for each in batches))}
        document = json.dumps({"ops": {monitor.named("decision"): {"config": config}}}, ensure_ascii=False)
        return f"/guess/{job}/playground/setup?config={document}"

    if len(run) >= LASTING:
        then = "The model then retrains" if name == ROW_CHECK else "Baselines then restart"
        text = (
            f"{len(run)} batches in a row have failed, since {run[0].label}. If this is a real, lasting "
            f"change, launch the job {job} with the action accept_change. {then} from there."
        )
    else:
        text = f"No model will learn from this batch. If it is right after all, launch the job {job}."
    return Report(Text(text)), {
        "Accept this batch": launchpad("accept", [batch]),
        "Accept a lasting change": launchpad("accept_change", [run[0], *run[-_MOST_LINKED:]]),
    }
