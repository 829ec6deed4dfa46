"""The results table: every monitor's batches, verdicts, decisions and trainings."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from dq_core.errors import ConfigError
from dq_core.storage.batch_log import BatchLog
from dq_core.storage.batches import State
from dq_core.storage.delta import Condition, DeltaLog, all_of, among, where
from dq_core.storage.incidents import Incident
from dq_core.storage.result_rows import INCIDENT_COLUMNS, SCHEMA, Event, to_incident, to_rows, to_state

RECENT_BATCHES = 1_000
_RECENT_TRAININGS = 100
_HEADS = ["monitor", "kind", "status"]
_NOT_OF_BATCHES = among("kind", ["batch", "verdict"], negated=True)

# Rows are only appended, so the last one written counts.
_VIEWS = """
CREATE VIEW decisions AS
    SELECT monitor, batch_id, time, "partition", action, note, author, "at"
    FROM results WHERE kind = 'decision'
    QUALIFY sequence = max(sequence) OVER (PARTITION BY monitor, batch_id) AND action <> 'withdraw';
CREATE VIEW decided AS
    SELECT results.*, d.action AS decision FROM results LEFT JOIN decisions d USING (monitor, batch_id)
    QUALIFY sequence = max(sequence) OVER (PARTITION BY monitor, batch_id, kind, check_name);
CREATE VIEW batches AS
    SELECT monitor, batch_id, time, "partition", "group", asset, "rows", model_version, "at", decision
    FROM decided WHERE kind = 'batch';
CREATE VIEW verdicts AS
    SELECT monitor, batch_id, time, "partition", check_name, status, level, summary, causes, "at", decision
    FROM decided WHERE kind = 'verdict';
CREATE VIEW trainings AS
    SELECT DISTINCT monitor, model_version, status, cause, summary, "rows", "at"
    FROM results WHERE kind = 'training';
CREATE VIEW incidents AS
    SELECT id, status, monitor, "table", check_name, level, summary, "columns", slice, began, seen,
        code_change, failures, note, author
    FROM results WHERE kind = 'incident' QUALIFY sequence = max(sequence) OVER (PARTITION BY id);
"""


class Results:
    """One typed, append-only Delta table. Get it from ``Stores().results``.

    A ``batch_log`` of format 1 is read as part of it, and copied into it by the first write.
    """

    def __init__(
        self, location: str, batch_log: str, storage_options: Mapping[str, str] | None = None
    ) -> None:
        self._log = DeltaLog(location, SCHEMA, storage_options, key=["monitor"])
        self._batch_log = BatchLog(batch_log, storage_options)

    def append(self, monitor: str, events: Iterable[Event]) -> None:
        """In one commit."""
        self._append(_table((monitor, event) for event in events))

    def _append(self, rows: pa.Table) -> None:
        if len(rows):
            self._log.append(pa.concat_tables([self._unmigrated, rows]))
            self._unmigrated = SCHEMA.empty_table()

    def read(
        self, monitor: str, batches: int | None = RECENT_BATCHES, until: datetime | None = None
    ) -> State:
        """A monitor's state, with about that many of its newest batches, up to a time."""
        return self.read_many([monitor], batches, until)[monitor]

    def read_many(
        self, monitors: Sequence[str], batches: int | None = RECENT_BATCHES, until: datetime | None = None
    ) -> dict[str, State]:
        """The same for several monitors, at the cost of one read."""
        if not monitors:
            return {}
        wanted = among("monitor", monitors) & where("kind", "<>", "incident")
        if until is not None:
            wanted &= _NOT_OF_BATCHES | where("time", "<=", until)
        if batches is not None:
            wanted = all_of([wanted, *self._recent(wanted, batches)])
        rows = self._in_order(self._unmigrated, wanted)
        return {name: to_state(rows.filter(pc.equal(rows["monitor"], name))) for name in monitors}

    def written_since(self, time: datetime | None, *, failed: bool = False) -> set[str]:
        """The monitors with a record from then on. With ``failed``, only failures and decisions count."""
        rows = self._log.read(where("at", ">=", time) if time else None, _HEADS, ordered=False)
        rows = pa.concat_tables([rows, self._unmigrated.select(_HEADS)]).filter(
            pc.field("kind") != "incident"
        )
        if failed:
            rows = rows.filter(
                pc.field("status").isin(["failed", "error"]) | (pc.field("kind") == "decision")
            )
        return set(rows["monitor"].unique().to_pylist())

    def incidents(self) -> list[Incident]:
        """As they were last stored, oldest first."""
        rows = self._log.read(where("kind", "=", "incident"), INCIDENT_COLUMNS)
        last = {name: place for place, name in enumerate(rows["id"].to_pylist())}
        return [to_incident(row) for row in rows.take(pa.array(last.values(), pa.int64())).to_pylist()]

    def save_incidents(self, incidents: Iterable[Incident]) -> None:
        self._append(_table((incident.monitor, incident) for incident in incidents))

    def revision(self) -> str:
        """Changes with every write."""
        return str(self._log.revision())

    def has_batch(self, monitor: str, batch_id: str) -> bool:
        wanted = where("monitor", "=", monitor) & where("batch_id", "=", batch_id)
        stored = self._log.read(wanted, ["kind"], ordered=False)
        return bool(len(stored)) or batch_id in self._unmigrated["batch_id"].to_pylist()

    def monitors(self) -> list[str]:
        names = [self._log.read(columns=["monitor"], ordered=False)["monitor"], self._unmigrated["monitor"]]
        return sorted({name for column in names for name in column.unique().to_pylist()})

    def sql(self, query: str) -> pa.Table:
        """Query the views batches, verdicts, decisions, trainings and incidents, in DuckDB's SQL.

        >>> from dq_core import Stores
        >>> Stores().results.sql("SELECT count(*) AS n FROM verdicts WHERE status = 'failed'").to_pylist()
        [{'n': 0}]
        """
        import duckdb

        rows = self._in_order(self._unmigrated, None)
        with duckdb.connect() as connection:
            connection.register(
                "results", rows.append_column("sequence", pa.array(range(len(rows)), pa.int64()))
            )
            connection.execute(_VIEWS)
            try:
                return connection.sql(query).to_arrow_table()
            except duckdb.Error as error:
                raise ConfigError(f"The query failed: {error}") from error

    def _recent(self, wanted: Condition, batches: int) -> Iterator[Condition]:
        """Further conditions, which leave out old batches and trainings without decoding them."""
        found = self._log.read(
            wanted & among("kind", ["batch", "training"]), ["monitor", "kind", "time", "at"], ordered=False
        )
        for kind, other_kinds, column, most in (
            ("batch", _NOT_OF_BATCHES, "time", batches),
            ("training", where("kind", "<>", "training"), "at", _RECENT_TRAININGS),
        ):
            of_kind = found.filter(pc.equal(found["kind"], kind))
            if len(of_kind) <= most:
                continue
            # Monitors with one schedule share a start, which keeps the condition short.
            starts = defaultdict(list)
            grouped = of_kind.group_by("monitor").aggregate([(column, "list")])
            for name, listed in zip(grouped["monitor"].to_pylist(), grouped[f"{column}_list"], strict=True):
                if len(times := listed.values) > most:
                    start = pc.min(times.take(pc.top_k_unstable(times, most))).as_py()
                    starts[start.replace(minute=0, second=0, microsecond=0)].append(name)
            for start, names in starts.items():
                yield other_kinds | among("monitor", names, negated=True) | where(column, ">=", start)

    def _in_order(self, unmigrated: pa.Table, wanted: Condition | None) -> pa.Table:
        # Two writers may both have migrated.
        order = [("migrated", "descending"), ("write_id", "ascending"), ("position", "ascending")]
        return pa.concat_tables([unmigrated, self._log.read(wanted).sort_by(order).select(SCHEMA.names)])

    @cached_property
    def _unmigrated(self) -> pa.Table:
        if self._batch_log.is_empty() or len(
            self._log.read(where("migrated", "=", True), ["kind"], ordered=False)
        ):
            return SCHEMA.empty_table()
        return _table(self._batch_log.events(), migrated=True)


def _table(events: Iterable[tuple[str, Event]], migrated: bool = False) -> pa.Table:
    rows = [row | {"monitor": name, "migrated": migrated} for name, event in events for row in to_rows(event)]
    return pa.Table.from_pylist([row | {"position": position} for position, row in enumerate(rows)], SCHEMA)
