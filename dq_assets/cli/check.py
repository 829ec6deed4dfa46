"""``dq check``, on the results and the history that Dagster's checks use."""

from __future__ import annotations

import hashlib
import shlex
import uuid
from dataclasses import asdict, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import dq_core
from dq_core.errors import ConfigError
from dq_core.storage.stores import Stores

from . import console, options, pages

if TYPE_CHECKING:
    from dq_core.monitor.report import BatchReport
    from dq_core.storage.batches import Batch, State

_METRIC_FIELDS = [
    "title",
    "passed",
    "status",
    "value",
    "expected",
    "lower",
    "upper",
    "history_length",
    "message",
]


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
@options.whole_table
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
    whole_table: dict[str, Any],
    page: Path | None,
    as_json: bool,
    reader: options.Reader,
    stores: Stores,
) -> int:
    """Judge a batch, as Dagster's checks do.

    Its rows are judged by the champion, and its metrics by those of earlier batches. Checking an
    unchanged file again, or the same --time again, replaces what was stored for it.

    With --time-column, or with --database, FILE is a whole table, and is judged by what is new in it.
    """
    from dq_core import reports
    from dq_core.columns import require_columns
    from dq_core.reports import Code, Heading, Report, Text

    state = stores.results.read(name)
    if not save:
        _require_known(stores, name, state)
    stores.registry.sync(name)
    personal = _redacted_in_dagster(state)
    given = asdict(row_check) | {"personal_columns": personal, "metrics": options.metric_entries(metrics)}
    # A file is one batch unless the user says otherwise; a table in a database is looked at.
    given |= whole_table | {"time_column": whole_table["time_column"] or (None if reader.database else False)}
    in_use = dq_core.TableMonitor(name, stores=stores, **given).model()
    model = in_use.model if in_use else None
    excluded = model.settings.exclude_columns if model else None
    monitor = dq_core.TableMonitor(name, stores=stores, exclude_columns=excluded, **given)
    source = reader.read(file, stores, model, redact=[*(row_check.redact or ()), *personal])
    require_columns(row_check.redact or (), source.columns, "--redact names")
    batch = time if reader.database else _batch(file, label, time, state)
    with console.progress(f"Checking {file}"):
        found = monitor.check(source.frame, time=batch, save=save)
    if found.errors:
        raise found.errors[0]

    title = f"{name}: {found.batch.label} {found.verdict}"
    # The rows of a period have other positions than in the file.
    origin = None if given["time_column"] else pages.origin(source, found.record.model_version)
    report, advice = reports.batch(found, origin), Report()
    if save and not found.passed:
        home = ["--home", stores.home] if stores.home != Stores(mlflow_uri=stores.mlflow_uri).home else []
        command = shlex.join(["dq", "accept", found.batch.label, "--name", name, *home])
        advice = Report(
            Text("If the data is right, accept it. Add --change if it is the new normal."), Code(command)
        )
    console.save_page(report + advice, title, page)
    if found.notice:
        console.note(found.notice)
    if as_json:
        console.show_json(_data(found))
    else:
        console.show(report + Report(Heading(title)) + advice)
    return console.PASSED if found.passed else console.ANOMALIES


def _redacted_in_dagster(state: State) -> list[str]:
    """What a Dagster monitor keeps out of its history, a file checked under its name must keep out too."""
    loaded = (each for each in reversed(state.batches) if each.batch.asset and each.rows is not None)
    return next((list(each.redacted) for each in loaded), [])


def _require_known(stores: Stores, name: str, state: State) -> None:
    """Under a misspelt name, everything would pass as warming up."""
    if not (state.batches or stores.registry.versions(name) or stores.repository.keys({"dataset": name})):
        known = ", ".join(sorted({*stores.results.monitors(), *stores.registry.names()})[:20]) or "none"
        raise ConfigError(
            f"Nothing is stored under the name {name!r} in {stores.home}, so there is nothing to judge by. "
            f"The monitors there are: {known}. To start one, leave out --no-save."
        )


def _data(found: BatchReport) -> dict[str, Any]:
    details = [detail for check in found.checks for detail in check.details]

    def of_type(kind: type) -> list[Any]:
        return [detail for detail in details if isinstance(detail, kind)]

    verdicts = [verdict for result in of_type(dq_core.CheckResult) for verdict in result.verdicts]
    return {
        "name": found.monitor,
        "batch": found.batch.label,
        "time": found.batch.time,
        "passed": found.passed,
        "summary": found.summary,
        "columns": found.columns,
        "checks": [
            {field: getattr(check, field) for field in ("name", "status", "summary", "causes")}
            for check in found.checks
        ],
        "model_version": found.record.model_version,
        "rows": next(iter(of_type(dq_core.BatchVerdict)), None),
        "drift": next(iter(of_type(dq_core.DriftReport)), None),
        "metrics": [{field: getattr(each, field) for field in _METRIC_FIELDS} for each in verdicts],
    }


def _batch(file: str, label: str | None, time: datetime | None, state: State) -> Batch:
    """A file that has not changed is the batch that it was before, and so never its own baseline."""
    from dq_core.storage.batches import Batch

    path = Path(file).expanduser().resolve()
    identity = hashlib.sha256(repr((_file_state(file, path), label, time)).encode()).hexdigest()[:32]
    batch = Batch(time or datetime.now(UTC), label or path.name, id=identity)
    if earlier := state.get(batch.id):
        if not time:
            then = f"{earlier.batch.time:%Y-%m-%d %H:%M} UTC"
            console.note(f"{file} has not changed since its check at {then}, and is judged as of then.")
        return earlier.batch
    namesake = state.current.get(batch.partition)
    if namesake and not label and namesake.batch.time != batch.time:
        return replace(batch, partition=f"{path.name}@{batch.time:%Y-%m-%dT%H:%M:%S}")
    return batch


def _file_state(file: str, path: Path) -> object:
    if "://" in file:
        return uuid.uuid4()
    parts = sorted(path.rglob("*")) if path.is_dir() else [path]
    return [(str(each), each.stat().st_size, each.stat().st_mtime_ns) for each in parts]
