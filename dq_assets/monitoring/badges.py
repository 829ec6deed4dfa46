"""Keeping Dagster's event log and the results table to one story."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

import dagster as dg

from dq_assets import internals
from dq_assets.monitor import Monitor
from dq_assets.monitoring import results
from dq_core.errors import StoreError
from dq_core.monitor.loads import FRESHNESS_CHECK
from dq_core.monitor.report import BatchReport
from dq_core.monitor.table_monitor import TableMonitor
from dq_core.storage.batches import BatchRecord, State

_MOST_RESULTS = 1_000  # of one check, that are read from the event log
_FORGIVEN = "The check could not run"  # how the first release began a result that it had not stored


def require_past(monitor: Monitor, table: TableMonitor, instance: dg.DagsterInstance, check: str) -> None:
    """Refuse a store that lacks what the event log saw stored. It would pass everything as warming up."""
    for evaluation, timestamp in internals.evaluations(
        instance, dg.AssetCheckKey(monitor.key, check), _MOST_RESULTS
    ):
        told = {name: value.value for name, value in evaluation.metadata.items()}
        unstored = told.get("stored_batch") == "" or str(told.get("summary")).startswith(_FORGIVEN)
        if told.get("monitor") != monitor.name or unstored:
            continue
        stored = table.stores.results
        if "stored_batch" in told and stored.has_batch(monitor.name, told["stored_batch"]):
            return
        state, when = stored.read(monitor.name, 1), datetime.fromtimestamp(timestamp, UTC)
        if (state.batches and "stored_batch" not in told) or (state.adopted_at and state.adopted_at > when):
            return
        raise StoreError(
            f"Dagster's event log shows a result of {monitor.name} from {when:%Y-%m-%d %H:%M} UTC that the "
            f"store at {table.stores.home} lacks, so the store has lost its past. Restore it, or set DQ_HOME "
            "to a place that lasts and that every run reaches, such as s3://bucket/dq. To go on without that "
            f"past, launch the review job with the action adopt, or run: dq adopt --name {monitor.name}"
        )


def corrections(
    monitor: Monitor, table: TableMonitor, state: State, instance: dg.DagsterInstance
) -> Iterator[Any]:
    """Evaluations that make each badge say what the store says, in the order in which to report them."""
    if table.refusal(state):
        return
    current = [record for record in state.batches if state.current[record.batch.partition] is record]
    own = [record for record in current if table.source.holds(record.batch)]
    for name in table.badges:
        if name == FRESHNESS_CHECK:
            yield from _freshness(monitor, state, instance)
            continue
        judged = [record for record in own if name in record.outcomes]
        if not judged:
            continue
        shown: dict[str, Any] = {}
        for evaluation, _ in internals.evaluations(
            instance, dg.AssetCheckKey(monitor.key, name), _MOST_RESULTS
        ):
            shown.setdefault(evaluation.partition or "", evaluation)
        wrong = [record for record in judged if _disagrees(record, name, shown.get(record.batch.partition))]
        # An asset's Overview shows the result reported last, which must not hide the newest failure.
        newest, last = judged[-1], wrong[-1].batch.partition if wrong else next(iter(shown), None)
        if last not in (None, newest.batch.partition) and not newest.outcome(name).passed:
            wrong.append(newest)
        for record in wrong:
            yield _evaluation(monitor, state, record, name, shown.get(record.batch.partition), instance)


def _freshness(monitor: Monitor, state: State, instance: dg.DagsterInstance) -> Iterator[Any]:
    """Its one badge shows the newest word on the table, which may be that of a load that did not come."""
    record = next((each for each in reversed(state.batches) if FRESHNESS_CHECK in each.outcomes), None)
    if record is None:
        return
    key, green = (
        dg.AssetCheckKey(monitor.key, FRESHNESS_CHECK),
        results.shows_green(record.outcome(FRESHNESS_CHECK)),
    )
    shown, _ = next(internals.evaluations(instance, key, 1), (None, 0))
    batch = shown.metadata["stored_batch"].value if shown and "stored_batch" in shown.metadata else None
    if batch == "":  # the check could not run, which the store cannot know
        return
    if (shown.passed if shown else True) != green or (not green and batch != record.batch.id):
        yield _evaluation(monitor, state, record, FRESHNESS_CHECK, None, instance)


def _disagrees(record: BatchRecord, name: str, shown: Any) -> bool:
    green = results.shows_green(record.outcome(name))
    if shown is None:  # a training judged it, or it is older than the results that were read
        return not green
    batch = shown.metadata.get("stored_batch")
    return shown.passed != green and (batch is None or batch.value == record.batch.id)


def _evaluation(
    monitor: Monitor, state: State, record: BatchRecord, name: str, shown: Any, instance: dg.DagsterInstance
) -> Any:
    failing = tuple(each.batch for each in state.failing(record.batch.group, before=record.batch.time))
    report = BatchReport(monitor.name, record, (name,), saved=True, failed_before=failing)
    result = results.result(monitor, record.outcome(name), report)
    if shown and results.DETAILS in shown.metadata:  # which the store does not keep
        result = result.with_metadata({**result.metadata, results.DETAILS: shown.metadata[results.DETAILS]})
    spec = monitor.check_spec(name)
    partition = record.batch.partition if spec.partitions_def else ""
    materialization = internals.latest_materialization(instance, monitor.key, partition)
    return internals.evaluation(spec, result, partition or None, materialization)
