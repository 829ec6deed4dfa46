"""``dq check``, on the batch log and the history that Dagster's checks use."""

from __future__ import annotations

import hashlib
import shlex
import uuid
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import dq_core
from dq_core.storage.stores import Stores

from . import console, options

if TYPE_CHECKING:
    from dq_core.reports import Report
    from dq_core.storage.batches import Batch, Check, Ledger

_METRIC_FIELDS = (
    "title",
    "passed",
    "status",
    "value",
    "expected",
    "lower",
    "upper",
    "history_length",
    "message",
)


@dataclass(frozen=True)
class Findings:
    """``accepted`` says that a person has accepted this very batch."""

    batch: Batch
    row_count: int
    model_version: int | None
    rows: dq_core.BatchVerdict | None
    drift: dq_core.DriftReport | None
    metrics: dq_core.VerificationResult
    accepted: bool

    @property
    def passed(self) -> bool:
        return self.metrics.passed and (self.rows is None or self.rows.passed or self.accepted)

    def record(self) -> Check:
        from dq_core.storage.batches import ROW_CHECK, Check

        passed = {ROW_CHECK: self.rows.passed} if self.rows else {}
        passed |= {each.name: each.passed for each in self.metrics.checks}
        return Check(
            self.batch, self.row_count, passed, self.model_version, bool(self.drift and self.drift.drifted)
        )

    def report(self) -> Report:
        from dq_core import reports
        from dq_core.reports import Heading, Report, Text

        if self.rows is None:
            report = Report(
                Heading("Rows: not checked"), Text("There is no model yet. Make one with dq train.")
            )
        else:
            outcome = "passed" if self.rows.passed else "accepted" if self.accepted else "failed"
            report = Report(Heading(f"Rows: {outcome}")) + reports.rows(self.rows)
        if self.drift and self.drift.drifted:
            report += Report(Heading("Drift, which by itself fails nothing")) + reports.drift(self.drift)
        for each in self.metrics.checks:
            name = "Metrics" if each.name == "metrics" else each.name
            heading = f"{name}: {'passed' if each.passed else 'failed'}"
            report += Report(Heading(heading)) + reports.metrics(each)
        return report

    def data(self) -> dict[str, Any]:
        return {
            "batch": self.batch.label,
            "time": self.batch.time,
            "passed": self.passed,
            "model_version": self.model_version,
            "rows": self.rows,
            "drift": self.drift,
            "metrics": [
                {field: getattr(each, field) for field in _METRIC_FIELDS} for each in self.metrics.verdicts
            ],
        }


@click.command()
@click.argument("file")
@options.name
@click.option(
    "--time",
    type=options.time,
    metavar="ISO",
    help="The batch's place in the history, such as 2024-01-31. [default: now]",
)
@click.option("--batch", "label", metavar="LABEL", help="What to call this batch. [default: the file's name]")
@options.metrics
@click.option("--save/--no-save", default=True, help="Add the batch to the history.")
@options.row_check
@options.report
@options.as_json
@options.reader
@options.stores
def check(
    file: str,
    name: str,
    time: datetime | None,
    label: str | None,
    metrics: Path | None,
    save: bool,
    row_check: options.RowCheck,
    page: Path | None,
    as_json: bool,
    reader: options.Reader,
    stores: Stores,
) -> int:
    """Judge a batch, as Dagster's checks do.

    Its rows are judged by the champion, and its metrics by those of earlier batches. Checking an
    unchanged file again, or the same --time again, replaces what was stored for it.
    """
    from dq_core.reports import Code, Heading, Report, Text
    from dq_core.rows.scorer import require_columns

    ledger, redact = stores.batches.read(name), row_check.redact or ()
    version = _version_in_use(stores, name, row_check.model_version, ledger)
    model = stores.registry.read(version) if version else None
    excluded = model.settings.exclude_columns if model else None
    checks = options.metric_checks(metrics, exclude_columns=excluded or (), redact=redact)
    table = reader.read(file, stores, model, redact=redact).table
    require_columns(redact, table.column_names, "--redact names")
    batch = _batch(file, label, time, ledger)
    earlier = ledger.get(batch)

    with console.progress(f"Checking {len(table):,} rows"):
        found = Findings(
            batch=batch,
            row_count=len(table),
            model_version=version.version if version else None,
            rows=model.check(table, **row_check.arguments) if model else None,
            drift=model.drift(table, redact=redact) if model else None,
            metrics=dq_core.verify(
                table, checks, repository=stores.repository, key=batch.result_key(name), save=save
            ),
            accepted=earlier is not None and earlier.accepted,
        )
        if save:
            stores.batches.record(name, [found.record()])

    title = f"{name}: {batch.label} {'passed' if found.passed else 'failed'}"
    report, advice = found.report(), Report()
    if save and not found.passed:
        home = ["--home", stores.home] if stores.home != Stores(mlflow_uri=stores.mlflow_uri).home else []
        command = shlex.join(["dq", "accept", batch.label, "--name", name, *home])
        advice = Report(
            Text("If the data is right, accept it. Add --change if it is the new normal."), Code(command)
        )
    console.save_page(report + advice, title, page)
    if as_json:
        console.show_json({"name": name, **found.data()})
    else:
        console.show(report + Report(Heading(title)) + advice)
    return console.PASSED if found.passed else console.ANOMALIES


def _version_in_use(
    stores: Stores, name: str, pinned: int | None, ledger: Ledger
) -> dq_core.ModelVersion | None:
    """None only for a monitor that has never used a model. One that has gone missing is an error."""
    if pinned is None and not any(each.model_version for each in ledger.batches):
        return stores.registry.champion(name)
    return stores.registry.version(name, pinned)


def _batch(file: str, label: str | None, time: datetime | None, ledger: Ledger) -> Batch:
    """A file that has not changed is the batch that it was before, and so never its own baseline."""
    from dq_core.storage.batches import Batch

    path = Path(file).expanduser().resolve()
    identity = hashlib.sha256(repr((_state(file, path), label, time)).encode()).hexdigest()[:32]
    batch = Batch(time or datetime.now(UTC), label or path.name, id=identity)
    if earlier := ledger.get(batch):
        if not time:
            then = f"{earlier.batch.time:%Y-%m-%d %H:%M} UTC"
            console.note(f"{file} has not changed since its check at {then}, and is judged as of then.")
        return earlier.batch
    namesake = ledger.current.get(batch.partition)
    if namesake and not label and namesake.batch.time != batch.time:
        return replace(batch, partition=f"{path.name}@{batch.time:%Y-%m-%dT%H:%M:%S}")
    return batch


def _state(file: str, path: Path) -> object:
    if "://" in file:
        return uuid.uuid4()
    parts = sorted(path.rglob("*")) if path.is_dir() else [path]
    return [(str(each), each.stat().st_size, each.stat().st_mtime_ns) for each in parts]
