"""What a monitor would have said of a table's past."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Unpack

from dq_core.engines import wrap
from dq_core.errors import DataError
from dq_core.metrics.keys import Time, as_datetime
from dq_core.monitor.incidents.tracker import Incidents
from dq_core.monitor.options import MonitorKeywords
from dq_core.monitor.report import BatchReport
from dq_core.monitor.table_monitor import TableMonitor
from dq_core.storage.incidents import Incident
from dq_core.storage.stores import NO_MLFLOW, Stores

_WARM_UP = 60  # periods before ``since`` that are checked, but not reported


@dataclass(frozen=True)
class Replay:
    """A report for each period, oldest first, and the incidents that would have been alerted."""

    reports: tuple[BatchReport, ...]
    incidents: tuple[Incident, ...]

    @property
    def failed(self) -> tuple[BatchReport, ...]:
        return tuple(report for report in self.reports if not report.passed)

    @property
    def summary(self) -> str:
        return (
            f"{len(self.failed):,} of {len(self.reports):,} batches would have failed, "
            f"giving {len(self.incidents):,} alert{'s' * (len(self.incidents) != 1)}."
        )


def replay(
    table: Any,
    date_column: str,
    *,
    since: Time | None = None,
    until: Time | None = None,
    on_report: Callable[[BatchReport], object] | None = None,
    **options: Unpack[MonitorKeywords],
) -> Replay:
    """Check and train on each period of a table in turn, in stores of its own that are then deleted.

    The periods are days, unless ``every`` says otherwise. Nobody reviews a failure, so a lasting change
    fails to the end. ``until`` is inclusive.

    >>> import pandas as pd
    >>> days = pd.date_range("2024-01-01", periods=10).repeat([50] * 9 + [2])
    >>> replay(pd.DataFrame({"day": days}), "day", row_check=False).summary
    '1 of 10 batches would have failed, giving 1 alert.'
    """
    every, timezone = options.pop("every", None) or "day", options.pop("timezone", "UTC")
    options["time_column"] = False  # each batch is one period already
    frame, first = wrap(table), None if since is None else as_datetime(since)
    starts = sorted(frame.overview(date_column, every, timezone).counts)
    stops = dict(zip(starts, [*starts[1:], None], strict=False))
    starts = [start for start in starts if until is None or start <= as_datetime(until)]
    warm_up = [start for start in starts if first and start < first]
    if len(warm_up) == len(starts):
        raise DataError(f"{date_column} has no times in that period. Check since and until.")

    def load(start: datetime) -> Any:
        return frame.between(date_column, start, stops[start])

    with tempfile.TemporaryDirectory() as home:
        stores = _stores_in(home)
        monitor, reports = TableMonitor("replay", stores=stores, loader=load, **options), []
        for start in starts[max(len(warm_up) - _WARM_UP, 0) :]:
            report = monitor.check(load(start), time=start)
            monitor.train_if_due(now=start)
            if not report.passed:  # a long replay outgrows the batches in which incidents are looked for
                Incidents(stores).update()
            if first is None or start >= first:
                reports.append(report)
                if on_report:
                    on_report(report)
        shown = {report.batch.id for report in reports}
        incidents = [
            each for each in Incidents(stores).update() if shown & {one.batch_id for one in each.failures}
        ]
    return Replay(tuple(reports), tuple(incidents))


def _stores_in(home: str) -> Stores:
    """Each is named, or the environment's settings would lead to the real ones."""
    places = ("registry_table", "metrics_table", "batches_table", "results_table", "models_location")
    located: dict[str, Any] = {name: f"{home}/{name}" for name in places}
    return Stores(home, NO_MLFLOW, **located)
