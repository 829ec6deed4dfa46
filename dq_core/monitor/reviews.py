"""People's decisions: which batches they name, and what they mean for baselines and models."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any

from dq_core.errors import ConfigError
from dq_core.metrics.keys import ResultKey, Time, as_datetime
from dq_core.monitor.report import BatchReport
from dq_core.monitor.slicing.progress import Progress
from dq_core.storage.batches import Action, Batch, BatchRecord, Review, State

BatchName = Time | Batch | BatchReport


def named(state: State, monitor: str, name: BatchName) -> list[BatchRecord]:
    """By its id, its label or its time. A partition's label means its newest batch."""
    if isinstance(name, Batch | BatchReport):
        name = (name if isinstance(name, Batch) else name.batch).id
    if isinstance(name, str) and (record := state.get(name)):
        if state.is_replaced(record):
            raise ConfigError(
                f"{record.batch.label} has been written again since the batch that this decision names. "
                "Look at its newest result, and decide on that."
            )
        return [record]
    standing = [record for record in state.batches if not state.is_replaced(record)]
    found = [record for record in standing if record.batch.label == name][-1:]
    with suppress(ConfigError):
        time = as_datetime(name)
        found = found or [record for record in standing if record.batch.time == time]
    if not found:
        newest = ", ".join(record.batch.label for record in standing[-5:]) or "none"
        raise ConfigError(f"{monitor} has no checked batch {str(name)!r}. Its newest batches are: {newest}.")
    return found


def failing(state: State, monitor: str) -> list[BatchRecord]:
    groups = dict.fromkeys(record.batch.group for record in state.batches)
    found = [record for group in groups for record in state.failing(group)]
    if not found:
        raise ConfigError(
            f"The newest batch of {monitor} has no failure to review. Name the batches that you mean."
        )
    return found


def starts_of_changes(state: State) -> list[Review]:
    """Batches that were accepted together as a lasting change start it at the first of them."""
    firsts: dict[tuple[Any, datetime], Review] = {}
    for review in sorted(state.reviews, key=lambda review: review.batch.time):
        if review.action == "accept_change":
            firsts.setdefault((tuple(sorted(review.batch.series.items())), review.at), review)
    return list(firsts.values())


def period_decisions(state: State, progress: Progress) -> dict[str, Action]:
    """The decision that holds for each reviewed period of a sliced table."""
    newest = {record.batch.time: record.batch.id for record in state.batches}
    standing = [each for each in state.reviews if newest.get(each.batch.time, each.batch.id) == each.batch.id]
    return progress.decisions(standing, starts_of_changes(state))


def metric_decisions(monitor: str, state: State, judged: Sequence[Batch] = ()) -> dict[ResultKey, Any]:
    """The decision that holds at each reviewed point of the metric history, once ``judged`` are stored."""
    progress = Progress.latest(state.batches)
    decisions: dict[ResultKey, Any] = {
        progress.result_key(label, monitor): each for label, each in period_decisions(state, progress).items()
    }
    if not state.reviews:
        return decisions
    batches = [*(record.batch for record in sorted(state.batches, key=lambda record: record.at)), *judged]
    measured = {batch.result_key(monitor): batch.id for batch in batches}
    for review in state.reviews:
        key = review.batch.result_key(monitor)
        decisions.setdefault(key, None)
        if measured.get(key, review.batch.id) == review.batch.id and review.action != "withdraw":
            decisions[key] = "exclude" if review.action == "exclude" else "accept"
    return decisions | {
        review.batch.result_key(monitor): "accept_change" for review in starts_of_changes(state)
    }


def undone_versions(state: State, champion: int) -> set[int]:
    """Those that were the champion after this one, until a person went back to it."""
    promoted = (each.version for each in state.trainings if each.outcome == "promoted")
    return {version for version in promoted if version is not None and version > champion}


def undone_reviews(state: State, champion: int, since: datetime) -> list[Review]:
    """A rollback withdraws the acceptances that the undone models learned from, or they would return."""
    undone, kept = undone_versions(state, champion), state.training_of(champion)
    learned = {batch for each in state.trainings if each.version in undone for batch in each.batches}
    learned -= set(kept.batches if kept else ())
    return [
        Review(
            record.batch, "withdraw", f"The model that learned from it was rolled back to version {champion}."
        )
        for record in state.batches
        if record.batch.id in learned and record.accepted and record.review and record.review.at < since
    ]
