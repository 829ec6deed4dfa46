"""The stored history in the shape that checks need, kept up to date as batches are judged."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, Protocol

import numpy as np
import pyarrow as pa

from dq_core.metrics import records
from dq_core.metrics.keys import ResultKey, microseconds
from dq_core.metrics.records import Record

Decision = Literal["accept", "accept_change", "exclude"]
Decisions = Mapping[ResultKey, Decision | None]

POINT = np.dtype(
    [
        ("time", "datetime64[us]"),
        *((name, float) for name in ("value", "expected", "lower", "upper")),
        ("status", object),
        ("absent", bool),
        ("suggested", bool),
        ("accepted", bool),
        ("excluded", bool),
    ]
)
NO_POINTS = np.empty(0, POINT)
TICK = np.timedelta64(1, "us")  # the least step between two points
EARLIEST = np.datetime64(-(2**62), "us")


class Repository(Protocol):
    """What checks need of a repository."""

    def tag_sets(self) -> list[str]: ...

    def recent(self, tags: str, time: datetime, batches: int | None) -> tuple[pa.Table, bool]: ...

    def shapes(self, tags: str, after: datetime | None) -> pa.Table: ...

    def append(self, rows: Sequence[Record]) -> None: ...


@dataclass
class Track:
    """One analyzer's points in time order, by group and part."""

    series: dict[tuple[str, str], np.ndarray] = field(default_factory=dict)
    times: np.ndarray = field(default_factory=lambda: NO_POINTS["time"])

    def put(self, time: np.datetime64, rows: Iterable[Record]) -> None:
        """Make these the points at that time."""
        new = {(row["group"], row["part"]): row for row in rows}
        for name in (self.series.keys() if time in self.times else set()) | new.keys():
            points = self.series.get(name, NO_POINTS)
            start, stop = points["time"].searchsorted(time), points["time"].searchsorted(time, "right")
            point = NO_POINTS
            if row := new.get(name):
                numbers = [row.get(column) for column in ("value", "expected", "lower", "upper")]
                labels = row["status"] or "not_evaluated", row["absent"], row["kind"] == "suggested"
                marks = feedback(points[start:stop], row["value"])
                point = np.array([(time, *numbers, *labels, *marks)], POINT)
            self.series[name] = np.concatenate([points[:start], point, points[stop:]], dtype=POINT)
        self.times = np.union1d(self.times, [time])

    def between(self, name: tuple[str, str], start: np.datetime64, stop: np.datetime64) -> np.ndarray:
        """A series' points from ``start``, up to but without ``stop``."""
        points = self.series.get(name, NO_POINTS)
        return points[points["time"].searchsorted(start) : points["time"].searchsorted(stop)]

    def before(self, name: tuple[str, str], time: np.datetime64) -> np.ndarray:
        points = self.series.get(name, NO_POINTS)
        return points[: points["time"].searchsorted(time)]

    def usable_before(self, time: np.datetime64) -> int:
        """How many earlier batches can be part of a baseline."""
        whole = self.series.get(("", ""), NO_POINTS)
        useless = (whole["time"] < time) & (whole["excluded"] | np.isnan(whole["value"]))
        return int(self.times.searchsorted(time) - useless.sum())

    @classmethod
    def merge(cls, tracks: Sequence["Track"]) -> "Track":
        parts = defaultdict(list)
        for track in tracks:
            for name, points in track.series.items():
                parts[name].append(points)
        series = {name: np.concatenate(points) for name, points in parts.items()}
        return cls(
            {name: points[points["time"].argsort(kind="stable")] for name, points in series.items()},
            np.unique(np.concatenate([NO_POINTS["time"], *(track.times for track in tracks)])),
        )


class Ledger:
    """The history of one set of tags."""

    def __init__(self, rows: pa.Table, whole: bool) -> None:
        self.whole = whole
        self.tracks: defaultdict[str, Track] = defaultdict(Track)
        numbers, restarts = records.counting(rows)
        self._restarts = [(each["analyzer"], instant(each["dataset_date"])) for each in restarts]

        points = np.empty(len(numbers), POINT)
        points["time"] = numbers["dataset_date"].to_numpy()
        for name in ("value", "expected", "lower", "upper", "status", "absent"):
            points[name] = numbers[name].to_numpy()
        points["status"][points["status"] == ""] = "not_evaluated"
        points["suggested"] = numbers["kind"].to_numpy() == "suggested"
        marks = numbers["feedback"].to_numpy()
        points["accepted"], points["excluded"] = marks == "accept", marks == "exclude"
        series = records.codes(numbers, records.SERIES[1:])
        order = series.argsort(kind="stable")
        starts = np.flatnonzero(np.diff(series[order], prepend=-1))
        names = numbers.select(records.SERIES[1:]).take(order[starts]).to_pylist()
        for each, own in zip(names, np.split(points[order], starts)[1:], strict=True):
            self.tracks[each["analyzer"]].series[each["group"], each["part"]] = own
        for track in self.tracks.values():
            track.times = np.unique(np.concatenate([each["time"] for each in track.series.values()]))

    def add(self, rows: Sequence[Record]) -> None:
        runs = defaultdict(list)
        for row in rows:
            runs[row["analyzer"], microseconds(row["dataset_date"])].append(row)
        for (analyzer, time), run in runs.items():
            self.tracks[analyzer].put(np.datetime64(time, "us"), run)

    def decide(self, decisions: Mapping[np.datetime64, Decision | None]) -> None:
        """Put these in the place of the feedback stored for their times."""
        self._restarts = [(whose, at) for whose, at in self._restarts if at not in decisions]
        self._restarts += [("", at) for at, each in decisions.items() if each == "accept_change"]
        times = np.array(sorted(decisions), "datetime64[us]")
        excluded = np.array([decisions[at] == "exclude" for at in times], bool)
        accepted = np.array([decisions[at] is not None for at in times], bool) & ~excluded
        for track in self.tracks.values() if decisions else ():
            for points in track.series.values():
                places = times.searchsorted(points["time"]).clip(max=len(times) - 1)
                decided = times[places] == points["time"]
                points["accepted"][decided] = accepted[places[decided]]
                points["excluded"][decided] = excluded[places[decided]]

    @property
    def has_own_restarts(self) -> bool:
        """Whether any restart is of one analyzer only."""
        return any(whose for whose, _ in self._restarts)

    def start(self, analyzer: str, time: np.datetime64) -> np.datetime64:
        """The latest restart of the analyzer's baseline up to that time."""
        return max(
            (at for whose, at in self._restarts if whose in ("", analyzer) and at <= time), default=EARLIEST
        )


class Ledgers:
    """A repository's ledgers for the length of one call. Reads as little as it can, and writes once."""

    def __init__(self, repository: Repository, decisions: Decisions | None = None) -> None:
        self.repository = repository
        self._decisions: defaultdict[str, dict[int, Decision | None]] = defaultdict(dict)
        for key, decision in (decisions or {}).items():
            self._decisions[key.tags_text][microseconds(key.time)] = decision
        self._shapes: dict[ResultKey, dict[str, Record]] = {}
        self._ledgers: dict[str, tuple[Ledger, datetime, int | None]] = {}
        self._unsaved: dict[tuple[str, int, str], list[Record]] = {}
        self._tag_sets: list[str] | None = None

    def get(self, tags: str, time: datetime, batches: int | None) -> Ledger:
        """With at least that many batches before ``time``, or all that there are."""
        if tags in self._ledgers:
            ledger, read_for, read = self._ledgers[tags]
            if ledger.whole or (time >= read_for and batches is not None and batches <= (read or 0)):
                return ledger
            batches = None  # a third read would cost more than it saves
        ledger = Ledger(*self.repository.recent(tags, time, batches))
        ledger.add([row for (whose, _, _), rows in self._unsaved.items() if whose == tags for row in rows])
        ledger.decide({np.datetime64(at, "us"): each for at, each in self._decisions[tags].items()})
        self._ledgers[tags] = ledger, time, batches
        return ledger

    @contextmanager
    def afresh(self, key: ResultKey) -> Iterator[None]:
        """While a key is judged, the decision on it is set aside."""
        if microseconds(key.time) not in self._decisions[key.tags_text]:
            yield
            return
        decision = self._decisions[key.tags_text][microseconds(key.time)]
        self._decide(key, None)
        yield
        self._decide(key, decision)

    def _decide(self, key: ResultKey, decision: Decision | None) -> None:
        self._decisions[key.tags_text][microseconds(key.time)] = decision
        if key.tags_text in self._ledgers:
            self._ledgers[key.tags_text][0].decide({instant(key.time): decision})

    def tag_sets(self) -> list[str]:
        if self._tag_sets is None:
            self._tag_sets = self.repository.tag_sets()
        return sorted({*self._tag_sets, *self._ledgers})

    def add(self, rows: list[Record]) -> None:
        """The rows of one metric under one key."""
        tags = rows[0]["tags"]
        self._unsaved[tags, microseconds(rows[0]["dataset_date"]), rows[0]["analyzer"]] = rows
        if tags in self._ledgers:
            self._ledgers[tags][0].add(rows)

    def keep(self, key: ResultKey, shapes: Sequence[Record]) -> None:
        """Rows that are saved with the rest, but are no points of a track."""
        self._shapes.setdefault(key, {}).update((row["analyzer"], row) for row in shapes)

    def decisions(self, tags: str) -> dict[int, Decision | None]:
        """By their times, in microseconds."""
        return self._decisions[tags]

    def save(self) -> None:
        groups = [*self._unsaved.values(), *(rows.values() for rows in self._shapes.values())]
        self.repository.append([row for rows in groups for row in rows])


def instant(time: datetime) -> np.datetime64:
    return np.datetime64(microseconds(time), "us")


def feedback(stored: np.ndarray, value: float | None) -> tuple[bool, bool]:
    """Whether a value is accepted and whether it is excluded, given the point stored at its time, if any."""
    marks = (bool(stored["accepted"].any()), bool(stored["excluded"].any()))
    if any(marks) and records.same_value(stored["value"][0], np.nan if value is None else value):
        return marks
    return False, False
