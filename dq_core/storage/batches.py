"""The batch log: each batch's verdicts, what people decided about it, and what models learned from it."""

import json
import uuid
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime
from typing import Any, Literal

import dq_core

ROW_CHECK = "row_anomalies"

Action = Literal["accept", "accept_change", "exclude"]


def _now() -> datetime:
    return datetime.now(UTC)


@dataclass(frozen=True)
class Batch:
    """One delivery of data. A partition that is written again is a new batch, with a new ``id``.

    ``series`` tags its metric history. Batches of one ``group``, such as a region, follow one another.
    If it is from a Dagster ``asset``, ``written`` is the timestamp of its materialization.
    """

    time: datetime
    partition: str = ""
    series: Mapping[str, str] = field(default_factory=dict)
    group: str = ""
    asset: str = ""
    written: float = 0.0
    id: str = field(default_factory=lambda: uuid.uuid4().hex)

    def __post_init__(self) -> None:
        if self.time.tzinfo is None:
            object.__setattr__(self, "time", self.time.replace(tzinfo=UTC))

    @property
    def label(self) -> str:
        return self.partition or f"{self.time:%Y-%m-%d %H:%M:%S}"

    def result_key(self, monitor: str) -> "dq_core.ResultKey":
        return dq_core.ResultKey(self.time, {**self.series, "dataset": monitor})


@dataclass(frozen=True)
class Check:
    """What the checks found in a batch, by check name, and what a person then decided.

    ``highest`` holds the top value of each column that might count up as a table grows, and
    ``grew_past`` the one of them that marked off this batch's new rows.
    """

    batch: Batch
    rows: int
    passed: Mapping[str, bool]
    model_version: int | None = None
    drifted: bool = False
    highest: Mapping[str, int | str] = field(default_factory=dict)
    grew_past: Mapping[str, int | str] = field(default_factory=dict)
    at: datetime = field(default_factory=_now)
    decision: Action | None = None
    decided_at: datetime | None = None

    @property
    def accepted(self) -> bool:
        return self.decision in ("accept", "accept_change")

    @property
    def failed(self) -> bool:
        return not all(self.passed.values())

    @property
    def good(self) -> bool:
        """Whether a model may learn from it."""
        return self.accepted or (self.decision is None and not self.failed)


@dataclass(frozen=True)
class Training:
    """An attempt to replace the champion, on the good batches of its day."""

    outcome: Literal["promoted", "rejected", "too few rows"]
    summary: str
    version: int | None
    batches: tuple[str, ...]
    groups: tuple[str, ...]
    rows: int
    at: datetime = field(default_factory=_now)


@dataclass(frozen=True)
class Ledger:
    """One monitor's log. ``batches`` are in time order, ``trainings`` in the order they ended."""

    batches: tuple[Check, ...]
    trainings: tuple[Training, ...]
    # The newest batch of each partition; the data of the others has been overwritten.
    current: Mapping[str, Check]

    def get(self, batch: Batch) -> Check | None:
        return next((check for check in reversed(self.batches) if check.batch.id == batch.id), None)

    def training_of(self, version: int) -> Training | None:
        return next((training for training in self.trainings if training.version == version), None)

    def failing(self, group: str, before: datetime | None = None) -> list[Check]:
        """A group's newest unbroken run of failed batches that nobody has reviewed, oldest first."""
        run: list[Check] = []
        for check in reversed(self.batches):
            batch = check.batch
            if batch.group != group or (before and batch.time >= before):
                continue
            if batch.partition and self.current[batch.partition] is not check:
                continue
            if not check.failed or check.decision:
                break
            run.append(check)
        return run[::-1]


class BatchLog:
    """Every monitor's records, as JSON in one append-only Delta table."""

    def __init__(self, location: str, storage_options: Mapping[str, str] | None = None) -> None:
        import pyarrow as pa  # not at the top: definitions import this module

        from dq_core.storage.delta import DeltaLog

        schema = pa.schema(dict.fromkeys(["monitor", "kind", "record"], pa.string()))
        self._log = DeltaLog(location, schema, storage_options)

    def record(self, monitor: str, checks: Iterable[Check]) -> None:
        """Verdicts replace the batch's earlier ones of the same check name."""
        self._append(monitor, "check", map(asdict, checks))

    def decide(
        self, monitor: str, batches: Iterable[Batch], action: Action, at: datetime | None = None
    ) -> None:
        at = at or _now()
        self._append(monitor, "decision", ({"id": batch.id, "action": action, "at": at} for batch in batches))

    def record_training(self, monitor: str, training: Training) -> None:
        self._append(monitor, "training", [asdict(training)])

    def read(self, monitor: str, asset: str | None = None) -> Ledger:
        """Given an ``asset``, without the batches that came from elsewhere."""
        from dq_core.storage.delta import literal

        rows = self._log.read(f"monitor = {literal(monitor)}", ["kind", "record"])
        checks: dict[str, Check] = {}
        trainings = []
        for kind, text in zip(rows["kind"].to_pylist(), rows["record"].to_pylist(), strict=True):
            record = json.loads(text)
            record["at"] = datetime.fromisoformat(record["at"])
            if kind == "check" and asset in (None, record["batch"]["asset"]):
                batch = Batch(**record["batch"] | {"time": datetime.fromisoformat(record["batch"]["time"])})
                checks[batch.id] = _merge(checks.get(batch.id), Check(**record | {"batch": batch}))
            elif kind == "decision" and record["id"] in checks:
                decided = replace(checks[record["id"]], decision=record["action"], decided_at=record["at"])
                checks[record["id"]] = decided
            elif kind == "training":
                lists = {"batches": tuple(record["batches"]), "groups": tuple(record["groups"])}
                trainings.append(Training(**record | lists))
        # The check of an older batch can end after that of the batch which replaced it.
        by_age = sorted(checks.values(), key=lambda check: check.batch.written)
        return Ledger(
            batches=tuple(sorted(by_age, key=lambda check: check.batch.time)),
            trainings=tuple(trainings),
            current={check.batch.partition: check for check in by_age},
        )

    def _append(self, monitor: str, kind: str, records: Iterable[Mapping[str, Any]]) -> None:
        texts = (json.dumps(record, default=datetime.isoformat) for record in records)
        self._log.append([{"monitor": monitor, "kind": kind, "record": text} for text in texts])


def _merge(earlier: Check | None, later: Check) -> Check:
    if earlier is None or earlier.rows != later.rows:  # other data: nothing said before holds
        return later
    scored = later if later.model_version is not None or earlier.model_version is None else earlier
    return replace(
        scored,
        passed={**earlier.passed, **later.passed},
        highest=later.highest or earlier.highest,
        decision=earlier.decision,
        decided_at=earlier.decided_at,
    )
