"""Which earlier records a batch is compared with."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC
from functools import cached_property

import numpy as np
import pandas as pd

from dq_core.columns.roles import Role
from dq_core.metrics.keys import ResultKey, microseconds
from dq_core.metrics.ledger import Ledger, Ledgers, instant
from dq_core.metrics.shapes import earlier_metrics
from dq_core.metrics.shapes.bands import WINDOW
from dq_core.metrics.shapes.counts import Shape
from dq_core.metrics.shapes.log import SUB_DAILY_WINDOW, ShapeLog, Stored
from dq_core.metrics.shapes.record import NO_RECORD, RECORD, ROLES, ROWS, Holds, State, decoded, labels_of
from dq_core.metrics.strategies.calendar import Calendar

NEW_LEVEL_AFTER = 5  # batches in a row with a moderate change
DAY = 86_400
_NOTHING = Stored(NO_RECORD, 0)
_STATE = RECORD.fields["state"][1]  # type: ignore[index]


@dataclass
class Baseline:
    """Arrays have a row for each earlier batch, oldest first, and a column for each of ``names``.

    Attributes:
        usable: The records that passed or were accepted, and those of a change that has lasted.
        lasted: The latter.
        is_holiday: Of each batch, and last of the one being judged.
        clock: Their times on the wall clock, likewise.
    """

    names: list[str]
    times: np.ndarray
    stored: list[list[Stored]]
    records: np.ndarray
    usable: np.ndarray
    lasted: np.ndarray
    is_holiday: np.ndarray
    clock: np.ndarray
    spacing: float

    @cached_property
    def latest(self) -> dict[str, np.void]:
        """Each column's last usable record; one with values, if it has had any since it appeared."""
        found = {}
        for place, name in enumerate(self.names):
            rows = np.flatnonzero(self.usable[:, place])
            holds = self.records["holds"][rows, place]
            telling = rows[holds != Holds.NO_VALUES]
            if len(rows):
                found[name] = self.records[(telling if len(telling) else rows)[-1], place]
        return found

    def role(self, name: str, holds: Holds, suggested: Role) -> Role:
        """What most batches suggested, so that neither a small batch nor a fault changes it."""
        place = self.names.index(name)
        roles = self.records["role"][
            self.usable[:, place] & (self.records["holds"][:, place] == holds), place
        ]
        votes = Counter([*(ROLES[each] for each in roles.tolist()), suggested])
        del votes[Role.EMPTY]
        return votes.most_common(1)[0][0] if votes else Role.EMPTY

    def label(self, place: int, key: int) -> str | None:
        found = (labels_of(batch[place].shape).get(key) for batch in reversed(self.stored))
        return next((label for label in found if label is not None), None)

    @property
    def seasons(self) -> np.ndarray:
        """The day of the week for daily batches, and the hour for shorter ones."""
        hours = self.clock.astype("datetime64[h]").astype(np.int64)
        if not self.spacing < 1.5 * DAY:
            return 0 * hours
        return 1 + (hours // 24 % 7 if self.spacing > 0.75 * DAY else hours % 24)


def baseline(
    log: ShapeLog,
    ledgers: Ledgers,
    ledger: Ledger,
    key: ResultKey,
    columns: Sequence[str],
    watches: Callable[[str], bool],
    calendar: Calendar | None,
) -> Baseline:
    """``columns`` come first, then those that only earlier batches had, then whole rows."""
    now = microseconds(key.time)
    log.cover(ledger, key.time)
    start = int(ledger.start("", instant(key.time)).astype(np.int64))
    times = log.before(now)
    spacing = float(np.median(np.diff(times[-WINDOW:] + [now][len(times) > 1 :]))) / 1e6 if times else np.nan
    chosen = _window(times, now, spacing)
    known = dict.fromkeys(name for time in reversed(chosen) for name in log.batches[time])
    older = earlier_metrics.EarlierMetrics(ledger, key, times, watches)
    names = [*dict.fromkeys([*columns, *filter(watches, filter(None, known)), *older.watched]), ROWS]
    chosen = sorted({*chosen, *_before_failures(log, ledgers, key, names), *older.times})
    chosen = [time for time in chosen if time >= start]

    stored = [
        [batch.get(name, _NOTHING) for name in names]
        for batch in (log.batches.get(time, {}) for time in chosen)
    ]
    shape = len(chosen), len(names)
    records = decoded(each.shape for batch in stored for each in batch).reshape(shape)
    exists = np.array([[each is not _NOTHING for each in batch] for batch in stored], bool).reshape(shape)
    feedback = np.array([[each.feedback for each in batch] for batch in stored], "U7").reshape(shape)
    older.fill(np.array(chosen, np.int64), names, records, exists, feedback)
    decisions = ledgers.decisions(key.tags_text)
    for row, time in enumerate(chosen):
        if time in decisions:
            feedback[row] = (decisions[time] or "").removesuffix("_change")

    moments = np.array(chosen, "datetime64[us]")
    if ledger.has_own_restarts:
        exists &= moments[:, None] >= np.array(
            [ledger.start(Shape(name).id, instant(key.time)) for name in names]
        )
    clock = np.append(moments, instant(key.time))
    if key.time.tzinfo is not UTC:
        clock = pd.DatetimeIndex(clock, tz=UTC).tz_convert(key.time.tzinfo).tz_localize(None).to_numpy()
    is_holiday = calendar.includes(clock) if calendar else np.zeros(len(clock), bool)
    exists &= feedback != "exclude"
    lasted = _lasted(exists & (records["state"] == State.CHANGED) & (feedback == ""))
    usable = exists & ((records["state"] == State.PASSED) | (feedback == "accept") | lasted)
    spacing = spacing if times else older.spacing
    return Baseline(names, moments, stored, records, usable, lasted, is_holiday, clock, spacing)


def _window(times: list[int], now: int, spacing: float) -> list[int]:
    """The latest batches. Short ones also need this time of day on the days before, weekends included."""
    if not spacing < DAY / 4:
        return times[-WINDOW:]
    ages = (now - np.array(times[:-WINDOW])) / 1e6
    off_the_hour = np.abs((ages + DAY / 2) % DAY - DAY / 2) + DAY * (
        ages > SUB_DAILY_WINDOW[0] / np.timedelta64(1, "s")
    )
    nearest = np.argsort(off_the_hour, kind="stable")[:WINDOW]
    return [times[each] for each in np.sort(nearest[off_the_hour[nearest] < DAY])] + times[-WINDOW:]


def _before_failures(log: ShapeLog, ledgers: Ledgers, key: ResultKey, names: Sequence[str]) -> set[int]:
    """For a column that has long failed, the batches before. A fault must not outlive its baseline."""
    now, decisions, found = microseconds(key.time), ledgers.decisions(key.tags_text), set()

    def is_out(time: int, name: str) -> bool:
        stored = log.batches[time].get(name)
        if stored is None:
            return True
        feedback = (decisions[time] or "") if time in decisions else stored.feedback
        return feedback == "exclude" or (stored.shape[_STATE] == State.GROSS and not feedback)

    recent = log.before(now)[-WINDOW:]
    for name in names:
        is_failing = len(recent) == WINDOW and name in log.batches[recent[-1]] and is_out(recent[-1], name)
        if is_failing and sum(is_out(time, name) for time in recent) > WINDOW // 2:
            log.read(None)
            found.update([time for time in log.before(now) if not is_out(time, name)][-WINDOW:])
    return found


def _lasted(changed: np.ndarray) -> np.ndarray:
    """The records in a long enough run of changes."""
    lasted = np.zeros_like(changed)
    if changed.sum() >= NEW_LEVEL_AFTER and len(changed) >= NEW_LEVEL_AFTER:
        starts = np.lib.stride_tricks.sliding_window_view(changed, NEW_LEVEL_AFTER, axis=0).min(axis=2)
        for step in range(NEW_LEVEL_AFTER):
            lasted[step : step + len(starts)] |= starts
    return lasted
