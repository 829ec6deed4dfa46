"""A sensor that tells the user's function of each failed check."""

import json
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Final

import dagster as dg

from dq_assets import internals

_ENDINGS: Final = (
    dg.DagsterEventType.RUN_SUCCESS,
    dg.DagsterEventType.RUN_FAILURE,
    dg.DagsterEventType.RUN_CANCELED,
)
_RUNS_A_TICK = 100
_TICK_SECONDS = 30  # Dagster ends a tick after 60, and its progress would be lost
_FIRST_LOOK_BACK_SECONDS = 3_600


@dataclass(frozen=True)
class Alert:
    """One failed check. ``summary`` is plain text, and can hold values from the data."""

    monitor: str
    asset_key: dg.AssetKey
    check_name: str
    partition: str | None
    severity: dg.AssetCheckSeverity
    summary: str
    run_id: str

    @property
    def text(self) -> str:
        where = f" [{self.partition}]" if self.partition else ""
        return f"{self.check_name} failed on {self.asset_key.to_user_string()}{where}: {self.summary}"


def build_alert_sensor(
    notify: Callable[[Alert], object],
    *,
    monitors: Sequence[str] | None = None,
    name: str = "dq_alerts",
    minimum_interval_seconds: int = 30,
) -> dg.SensorDefinition:
    """A sensor, running by default, that calls ``notify`` once for each failed check when its run ends.

    Args:
        notify: If it raises, the tick fails and the next one gives it the same alert again.
        monitors: The names of the monitors to tell of. By default, all in the Dagster instance.
    """

    @dg.sensor(
        name=name,
        description="Tells of each failed data-quality check.",
        default_status=dg.DefaultSensorStatus.RUNNING,
        minimum_interval_seconds=minimum_interval_seconds,
    )
    def alerts(context: dg.SensorEvaluationContext) -> dg.SkipReason:
        # The last run ending that is dealt with, and how many alerts of the next one are.
        cursor = json.loads(context.cursor or "{}")
        cursor.setdefault("since", time.time() - _FIRST_LOOK_BACK_SECONDS)
        deadline, sent = time.monotonic() + _TICK_SECONDS, 0
        for ending in _run_endings(context.instance, cursor.get("ending"), cursor["since"]):
            failures = [
                a for a in _alerts(context.instance, ending.run_id) if not monitors or a.monitor in monitors
            ]
            for alert in failures[cursor.get("sent", 0) :]:
                try:
                    notify(alert)
                except Exception as error:
                    if not sent:
                        raise
                    # A tick that fails keeps no cursor, and would send the earlier alerts again.
                    return dg.SkipReason(f"Sent {sent} alerts; the next raised {type(error).__name__}.")
                sent += 1
                cursor["sent"] = cursor.get("sent", 0) + 1
                context.update_cursor(json.dumps(cursor))
                if time.monotonic() > deadline:
                    return dg.SkipReason(f"Sent {sent} alerts; the rest follow in the next tick.")
            cursor |= {"ending": ending.storage_id, "sent": 0}
        context.update_cursor(json.dumps(cursor))
        return dg.SkipReason(f"Sent {sent} alerts." if sent else "No check has failed since the last tick.")

    return alerts


def _run_endings(instance: dg.DagsterInstance, after: int | None, since: float) -> list[dg.EventLogRecord]:
    # Check results are updated in place and keep their ids, so a cursor over them would miss late ones.
    endings: list[dg.EventLogRecord] = []
    for kind in _ENDINGS:
        which = dg.RunStatusChangeRecordsFilter(
            kind, after_storage_id=after, after_timestamp=since if after is None else None
        )
        endings += instance.fetch_run_status_changes(which, limit=_RUNS_A_TICK, ascending=True).records
    return sorted(endings, key=lambda ending: ending.storage_id)[:_RUNS_A_TICK]


def _alerts(instance: dg.DagsterInstance, run_id: str) -> Iterator[Alert]:
    # A step that was retried has told of a check twice; its last word counts.
    latest = {
        (each.asset_check_key, each.partition): each for each in internals.evaluations_of(instance, run_id)
    }
    for each in latest.values():
        if not each.passed and {"monitor", "summary"} <= each.metadata.keys():
            monitor, summary = each.metadata["monitor"].value, each.metadata["summary"].value
            yield Alert(
                monitor, each.asset_key, each.check_name, each.partition, each.severity, summary, run_id
            )
