"""One table's batches through one method: each as published, and as dry runs with incidents."""

from collections.abc import Callable, Iterator, Mapping
from datetime import datetime
from itertools import cycle, islice
from typing import NamedTuple, Protocol

import pandas as pd

import dq_core as dq
from benchmarks.replay.baselines import WHOLE
from benchmarks.replay.incidents import Batch, Damaged
from benchmarks.replay.tables import Stream

UNTOUCHED = "untouched"
_SEEN = 28  # earlier batches, from which an incident chooses its column


class Trial(NamedTuple):
    time: datetime
    kind: str
    rows: pd.DataFrame
    at_fault: set[str]


class Method(Protocol):
    def blame(self, rows: pd.DataFrame, time: datetime) -> list[str]:
        """Nothing if the batch passes, else the columns at fault, worst first."""

    def learn(self, rows: pd.DataFrame, time: datetime) -> None: ...


class Monitor:
    """With default settings. A good batch that fails is accepted, as the person on call would."""

    def __init__(self, stores: dq.Stores) -> None:
        self._monitor = dq.TableMonitor("table", stores=stores)

    def blame(self, rows: pd.DataFrame, time: datetime) -> list[str]:
        report = self._monitor.check(rows, time=time, save=False)
        return [] if report.passed else [*report.columns, WHOLE]

    def learn(self, rows: pd.DataFrame, time: datetime) -> None:
        if not self._monitor.check(rows, time=time).passed:
            self._monitor.accept(time)
        self._monitor.train_if_due(now=time)


def trials(
    stream: Stream, incidents: Mapping[str, Callable[[Batch], Damaged]], warm_up: int, each: int
) -> Iterator[Trial]:
    """After the warm-up, the next incidents that apply come before each untouched batch."""
    kinds = cycle(incidents)
    for number, (time, rows) in enumerate(stream):
        if number >= warm_up:
            batch = Batch(rows, [earlier for _, earlier in stream[:number][-_SEEN:]], number)
            tried = ((kind, incidents[kind](batch)) for kind in islice(kinds, 50))
            yield from islice((Trial(time, kind, *found) for kind, found in tried if found), each)
        yield Trial(time, UNTOUCHED if number >= warm_up else "", rows, set())


def replay(method: Method, tried: list[Trial]) -> pd.DataFrame:
    lines = []
    for time, kind, rows, at_fault in tried:
        if kind:
            blamed = method.blame(rows, time)
            lines.append((time, kind, bool(blamed), blamed[0] in at_fault if blamed and at_fault else None))
        if kind in ("", UNTOUCHED):
            method.learn(rows, time)
    return pd.DataFrame(lines, columns=["time", "kind", "failed", "right"]).astype({"right": float})


def scores(lines: pd.DataFrame) -> dict[str, float]:
    """An incident counts only on a batch that passes untouched, so failing everything catches nothing."""
    untouched = lines[lines["kind"] == UNTOUCHED]
    damaged = lines[
        (lines["kind"] != UNTOUCHED) & lines["time"].isin(untouched["time"][~untouched["failed"]])
    ]
    return {
        "untouched batches passed": 1 - untouched["failed"].mean(),
        "incidents caught": damaged["failed"].mean(),
        "right column named first": damaged["right"].mean(),
    }
