"""The job through which a person accepts or excludes batches, or changes the champion, from the UI."""

from collections.abc import Sequence
from difflib import get_close_matches
from typing import TYPE_CHECKING, Literal, Unpack

import dagster as dg
from pydantic import Field

from dq_assets import internals
from dq_assets.monitor import Asset, Monitor
from dq_assets.options import Keywords
from dq_core.errors import ConfigError, ReadOnlyError

if TYPE_CHECKING:
    from dq_core.monitor.table_monitor import TableMonitor


class Decision(dg.Config):
    monitor: str = Field("", description="Its name, or its asset's key, if the job serves several.")
    action: Literal[
        "accept", "accept_change", "exclude", "withdraw", "acknowledge", "mute", "unmute", "rollback", "adopt"
    ] = Field(
        description="accept: the batches were fine. accept_change: they are the new normal. exclude: never "
        "learn from them. withdraw: take a decision back. acknowledge: you are on the incident. "
        "mute, unmute: a column or a check. rollback: make an earlier model the champion. "
        "adopt: this deployment takes the monitor over, with the stores as they are."
    )
    batches: list[str] = Field([], description="Their ids, as a failed check's link gives them.")
    partitions: list[str] = Field(
        [], description="Their newest batches. With neither, the newest batches that failed in a row."
    )
    incident: str = Field(
        "", description="Its id, to acknowledge it, or to accept its batches in every table."
    )
    column: str = Field("", description="For mute and unmute; or give check.")
    check: str = Field("", description="For mute and unmute; or give column.")
    until: str = Field("", description="The last day of a mute, such as 2024-03-31.")
    note: str = Field("", description="Why. It is shown with the result.")
    author: str = Field("", description="By default, whoever launched the run, if Dagster knows.")
    version: int | None = Field(None, description="For rollback. By default, the champion before this one.")


def build_review_job(asset: Asset | Monitor, **options: Unpack[Keywords]) -> dg.JobDefinition:
    """The job ``<name>_review``. A failed check links to its launchpad.

    >>> orders = dg.AssetSpec("orders").with_io_manager_key("io_manager")
    >>> build_review_job(orders).name
    'orders_review'
    """
    return review_job([Monitor.of(asset, options)])


def review_job(monitors: Sequence[Monitor]) -> dg.JobDefinition:
    first = monitors[0]
    subject = first.name if len(monitors) == 1 else "a table"

    @dg.op(name=first.shared("decision"), required_resource_keys={each.resource_key for each in monitors})
    def decision(context: dg.OpExecutionContext, config: Decision) -> None:
        # An incident spans tables, so any monitor leads to it.
        unnamed = config.incident and not config.monitor
        decide(first if unnamed else _named(monitors, config.monitor), context, config)

    @dg.job(
        name=first.shared("review"),
        description=f"Accept or exclude batches of {subject}, or roll its model back.",
        executor_def=dg.in_process_executor,
    )
    def review() -> None:
        decision()

    return review


def _named(monitors: Sequence[Monitor], name: str) -> Monitor:
    for monitor in monitors:
        if name in (monitor.name, monitor.key.to_user_string()) or (not name and len(monitors) == 1):
            return monitor
    names = [each.name for each in monitors]
    raise ConfigError(
        f"monitor is {name!r}. Give one such as: {', '.join(get_close_matches(name, names, 10, 0))}."
    )


def decide(monitor: Monitor, context: dg.OpExecutionContext, config: Decision) -> None:
    from dq_assets.monitoring.badges import corrections
    from dq_assets.monitoring.connection import connect
    from dq_assets.monitoring.model_page import describe

    table = connect(monitor, context)
    signed = {"note": config.note, "author": config.author or context.run.tags.get("user", "")}
    if config.action == "rollback":
        champion = table.rollback(config.version)
        summary = f"A person made version {champion.version} the champion."
        told = describe(monitor, table.stores.registry, champion, summary)
        context.log_event(dg.AssetMaterialization(monitor.model_key, metadata=told))
    elif config.action == "adopt":
        table.adopt()
    elif config.action == "mute" or config.action == "unmute":
        until = config.until if config.action == "mute" else None
        table.mute(column=config.column, check=config.check, until=until, **signed)
    elif config.action == "acknowledge" or config.incident:
        _decide_on_incident(table, config, signed)
    else:
        reviewed = table.review(config.action, [*config.batches, *config.partitions], **signed)
        context.log.info(f"{config.action}: {', '.join(record.batch.label for record in reviewed)}.")
    state = table.stores.results.read(monitor.name, batches=None)
    internals.report(context.instance, corrections(monitor, table, state, context.instance), context.run)


def _decide_on_incident(table: "TableMonitor", config: Decision, signed: dict[str, str]) -> None:
    """The badges of its other tables follow at the sensor's next tick."""
    from dq_core.monitor.incidents.tracker import Incidents

    if refusal := table.refusal(table.state()):
        raise ReadOnlyError(refusal)
    incidents = Incidents(table.stores)
    if config.action == "acknowledge":
        incidents.acknowledge(config.incident, **signed)
    elif config.action in ("accept", "accept_change"):
        incidents.accept(config.incident, change=config.action == "accept_change", **signed)
    else:
        raise ConfigError(f"{config.action} is for batches. Name those, in place of an incident.")
