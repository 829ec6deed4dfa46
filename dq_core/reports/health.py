"""One word for several checks, batches or days."""

from collections.abc import Iterable

from dq_core.storage.batches import ROW_CHECK, BatchRecord, Outcome

WORST_FIRST = ("failed", "error", "warned", "muted", "accepted", "not_judged", "partly_judged", "passed")
RED = ("failed", "error")

# The others pass from the second batch on, which says little about the data.
_LEARNING_CHECKS = (ROW_CHECK, "metrics")


def rank(verdict: str) -> int:
    return WORST_FIRST.index(verdict)


def worst(verdicts: Iterable[str]) -> str:
    return min(verdicts, key=rank, default="not_judged")


def worst_first(outcomes: Iterable[Outcome]) -> list[Outcome]:
    return sorted(outcomes, key=lambda each: rank(each.status))


def of_outcomes(outcomes: Iterable[Outcome]) -> str:
    """A batch has not passed while its rows or its metrics wait to be judged."""
    statuses = {each.name: each.status for each in outcomes}
    verdict = worst(status for status in statuses.values() if status != "not_judged")
    is_waiting = any(statuses.get(name) == "not_judged" for name in _LEARNING_CHECKS)
    return "partly_judged" if verdict == "passed" and is_waiting else verdict


def of_record(record: BatchRecord) -> str:
    return of_outcomes(map(record.outcome, record.outcomes))


def worded(verdict: str) -> str:
    return "could not run" if verdict == "error" else verdict.replace("_", " ")
