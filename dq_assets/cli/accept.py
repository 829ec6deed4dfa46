"""``dq accept``."""

import click

from dq_core.storage.stores import Stores

from . import console, options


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
    from dq_core.reports import Report, Text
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
