"""What a monitor says of one batch."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from dq_core.storage.batches import Batch, BatchRecord, Cause, Outcome


class Outcomes(tuple[Outcome, ...]):
    """In the order of the badges. A check's name works as an index too."""

    def __getitem__(self, key: Any) -> Any:
        return {each.name: each for each in self}[key] if isinstance(key, str) else super().__getitem__(key)

    def __contains__(self, key: object) -> bool:
        return any(key in (each, each.name) for each in self)


@dataclass(frozen=True)
class BatchReport:
    """The verdict of every check that ran.

    Attributes:
        saved: Whether the batch was stored.
        notice: What else to know, such as that this batch starts the monitor.
        failed_before: The unreviewed batches that failed in a row up to this one, oldest first.
        store: The location of the results table.
    """

    monitor: str
    record: BatchRecord
    names: tuple[str, ...]
    saved: bool
    notice: str = ""
    failed_before: tuple[Batch, ...] = ()
    store: str = ""

    @property
    def batch(self) -> Batch:
        return self.record.batch

    @cached_property
    def checks(self) -> Outcomes:
        return Outcomes(map(self.record.outcome, self.names))

    @property
    def passed(self) -> bool:
        """Whether every check ran and none found a fault. Drift and an added column are no faults."""
        return all(check.passed for check in self.checks)

    @property
    def causes(self) -> tuple[Cause, ...]:
        return tuple(cause for check in self.checks if not check.passed for cause in check.causes)

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns at fault, most to blame first."""
        return tuple(dict.fromkeys(name for cause in self.causes for name in cause.columns))

    @property
    def errors(self) -> tuple[Exception, ...]:
        """Why checks could not run."""
        return tuple(check.error for check in self.checks if check.error)

    @property
    def verdict(self) -> str:
        """One of "failed", "accepted", "passed" and "not judged"."""
        statuses = {check.status for check in self.checks}
        if not self.passed:
            return "failed"
        return (
            "accepted" if "accepted" in statuses else "not judged" if statuses == {"not_judged"} else "passed"
        )

    @property
    def summary(self) -> str:
        """A few plain sentences, with no row's values."""
        told = [check for check in self.checks if not check.passed] or [
            check for check in self.checks if check.status != "passed"
        ]
        verb = {"accepted": "was accepted", "not judged": "was not judged"}.get(self.verdict, self.verdict)
        sentences = [
            f"{self.batch.label} {verb}.",
            *dict.fromkeys(check.summary for check in told),
            self.notice,
        ]
        return " ".join(filter(None, sentences))
