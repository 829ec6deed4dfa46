"""The sensor that retrains."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from itertools import takewhile
from typing import Unpack

import dagster as dg

from dq_assets import internals
from dq_assets.factories.model import CAUSE_TAG, REASON_TAG
from dq_assets.monitor import Asset, Monitor
from dq_assets.options import Keywords

MONITOR_TAG = "dq/monitor"

_UNFINISHED = [dg.DagsterRunStatus[name] for name in ("QUEUED", "NOT_STARTED", "STARTING", "STARTED")]
_ABANDONED = timedelta(hours=6)  # a run whose process was killed stays "started"
_LONGEST_RETRY = timedelta(hours=6)


def build_retraining_sensor(asset: Asset | Monitor, **options: Unpack[Keywords]) -> dg.SensorDefinition:
    """A sensor, running by default, that materializes the model asset when there is cause to."""
    monitor = Monitor.of(asset, options)

    @dg.sensor(
        name=monitor.named("retraining"),
        description=f"Trains the first model of {monitor.name}, and a new one on drift, age or review.",
        asset_selection=[monitor.sibling("model")] if monitor.options.row_check else None,
        default_status=dg.DefaultSensorStatus.RUNNING,
        minimum_interval_seconds=monitor.options.sensor_seconds,
        required_resource_keys={monitor.resource_key},
    )
    def retraining(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        from dq_assets.monitoring.badges import corrections
        from dq_assets.monitoring.connection import connect

        now, table = datetime.now(UTC), connect(monitor, context)
        revision, state = table.stores.results.revision(), table.state()
        if not table.refusal(state):
            table.stores.registry.sync(monitor.name)
        if revision != context.cursor:
            internals.report(context.instance, corrections(monitor, table, state, context.instance))
            context.update_cursor(revision)
        if (decision := table.training_due(now, state)).cause is None:
            return dg.SkipReason(decision.reason)
        attempts = context.instance.get_run_records(dg.RunsFilter(tags={MONITOR_TAG: monitor.name}), limit=10)
        if wait := _run_under_way(monitor, context.instance, now) or _retry_pending(attempts, now):
            return dg.SkipReason(f"{decision.reason} {wait}")
        if (
            decision := table.training_due(now)
        ).cause is None:  # a training ended while the runs were being read
            return dg.SkipReason(decision.reason)
        context.log.info(decision.reason)
        # The key holds until its run exists, and then changes, so that a failed training is tried again.
        previous = attempts[0].dagster_run.run_id if attempts else "none"
        tags = {MONITOR_TAG: monitor.name, CAUSE_TAG: decision.cause, REASON_TAG: decision.reason}
        return dg.RunRequest(run_key=f"after {previous}", tags=tags)

    return retraining


def _run_under_way(monitor: Monitor, instance: dg.DagsterInstance, now: datetime) -> str | None:
    unfinished = dg.RunsFilter(statuses=_UNFINISHED, updated_after=now - _ABANDONED)
    for run in instance.get_runs(unfinished, limit=500):
        if internals.materializes(run, instance, monitor.sibling("model")):
            return f"Run {run.run_id[:8]} is already training."
        if internals.BACKFILL_TAG in run.tags and internals.materializes(run, instance, monitor.key):
            return f"Waiting for backfill {run.tags[internals.BACKFILL_TAG]}, to learn from all of it."
    return None


def _retry_pending(attempts: Sequence[dg.RunRecord], now: datetime) -> str | None:
    """Waits a minute after one failure, and twice as long after each further one."""
    failures = list(takewhile(lambda attempt: attempt.dagster_run.is_failure_or_canceled, attempts))
    if not failures:
        return None
    ended = failures[0].update_timestamp.replace(tzinfo=UTC)
    retry = ended + min(timedelta(minutes=2 ** (len(failures) - 1)), _LONGEST_RETRY)
    if now >= retry:
        return None
    return f"Training run {failures[0].dagster_run.run_id[:8]} failed; retrying at {retry:%H:%M:%S} UTC."
