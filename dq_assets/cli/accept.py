"""``dq accept`` and ``dq adopt``."""

from typing import Any

import click

import dq_core
from dq_core.storage.stores import Stores

from . import console, options

_DONE = {
    "accept": "Accepted",
    "accept_change": "Accepted as the new normal",
    "exclude": "Excluded",
    "withdraw": "Withdrew the decision on",
}


@click.command()
@click.argument("batches", nargs=-1)
@click.option("--name", help="The monitor.")
@click.option("--change", is_flag=True, help="They are the new normal: baselines start again from the first.")
@click.option("--exclude", is_flag=True, help="The opposite: never learn from them.")
@click.option("--withdraw", is_flag=True, help="Take back an earlier decision.")
@click.option("--incident", metavar="ID", help="Its failed batches in every table, in place of --name.")
@options.note
@options.author
@options.as_json
@options.stores
def accept(
    batches: tuple[str, ...],
    name: str | None,
    incident: str | None,
    change: bool,
    exclude: bool,
    withdraw: bool,
    note: str,
    author: str,
    as_json: bool,
    stores: Stores,
) -> None:
    """Say that failed batches were right.

    BATCHES are labels or Dagster partitions, as dq history --batches lists them. By default they
    are the newest that failed in a row.
    """
    from dq_core.reports import Report, Text

    if change + exclude + withdraw > 1:
        raise click.UsageError("Give only one of --change, --exclude and --withdraw.")
    if bool(name) == bool(incident) or (incident and (batches or exclude or withdraw)):
        raise click.UsageError("Give --name, or --incident with no BATCHES, --exclude or --withdraw.")
    if not name:
        found = dq_core.Incidents(stores).accept(str(incident), change=change, note=note, author=author)
        (console.show_json if as_json else click.echo)(
            found if as_json else f"Incident {found.id} is {found.status}."
        )
        return
    action: Any = (
        "withdraw" if withdraw else "exclude" if exclude else "accept_change" if change else "accept"
    )
    reviewed = dq_core.TableMonitor(name, stores=stores).review(action, batches, note=note, author=author)
    labels = [each.batch.label for each in reviewed]
    report = Report(Text(f"{_DONE[action]}: {', '.join(labels)}."))
    if any(each.batch.asset for each in reviewed):
        report += Report(Text("Dagster's badges follow at the next tick of the monitor's sensor."))
    if change and stores.registry.champion(name):
        report += Report(
            Text("The row model learns the change when dq train or Dagster's sensor next trains it.")
        )
    if as_json:
        console.show_json({"name": name, "action": action, "batches": labels})
    else:
        console.show(report)


@click.command()
@click.option("--name", "names", multiple=True, help="The monitor. It can be repeated.")
@click.option("--all", "every", is_flag=True, help="Every monitor in the stores.")
@click.option("--to", "deployment", default="", help="[default: the next deployment that checks a batch]")
@options.stores
def adopt(names: tuple[str, ...], every: bool, deployment: str, stores: Stores) -> None:
    """Hand monitors to another deployment, or go on from stores that lost their past."""
    if bool(names) == every:
        raise click.UsageError("Give either --name or --all.")
    for name in names or stores.results.monitors():
        dq_core.TableMonitor(name, stores=stores).adopt(deployment)
        click.echo(f"{name} now belongs to {deployment or 'the next deployment that checks a batch'}.")
