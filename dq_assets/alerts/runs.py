"""What only Dagster's event log can tell: where monitors store their results, and that one could not."""

from collections.abc import Iterator
from typing import Any, Final

import dagster as dg

from dq_assets import internals
from dq_assets.alerts.alert import Alert, check_link

_ENDINGS: Final = (
    dg.DagsterEventType.RUN_SUCCESS,
    dg.DagsterEventType.RUN_FAILURE,
    dg.DagsterEventType.RUN_CANCELED,
)
_RUNS_A_TICK = 100


def ended_runs(instance: dg.DagsterInstance, places: dict[str, int], since: float) -> Iterator[str]:
    """The runs that ended after ``places``, which moves on as each is dealt with.

    Each kind of ending has its own place: one for all would miss a run that ends between the queries.
    """
    for kind in _ENDINGS:
        after = places.get(kind.name)
        which = dg.RunStatusChangeRecordsFilter(
            kind, after_storage_id=after, after_timestamp=since if after is None else None
        )
        for ending in instance.fetch_run_status_changes(which, limit=_RUNS_A_TICK, ascending=True).records:
            yield ending.run_id
            places[kind.name] = ending.storage_id


def monitors_results(instance: dg.DagsterInstance, run_id: str) -> list[Any]:
    # A step that was retried has told of a check twice; its last word counts.
    latest = {
        (each.asset_check_key, each.partition): each for each in internals.evaluations_of(instance, run_id)
    }
    return [
        each for each in latest.values() if {"monitor", "summary", "stored_batch"} <= each.metadata.keys()
    ]


def unstored_alert(evaluation: Any, run_id: str, dagster_url: str) -> Alert:
    return Alert(
        monitor=evaluation.metadata["monitor"].value,
        asset_key=evaluation.asset_key,
        check_name=evaluation.check_name,
        partition=evaluation.partition,
        severity=evaluation.severity,
        summary=evaluation.metadata["summary"].value,
        run_id=run_id,
        link=check_link(dagster_url, evaluation.asset_key, evaluation.check_name),
    )
