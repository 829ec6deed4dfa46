"""One table's batches through one method: each as published, and as dry runs with incidents."""

from collections.abc import Callable, Iterator, Mapping
from datetime import datetime
from itertools import cycle, islice
from typing import Any, NamedTuple

import pandas as pd

import dq_core as dq
from benchmarks.replay.baselines import WHOLE
from benchmarks.replay.incidents import Batch, Damaged
from benchmarks.replay.tables import Stream

UNTOUCHED, WARM_UP = "untouched", "warm-up"
_SEEN = 28  # earlier batches, from which an incident chooses its column


class Trial(NamedTuple):
    time: datetime
    kind: str
    rows: pd.DataFrame
    at_fault: set[str]

    @property
    def is_good(self) -> bool:
        return self.kind in (UNTOUCHED, WARM_UP)


# Gives nothing if a batch passes, else the columns at fault, worst first. It keeps those without an incident.
Method = Callable[[Trial], list[str]]


def monitor_in(stores: dq.Stores) -> Method:
    """With default settings. A good batch that fails is accepted, as the person on call would."""
    monitor = dq.TableMonitor("table", stores=stores)

    def blame(trial: Trial) -> list[str]:
        report = monitor.check(trial.rows, time=trial.time, save=trial.is_good)
        if trial.is_good:
            if not report.passed:
                monitor.accept(trial.time)
            monitor.train_if_due(now=trial.time)
        return [] if report.passed else [*report.columns, WHOLE]

    return blame


def as_method(baseline: Any) -> Method:
    def blame(trial: Trial) -> list[str]:
        blamed = baseline.blame(trial.rows) if trial.kind != WARM_UP else []
        if trial.is_good:
            baseline.learn(trial.rows)
        return blamed

    return blame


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
        yield Trial(time, UNTOUCHED if number >= warm_up else WARM_UP, rows, set())


def replay(method: Method, tried: list[Trial]) -> pd.DataFrame:
    lines = []
    for trial in tried:
        blamed = method(trial)
        if trial.kind != WARM_UP:
            is_right = blamed[0] in trial.at_fault if blamed and trial.at_fault else None
            lines.append((trial.time, trial.kind, bool(blamed), is_right))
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
