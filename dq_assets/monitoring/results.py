"""Findings as check results: a report to read, and numbers for Dagster's own plots."""

import json
import math
from typing import Any

import dagster as dg

import dq_core
from dq_assets import reports
from dq_assets.monitor import Monitor
from dq_assets.monitoring.description import describe
from dq_assets.monitoring.inspection import Inspection, RowFinding
from dq_assets.options import DRIFT_CHECK
from dq_assets.reports import Heading, Report, Text
from dq_core.charts import Chart
from dq_core.storage.batches import ROW_CHECK, Batch, Ledger

_MOST_NUMBERS = 100
_LONGEST_SUMMARY = 1_000
_MOST_LINKED = 30
LASTING = 3  # failed batches in a row


def result(monitor: Monitor, name: str, inspection: Inspection, ledger: Ledger) -> dg.AssetCheckResult:
    if name in inspection.errors:
        return could_not_run(monitor, inspection.errors[name])
    severity = dg.AssetCheckSeverity(monitor.options.severity.upper())
    if name in inspection.metrics:
        checked = inspection.metrics[name]
        passed, summary, report, numbers = checked.passed, checked.message, *_metrics(checked)
    else:
        assert inspection.rows is not None
        passed, summary, report, numbers = (_drift if name == DRIFT_CHECK else _rows)(
            monitor, inspection.rows
        )
        severity = dg.AssetCheckSeverity.WARN if name == DRIFT_CHECK else severity

    links: dict[str, str] = {}
    logged = ledger.get(inspection.batch)
    if not passed and logged and logged.accepted:
        passed, report = True, Report(Text("A person accepted this batch.")) + report
    elif not passed and name != DRIFT_CHECK:
        advice, links = _advice(monitor, name, inspection.batch, ledger)
        report += advice
    return dg.AssetCheckResult(
        passed=bool(passed),
        severity=severity,
        description=describe(report.markdown(), links, partitioned=bool(inspection.batch.partition)),
        metadata={**numbers, **_labels(monitor, summary)},
    )


def could_not_run(monitor: Monitor, error: Exception) -> dg.AssetCheckResult:
    return plain(monitor, False, f"The check could not run. {error}")


def plain(monitor: Monitor, passed: bool, summary: str) -> dg.AssetCheckResult:
    return dg.AssetCheckResult(
        passed=passed,
        severity=dg.AssetCheckSeverity(monitor.options.severity.upper()),
        description=reports.escape(summary),
        metadata=_labels(monitor, summary),
    )


def _labels(monitor: Monitor, summary: str) -> dict[str, Any]:
    return {"monitor": monitor.name, "summary": summary[:_LONGEST_SUMMARY]}


def _rows(monitor: Monitor, found: RowFinding) -> tuple[bool, str, Report, dict[str, Any]]:
    verdict = found.verdict
    if verdict is None:
        return found.passed, found.note, Report(Text(found.note)), {}
    blocks = [Text(found.note)] * bool(found.note) + list(reports.rows(verdict).blocks)
    # A chart of the few rows that any good batch has flagged would only alarm.
    report = Report(*(block for block in blocks if not (verdict.passed and isinstance(block, Chart))))
    if found.drift and found.drift.drifted and not monitor.options.drift_check:
        report += Report(Heading("Drift")) + reports.drift(found.drift)
    numbers = {
        "rows": int(verdict.rows),
        "flagged_rows": int(verdict.flagged),
        "flagged_share": float(verdict.flagged_share),
        "allowed_share": float(verdict.allowed_share),
    }
    return verdict.passed, verdict.summary, report, numbers | _drift_numbers(found)


def _drift(monitor: Monitor, found: RowFinding) -> tuple[bool, str, Report, dict[str, Any]]:
    if found.drift is None:
        return _rows(monitor, found)
    return not found.drift.drifted, found.drift.summary, reports.drift(found.drift), _drift_numbers(found)


def _drift_numbers(found: RowFinding) -> dict[str, Any]:
    scores = [float(column.score) for column in found.drift.columns] if found.drift else []
    return {"model_version": found.version, "drift": max(scores, default=0.0)}


def _metrics(checked: "dq_core.CheckResult") -> tuple[Report, dict[str, Any]]:
    numbers: dict[str, Any] = {}
    for verdict in [*checked.failures, *checked.verdicts]:
        if len(numbers) < _MOST_NUMBERS and verdict.value is not None and math.isfinite(verdict.value):
            numbers[verdict.title[:150]] = float(verdict.value)
    return reports.metrics(checked), numbers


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
