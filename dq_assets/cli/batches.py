"""``dq check`` and ``dq accept``, on the batch log and the history that Dagster's checks use."""

import hashlib
import shlex
import uuid
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import dq_core
from dq_core.storage.stores import Stores

from . import console, options

if TYPE_CHECKING:
    from dq_core.storage.batches import Batch, Ledger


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
    from dq_assets import reports
    from dq_assets.reports import Code, Heading, Report, Text
    from dq_core.storage.batches import ROW_CHECK, Check

    registry, pinned, redact = stores.registry, row_check.model_version, row_check.redact or ()
    version = registry.champion(name) if pinned is None else registry.version(name, pinned)
    model = registry.read(version) if version else None
    excluded = (model.settings.exclude_columns if model else None) or ()
    checks = options.metric_checks(metrics, exclude_columns=excluded, redact=redact)
    table = reader.read(file, stores, model, redact=redact).table
    ledger = stores.batches.read(name)
    batch = _batch(file, label, time, ledger)

    with console.progress(f"Checking {len(table):,} rows"):
        verdict = row_check.verdict(model, table) if model else None
        drift = model.drift(table, redact=redact) if model else None
        measured = dq_core.verify(
            table, checks, repository=stores.repository, key=batch.result_key(name), save=save
        )
    by_check = {ROW_CHECK: verdict.passed} if verdict else {}
    by_check |= {each.name: each.passed for each in measured.checks}
    earlier = ledger.get(batch)
    accepted = earlier is not None and earlier.accepted
    passed = measured.passed and (not verdict or verdict.passed or accepted)
    if save:
        found = Check(
            batch, len(table), by_check, version.version if version else None, bool(drift and drift.drifted)
        )
        stores.batches.record(name, [found])

    report = Report(Heading(f"Rows: {_outcome(not verdict or verdict.passed, accepted)}"))
    report += (
        reports.rows(verdict)
        if verdict
        else Report(Text(f"{name} has no model yet. Make one with dq train."))
    )
    if drift and drift.drifted:
        report += Report(Heading("Drift since training, which does not fail a batch")) + reports.drift(drift)
    for each in measured.checks:
        report += Report(
            Heading(f"{each.name.capitalize()}: {_outcome(each.passed, False)}")
        ) + reports.metrics(each)
    title = f"{name}: {batch.label} {'passed' if passed else 'failed'}"
    advice = Report()
    if not passed and save:
        command = shlex.join(["dq", "accept", batch.label, "--name", name])
        advice = Report(
            Text("If the data is right, accept it. Add --change if it is the new normal."), Code(command)
        )
    console.save_page(report + advice, title, page)
    data = {
        "name": name,
        "batch": batch.label,
        "time": batch.time,
        "passed": passed,
        "model_version": version.version if version else None,
        "rows": verdict,
        "drift": drift,
        "metrics": [_metric(each) for each in measured.verdicts],
    }
    if as_json:
        console.show_json(data)
    else:
        console.show(report + Report(Heading(title)) + advice)
    return console.PASSED if passed else console.ANOMALIES


def _batch(file: str, label: str | None, time: datetime | None, ledger: "Ledger") -> "Batch":
    """A file that has not changed is the batch that it was before, and so never its own baseline."""
    from dq_core.storage.batches import Batch

    path = Path(file).expanduser().resolve()
    parts = sorted(path.rglob("*")) if path.is_dir() else [path]
    state = (
        uuid.uuid4()
        if "://" in file
        else [(each, each.stat().st_size, each.stat().st_mtime_ns) for each in parts]
    )
    identity = hashlib.sha256(repr((state, label, time)).encode()).hexdigest()[:32]
    batch = Batch(time or datetime.now(UTC), label or path.name, id=identity)
    if earlier := ledger.get(batch):
        if not time:
            then = f"{earlier.batch.time:%Y-%m-%d %H:%M} UTC"
            console.note(f"{file} has not changed since its check at {then}, and is judged as of then.")
        return earlier.batch
    return batch


def _outcome(passed: bool, accepted: bool) -> str:
    return "passed" if passed else "accepted" if accepted else "failed"


def _metric(verdict: "dq_core.Verdict") -> dict[str, Any]:
    fields = ("title", "passed", "status", "value", "expected", "lower", "upper", "history_length", "message")
    return {field: getattr(verdict, field) for field in fields}


@click.command()
@click.argument("batches", nargs=-1)
@options.name
@click.option("--change", is_flag=True, help="They are the new normal: baselines start again from the first.")
@click.option("--exclude", is_flag=True, help="The opposite: never learn from them.")
@options.as_json
@options.stores
def accept(
    batches: tuple[str, ...], name: str, change: bool, exclude: bool, as_json: bool, stores: Stores
) -> None:
    """Say that failed batches were right.

    BATCHES are labels or Dagster partitions, as dq history --batches lists them. By default they
    are the newest that failed in a row.
    """
    from dq_assets.reports import Report, Text
    from dq_core.storage.batches import Action
    from dq_core.storage.reviews import review

    if change and exclude:
        raise click.UsageError("Give only one of --change and --exclude.")
    action: Action = "exclude" if exclude else "accept_change" if change else "accept"
    labels = [each.batch.label for each in review(stores, name, action, batches)]
    done = {"accept": "Accepted", "accept_change": "Accepted as the new normal", "exclude": "Excluded"}[
        action
    ]
    report = Report(Text(f"{done}: {', '.join(labels)}."))
    if change and stores.registry.champion(name):
        report += Report(
            Text("The row model learns the change when dq train or Dagster's sensor next trains it.")
        )
    if as_json:
        console.show_json({"name": name, "action": action, "batches": labels})
    else:
        console.show(report)
