"""A monitor's records taken together, and the questions that the workflow asks of them."""

from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property

from .records import Batch, BatchRecord, Claim, Mute, Review, Training


@dataclass(frozen=True)
class State:
    """One monitor's recent ``batches`` in time order, its trainings, and all that people decided."""

    batches: tuple[BatchRecord, ...] = ()
    reviews: tuple[Review, ...] = ()
    trainings: tuple[Training, ...] = ()
    claims: tuple[Claim, ...] = ()
    mutes: tuple[Mute, ...] = ()

    @cached_property
    def current(self) -> dict[str, BatchRecord]:
        """The newest batch of each partition. The data of the others has been overwritten."""
        # The check of an older batch can end after that of the batch which replaced it.
        by_age = sorted(self.batches, key=lambda record: record.batch.written)
        return {record.batch.partition: record for record in by_age}

    @property
    def owner(self) -> str:
        return self.claims[-1].deployment if self.claims else ""

    @property
    def adopted_at(self) -> datetime | None:
        return max((claim.at for claim in self.claims if claim.adopted), default=None)

    def get(self, batch_id: str) -> BatchRecord | None:
        return next((record for record in reversed(self.batches) if record.batch.id == batch_id), None)

    def training_of(self, version: int) -> Training | None:
        return next((each for each in reversed(self.trainings) if each.version == version), None)

    def is_replaced(self, record: BatchRecord) -> bool:
        """Whether its partition was written again. Each batch of an unpartitioned table stands."""
        return bool(record.batch.partition) and self.current[record.batch.partition] is not record

    def before(self, batch: Batch) -> list[BatchRecord]:
        """The earlier batches of its group that stand, oldest first."""
        return [
            record
            for record in self.batches
            if record.batch.group == batch.group and record.batch.time < batch.time
            if not self.is_replaced(record)
        ]

    def failing(self, group: str, before: datetime | None = None) -> list[BatchRecord]:
        """A group's newest unbroken run of failed batches that nobody has reviewed, oldest first."""
        run: list[BatchRecord] = []
        for record in reversed(self.batches):
            if record.batch.group != group or (before and record.batch.time >= before):
                continue
            if self.is_replaced(record) or record.rows is None:
                continue
            if not record.failed or record.decision:
                break
            run.append(record)
        return run[::-1]

    def with_record(self, record: BatchRecord) -> "State":
        others = [each for each in self.batches if each.batch.id != record.batch.id]
        return replace(self, batches=in_time_order([*others, record]))


def in_time_order(records: list[BatchRecord]) -> tuple[BatchRecord, ...]:
    return tuple(sorted(records, key=lambda record: (record.batch.time, record.batch.written)))
