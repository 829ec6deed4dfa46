"""The batches that the next model may learn from."""

from dataclasses import dataclass

from dq_core.monitor.options import MOST_BATCHES, MonitorOptions
from dq_core.monitor.reviews import starts_of_changes
from dq_core.monitor.source import Source
from dq_core.rows.settings import MIN_ROWS
from dq_core.storage.batches import BatchRecord, State


@dataclass(frozen=True)
class Window:
    """The recent good batches whose data still exists, oldest first. ``full`` if no more would fit."""

    records: tuple[BatchRecord, ...]
    full: bool

    @classmethod
    def of(cls, state: State, source: Source, options: MonitorOptions) -> "Window":
        changed = {review.batch.group: review.batch.time for review in starts_of_changes(state)}
        good = [
            record
            for record in state.batches
            if record.good
            and record.rows
            and state.current[record.batch.partition] is record
            and source.holds(record.batch)
            and record.batch.time >= changed.get(record.batch.group, record.batch.time)
        ]
        if source.most_batches:  # each partition is always current, however long ago it was written
            return cls(tuple(good[-MOST_BATCHES:]), len(good) >= source.most_batches)
        size = options.window or source.window
        times = sorted({record.batch.time for record in good})[-size:]
        recent = [record for record in good if record.batch.time >= times[0]]
        whole_table = any(not record.batch.partition for record in recent)
        return cls(tuple(recent[-MOST_BATCHES:]), len(times) == size or whole_table)

    @property
    def ids(self) -> tuple[str, ...]:
        return tuple(record.batch.id for record in self.records)

    @property
    def groups(self) -> tuple[str, ...]:
        return tuple(sorted({record.batch.group for record in self.records}))

    @property
    def rows(self) -> int:
        return sum(record.rows or 0 for record in self.records)

    def shortage(self, min_rows: int, *, first_model: bool) -> str | None:
        """Why these are too few rows, if they are. A small table does not wait for rows it never has."""
        needed = min_rows if first_model and not self.full else MIN_ROWS
        if self.rows >= needed:
            return None
        return f"There are {self.rows:,} good rows to learn from, and training needs {needed:,}."
