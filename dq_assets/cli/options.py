"""Options that several commands share. Each group reaches a command as one value."""

import functools
import getpass
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import dq_core
from dq_core.errors import ConfigError
from dq_core.rows.settings import DEFAULT_THRESHOLD, check_threshold, check_tolerated_share
from dq_core.storage.stores import Stores

from . import console
from .run_configs import read_yaml

if TYPE_CHECKING:
    from dq_core import RowModel
    from dq_core.files import Source

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def _html_path(context: click.Context, _option: click.Parameter, path: Path | None) -> Path | None:
    if path and path.suffix.lower() not in (".html", ".htm"):
        raise click.BadParameter(f"{path} must end in .html.")
    if path:
        console.promise_page(context, path)
    return path


name = click.option("--name", required=True, help="The monitor: its model and its history share this name.")
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
report = click.option(
    "--report",
    "page",
    type=click.Path(dir_okay=False, path_type=Path),
    callback=_html_path,
    is_eager=True,
    help="Also write an HTML page with charts.",
)
note = click.option("--note", default="", help="Why. It is shown with the result.")
author = click.option("--author", default=getpass.getuser, show_default="your login", help="Who decided.")
every = click.option(
    "--every", type=click.Choice(["hour", "day", "week", "month"]), default="day", help="One batch of FILE."
)
timezone = click.option("--timezone", default="UTC", help="Whose midnight cuts FILE into days.")
metric = click.option(
    "--metric", metavar="TEXT", help="Only metrics whose title contains this, such as Size."
)
metrics = click.option(
    "--metrics",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A YAML list of metric checks, in place of the suggested ones.",
)


def metric_entries(path: Path | None) -> list[Any]:
    """What --metrics names, as a monitor's option ``metrics``."""
    entries = read_yaml(path) if path else ["auto"]
    if not isinstance(entries, list):
        raise ConfigError(f"{path} must hold a list, with entries such as {{analyzer: Mean, column: price}}.")
    return entries


def time(text: str) -> datetime:
    from dq_core.metrics.keys import as_datetime

    try:
        return as_datetime(text)
    except ValueError as error:  # Click before 8.4 would drop the message
        raise click.BadParameter(str(error)) from error


def pairs(_context: click.Context, _option: click.Parameter, given: Sequence[str]) -> dict[str, str]:
    if not all("=" in pair for pair in given):
        raise click.BadParameter("Write it as KEY=VALUE.")
    return dict(pair.split("=", 1) for pair in given)


def columns(flag: str, help: str) -> click.Option:
    """Column names, with commas between them or by repeating the option."""

    def split(_context: click.Context, _option: click.Parameter, given: Sequence[str]) -> list[str] | None:
        return (
            [each.strip() for names in given for each in names.split(",") if each.strip()] if given else None
        )

    return click.Option([flag], multiple=True, metavar="A,B", callback=split, help=help)


def group(argument: str, build: Callable[..., object], *members: click.Option) -> Decorator:
    """Add options to a command, which receives ``build(**their values)`` as ``argument``."""

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(command)
        def run(**given: Any) -> Any:
            values = {member.name: given.pop(member.name) for member in members if member.name}
            return command(**given, **{argument: build(**values)})

        vars(run).setdefault("__click_params__", []).extend(reversed(members))
        return run

    return decorate


@dataclass(frozen=True)
class Reader:
    options: dict[str, Any]
    text_columns: Sequence[str]
    database: str | None = field(default=None, repr=False)

    def read(
        self,
        location: str,
        stores: Stores,
        model: "RowModel | None" = None,
        *,
        only: Sequence[str] | None = None,
        as_text: Sequence[str] = (),
        redact: Sequence[str] = (),
    ) -> "Source":
        with console.progress(f"Reading {location}"):
            from dq_core import engines, files

            if self.database:
                return files.Source(engines.wrap(dq_core.sql_table(self.database, location)))

            types = model.column_types if model else {}
            options = files.ReadOptions(
                **self.options,
                text_columns=[*self.text_columns, *as_text],
                needed_columns=list(types) if model else only,
                redact=[*redact, *(model.privacy().hidden if model else ())],
                storage_options=stores.storage_options,
            )
            source = files.read(location, options, types)
        for note in source.notes:
            console.note(note)
        return source


@dataclass(frozen=True)
class RowCheck:
    model_version: int | None
    threshold: float
    tolerated_share: float | None
    key_columns: list[str] | None
    redact: list[str] | None

    def __post_init__(self) -> None:
        check_threshold(self.threshold)
        check_tolerated_share(self.tolerated_share)

    @property
    def arguments(self) -> dict[str, Any]:
        """For a model's ``check``."""
        return {
            "threshold": self.threshold,
            "tolerated_share": self.tolerated_share,
            "key_columns": self.key_columns,
            "redact": self.redact or (),
        }


series = group(
    "tags",
    lambda name, tag: tag | ({"dataset": name} if name else {}),
    click.Option(["--name"], help="The monitor."),
    click.Option(["--tag"], multiple=True, metavar="KEY=VALUE", callback=pairs, help="A tag of the history."),
)
stores = group(
    "stores",
    Stores,
    click.Option(
        ["--home"], metavar="FOLDER", help="The stores. [default: $DQ_HOME, $DAGSTER_HOME/dq or ./.dq]"
    ),
    click.Option(
        ["--mlflow-uri"], metavar="URI", help="[default: $DQ_MLFLOW_URI, or SQLite in the home folder]"
    ),
)
reader = group(
    "reader",
    lambda text, database, **given: Reader(given, text or (), database),
    click.Option(["--database"], metavar="URL", help="FILE is then a table there, such as analytics.orders."),
    click.Option(["--encoding"], default="utf-8", help="Of a CSV file."),
    click.Option(["--delimiter"], help="Of a CSV file, if it is not found."),
    click.Option(
        ["--header-line"], type=click.IntRange(1), metavar="N", help="The line with the column names."
    ),
    click.Option(["--decimal"], type=click.Choice([".", ","]), help="For numbers such as 1,234."),
    click.Option(["--date-order"], type=click.Choice(["dmy", "mdy"]), help="For dates such as 01/02/2024."),
    click.Option(
        ["--null-value", "null_values"], multiple=True, help="A further spelling of a missing value."
    ),
    columns("--text", "Columns to read as text, although they look like numbers or dates."),
)
row_check = group(
    "row_check",
    RowCheck,
    click.Option(
        ["--model-version"], type=int, metavar="N", help="Use this version in place of the champion."
    ),
    click.Option(
        ["--threshold"], default=DEFAULT_THRESHOLD, help="Flag rows odder than this percent of good rows."
    ),
    click.Option(["--tolerated-share"], type=float, help="Fail if more than this share of rows is flagged."),
    columns("--key-columns", "Columns that name a row in the result."),
    columns("--redact", "Columns whose values stay out of the result, the report and the history."),
)
whole_table = group(
    "whole_table",
    lambda unique, **given: given | {"unique": list(unique) or None},
    click.Option(["--time-column"], metavar="NAME", help="Slices a whole table, to judge its new periods."),
    click.Option(
        ["--every"],
        type=click.Choice(["hour", "day", "week", "month"]),
        help="One such period. [default: day]",
    ),
    click.Option(["--timezone"], default="UTC", help="Whose midnight cuts the table into days."),
    click.Option(["--unique"], multiple=True, metavar="A,B", help="A key that must not repeat. Repeatable."),
)
