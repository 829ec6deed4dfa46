"""Outcomes as check results: a few sentences to read, and the rest as metadata."""

from collections.abc import Sequence
from typing import Any

import dagster as dg

from dq_assets.monitor import Monitor
from dq_core import reports
from dq_core.monitor.report import BatchReport
from dq_core.storage.batches import Batch, Outcome

LASTING = 3  # failed batches in a row
_LONGEST_SUMMARY = 700
_MOST_LINKED = 30

# Dagster sorts metadata by name, and these must come before dozens of numbers.
DETAILS = "1. Charts and rows"
ACCEPT = "2. Accept"
ACCEPT_CHANGE = "3. Accept as the new normal"
WITHDRAW = "2. Withdraw the decision"

_IN_DAGSTER = reports.Origin(
    way="dq_assets.build_row_assets keeps them all in an asset, each with the column to blame in dq_column."
)


def result(monitor: Monitor, outcome: Outcome, report: BatchReport | None = None) -> dg.AssetCheckResult:
    """Without a ``report``, the batch could not even be looked at."""
    summary = outcome.summary
    if len(summary) > _LONGEST_SUMMARY:
        summary = summary[:_LONGEST_SUMMARY].rpartition(" ")[0] + " ..."
    where = f"It concentrates where {outcome.slice}." if outcome.slice not in summary else ""
    # Dagster has no badge between green and red, so the first words must tell.
    sentences = [
        "Not judged." * (outcome.status == "not_judged"),
        summary,
        where,
        report.notice if report else "",
    ]
    metadata: dict[str, Any] = {
        **{name: number for name, number in outcome.numbers.items() if not name.startswith("_")},
        "monitor": monitor.name,
        "summary": summary,
        "status": outcome.status,
        "stored_batch": report.batch.id if report and report.saved else "",
    }
    if report and report.store:  # where the alert sensor looks for incidents
        metadata["results_table"] = report.store
    if (details := reports.details(outcome, _IN_DAGSTER)).blocks:
        metadata[DETAILS] = dg.MetadataValue.md((reports.Report(reports.Text(summary)) + details).markdown())
    if any(cause.sentence not in summary for cause in outcome.causes):
        metadata["causes"] = _causes(outcome)
    if report and report.saved and outcome.status == "failed":
        run = [*report.failed_before, report.batch]
        metadata[ACCEPT] = _launchpad(monitor, "accept", run[-1:])
        metadata[ACCEPT_CHANGE] = _launchpad(monitor, "accept_change", [run[0], *run[-_MOST_LINKED:]])
        if len(run) >= LASTING:
            sentences.append(
                f"{len(run)} batches in a row have failed, since {run[0].label}. "
                "If this is a real change, accept it as a lasting one."
            )
    elif report and outcome.status == "accepted":
        metadata[WITHDRAW] = _launchpad(monitor, "withdraw", [report.batch])
    return dg.AssetCheckResult(
        passed=shows_green(outcome),
        severity=dg.AssetCheckSeverity.ERROR if outcome.level == "error" else dg.AssetCheckSeverity.WARN,
        description=reports.escape(" ".join(filter(None, sentences))),
        metadata=metadata,
    )


def shows_green(outcome: Outcome) -> bool:
    return outcome.passed and outcome.status != "warned"


def _causes(outcome: Outcome) -> dg.MetadataValue:
    rows = [
        dg.TableRecord({"columns": ", ".join(each.columns), "cause": each.sentence})
        for each in outcome.causes
    ]
    return dg.MetadataValue.table(rows, dg.TableSchema([dg.TableColumn("columns"), dg.TableColumn("cause")]))


def _launchpad(monitor: Monitor, action: str, batches: Sequence[Batch]) -> dg.MetadataValue:
    """A link that opens the review job, ready to launch. It names batches, not their partitions."""
    ids = list(dict.fromkeys(batch.id for batch in batches))
    return dg.MetadataValue.url(monitor.review_link(action=action, batches=ids))
