"""Reading the batch log of format 1, whose records were JSON. The results table takes them over."""

import json
from collections.abc import Iterator, Mapping
from datetime import datetime

import pyarrow as pa

from dq_core.storage.batches import ROW_CHECK, Batch, BatchRecord, Outcome, Review, Status, Training
from dq_core.storage.delta import DeltaLog
from dq_core.storage.result_rows import Event

_SCHEMA = pa.schema(dict.fromkeys(["monitor", "kind", "record"], pa.string()))


class BatchLog:
    def __init__(self, location: str, storage_options: Mapping[str, str] | None) -> None:
        self._log = DeltaLog(location, _SCHEMA, storage_options)

    def is_empty(self) -> bool:
        return not len(self._log.read(columns=["kind"], ordered=False))

    def events(self) -> Iterator[tuple[str, Event]]:
        """Each event with its monitor, in the order written."""
        batches: dict[tuple[str, str], Batch] = {}
        for row in self._log.read().to_pylist():
            monitor, record = row["monitor"], json.loads(row["record"])
            at = record["at"] = datetime.fromisoformat(record["at"])
            if row["kind"] == "check":
                batch = Batch(**record["batch"] | {"time": datetime.fromisoformat(record["batch"]["time"])})
                batches[monitor, batch.id] = batch
                outcomes = {
                    name: _outcome(name, passed, record["model_version"])
                    for name, passed in record["passed"].items()
                }
                kept = {
                    name: record[name] for name in ("model_version", "drifted", "highest", "grew_past", "at")
                }
                yield monitor, BatchRecord(batch, record["rows"], outcomes, **kept)
            elif row["kind"] == "decision" and (monitor, record["id"]) in batches:
                yield monitor, Review(batches[monitor, record["id"]], record["action"], at=at)
            elif row["kind"] == "training":
                lists = {"batches": tuple(record["batches"]), "groups": tuple(record["groups"])}
                yield monitor, Training(**record | lists, as_of=at)


def _outcome(name: str, passed: bool, model_version: int | None) -> Outcome:
    unscored = name == ROW_CHECK and model_version is None
    status: Status = "failed" if not passed else "not_judged" if unscored else "passed"
    return Outcome(
        name, status, f"{status.replace('_', ' ').capitalize()}. An earlier release kept no details."
    )
