"""The batches that the next model may learn from."""

from dataclasses import dataclass, replace
from itertools import accumulate

from dq_core.monitor.options import MOST_BATCHES, MonitorOptions
from dq_core.monitor.reviews import period_decisions, starts_of_changes
from dq_core.monitor.slicing.progress import Progress
from dq_core.monitor.source import Source
from dq_core.rows.settings import MIN_ROWS
from dq_core.storage.batches import BatchRecord, State

_LEAST_CHANGED = 7  # periods


@dataclass(frozen=True)
class Window:
    """The recent good batches whose data still exists, oldest first. ``full`` if no more would fit.

    A sliced table's newest batch holds all its past. Then these are its good ``periods``.
    """

    records: tuple[BatchRecord, ...]
    full: bool
    periods: tuple[str, ...] = ()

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
        if good and (progress := Progress.latest(good[-1:])).is_sliced:
            return cls((good[-1],), True, _good_periods(state, progress, options))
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
        if (progress := Progress.latest(self.records[-1:])).is_sliced:
            return sum(progress.counts[label] for label in self.periods)
        return sum(record.rows or 0 for record in self.records)

    def shortage(self, min_rows: int, *, first_model: bool) -> str | None:
        """Why these are too few rows, if they are. A small table does not wait for rows it never has."""
        needed = min_rows if first_model and not self.full else MIN_ROWS
        if self.rows >= needed:
            return None
        return f"There are {self.rows:,} good rows to learn from, and training needs {needed:,}."


def _good_periods(state: State, progress: Progress, options: MonitorOptions) -> tuple[str, ...]:
    """A history restarts by itself where updates change the past. Only its last periods are like new ones."""
    decided = period_decisions(state, replace(progress, restart=""))
    changed = max((label for label, action in decided.items() if action == "accept_change"), default="")
    good = [
        label
        for label in sorted(progress.counts)
        if label >= changed and decided.get(label) != "exclude"
        if label in decided or label not in progress.failed
    ]
    most = options.window or len(good)
    if progress.restart and not options.window:
        newest_rows = accumulate(progress.counts[label] for label in reversed(good))
        most = max(_LEAST_CHANGED, 1 + sum(rows < options.min_rows for rows in newest_rows))
    return tuple(good[-most:])
