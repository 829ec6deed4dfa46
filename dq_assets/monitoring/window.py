"""The batches that the next model may learn from."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from dq_assets.monitor import Monitor
from dq_assets.options import MOST_BATCHES
from dq_core.rows.settings import MIN_ROWS
from dq_core.storage.batches import Check, Ledger, Training


@dataclass(frozen=True)
class Window:
    """The recent good batches whose data still exists, oldest first. ``full`` if no more would fit."""

    checks: tuple[Check, ...]
    full: bool

    @classmethod
    def of(cls, monitor: Monitor, ledger: Ledger) -> "Window":
        partitioning = monitor.partitioning
        changed = {check.batch.group: check.batch.time for check in _first_of_each_change(ledger)}
        good = [
            check
            for check in ledger.batches
            if check.good
            and check.rows
            and ledger.current[check.batch.partition] is check
            and bool(check.batch.partition) == (partitioning.definition is not None)
            and check.batch.time >= changed.get(check.batch.group, check.batch.time)
        ]
        if partitioning.most_batches:  # each partition is always current, however long ago it was written
            return cls(tuple(good[-MOST_BATCHES:]), len(good) >= partitioning.most_batches)
        times = sorted({check.batch.time for check in good})[-monitor.window :]
        recent = [check for check in good if check.batch.time >= times[0]]
        return cls(tuple(recent[-MOST_BATCHES:]), len(times) == monitor.window)

    @property
    def ids(self) -> tuple[str, ...]:
        return tuple(check.batch.id for check in self.checks)

    @property
    def groups(self) -> tuple[str, ...]:
        return tuple(sorted({check.batch.group for check in self.checks}))

    @property
    def rows(self) -> int:
        return sum(check.rows for check in self.checks)

    def shortage(self, min_rows: int, *, first_model: bool) -> str | None:
        """Why these are too few rows, if they are. A small table does not wait for rows it never has."""
        needed = min_rows if first_model and not self.full else MIN_ROWS
        if self.rows >= needed:
            return None
        return f"There are {self.rows:,} good rows to learn from, and training needs {needed:,}."

    def attempt(self, outcome: Any, summary: str, version: int | None, at: datetime) -> Training:
        return Training(outcome, summary, version, self.ids, self.groups, self.rows, at)


def _first_of_each_change(ledger: Ledger) -> list[Check]:
    """Batches that were accepted together as a lasting change start it at the first of them."""
    firsts: dict[tuple[str, datetime | None], Check] = {}
    for check in ledger.batches:
        if check.decision == "accept_change":
            firsts.setdefault((check.batch.group, check.decided_at), check)
    return list(firsts.values())
