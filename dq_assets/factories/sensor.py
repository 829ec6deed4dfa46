"""The sensor that retrains, and keeps badges true between runs."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Unpack

import dagster as dg

from dq_assets.monitor import Asset, Monitor
from dq_assets.options import Keywords


def build_retraining_sensor(asset: Asset | Monitor, **options: Unpack[Keywords]) -> dg.SensorDefinition:
    """A sensor, running by default, that materializes the model asset when there is cause to.

    It also makes badges follow decisions, and fails ``freshness`` when a load does not come.

    >>> orders = dg.AssetSpec("orders").with_io_manager_key("io_manager")
    >>> build_retraining_sensor(orders, cron="0 3 * * 1").name
    'orders_retraining'
    """
    return retraining_sensor([Monitor.of(asset, options)], {})


def retraining_sensor(monitors: Sequence[Monitor], skipped: Mapping[str, str]) -> dg.SensorDefinition:
    subject = monitors[0].name if len(monitors) == 1 else f"{len(monitors)} tables"
    unwatched = "".join(f"\n- `{name}`: {reason}" for name, reason in skipped.items())

    @dg.sensor(
        name=monitors[0].shared("retraining"),
        description=f"Trains the models of {subject}, and tells when a load does not come."
        + (f"\n\nNot watched:\n{unwatched}" if skipped else ""),
        asset_selection=[each.model_key for each in monitors if each.options.row_check] or None,
        default_status=dg.DefaultSensorStatus.RUNNING,
        minimum_interval_seconds=min(each.options.sensor_seconds for each in monitors),
        required_resource_keys={each.resource_key for each in monitors},
    )
    def retraining(context: dg.SensorEvaluationContext) -> list[dg.RunRequest] | dg.SkipReason:
        from dq_assets.monitoring.tick import Tick

        return Tick(monitors, context, datetime.now(UTC)).run()

    return retraining
