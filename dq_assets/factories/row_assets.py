"""Optional assets of the scored, the valid and the quarantined rows."""

from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any, Unpack

import dagster as dg

from dq_assets import internals
from dq_assets.monitor import Asset, Monitor
from dq_assets.options import Keywords

_DESCRIPTIONS = {
    "scored": "Every row of {}, with its score and, if flagged, the reason.",
    "valid": "The rows of {} that the model does not flag.",
    "quarantined": "The rows of {} that the model flags, with the reason.",
}


def build_row_assets(asset: Asset | Monitor, **options: Unpack[Keywords]) -> dg.AssetsDefinition:
    """The assets ``<key>_scored``, ``_valid`` and ``_quarantined``, or those named in ``row_assets``.

    They have the monitored asset's partitions and IO manager. Before there is a model, every row is valid.

    >>> orders = dg.AssetSpec("orders").with_io_manager_key("io_manager")
    >>> build_row_assets(orders, row_assets=["valid"]).key
    AssetKey(['orders_valid'])
    """
    monitor = Monitor.of(asset, options)
    kinds = {monitor.sibling(kind): kind for kind in monitor.options.row_assets or _DESCRIPTIONS}
    # What database IO managers need to place a table and its partitions.
    placement = {
        key: value for key, value in monitor.spec.metadata.items() if key in ("schema", "partition_expr")
    }

    @dg.multi_asset(
        name=monitor.named("rows"),
        outs={
            kind: dg.AssetOut(
                key=key,
                dagster_type=internals.frame_type(monitor.asset, monitor.key),
                io_manager_key=monitor.location.io_manager_key,
                description=_DESCRIPTIONS[kind].format(monitor.key.to_user_string()),
                metadata=placement,
                group_name=monitor.spec.group_name,
                is_required=False,
            )
            for key, kind in kinds.items()
        },
        deps=[monitor.key],
        partitions_def=monitor.partitioning.definition,
        backfill_policy=monitor.asset.backfill_policy,
        can_subset=True,
        **monitor.step_arguments(),
    )
    def row_assets(context: dg.AssetExecutionContext) -> Iterator[Any]:
        from dq_assets.monitoring.connection import connect
        from dq_assets.monitoring.source import AssetSource
        from dq_core.monitor.split import split

        source = AssetSource(monitor, context)
        in_use = connect(monitor, context, source).model()
        metadata = {"model": in_use.version.uri if in_use else "No model yet, so no row is flagged."}
        with ExitStack() as loaded:
            frames = [loaded.enter_context(source.load(source.batch(each))) for each in source.of_run()]
            parts = split(frames, in_use.model if in_use else None, monitor.options)
            for key, kind in kinds.items():
                if key in context.selected_asset_keys:
                    yield dg.Output(parts[kind], kind, metadata=metadata)

    return row_assets
