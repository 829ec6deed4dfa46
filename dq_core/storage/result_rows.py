"""The rows of the results table, to and from what they record."""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, fields, replace
from datetime import timedelta, timezone
from typing import Any

import pyarrow as pa

from dq_core.storage.batches import (
    Batch,
    BatchRecord,
    Cause,
    Claim,
    Mute,
    Outcome,
    Provenance,
    Review,
    State,
    Training,
    in_time_order,
)
from dq_core.storage.incidents import Failure, Incident

Row = dict[str, Any]
Event = BatchRecord | Review | Training | Claim | Mute | Incident

_TIME = pa.timestamp("us", "UTC")
_TEXTS = pa.list_(pa.string())


def _pairs(value: pa.DataType) -> pa.DataType:
    return pa.list_(pa.struct({"name": pa.string(), "value": value}))


SCHEMA = pa.schema(
    {
        "monitor": pa.string(),
        "kind": pa.string(),
        "at": _TIME,
        "migrated": pa.bool_(),
        "position": pa.int64(),  # within its commit
        # The batch that a row of the kinds batch, verdict or decision is about.
        "batch_id": pa.string(),
        "time": _TIME,
        "utc_offset": pa.int64(),
        "partition": pa.string(),
        "series": _pairs(pa.string()),
        "group": pa.string(),
        "asset": pa.string(),
        "written": pa.float64(),
        # batch
        "upstream": _TEXTS,
        "owners": _TEXTS,
        "code_version": pa.string(),
        "backfill": pa.bool_(),
        "review_job": pa.string(),
        "rows": pa.int64(),
        "model_version": pa.int64(),
        "drifted": pa.bool_(),
        "fingerprint": pa.string(),
        "schema": _pairs(pa.string()),
        "expected_schema": _pairs(pa.string()),
        "redacted": _TEXTS,
        "highest": _pairs(pa.string()),
        "grew_past": _pairs(pa.string()),
        "notes": _pairs(pa.string()),
        "run_id": pa.string(),
        # verdict
        "check_name": pa.string(),
        "status": pa.string(),
        "level": pa.string(),
        "summary": pa.string(),
        "causes": pa.list_(
            pa.struct({"columns": _TEXTS, "kind": pa.string(), "sentence": pa.string(), "rows": pa.int64()})
        ),
        "slice": pa.string(),
        "numbers": _pairs(pa.float64()),
        # decision
        "action": pa.string(),
        "note": pa.string(),
        "author": pa.string(),
        # training, with rows, model_version, status and summary
        "batches": _TEXTS,
        "groups": _TEXTS,
        "cause": pa.string(),
        "settings": pa.string(),
        "as_of": _TIME,
        # claim
        "deployment": pa.string(),
        "adopted": pa.bool_(),
        # mute, with check_name, note and author
        "column": pa.string(),
        "until": _TIME,
        # incident, with the columns above that have the names of its fields
        "id": pa.string(),
        "table": pa.string(),
        "columns": _TEXTS,
        "began": _TIME,
        "first_batch": pa.string(),
        "share": pa.float64(),
        "code_change": pa.string(),
        "old_data": pa.bool_(),
        "seen": _TIME,
        "failures": pa.list_(
            pa.struct(
                dict.fromkeys(["monitor", "table", "label", "batch_id"], pa.string()) | {"columns": _TEXTS}
            )
        ),
    }
)
_BATCH = ["batch_id", "time", "utc_offset", "partition", "series", "group", "asset", "written"]
_SCALARS = ["rows", "model_version", "drifted", "fingerprint", "run_id", "at"]
_PROVENANCE = [field.name for field in fields(Provenance)]
INCIDENT_COLUMNS = [field.name for field in fields(Incident)]
_COLUMNS = {
    "batch": [
        *_BATCH,
        *_SCALARS,
        *_PROVENANCE,
        "schema",
        "expected_schema",
        "redacted",
        "highest",
        "grew_past",
        "notes",
    ],
    "verdict": ["batch_id", "check_name", "status", "level", "summary", "slice", "causes", "numbers"],
    "decision": [*_BATCH, "action", "note", "author", "at"],
    "training": [
        "status",
        "summary",
        "model_version",
        "batches",
        "groups",
        "rows",
        "cause",
        "settings",
        "at",
        "as_of",
    ],
    "claim": [field.name for field in fields(Claim)],
    "mute": [field.name for field in fields(Mute)],
}


def to_rows(event: Event) -> Iterator[Row]:
    match event:
        case BatchRecord():
            about = _batch_row(event.batch) | {"at": event.at}
            yield {
                **about,
                **{name: getattr(event, name) for name in _SCALARS},
                **vars(event.batch.provenance),
                "kind": "batch",
                "schema": _listed(event.schema),
                "expected_schema": _listed(event.expected_schema),
                "redacted": list(event.redacted),
                "highest": _listed({name: json.dumps(mark) for name, mark in event.highest.items()}),
                "grew_past": _listed({name: json.dumps(mark) for name, mark in event.grew_past.items()}),
                "notes": _listed(event.notes),
            }
            for outcome in event.outcomes.values():
                yield {
                    **about,
                    **{name: getattr(outcome, name) for name in ("status", "level", "summary", "slice")},
                    "kind": "verdict",
                    "check_name": outcome.name,
                    "causes": [asdict(cause) for cause in outcome.causes],
                    "numbers": _listed(outcome.numbers),
                }
        case Review():
            yield vars(event) | _batch_row(event.batch) | {"kind": "decision"}
        case Training():
            yield vars(event) | {"kind": "training", "status": event.outcome, "model_version": event.version}
        case Claim():
            yield vars(event) | {"kind": "claim"}
        case Mute():
            yield vars(event) | {"kind": "mute"}
        case Incident():
            yield asdict(event) | {"kind": "incident"}


def to_incident(row: Row) -> Incident:
    failures = tuple(Failure(**_frozen(each)) for each in row["failures"])
    return Incident(**_frozen({name: row[name] for name in INCIDENT_COLUMNS}) | {"failures": failures})


def to_state(rows: pa.Table) -> State:
    """From one monitor's rows, in the order in which they were written."""
    kinds = rows["kind"].to_pylist()
    of_kind = {
        kind: iter(
            rows.select(columns).filter([each == kind for each in kinds] or pa.array([], "bool")).to_pylist()
        )
        for kind, columns in _COLUMNS.items()
    }
    records: dict[str, BatchRecord] = {}
    reviews: dict[str, Review] = {}
    trainings, claims, mutes = {}, [], {}
    for kind in kinds:
        row = next(of_kind[kind])
        if kind == "batch":
            record, earlier = _record(row), records.get(row["batch_id"])
            records[row["batch_id"]] = record = earlier.updated_by(record) if earlier else record
            if earlier and record.review is None:
                reviews.pop(row["batch_id"], None)
        elif kind == "verdict":
            outcomes: Any = records[row["batch_id"]].outcomes
            outcomes[row["check_name"]] = _outcome(row)
        elif kind == "decision":
            review = Review(_batch(row), row["action"], row["note"], row["author"], row["at"])
            reviews[review.batch.id] = review
            if review.batch.id in records:
                records[review.batch.id] = replace(records[review.batch.id], review=review)
        elif kind == "training":
            named = {"outcome": row.pop("status"), "version": row.pop("model_version")}
            trainings[row["at"]] = Training(**_frozen(row), **named)
        elif kind == "mute":
            mutes[row["column"], row["check_name"]] = Mute(**row)
        else:
            claims.append(Claim(**row))
    return State(
        in_time_order(list(records.values())),
        tuple(reviews.values()),
        tuple(trainings.values()),
        tuple(claims),
        tuple(mutes.values()),
    )


def _batch_row(batch: Batch) -> Row:
    offset = int((batch.time.utcoffset() or timedelta()).total_seconds())
    return vars(batch) | {"batch_id": batch.id, "utc_offset": offset, "series": _listed(batch.series)}


def _batch(row: Row) -> Batch:
    time = row["time"].astimezone(timezone(timedelta(seconds=row["utc_offset"])))
    plain = {name: row[name] for name in ("partition", "group", "asset", "written")}
    return Batch(time, series=_mapped(row["series"]), id=row["batch_id"], **plain)


def _record(row: Row) -> BatchRecord:
    return BatchRecord(
        batch=replace(
            _batch(row), provenance=Provenance(**_frozen({name: row[name] for name in _PROVENANCE}))
        ),
        schema=_mapped(row["schema"]),
        expected_schema=_mapped(row["expected_schema"]),
        redacted=tuple(row["redacted"]),
        highest={name: json.loads(mark) for name, mark in _mapped(row["highest"]).items()},
        grew_past={name: json.loads(mark) for name, mark in _mapped(row["grew_past"]).items()},
        notes=_mapped(row["notes"]),
        **{name: row[name] for name in _SCALARS},
    )


def _outcome(row: Row) -> Outcome:
    causes = tuple(Cause(**_frozen(cause)) for cause in row["causes"])
    return Outcome(
        row["check_name"],
        row["status"],
        row["summary"],
        causes,
        _mapped(row["numbers"]),
        row["level"],
        row["slice"],
    )


def _frozen(row: Row) -> Row:
    return {name: tuple(value) if isinstance(value, list) else value for name, value in row.items()}


def _listed(mapping: Mapping[str, Any]) -> list[Row]:
    return [{"name": name, "value": value} for name, value in mapping.items()]


def _mapped(pairs: Iterable[Row]) -> dict[str, Any]:
    return {pair["name"]: pair["value"] for pair in pairs}
