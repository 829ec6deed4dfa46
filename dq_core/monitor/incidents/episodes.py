"""One fault in one table: the batches in a row that fail for it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from dq_core.monitor.loads import FRESHNESS_CHECK
from dq_core.storage.batches import ROW_CHECK, BatchRecord, Cause, Outcome, State

WHOLE_TABLE = ""  # stands among the columns for a fault that has none, such as a load of the wrong size
COULD_NOT_RUN = "could not run"


@dataclass(frozen=True)
class Symptom:
    record: BatchRecord
    outcome: Outcome
    cause: Cause

    @property
    def subjects(self) -> set[str]:
        return set(self.cause.columns or [WHOLE_TABLE])


@dataclass(eq=False)
class Episode:
    """``before`` is the last batch that did not show it, and ``after`` the first that no longer did."""

    monitor: str
    before: BatchRecord | None
    symptoms: list[Symptom] = field(default_factory=list)
    after: BatchRecord | None = None

    @property
    def first(self) -> BatchRecord:
        return self.symptoms[0].record

    @property
    def last(self) -> BatchRecord:
        return self.symptoms[-1].record

    @property
    def table(self) -> str:
        return self.first.batch.asset or self.monitor

    @property
    def subjects(self) -> set[str]:
        return {subject for symptom in self.symptoms for subject in symptom.subjects}

    @property
    def could_not_run(self) -> bool:
        return self.symptoms[0].cause.kind == COULD_NOT_RUN

    @property
    def only_late(self) -> bool:
        return all(symptom.outcome.name == FRESHNESS_CHECK for symptom in self.symptoms)

    @property
    def ongoing(self) -> bool:
        return self.after is None and not self.last.accepted

    @property
    def ended(self) -> float:
        return self.after.batch.written if self.after else math.inf


def episodes(monitor: str, state: State) -> list[Episode]:
    found: list[Episode] = []
    running: dict[str, list[Episode]] = {}
    previous: dict[str, BatchRecord] = {}
    for record in state.batches:
        if state.is_replaced(record):
            continue
        group, symptoms = record.batch.group, list(_symptoms(record))
        ongoing = running.get(group, [])
        for episode in ongoing:
            symptoms = _continued(episode, symptoms)
        shown = [episode for episode in ongoing if episode.last is record]
        # The row model also blames the neighbours of a faulty cell, so alone it starts no second episode.
        if shown and all(symptom.outcome.name == ROW_CHECK for symptom in symptoms):
            shown[0].symptoms += symptoms
        elif symptoms:
            shown.append(Episode(monitor, previous.get(group), symptoms))
            found.append(shown[-1])
        for episode in ongoing:
            if episode not in shown and _looked_again(episode, record):
                episode.after = record
        # What a person accepted is closed. If it fails again, that is news.
        still = [each for each in dict.fromkeys([*ongoing, *shown]) if each.ongoing]
        running[group], previous[group] = still, record
    return found


def _symptoms(record: BatchRecord) -> Iterator[Symptom]:
    """Faults first, then the checks that could not run."""
    for outcome in record.outcomes.values():
        if outcome.status == "failed":
            causes = outcome.causes or (Cause((), "failed", outcome.summary),)
            yield from (Symptom(record, outcome, cause) for cause in causes)
    for outcome in record.outcomes.values():
        if outcome.status == "error":
            yield Symptom(record, outcome, Cause((), COULD_NOT_RUN, outcome.summary))


def _continued(episode: Episode, symptoms: Sequence[Symptom]) -> list[Symptom]:
    """Add the symptoms that are this episode's, and return the rest."""
    if episode.only_late and not any(each.outcome.name == FRESHNESS_CHECK for each in symptoms):
        return list(symptoms)  # the load has come, and what is wrong with it is news
    subjects = episode.subjects
    own = [
        each
        for each in symptoms
        if each.subjects & subjects and (each.cause.kind == COULD_NOT_RUN) == episode.could_not_run
    ]
    # A wrong load upsets other columns on each day.
    if not episode.could_not_run and any(WHOLE_TABLE in each.subjects for each in own):
        own = list(symptoms)
    episode.symptoms += own
    return [each for each in symptoms if not any(each is taken for taken in own)]


def _looked_again(episode: Episode, record: BatchRecord) -> bool:
    """A batch that the failing checks did not judge says nothing of a repair."""
    failing = {symptom.outcome.name for symptom in episode.symptoms}
    judged = {name for name, outcome in record.outcomes.items() if outcome.status != "error"}
    return bool(failing & judged)
