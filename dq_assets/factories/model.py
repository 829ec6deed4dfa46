"""The model asset."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Unpack

import dagster as dg

from dq_assets import internals
from dq_assets.monitor import CAUSE_TAG, REASON_TAG, Asset, Monitor
from dq_assets.options import Keywords
from dq_core.errors import ConfigError, NotEnoughDataError

if TYPE_CHECKING:
    from dq_core.storage.stores import Stores


def build_model_asset(asset: Asset | Monitor, **options: Unpack[Keywords]) -> dg.AssetsDefinition:
    """The asset ``<key>_model``. It trains on recent good batches, and promotes what passes the gate.

    Materialized alone, it always trains. In a run with the monitored asset, it trains only when the
    sensor would, so that a job of all assets does not replace the model with every batch.

    >>> orders = dg.AssetSpec("orders").with_io_manager_key("io_manager")
    >>> build_model_asset(orders).key
    AssetKey(['orders_model'])
    """
    monitor = Monitor.of(asset, options)

    @dg.asset(
        key=monitor.model_key,
        deps=[monitor.key],
        description=f"What the good rows of {monitor.key.to_user_string()} look like.",
        group_name=monitor.spec.group_name,
        kinds={"mlflow"},
        output_required=False,
        **monitor.step_arguments(monitor.options.mlflow_resource),
    )
    def model(context: dg.AssetExecutionContext) -> Iterator[Any]:
        from dq_assets.monitoring.connection import connect
        from dq_assets.monitoring.model_page import describe, training_details
        from dq_core.monitor.policy import Due

        table, tags = connect(monitor, context), context.run.tags
        registry = table.stores.registry
        due = Due(tags[CAUSE_TAG], tags.get(REASON_TAG, "")) if CAUSE_TAG in tags else None
        if refusal := table.refusal(table.state()):
            due = Due(None, refusal)
        elif internals.step_runs_with(context, monitor.key):
            due = table.training_due(state=table.catch_up())
        if due and due.cause is None:
            context.log.info(due.reason)
            if champion := registry.champion(monitor.name):
                yield dg.MaterializeResult(
                    metadata=describe(monitor, registry, champion, f"Kept. {due.reason}")
                )
            return

        parent_run_id = _mlflow_parent(monitor, context, table.stores)
        try:
            trained = table.train(
                due=due, tags={"dagster_run": context.run.run_id}, parent_run_id=parent_run_id
            )
        except NotEnoughDataError as error:
            if due is None:
                raise
            context.log.warning(f"{error} The next good batch brings another attempt.")
            return
        for batch, why in trained.left_out.items():
            context.log.warning(f"Left out {batch}. {why}")
        context.log.info(trained.summary)
        told = describe(monitor, registry, trained.version, trained.summary)
        yield dg.MaterializeResult(metadata=told | training_details(trained))

    return model


def _mlflow_parent(monitor: Monitor, context: dg.AssetExecutionContext, stores: "Stores") -> str | None:
    """The run that dagster-mlflow's resource has open."""
    key = monitor.options.mlflow_resource
    if key is None:
        return None
    mlflow = getattr(context.resources, key)
    if mlflow.get_tracking_uri() != stores.mlflow_uri:
        raise ConfigError(
            f"The resource {key!r} uses another MLflow than the checks of {monitor.name} would read. Give it "
            "mlflow_tracking_uri with .configured(...), or give DQResource the same mlflow_uri."
        )
    return str(mlflow.active_run().info.run_id)
