"""``dq backtest``."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import dq_core
from dq_core.errors import ConfigError, DataError
from dq_core.storage.stores import Stores

from . import console, options
from .history import load_history, matching, save_metrics_page

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

    from dq_core.reports import Report

_FIELDS = ["time", "value", "expected", "lower", "upper", "status", "message"]


@click.command()
@click.argument("file", required=False)
@click.option("--date-column", metavar="COLUMN", help="The column that dates FILE's rows.")
@click.option("--value-column", metavar="COLUMN", help="FILE is a series already, and this is its value.")
@options.every
@options.timezone
@options.metrics
@click.option(
    "--save", is_flag=True, help="Keep FILE's metrics as the history of --name, for dq check to go on from."
)
@options.series
@options.metric
@click.option(
    "--strategy", help="Such as OnlineNormalStrategy. [default: each check's own, else AutoStrategy]"
)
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
    every: Any,
    timezone: str,
    metrics: Path | None,
    save: bool,
    tags: dict[str, str],
    metric: str | None,
    strategy: str | None,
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
    if bool(file) != bool(date_column):
        raise click.UsageError("Give FILE and --date-column together.")
    if save and not (file and "dataset" in tags and not value_column):
        raise click.UsageError("--save needs FILE and --name, and no --value-column.")
    judge = _strategy(strategy or "AutoStrategy", settings)
    chosen = bool(strategy or settings)

    if not (file and date_column):
        points = load_history(stores, tags, metric)
        # The checks' own strategies have given their verdicts already. Imported values have none.
        unjudged = (points["status"] == "").groupby(points["series"]).transform("all") | chosen
        points = _rejudged(points, unjudged, judge)
    elif value_column:
        table = reader.read(file, stores, only=[date_column, value_column]).table
        points = _judged(_series(table, date_column, value_column), judge)
    else:
        from dq_core.monitor.options import MonitorOptions

        table = reader.read(file, stores).frame
        checks = MonitorOptions.checked({"metrics": options.metric_entries(metrics)}).metric_checks()
        with console.progress(f"Measuring each {every} of {file}"):
            results = dq_core.fill_history(
                table,
                checks,
                date_column=date_column,
                repository=stores.repository if save else dq_core.InMemoryRepository(),
                tags=tags,
                every=every,
                timezone=timezone,
            )
        points = matching(_points(results), metric)
        if chosen:
            points = _judged(points, judge)
        if save:
            console.note(f"{len(results):,} batches are now in the history of {tags['dataset']}.")

    if page:
        save_metrics_page(points, "Backtest", page)
    if as_json:
        console.show_json(points.rename(columns={"series": "metric"}).to_dict("records"))
    else:
        console.show(_summary(points))
    return console.ANOMALIES if (points["status"] == "anomaly").any() else console.PASSED


def _strategy(name: str, settings: dict[str, str]) -> Any:
    import yaml

    from dq_core.metrics.catalog import strategy_from_dict

    return strategy_from_dict(
        {"strategy": name} | {key: yaml.safe_load(text) for key, text in settings.items()}
    )


def _judged(points: "pd.DataFrame", strategy: Any) -> "pd.DataFrame":
    import pandas as pd

    with console.progress("Judging each point"):
        return pd.concat(
            _backtest(each, strategy).assign(series=title)
            for title, each in points.groupby("series", sort=False)
        )


def _rejudged(points: "pd.DataFrame", which: "pd.Series", strategy: Any) -> "pd.DataFrame":
    import pandas as pd

    kept = points.loc[~which, [*_FIELDS, "series"]].replace({"status": {"": "not_evaluated"}})
    return pd.concat([kept, _judged(points[which], strategy)] if which.any() else [kept]).sort_index()


def _backtest(points: "pd.DataFrame", strategy: Any) -> "pd.DataFrame":
    """In the metric's own unit, and with people's decisions."""
    from dq_core.metrics.catalog import analyzer_from_id

    unit: Any = points["unit"].iloc[0] if "unit" in points else "number"
    if "feedback" not in points:
        return dq_core.backtest(points["time"], points["value"], strategy, unit=unit)
    with suppress(ConfigError):  # imported from Deequ, with no analyzer of ours
        unit = analyzer_from_id(points["analyzer"].iloc[0]).unit
    values = points["value"].astype(object).where(points["feedback"] != "exclude", None)
    return dq_core.backtest(
        points["time"], values, strategy, unit=unit, accepted=points["feedback"] == "accept"
    )


def _summary(points: "pd.DataFrame") -> "Report":
    from dq_core import reports
    from dq_core.reports import Report, Table, Text

    titles, flagged = points["series"].unique(), points[points["status"] == "anomaly"]
    if len(titles) == 1:
        return reports.backtest(points, titles[0])
    sentence = (
        f"{flagged['time'].nunique():,} of {points['time'].nunique():,} batches have an anomaly "
        f"in one or more of {len(titles):,} metrics."
    )
    rows = [
        (f"{time:%Y-%m-%d %H:%M}", len(each), ", ".join(each["series"].head(3)) + ", ..." * (len(each) > 3))
        for time, each in flagged.groupby("time")
    ]
    return Report(Text(sentence), *([Table(["Time", "Anomalies", "In"], rows)] if rows else []))


def _series(table: "pa.Table", date_column: str, value_column: str) -> "pd.DataFrame":
    from dq_core.columns.cells import is_number, is_time
    from dq_core.columns.names import require_columns

    require_columns([date_column, value_column], table.column_names, "The options name")
    for column, fits, kind in ((date_column, is_time, "dates"), (value_column, is_number, "numbers")):
        if not fits(table[column].type):
            raise DataError(f"Column {column!r} holds {table[column].type}, not {kind}. Name another.")
    points = table.select([date_column, value_column]).rename_columns(["time", "value"])
    return points.to_pandas(date_as_object=False).assign(series=value_column)


def _points(results: "list[dq_core.VerificationResult]") -> "pd.DataFrame":
    import pandas as pd

    if not results:
        raise DataError("There are no dated rows to measure.")
    rows = [
        [*(getattr(each, field) for field in _FIELDS), each.title, each.analyzer.unit]
        for result in results
        for each in result.verdicts
    ]
    return pd.DataFrame(rows, columns=[*_FIELDS, "series", "unit"])
