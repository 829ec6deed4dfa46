"""What the checks of a sliced table hand on, and what people's decisions mean for its periods.

A period is known by its label, the start on the table's wall clock, so labels sort as periods do.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING, Self
from zoneinfo import ZoneInfo

from dq_core.metrics.keys import ResultKey
from dq_core.monitor import notes
from dq_core.storage.batches import Action, BatchRecord, Review

if TYPE_CHECKING:
    from dq_core.engines.periods import Every

NOTE = "periods"
COUNTERS = "counters"  # the note of the digests of keys that count up


@dataclass(frozen=True)
class Progress:
    """The note. Times are Unix seconds.

    Attributes:
        is_sliced: False while the column is only a candidate.
        rows_move: Whether an updated row leaves its period for the newest.
        front: The newest period with rows, and ``finished`` the newest that is over.
        counts: The rows of each recent period when it was last judged.
        judged: The periods that the last verdict was about, and ``short`` those that still awaited rows.
        reported: For a period, the times of the first and the last batch whose verdict was about it.
        failed: When each period that stands as faulty was last found so.
        restart: The period before which the table's past is no baseline.
        sightings, profile: For ``Lateness``.
        totals: The fields of the last ``Totals`` that were right.
    """

    column: str = ""
    every: "Every" = "day"
    timezone: str = "UTC"
    is_sliced: bool = False
    rows_move: bool = False
    front: str = ""
    finished: str = ""
    counts: dict[str, int] = field(default_factory=dict)
    judged: list[str] = field(default_factory=list)
    short: list[str] = field(default_factory=list)
    reported: dict[str, list[float]] = field(default_factory=dict)
    failed: dict[str, float] = field(default_factory=dict)
    restart: str = ""
    sightings: dict[str, dict[str, int]] = field(default_factory=dict)
    profile: list[float] = field(default_factory=list)
    totals: dict[str, object] = field(default_factory=dict)

    @classmethod
    def latest(cls, records: Sequence[BatchRecord]) -> Self:
        return cls(**notes.latest(records, NOTE))

    @property
    def series(self) -> dict[str, str]:
        """Periods have a metric history apart from that of the whole table."""
        return {"period": self.every}

    def label(self, start: datetime) -> str:
        return start.replace(tzinfo=None).isoformat(" ", "minutes")[: None if self.every == "hour" else 10]

    def start(self, label: str) -> datetime:
        return datetime.fromisoformat(label).replace(tzinfo=ZoneInfo(self.timezone))

    def result_key(self, label: str, monitor: str) -> ResultKey:
        return ResultKey(self.start(label), {**self.series, "dataset": monitor})

    def periods_of(self, review: Review) -> list[str]:
        """A decision is about the periods that failed in its batch, or else about all that it judged."""
        time = review.batch.time.timestamp()
        judged = sorted(label for label, (first, last) in self.reported.items() if first <= time <= last)
        return [label for label in judged if label in self.failed] or judged

    def decisions(self, reviews: Sequence[Review], changes: Sequence[Review]) -> dict[str, Action]:
        """By period. ``changes`` are the reviews that start a lasting change."""
        decided: dict[str, Action] = {}
        for review in sorted(reviews, key=lambda review: review.at):
            for label in self.periods_of(review):
                is_latest = review.batch.time.timestamp() >= self.reported[label][1]
                if review.action == "withdraw":
                    decided.pop(label, None)
                elif is_latest or review.at.timestamp() > self.failed.get(label, 0):
                    decided[label] = "exclude" if review.action == "exclude" else "accept"
        starts = [self.restart, *(label for review in changes for label in self.periods_of(review)[:1])]
        return decided | dict.fromkeys(filter(None, starts), "accept_change")
