"""``dq acknowledge``, ``dq mute`` and ``dq replay``."""

from pathlib import Path
from typing import Any

import click

import dq_core
from dq_core.storage.stores import Stores

from . import console, options


@click.command()
@click.argument("incident")
@options.note
@options.author
@options.stores
def acknowledge(incident: str, note: str, author: str, stores: Stores) -> None:
    """Say that you are on an incident, by the id that dq status gives."""
    found = dq_core.Incidents(stores).acknowledge(incident, note=note, author=author)
    click.echo(f"Acknowledged {found.id}. It stays open until {found.table} is right again, or accepted.")


@click.command()
@options.name
@click.option("--column", default="", help="Silence this column in every check.")
@click.option("--check", default="", help="Silence this check.")
@click.option("--until", metavar="DATE", help="The last day of silence.")
@click.option("--off", is_flag=True, help="End the silence now.")
@options.note
@options.author
@options.stores
def mute(
    name: str, column: str, check: str, until: str | None, off: bool, note: str, author: str, stores: Stores
) -> None:
    """Silence a column or a check until a date. Results still say that it is muted."""
    if bool(until) == off:
        raise click.UsageError("Give either --until or --off.")
    monitor = dq_core.TableMonitor(name, stores=stores)
    monitor.mute(column=column, check=check, until=until, note=note, author=author)
    click.echo(f"{column or check} is {f'muted until {until}' if until else 'no longer muted'}.")


@click.command()
@click.argument("file")
@click.option("--date-column", required=True, metavar="COLUMN", help="The column that dates FILE's rows.")
@options.every
@options.timezone
@click.option("--since", metavar="DATE", help="Report from here on. Earlier batches warm the monitor up.")
@click.option("--until", metavar="DATE", help="The last batch.")
@click.option("--sensitivity", default=1.0, help="Above 1 fails more batches, and below 1 fewer.")
@click.option("--rows/--no-rows", default=True, help="Train models and judge rows too.")
@options.metrics
@options.as_json
@options.reader
@options.stores
def replay(
    file: str,
    date_column: str,
    every: Any,
    timezone: str,
    since: str | None,
    until: str | None,
    sensitivity: float,
    rows: bool,
    metrics: Path | None,
    as_json: bool,
    reader: options.Reader,
    stores: Stores,
) -> int:
    """See what a monitor would have said of a table's past. Nothing is stored or sent."""
    from dq_core.reports import Report, Table, Text

    frame = reader.read(file, stores).frame
    with console.progress(f"Replaying {file}"):
        found = dq_core.replay(
            frame,
            date_column,
            every=every,
            timezone=timezone,
            since=since,
            until=until,
            sensitivity=sensitivity,
            row_check=rows,
            metrics=options.metric_entries(metrics),
        )
    if as_json:
        batches = [
            {
                "batch": each.batch.label,
                "passed": each.passed,
                "columns": each.columns,
                "summary": each.summary,
            }
            for each in found.reports
        ]
        console.show_json({"batches": batches, "incidents": found.incidents})
    else:
        alerts = [(each.first_batch, len(each.failures), each.description) for each in found.incidents]
        console.show(
            Report(Text(found.summary), *[Table(["From", "Batches", "Alert"], alerts)] * bool(alerts))
        )
    return console.ANOMALIES if found.failed else console.PASSED
