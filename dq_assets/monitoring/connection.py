"""The ``TableMonitor`` behind a step or a tick."""

import os
from typing import Any

from dq_assets import internals
from dq_assets.monitor import Monitor
from dq_assets.monitoring.source import AssetSource
from dq_assets.personal import personal_columns
from dq_core.monitor.table_monitor import TableMonitor
from dq_core.storage.stores import Stores


def connect(
    monitor: Monitor, context: Any, source: AssetSource | None = None, stores: Stores | None = None
) -> TableMonitor:
    source, options = source or AssetSource(monitor, context), monitor.options
    run = getattr(context, "run", None)
    # An IO manager or dbt may describe the columns only when it writes them.
    latest = internals.latest_materialization(context.instance, monitor.key, "") if run else None
    if (
        latest
        and latest.asset_materialization
        and (tagged := personal_columns(latest.asset_materialization.metadata))
    ):
        options = options.model_copy(
            update={"personal_columns": [*(options.personal_columns or ()), *tagged]}
        )
    return TableMonitor.on(
        source,
        monitor.name,
        options,
        stores or monitor.stores(context),
        deployment=deployment_of(context.instance),
        # A branch must not become the owner by being the first to run.
        read_only=options.read_only or os.environ.get("DAGSTER_CLOUD_IS_BRANCH_DEPLOYMENT") == "1",
        run_id=run.run_id if run else "",
    )


def deployment_of(instance: Any) -> str:
    """Empty for an instance that ends with its process."""
    named = os.environ.get("DQ_DEPLOYMENT") or os.environ.get("DAGSTER_CLOUD_DEPLOYMENT_NAME")
    return named or internals.instance_id(instance)
