"""Findings as check results: a report to read, and numbers for Dagster's own plots."""

import math
from typing import Any
from urllib.parse import quote

import dagster as dg
import yaml

import dq_core
from dq_assets import reports
from dq_assets.monitor import Monitor
from dq_assets.monitoring.inspection import Inspection, RowFinding
from dq_assets.options import DRIFT_CHECK
from dq_assets.reports import Heading, Report, Text
from dq_core.storage.batches import ROW_CHECK, Batch, Ledger

_MOST_NUMBERS = 100
_LONGEST_SUMMARY = 1_000
_LASTING = 3  # failed batches in a row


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

    links = ""
    logged = ledger.get(inspection.batch)
    if not passed and logged and logged.accepted:
        passed, report = True, Report(Text("A person accepted this batch.")) + report
    elif not passed and name != DRIFT_CHECK:
        advice, links = _advice(monitor, name, inspection.batch, ledger)
        report += advice
    return dg.AssetCheckResult(
        passed=bool(passed),
        severity=severity,
        description=f"{report.markdown()}\n\n{links}".strip(),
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
    report = (Report(Text(found.note)) if found.note else Report()) + reports.rows(verdict)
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


def _advice(monitor: Monitor, name: str, batch: Batch, ledger: Ledger) -> tuple[Report, str]:
    """What a person can do about a failure, and Markdown links that open the review job ready to launch."""
    run = [check.batch for check in ledger.failing(batch.group, before=batch.time)] + [batch]

    def link(text: str, action: str, batches: list[Batch]) -> str:
        config = {"action": action, "partitions": [each.label for each in batches]}
        document = yaml.safe_dump({"ops": {monitor.named("decision"): {"config": config}}})
        return (
            f"[{text}](/guess/{monitor.named('review')}/playground/setup?config={quote(document, safe='')})"
        )

    job = f"launch the job {monitor.named('review')}"
    if len(run) >= _LASTING:
        then = "The model then retrains" if name == ROW_CHECK else "Baselines then restart"
        text = (
            f"{len(run)} batches in a row have failed, since {run[0].label}. If this is a real, "
            f"lasting change, {job} with the action accept_change. {then} from there."
        )
    else:
        text = f"No model will learn from this batch. If it is right after all, {job}."
    links = [
        link("Accept this batch", "accept", [batch]),
        link("Accept a lasting change", "accept_change", [*run[:-1][:1], *run[1:-1][-20:], batch]),
    ]
    return Report(Text(text)), " · ".join(links)
