"""``dq status``."""

from pathlib import Path

import click

from dq_core.errors import ConfigError
from dq_core.storage.stores import Stores

from . import console, options


@click.command()
@options.report
@click.option(
    "--dagster-url",
    metavar="URL",
    help="Where the page's links lead. [default: $DQ_DAGSTER_URL, or http://localhost:3000]",
)
@options.as_json
@options.stores
def status(page: Path | None, dagster_url: str | None, as_json: bool, stores: Stores) -> int:
    """List every monitor and open incident.

    Exits with 1 while an incident is open. Nothing is stored.
    """
    from dq_core.reports.status import Status, site

    with console.progress("Reading every monitor"):
        found = Status.read(stores)
        if not found.tables:  # in a misspelt home, all would seem well
            raise ConfigError(
                f"There is no monitor in {stores.home}. Give --home, or start one with dq check."
            )
        if page:
            console.save_html(site(found, dagster_url), page)
    if as_json:
        console.show_json(found.data())
    else:
        console.show(found.report())
    return console.ANOMALIES if found.open_incidents else console.PASSED
