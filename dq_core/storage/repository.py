"""The history of metrics: what every repository does, and the one that lives in memory."""

import json
import os
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dq_core.metrics import records
from dq_core.metrics.analyzers.base import Analyzer
from dq_core.metrics.keys import ResultKey, Time, as_datetime, has_tags
from dq_core.metrics.measurement import Metric, checked
from dq_core.metrics.records import Record
from dq_core.metrics.shapes.listing import listed, with_shape
from dq_core.storage.deequ import DeequImport, read_deequ

_PLAIN = ["entity", "instance", "name", "value", "dataset_date"]
_DETAILS = [
    "metric",
    "analyzer",
    "group",
    "status",
    "expected",
    "lower",
    "upper",
    "message",
    "feedback",
    "tags",
]


@dataclass(frozen=True)
class Selection:
    """Which rows to read or delete. Both times are inclusive."""

    tags: Sequence[str] | None = None
    after: datetime | None = None
    before: datetime | None = None
    without: Sequence[str] = ()  # kinds


class MetricsRepository(ABC):
    """Metrics by key, with their verdicts and people's feedback."""

    @abstractmethod
    def _read(self, selection: Selection, columns: Sequence[str], ordered: bool = True) -> pa.Table:
        """If ``ordered``, the oldest write comes first and there is also a ``write_id`` column."""

    @abstractmethod
    def _append(self, rows: pa.Table) -> None: ...

    @abstractmethod
    def _delete(self, selection: Selection) -> int: ...

    def load(
        self,
        analyzers: Iterable[Analyzer] | None = None,
        *,
        tags: Mapping[str, str] | None = None,
        after: Time | None = None,
        before: Time | None = None,
        details: bool = False,
    ) -> pd.DataFrame:
        """The history in time order: entity, instance, name, value, dataset_date and a column per tag.

        Args:
            tags: Only the keys that have all of these.
            after: Inclusive, as is ``before``.
            details: Also the verdicts, the feedback, and the runs that gave no value.
        """
        first, last = (None if bound is None else as_datetime(bound) for bound in (after, before))
        selection = Selection(self._matching(tags), first, last)
        rows, _ = records.current(self._read(selection, records.SCHEMA.names))
        rows = listed(rows.astype(dict.fromkeys(rows.select_dtypes("category"), object)))
        if analyzers is not None:
            rows = rows[rows["analyzer"].isin([analyzer.id for analyzer in checked(analyzers)])]
        if not details:
            rows = rows[rows["has_value"] & ~rows["absent"]]
        rows = rows.sort_values(["dataset_date", *records.SERIES], ignore_index=True)
        table = rows[_PLAIN + (_DETAILS if details else ["group"] if rows["group"].any() else [])]
        tag_columns = pd.DataFrame([json.loads(text) for text in rows["tags"]], index=rows.index)
        clashes = {name: f"{name}_2" for name in table.columns}
        return pd.concat([table, tag_columns.rename(columns=clashes)], axis=1)

    def stored(self, tags: Sequence[str], after: datetime) -> pd.DataFrame:
        """The rows that count, in time order, with shapes still packed. Each of ``tags`` is JSON."""
        return records.current(self._read(Selection(tags, after), records.SCHEMA.names))[0]

    def keys(self, tags: Mapping[str, str] | None = None) -> list[ResultKey]:
        """Those that have all of these tags, in time order."""
        rows = self._read(Selection(self._matching(tags)), ["dataset_date", "tags", "kind"], ordered=False)
        rows = rows.filter(pc.field("kind").isin(records.NUMBER_KINDS)).to_pandas()
        found = set(zip(rows["dataset_date"], rows["tags"], strict=True))
        return [ResultKey(time, json.loads(text)) for time, text in sorted(found)]

    def save(self, key: ResultKey, metrics: Iterable[Metric]) -> None:
        """Store metrics without judging them. Each replaces its analyzer's numbers under that key."""
        latest = {metric.analyzer: metric for metric in metrics}.values()
        self.append([row for metric in latest for row in records.metric_records(key, metric)])

    def accept(self, key: ResultKey, analyzer: Analyzer | None = None) -> int:
        """Say that the key's values were right: they pass if run again, and so do later ones like them.

        Returns how many numbers that concerns. A re-run with other values is judged afresh.
        """
        return self._mark("accept", key, analyzer)

    def exclude(self, key: ResultKey, analyzer: Analyzer | None = None) -> int:
        """Keep the key's values out of every baseline, until a re-run stores others. Returns how many."""
        return self._mark("exclude", key, analyzer)

    def restart(self, key: ResultKey, analyzer: Analyzer | None = None) -> None:
        """From the key's time on, batches with its tags are not compared with any before that time."""
        self.append(
            [records.record(key, "restart", each) for each in (with_shape(analyzer) if analyzer else [""])]
        )

    def clear_feedback(self, key: ResultKey, analyzer: Analyzer | None = None) -> None:
        """Undo :meth:`accept`, :meth:`exclude` and :meth:`restart` for this key."""
        self.append(
            [records.record(key, "clear", each) for each in (with_shape(analyzer) if analyzer else [""])]
        )

    def prune(self, before: Time, tags: Mapping[str, str] | None = None) -> int:
        """Delete everything earlier than a time, and return the number of rows."""
        return self._delete(
            Selection(self._matching(tags), before=as_datetime(before) - timedelta(microseconds=1))
        )

    def import_deequ(
        self, path: str | os.PathLike[str], tags: Mapping[str, str] | None = None
    ) -> DeequImport:
        """Add the history in Deequ's JSON repository file, with ``tags`` on every key."""
        rows, summary = read_deequ(path, tags or {})
        self.append(rows)
        return summary

    def tag_sets(self) -> list[str]:
        """Every distinct set of tags, as JSON."""
        return sorted(self._read(Selection(), ["tags"], ordered=False)["tags"].unique().to_pylist())

    def recent(self, tags: str, time: datetime, batches: int | None) -> tuple[pa.Table, bool]:
        """The rows from that many batches before ``time`` onwards, and whether those are all the rows."""
        start = None
        if batches is not None:
            earlier = self._read(
                Selection([tags], before=time, without=["shape"]), ["dataset_date"], ordered=False
            )
            times = earlier["dataset_date"].unique().sort()
            start = times[-batches].as_py() if len(times) > batches else None
        return self._read(
            Selection([tags], after=start, without=["shape"]), records.FOR_CHECKS
        ), start is None

    def shapes(self, tags: str, after: datetime | None) -> pa.Table:
        """The shapes from a time on, and the feedback."""
        return self._read(Selection([tags], after, without=["metric", "suggested"]), records.FOR_SHAPES)

    def append(self, rows: Sequence[Record]) -> None:
        """Add rows in one write."""
        if rows:
            self._append(pa.Table.from_pylist(rows, records.SCHEMA))

    def _matching(self, tags: Mapping[str, str] | None) -> list[str] | None:
        return [text for text in self.tag_sets() if has_tags(text, tags)] if tags else None

    def _mark(self, kind: str, key: ResultKey, analyzer: Analyzer | None) -> int:
        rows, _ = records.current(
            self._read(Selection([key.tags_text], key.time, key.time), records.FOR_CHECKS)
        )
        marks = [
            records.record(key, kind, row.analyzer, group=row.group, part=row.part, value=row.value)
            for row in rows.itertuples()
            if analyzer is None or row.analyzer in with_shape(analyzer)
        ]
        self.append(marks)
        return len(marks)


class InMemoryRepository(MetricsRepository):
    """For tests and notebooks. It is gone when the process ends."""

    def __init__(self) -> None:
        self._rows = records.SCHEMA.append(pa.field("write_id", pa.int64())).empty_table()
        self._writes = 0
        self._lock = threading.Lock()

    def _read(self, selection: Selection, columns: Sequence[str], ordered: bool = True) -> pa.Table:
        rows = self._rows
        return rows.select([*columns, "write_id"]).filter(_selected(rows, selection))

    def _append(self, rows: pa.Table) -> None:
        with self._lock:
            self._writes += 1
            joined = pa.concat_tables(
                [self._rows, rows.append_column("write_id", pa.repeat(self._writes, len(rows)))]
            )
            self._rows = joined if self._writes % 16 else joined.combine_chunks()

    def _delete(self, selection: Selection) -> int:
        with self._lock:
            doomed = _selected(self._rows, selection)
            self._rows = self._rows.filter(~doomed)
        return int(doomed.sum())


def _selected(rows: pa.Table, selection: Selection) -> np.ndarray:
    chosen = np.ones(len(rows), bool)
    if selection.tags is not None:
        chosen &= pc.is_in(rows["tags"], pa.array(selection.tags, pa.string())).to_numpy()
    if selection.without:
        chosen &= ~pc.is_in(rows["kind"], pa.array(selection.without)).to_numpy()
    for bound, holds in ((selection.after, pc.greater_equal), (selection.before, pc.less_equal)):
        if bound is not None:
            chosen &= holds(rows["dataset_date"], pa.scalar(bound, rows["dataset_date"].type)).to_numpy()
    return chosen
