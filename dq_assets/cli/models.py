"""``dq train`` and ``dq models``."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import dq_core
from dq_core.columns.wording import listed, percent
from dq_core.rows.settings import DETECTORS, TrainingSettings
from dq_core.storage.stores import Stores

from . import console, options
from .run_configs import RunConfig, load_run_configs

if TYPE_CHECKING:
    from dq_core.reports import Report
    from dq_core.storage.registry import ModelVersion


def _setting(flag: str, kind: Any, help: str) -> click.Option:
    default = getattr(TrainingSettings, flag.removeprefix("--").replace("-", "_"))
    return click.Option([flag], type=kind, help=f"{help} [default: {default}]")


@click.command()
@click.argument("file", required=False)
@click.option("--name", help="What to call the model.")
@click.option(
    "--config",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A YAML file of run configs, in place of FILE.",
)
@click.option("--run-config", metavar="NAME", help="Train only this one of them.")
@options.group(
    "settings",
    lambda **given: {key: value for key, value in given.items() if value is not None},
    options.columns("--columns", "Learn from these columns. [default: discover them]"),
    options.columns("--exclude-columns", "Ignore these columns."),
    options.columns("--segment-by", "Give each value of these columns its own detector; '' for none."),
    _setting("--detector", click.Choice(DETECTORS), ""),
    _setting("--seed", int, ""),
    _setting("--ensemble-size", int, "The number of forests."),
    _setting("--trees", int, "In each forest."),
    _setting("--sample-fraction", float, "The share of a large table to learn from."),
    _setting("--max-rows", int, "The most rows to learn from."),
)
@click.option("--promote/--no-promote", default=True, help="Make the new version the champion.")
@options.as_json
@options.reader
@options.stores
def train(
    file: str | None,
    name: str | None,
    config: Path | None,
    run_config: str | None,
    settings: dict[str, Any],
    promote: bool,
    as_json: bool,
    reader: options.Reader,
    stores: Stores,
) -> None:
    """Learn what good rows look like.

    FILE holds mostly good rows: Parquet (a file or a folder), Delta, CSV or JSON Lines.
    """
    if config and not (file or name):
        runs = load_run_configs(config, run_config, settings)
    elif file and name and not (config or run_config):
        runs = [RunConfig(file, name, TrainingSettings(**settings))]
    else:
        raise click.UsageError("Give either FILE and --name, or --config.")
    results = []
    for run in runs:
        model, version = _train(
            run, reader, replace(stores, registry_table=run.registry_table or stores.registry_table), promote
        )
        results.append(asdict(version) | {"left_out": model.left_out, "segments": model.segments})
        if not as_json:
            console.show(_trained(model, version))
    if as_json:
        console.show_json(results if config else results[0])


def _train(
    run: RunConfig, reader: options.Reader, stores: Stores, promote: bool
) -> tuple["dq_core.RowModel", "ModelVersion"]:
    source = reader.read(
        run.location, stores, only=run.settings.columns, as_text=run.settings.exclude_columns or ()
    )
    stores.registry.sync(run.model_name)
    monitor = dq_core.TableMonitor(run.model_name, stores=stores, **asdict(run.settings))
    with console.progress(f"Training {run.model_name} on {source.row_count:,} rows"):
        trained = monitor.train_on(source.frame, promote=promote)
    assert trained.model and trained.version
    return trained.model, trained.version


def _trained(model: "dq_core.RowModel", version: "ModelVersion") -> "Report":
    from dq_core.reports import Report, Table, Text

    role = "is now the champion" if version.is_champion else "is not the champion"
    report = Report(
        Text(
            f"{version.name} version {version.version} learned from {model.training_rows:,} rows, and {role}."
        ),
        Text(f"Columns: {listed(model.columns)}."),
    )
    if model.segments:
        report += Report(Text(f"Segments: {len(model.segments)}, by {listed(model.segment_by)}."))
    if recall := model.validation.get("planted_fault_recall"):
        report += Report(
            Text(f"It finds {percent(recall)} of the faults that were planted in held-out rows.")
        )
    if model.left_out:
        report += Report(Table(["Left out", "Why"], list(model.left_out.items())))
    return report


@click.command()
@click.option("--name", help="List this model's versions.")
@click.option("--promote", type=int, metavar="VERSION", help="Make this version the champion.")
@click.option("--rollback", is_flag=True, help="Go back to the champion before this one.")
@options.as_json
@options.stores
def models(name: str | None, promote: int | None, rollback: bool, as_json: bool, stores: Stores) -> None:
    """List models, or change a champion."""
    from dq_core.reports import Report, Table, Text

    registry = stores.registry
    changes = (promote is not None) + rollback
    if changes > bool(name):
        raise click.UsageError("Give --name, and only one of --promote and --rollback.")
    registry.sync(name)
    if name:
        with console.progress(f"Opening {name}"):
            if changes:
                dq_core.TableMonitor(name, stores=stores).rollback(promote)
            versions = registry.versions(name) or [registry.version(name)]  # which says what there is
    else:
        versions = [registry.champion(each) or registry.versions(each)[-1] for each in registry.names()]

    header = ["Model", "Version", "", "Trained (UTC)", "Detector", "Rows", "Columns"]
    rows = [
        (
            each.name,
            each.version,
            "champion" if each.is_champion else "",
            f"{each.created_at:%Y-%m-%d %H:%M}",
            each.detector,
            each.training_rows,
            len(each.columns),
        )
        for each in versions
    ]
    nothing = Text(f"There are no models in {stores.home}. Make one with dq train.")
    if as_json:
        console.show_json(versions)
    else:
        console.show(Report(Table(header, rows) if rows else nothing))
