"""What every badge is."""

from typing import Protocol

from dq_core.monitor.session import Subject
from dq_core.storage.batches import Level, Outcome


class Badge(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def question(self) -> str:
        """What it asks of a batch."""

    @property
    def level(self) -> Level:
        """How grave its failure is."""

    def judge(self, subject: Subject) -> Outcome:
        """Stores nothing. What it raises becomes a check that could not run."""
