"""A badge for a metric check, or for all the suggested ones."""

import math
from dataclasses import dataclass
from typing import Self

from dq_core.errors import StoreError
from dq_core.metrics.checks import Check
from dq_core.monitor.session import Subject
from dq_core.storage.batches import Cause, Level, Outcome, Status

_MOST_NUMBERS = 25
_MOST_CAUSES = 20


@dataclass(frozen=True)
class MetricBadge:
    name: str
    level: Level
    question: str = "Are this batch's metrics in line with their history?"

    @classmethod
    def of(cls, check: Check, default: Level) -> Self:
        return cls(check.name, check.level if check.level_given else default)

    def judge(self, subject: Subject) -> Outcome:
        result = next(check for check in subject.verification.checks if check.name == self.name)
        if not result.judged:
            self._require_history(subject)
        numbers: dict[str, float] = {}
        for verdict in [*result.failures[:_MOST_NUMBERS], *result.verdicts[:_MOST_NUMBERS]]:
            if verdict.value is not None and math.isfinite(verdict.value):
                numbers[verdict.title[:150]] = float(verdict.value)
        status: Status = "failed" if not result.passed else "passed" if result.judged else "not_judged"
        causes = tuple(Cause(**vars(finding)) for finding in result.causes[:_MOST_CAUSES])
        return Outcome(self.name, status, result.message, causes, numbers, details=(result,))

    def _require_history(self, subject: Subject) -> None:
        """Warming up is only for a monitor that is new, not for one whose history was lost."""
        session, adopted = subject.session, subject.session.state.adopted_at
        unsaved = {batch.id for batch in session.batches}
        measured = [
            record.batch.result_key(session.name)
            for record in subject.earlier
            if record.batch.id not in unsaved
            if record.batch.series == subject.batch.series and (adopted is None or record.at > adopted)
            if self.name in record.outcomes and record.outcomes[self.name].status != "error"
        ]
        if measured and measured[-1] not in session.stores.repository.keys(measured[-1].tags):
            raise StoreError(
                f"The metric history at {session.stores.metrics_table} lacks batches that {session.name} has "
                f"checked. Restore it, or go on without them: dq adopt --name {session.name}"
            )
