"""An incident: failures with one cause, across checks, days and tables."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from dq_core.storage.batches import Level, utc_now

IncidentStatus = Literal["open", "acknowledged", "resolved", "accepted", "merged"]


@dataclass(frozen=True)
class Failure:
    """A failed batch of an incident, with the ``columns`` that are blamed in it."""

    monitor: str
    table: str
    label: str
    batch_id: str
    columns: tuple[str, ...]


@dataclass(frozen=True)
class Incident:
    """All but ``failures`` describe its origin: the most upstream table that shows it.

    Attributes:
        status: "merged" turned out to be part of another incident.
        monitor: The origin's. ``table`` is its asset key, or else this name again.
        summary: Of the first failure. It holds no row's values.
        slice: Where the faulty rows concentrate, such as ``origin = JFK``.
        began: The time of the first failed batch, whose label is ``first_batch``.
        share: The largest share of a batch's rows that it has concerned, if that is known.
        code_change: Like ``v1 to v2``, if the origin's code version changed with the first failure.
        old_data: Whether it shows only in backfills of the past.
        seen: When a check last saw it.
    """

    id: str
    status: IncidentStatus
    monitor: str
    table: str
    check_name: str
    level: Level
    summary: str
    columns: tuple[str, ...]
    slice: str
    began: datetime
    first_batch: str
    partition: str
    share: float
    code_change: str
    owners: tuple[str, ...]
    run_id: str
    review_job: str
    deployment: str
    old_data: bool
    seen: datetime
    failures: tuple[Failure, ...]
    note: str = ""
    author: str = ""
    at: datetime = field(default_factory=utc_now, compare=False)

    @property
    def is_open(self) -> bool:
        """Acknowledged ones are too."""
        return self.status in ("open", "acknowledged")

    @property
    def affected(self) -> tuple[str, ...]:
        """The other tables that show it."""
        return tuple(sorted({failure.table for failure in self.failures} - {self.table}))

    @property
    def description(self) -> str:
        """A few plain sentences."""
        sentences = [self.summary]
        if self.slice and self.slice not in self.summary:
            sentences.append(f"It concentrates where {self.slice}.")
        if self.code_change:
            sentences.append(
                f"The code version of {self.table} changed just before, from {self.code_change}."
            )
        if affected := self.affected:
            more = f" and {len(affected) - 10} more" if len(affected) > 10 else ""
            sentences.append(f"Also affected: {', '.join(affected[:10])}{more}.")
        return " ".join(sentences)
