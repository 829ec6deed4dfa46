"""A sensor that tells the user's function of each incident."""

import os
from collections.abc import Callable, Sequence

import dagster as dg

from dq_assets.alerts.alert import Alert


def build_alert_sensor(
    notify: Callable[[Alert], object],
    *,
    on_resolved: Callable[[Alert], object] | None = None,
    monitors: Sequence[str] | None = None,
    warnings: bool = False,
    backfills: bool = False,
    dagster_url: str | None = None,
    name: str = "dq_alerts",
    minimum_interval_seconds: int = 30,
) -> dg.SensorDefinition:
    """A sensor, running by default, that calls ``notify`` when an incident opens, and again if it gets worse.

    Args:
        notify: If it raises, later ticks give it the same alert again until it does not.
        on_resolved: Is called once when an incident that was told of is resolved or accepted.
        monitors: The names of the monitors to tell of. By default, all in the Dagster instance.
        warnings: Also tell of checks that only warn.
        backfills: Also tell of faults that show only in backfills of old data.
        dagster_url: Where people reach Dagster's UI, for links. By default, ``$DQ_DAGSTER_URL``.

    >>> build_alert_sensor(lambda alert: print(alert.text)).name
    'dq_alerts'
    """

    @dg.sensor(
        name=name,
        description="Tells of each data-quality incident, once.",
        default_status=dg.DefaultSensorStatus.RUNNING,
        minimum_interval_seconds=minimum_interval_seconds,
    )
    def alerts(context: dg.SensorEvaluationContext) -> dg.SkipReason:
        from dq_assets.alerts.tick import Subscription, Tick

        url = dagster_url or os.environ.get("DQ_DAGSTER_URL", "")
        return Tick(Subscription(notify, on_resolved, monitors, warnings, backfills, url), context).run()

    return alerts
