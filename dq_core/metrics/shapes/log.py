"""The stored shapes of one set of tags, with people's feedback."""

from bisect import bisect_left, insort
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import numpy as np

from dq_core.metrics import records
from dq_core.metrics.analyzers.counts import Size
from dq_core.metrics.keys import ResultKey, microseconds
from dq_core.metrics.ledger import Ledger, Ledgers, instant
from dq_core.metrics.records import Record
from dq_core.metrics.shapes.bands import WINDOW
from dq_core.metrics.shapes.record import LAYOUT

SUB_DAILY_WINDOW = np.timedelta64(15, "D"), 1500  # two weekends, if that is no more than so many batches
_SPARE = 10


class Stored(NamedTuple):
    shape: bytes
    checksum: float
    feedback: str = ""


class ShapeLog:
    """Reads only as far back as it is asked to. Times are in microseconds."""

    def __init__(self, ledgers: Ledgers, key: ResultKey) -> None:
        self._ledgers, self._tags = ledgers, key.tags_text
        self.batches: dict[int, dict[str, Stored]] = {}
        self._times: list[int] = []
        self._read_from = np.inf

    @property
    def is_whole(self) -> bool:
        return self._read_from == -np.inf

    def cover(self, ledger: Ledger, time: datetime) -> None:
        """Read the window before a time. Every batch has its size in the ledger."""
        times, now = ledger.tracks[Size().id].times, instant(time)
        stop = int(times.searchsorted(now))
        days, most = SUB_DAILY_WINDOW
        start = min(stop - WINDOW - _SPARE, max(int(times.searchsorted(now - days)), stop - most))
        self.read(int(times[start].astype(np.int64)) if start > 0 else None)

    def read(self, start: int | None) -> None:
        if (-np.inf if start is None else start) >= self._read_from:
            return
        after = None if start is None else datetime.fromtimestamp(0, UTC) + timedelta(microseconds=start)
        rows, _ = records.counting(self._ledgers.repository.shapes(self._tags, after))
        rows = rows.filter(rows["part"].to_numpy() == LAYOUT)
        times = rows["dataset_date"].to_numpy().astype(np.int64).tolist()
        columns = (rows[name].to_numpy().tolist() for name in ("instance", "shape", "value", "feedback"))
        for time, name, *stored in zip(times, *columns, strict=True):
            self.batches.setdefault(time, {}).setdefault(name, Stored(*stored))
        self._times, self._read_from = sorted(self.batches), -np.inf if start is None else start

    def before(self, time: int) -> list[int]:
        return self._times[: bisect_left(self._times, time)]

    def put(self, key: ResultKey, rows: Sequence[Record]) -> None:
        """Feedback is about the data that was stored, so it lapses with other data."""
        time = microseconds(key.time)
        if time not in self.batches:
            insort(self._times, time)
        batch = self.batches.setdefault(time, {})
        for row in rows:
            feedback = self.feedback(time, row["instance"], row["value"]) if row["instance"] in batch else ""
            batch[row["instance"]] = Stored(row["shape"], row["value"], feedback)
        self._ledgers.keep(key, rows)

    def feedback(self, time: int, name: str, checksum: float) -> str:
        stored = self.batches.get(time, {}).get(name)
        return (
            stored.feedback
            if stored and stored.feedback and records.same_value(stored.checksum, checksum)
            else ""
        )
