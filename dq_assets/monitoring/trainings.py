"""Whether a training that is due may start now."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from functools import cached_property
from itertools import takewhile

import dagster as dg

from dq_assets import internals
from dq_assets.monitor import CAUSE_TAG, MONITOR_TAG, REASON_TAG, Monitor
from dq_core.monitor.policy import Due

MOST_AT_ONCE = 4  # on its first day, a project has a training due for every table

_UNFINISHED = [dg.DagsterRunStatus[name] for name in ("QUEUED", "NOT_STARTED", "STARTING", "STARTED")]
_ABANDONED = timedelta(hours=6)  # a run whose process was killed stays "started"
_LONGEST_RETRY = timedelta(hours=6)


class Trainings:
    """The runs that one tick asks for."""

    def __init__(self, instance: dg.DagsterInstance, now: datetime, names: set[str]) -> None:
        self._instance, self._now, self._names = instance, now, names
        self._previous: dict[str, str] = {}
        self.requests: list[dg.RunRequest] = []

    @property
    def full(self) -> bool:
        running = [run for run in self._unfinished if run.tags.get(MONITOR_TAG) in self._names]
        return len(running) + len(self.requests) >= MOST_AT_ONCE

    def running(self, monitor: Monitor) -> list[dg.DagsterRun]:
        return internals.materializing(self._unfinished, self._instance, monitor.model_key)

    def obstacle(self, monitor: Monitor) -> str | None:
        for run in self.running(monitor):
            return f"Run {run.run_id[:8]} is already training."
        backfills = [run for run in self._unfinished if internals.BACKFILL_TAG in run.tags]
        for run in internals.materializing(backfills, self._instance, monitor.key):
            return f"Waiting for backfill {run.tags[internals.BACKFILL_TAG]}, to learn from all of it."
        if self.full:
            return f"Waiting for one of {MOST_AT_ONCE} other trainings to end."
        attempts = self._instance.get_run_records(dg.RunsFilter(tags={MONITOR_TAG: monitor.name}), limit=10)
        self._previous[monitor.name] = attempts[0].dagster_run.run_id if attempts else "none"
        return _retry_pending(attempts, self._now)

    def request(self, monitor: Monitor, due: Due) -> None:
        # The key holds until its run exists, and then changes, so that a failed training is tried again.
        self.requests.append(
            dg.RunRequest(
                run_key=f"{monitor.name} after {self._previous[monitor.name]}",
                asset_selection=[monitor.model_key],
                tags={MONITOR_TAG: monitor.name, CAUSE_TAG: str(due.cause), REASON_TAG: due.reason},
            )
        )

    @cached_property
    def _unfinished(self) -> Sequence[dg.DagsterRun]:
        which = dg.RunsFilter(statuses=_UNFINISHED, updated_after=self._now - _ABANDONED)
        return self._instance.get_runs(which, limit=500)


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
