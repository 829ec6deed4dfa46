"""The job through which a person accepts or excludes batches, or changes the champion, from the UI."""

from typing import TYPE_CHECKING, Any, Literal

import dagster as dg
from pydantic import Field

from dq_assets import internals
from dq_assets.factories.checks import check_spec
from dq_assets.factories.model import describe
from dq_assets.monitor import Asset, Monitor

if TYPE_CHECKING:
    from dq_core.storage.batches import Action


class Decision(dg.Config):
    action: Literal["accept", "accept_change", "exclude", "rollback"] = Field(
        description="accept: the batches were fine. accept_change: they are the new normal. "
        "exclude: never learn from them. rollback: make an earlier model the champion."
    )
    partitions: list[str] = Field([], description="The batches. By default, the newest that failed in a row.")
    version: int | None = Field(None, description="For rollback. By default, the champion before this one.")


def build_review_job(asset: Asset | Monitor, **options: Any) -> dg.JobDefinition:
    """The job ``<name>_review``. A failed check links to its launchpad."""
    monitor = Monitor.of(asset, **options)

    @dg.op(name=monitor.named("decision"), required_resource_keys={monitor.resource_key})
    def decision(context: dg.OpExecutionContext, config: Decision) -> None:
        if config.action == "rollback":
            _roll_back(monitor, context, config.version)
        else:
            _review(monitor, context, config.action, config.partitions)

    @dg.job(
        name=monitor.named("review"),
        description=f"Accept or exclude batches of {monitor.name}, or roll its model back.",
        executor_def=dg.in_process_executor,
    )
    def review() -> None:
        decision()

    return review


def _review(
    monitor: Monitor, context: dg.OpExecutionContext, action: "Action", partitions: list[str]
) -> None:
    from dq_assets.monitoring import results
    from dq_assets.monitoring.source import latest_materialization
    from dq_core.storage.reviews import review

    stores = monitor.stores(context)
    reviewed = review(stores, monitor.name, action, partitions)
    context.log.info(f"{action}: {', '.join(check.batch.label for check in reviewed)}.")
    if action == "exclude":
        return
    current = monitor.ledger(stores).current
    accepted = results.plain(
        monitor, True, f"It failed, and a person accepted it in run {context.run_id[:8]}."
    )
    for check in reviewed:
        partition = check.batch.partition
        if partition not in current or current[partition].batch != check.batch:  # not this badge's batch
            continue
        materialization = latest_materialization(context.instance, monitor.key, partition)
        for name in (name for name, passed in check.passed.items() if not passed):
            evaluation = internals.evaluation(
                check_spec(monitor, name), accepted, partition or None, materialization
            )
            context.instance.report_runless_asset_event(evaluation)


def _roll_back(monitor: Monitor, context: dg.OpExecutionContext, version: int | None) -> None:
    registry = monitor.stores(context).registry
    champion = registry.rollback(monitor.name) if version is None else registry.promote(monitor.name, version)
    summary = f"A person made version {champion.version} the champion."
    context.log_event(dg.AssetMaterialization(monitor.sibling("model"), metadata=describe(champion, summary)))
