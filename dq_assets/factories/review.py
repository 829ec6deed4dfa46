"""The job through which a person accepts or excludes batches, or changes the champion, from the UI."""

from typing import Literal, Unpack

import dagster as dg
from pydantic import Field

from dq_assets import internals
from dq_assets.factories.model import describe
from dq_assets.monitor import Asset, Monitor
from dq_assets.options import Keywords


class Decision(dg.Config):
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
    monitor = Monitor.of(asset, options)

    @dg.op(name=monitor.named("decision"), required_resource_keys={monitor.resource_key})
    def decision(context: dg.OpExecutionContext, config: Decision) -> None:
        decide(monitor, context, config)

    @dg.job(
        name=monitor.named("review"),
        description=f"Accept or exclude batches of {monitor.name}, or roll its model back.",
        executor_def=dg.in_process_executor,
    )
    def review() -> None:
        decision()

    return review


def decide(monitor: Monitor, context: dg.OpExecutionContext, config: Decision) -> None:
    from dq_assets.monitoring.badges import corrections
    from dq_assets.monitoring.connection import connect

    table = connect(monitor, context)
    if config.action == "rollback":
        champion = table.rollback(config.version)
        summary = f"A person made version {champion.version} the champion."
        context.log_event(
            dg.AssetMaterialization(monitor.sibling("model"), metadata=describe(champion, summary))
        )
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
