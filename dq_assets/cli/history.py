"""``dq history`` and ``dq import-deequ``."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from dq_core.errors import ConfigError
from dq_core.storage.stores import Stores

from . import console, options

if TYPE_CHECKING:
    import pandas as pd

    from dq_core.storage.batches import BatchRecord

_MOST_CHARTS = 300


@click.command()
@options.series
@options.metric
@click.option("--batches", is_flag=True, help="List the batches and their verdicts, in place of metrics.")
@click.option("--last", type=click.IntRange(1), default=10, metavar="N", help="How many batches to print.")
@options.report
@options.as_json
@options.stores
def history(
    tags: dict[str, str],
    metric: str | None,
    batches: bool,
    last: int,
    page: Path | None,
    as_json: bool,
    stores: Stores,
) -> None:
    """Show stored metrics and verdicts.

    --json and --report have the whole history.
    """
    from dq_core.reports import Report, Table, Text

    if batches:
        if "dataset" not in tags:
            raise click.UsageError("Give --name with --batches.")
        _show_batches(stores, tags["dataset"], last, page, as_json)
        return
    points = load_history(stores, tags, metric)
    if page:
        save_metrics_page(points, f"History of {tags.get('dataset', 'every monitor')}", page)
    if as_json:
        console.show_json(points.drop(columns=["series", "time"]).to_dict("records"))
        return
    times = points["time"].drop_duplicates()
    shown = points[points["time"].isin(times.tail(last))]
    rows = [
        (
            f"{row.time:%Y-%m-%d %H:%M}",
            row.series,
            row.value,
            row.lower,
            row.upper,
            row.status.replace("_", " "),
            row.feedback,
        )
        for row in shown.fillna({"status": "", "feedback": ""}).itertuples()
    ]
    report = Report(Table(["Time", "Metric", "Value", "Expected from", "to", "Verdict", "Feedback"], rows))
    if len(times) > last:
        report += Report(
            Text(f"These are the last {last} of {len(times):,} batches. See --last and --metric.")
        )
    console.show(report)


def load_history(stores: Stores, tags: dict[str, str], metric: str | None) -> "pd.DataFrame":
    """Stored points with a ``time`` and a ``series``: the metric's title, and its tags where they vary."""
    from dq_core.monitor.history import metric_history

    points = metric_history(stores, tags)
    if points.empty:
        wanted = f" for {', '.join(tags.values())}" if tags else ""
        raise ConfigError(f"There is no history{wanted} in {stores.metrics_table}. Start one with dq check.")
    series = points["metric"] + " " + points["tags"] if points["tags"].nunique() > 1 else points["metric"]
    points = points.assign(time=points["dataset_date"], series=series)
    return matching(points, metric)


def matching(points: "pd.DataFrame", metric: str | None) -> "pd.DataFrame":
    found = points[points["series"].str.contains(metric or "", case=False, regex=False)]
    if found.empty:
        titles = ", ".join(points["series"].unique()[:12])
        raise ConfigError(f"No metric's title contains {metric!r}. Some that exist: {titles}.")
    return found


def save_metrics_page(points: "pd.DataFrame", title: str, page: Path) -> None:
    from dq_core import reports

    if (count := points["series"].nunique()) > _MOST_CHARTS:
        console.note(f"The report draws {_MOST_CHARTS} of {count:,} metrics. Choose others with --metric.")
    console.save_page(reports.metric_history(title, points, _MOST_CHARTS), title, page)


def _show_batches(stores: Stores, name: str, last: int, page: Path | None, as_json: bool) -> None:
    from dq_core import reports
    from dq_core.reports import Report, Table

    state = stores.results.read(name, batches=None)
    if not (checks := state.batches):
        raise ConfigError(f"No batch of {name} has been checked in {stores.home}. Start with dq check.")
    if page:
        console.save_page(reports.batches(f"Batches of {name}", state), f"Batches of {name}", page)
    if as_json:
        console.show_json([_batch_data(each) for each in checks])
        return
    rows = [
        (
            f"{each.batch.time:%Y-%m-%d %H:%M}",
            each.batch.label,
            each.rows,
            each.model_version,
            ", ".join(check for check, outcome in each.outcomes.items() if not outcome.passed),
            (each.decision or "").replace("_", " "),
        )
        for each in checks[-last:]
    ]
    console.show(Report(Table(["Time", "Batch", "Rows", "Model", "Failed", "Decision"], rows)))


def _batch_data(record: "BatchRecord") -> dict[str, object]:
    kept = ("batch", "rows", "model_version", "drifted", "at", "decision")
    return {name: getattr(record, name) for name in kept} | {
        "passed": {name: outcome.passed for name, outcome in record.outcomes.items()},
        "summaries": {name: outcome.summary for name, outcome in record.outcomes.items()},
        "decided_at": record.review and record.review.at,
        "note": record.review and record.review.note,
    }


@click.command("import-deequ")
@click.argument("file", type=click.Path(exists=True, dir_okay=False))
@options.series
@options.as_json
@options.stores
def import_deequ(file: str, tags: dict[str, str], as_json: bool, stores: Stores) -> None:
    """Bring in the history that Deequ kept.

    FILE is the JSON of its FileSystemMetricsRepository. Importing it again doubles nothing.
    """
    from dq_core.reports import Report, Text

    with console.progress(f"Importing {file}"):
        imported = stores.repository.import_deequ(file, tags=tags)
    for doubt in imported.ambiguous:
        console.note(doubt)
    if as_json:
        console.show_json(imported)
    else:
        console.show(Report(Text(f"Imported {imported.values:,} values of {imported.keys:,} batches.")))
