"""``dq backtest``."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import dq_core
from dq_core.errors import DataError
from dq_core.storage.stores import Stores

from . import console, options
from .history import load_history, matching

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

_MOST_SHOWN = 20


@click.command()
@click.argument("file", required=False)
@click.option("--date-column", metavar="COLUMN", help="The column that dates FILE's rows.")
@click.option("--value-column", metavar="COLUMN", help="FILE is a series already, and this is its value.")
@click.option(
    "--every", type=click.Choice(["hour", "day", "week", "month"]), default="day", help="One batch of FILE."
)
@options.metrics
@click.option(
    "--save", is_flag=True, help="Keep FILE's metrics as the history of --name, for dq check to go on from."
)
@options.series
@options.metric
@click.option("--strategy", default="AutoStrategy", help="Or one of Deequ's, such as OnlineNormalStrategy.")
@click.option(
    "--set",
    "settings",
    multiple=True,
    metavar="KEY=VALUE",
    callback=options.pairs,
    help="An option of the strategy, such as sensitivity=2.",
)
@options.report
@options.as_json
@options.reader
@options.stores
def backtest(
    file: str | None,
    date_column: str | None,
    value_column: str | None,
    every: str,
    metrics: Path | None,
    save: bool,
    tags: dict[str, str],
    metric: str | None,
    strategy: str,
    settings: dict[str, str],
    page: Path | None,
    as_json: bool,
    reader: options.Reader,
    stores: Stores,
) -> int:
    """See what a strategy would have flagged.

    It judges each point from earlier ones only: in the stored history of --name, or in FILE, cut
    into batches by --date-column.
    """
    import yaml

    from dq_assets import reports
    from dq_assets.reports import Heading, Report, Table, Text
    from dq_core.metrics.catalog import strategy_from_dict

    if bool(file) != bool(date_column):
        raise click.UsageError("Give FILE and --date-column together.")
    if save and not (file and "dataset" in tags and not value_column):
        raise click.UsageError("--save needs FILE and --name, and no --value-column.")
    judge = strategy_from_dict(
        {"strategy": strategy} | {key: yaml.safe_load(text) for key, text in settings.items()}
    )
    if not (file and date_column):
        points = load_history(stores, tags, metric)
    elif value_column:
        points = _series(
            reader.read(file, stores, only=[date_column, value_column]).table, date_column, value_column
        )
    else:
        table = reader.read(file, stores).table
        with console.progress(f"Measuring each {every} of {file}"):
            repository = stores.repository if save else dq_core.InMemoryRepository()
            results = dq_core.fill_history(
                table,
                options.metric_checks(metrics),
                date_column=date_column,
                repository=repository,
                tags=tags,
                every=every,
            )
        points = matching(_points(results), metric)

    with console.progress("Judging each point"):
        tested = {
            title: dq_core.backtest(each["time"], each["value"], judge)
            for title, each in points.groupby("series", sort=False)
        }
    flagged = {title: int((each["status"] == "anomaly").sum()) for title, each in tested.items()}
    ranked = sorted(tested, key=lambda title: -flagged[title])
    details = (
        [reports.backtest(tested[title], title) for title in ranked[:_MOST_SHOWN]]
        if page or len(tested) == 1
        else []
    )
    overview = Report()
    if len(tested) > 1:
        rows = [
            (title, len(tested[title]), flagged[title], _dates(tested[title]))
            for title in ranked
            if flagged[title]
        ]
        overview = Report(Text(f"{strategy} flags points in {len(rows):,} of {len(tested):,} metrics."))
        overview += Report(Table(["Metric", "Points", "Flagged", "Latest"], rows)) if rows else Report()
    console.save_page(sum(details, overview), f"Backtest of {strategy}", page)
    if as_json:
        console.show_json(
            [{"metric": title, **row} for title in tested for row in tested[title].to_dict("records")]
        )
    else:
        saved = [Heading(f"Stored as the history of {tags['dataset']}.")] if save else []
        console.show((overview if len(tested) > 1 else details[0]) + Report(*saved))
    return console.ANOMALIES if any(flagged.values()) else console.PASSED


def _series(table: "pa.Table", date_column: str, value_column: str) -> "pd.DataFrame":
    from dq_core.rows.cells import is_number, is_time
    from dq_core.rows.scorer import require_columns

    require_columns([date_column, value_column], table.column_names, "The options name")
    for column, fits, kind in ((date_column, is_time, "dates"), (value_column, is_number, "numbers")):
        if not fits(table[column].type):
            raise DataError(f"Column {column!r} holds {table[column].type}, not {kind}. Name another.")
    points = table.select([date_column, value_column]).rename_columns(["time", "value"])
    return points.to_pandas(date_as_object=False).assign(series=value_column)


def _points(results: "list[Any]") -> "pd.DataFrame":
    import pandas as pd

    rows = [(each.time, each.title, each.value) for result in results for each in result.verdicts]
    if not rows:
        raise DataError("There are no dated rows to measure.")
    return pd.DataFrame(rows, columns=["time", "series", "value"])


def _dates(points: "pd.DataFrame") -> str:
    times = points.loc[points["status"] == "anomaly", "time"].tail(3)
    return ", ".join(f"{time:%Y-%m-%d %H:%M}".removesuffix(" 00:00") for time in times)
