"""The job through which a person accepts or excludes batches, or changes the champion, from the UI."""

from collections.abc import Sequence
from difflib import get_close_matches
from typing import Literal, Unpack

import dagster as dg
from pydantic import Field

from dq_assets import internals
from dq_assets.factories.model import describe
from dq_assets.monitor import Asset, Monitor
from dq_assets.options import Keywords
from dq_core.errors import ConfigError


class Decision(dg.Config):
    monitor: str = Field("", description="Its name, or its asset's key, if the job serves several.")
    action: Literal["accept", "accept_change", "exclude", "withdraw", "rollback", "adopt"] = Field(
        description="accept: the batches were fine. accept_change: they are the new normal. exclude: never "
        "learn from them. withdraw: take a decision back. rollback: make an earlier model the champion. "
        "adopt: this deployment takes the monitor over, with the stores as they are."
    )
    batches: list[str] = Field([], description="Their ids, as a failed check's link gives them.")
    partitions: list[str] = Field(
        [], description="Their newest batches. With neither, the newest batches that failed in a row."
    )
    note: str = Field("", description="Why. It is shown with the result.")
    author: str = Field("", description="By default, whoever launched the run, if Dagster knows.")
    version: int | None = Field(None, description="For rollback. By default, the champion before this one.")


def build_review_job(asset: Asset | Monitor, **options: Unpack[Keywords]) -> dg.JobDefinition:
    """The job ``<name>_review``. A failed check links to its launchpad."""
    return review_job([Monitor.of(asset, options)])


def review_job(monitors: Sequence[Monitor]) -> dg.JobDefinition:
    first = monitors[0]
    subject = first.name if len(monitors) == 1 else "a table"

    @dg.op(name=first.shared("decision"), required_resource_keys={each.resource_key for each in monitors})
    def decision(context: dg.OpExecutionContext, config: Decision) -> None:
        decide(_named(monitors, config.monitor), context, config)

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

    table = connect(monitor, context)
    if config.action == "rollback":
        champion = table.rollback(config.version)
        summary = f"A person made version {champion.version} the champion."
        context.log_event(dg.AssetMaterialization(monitor.model_key, metadata=describe(champion, summary)))
    elif config.action == "adopt":
        table.adopt()
    else:
        author = config.author or context.run.tags.get("user", "")
        reviewed = table.review(
            config.action, [*config.batches, *config.partitions], note=config.note, author=author
        )
        context.log.info(f"{config.action}: {', '.join(record.batch.label for record in reviewed)}.")
    state = table.stores.results.read(monitor.name, batches=None)
    internals.report(context.instance, corrections(monitor, table, state, context.instance), context.run)
