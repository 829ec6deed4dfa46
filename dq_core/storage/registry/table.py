"""The Delta registry table: one row for each model version. It says which version is in use."""

import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from dq_core.storage.delta import Condition, DeltaLog, Rows, among, where

from .versions import TICK, ModelVersion

_FORMAT = 2
_TIME = pa.timestamp("us", "UTC")
_SCHEMA = pa.schema(
    {
        "name": pa.string(),
        "version": pa.int64(),
        "is_champion": pa.bool_(),
        "created_at": _TIME,
        "promoted_at": _TIME,
        "detector": pa.string(),
        "training_rows": pa.int64(),
        "columns": pa.string(),
        "figures": pa.string(),
        "tags": pa.string(),
        "uri": pa.string(),
        "run_id": pa.string(),
        "source": pa.string(),
        "digest": pa.string(),
        # Since format 2.
        "rolled_back_at": _TIME,
        "pinned": pa.bool_(),
        "pruned_at": _TIME,
    }
)
_JSON_COLUMNS = ("columns", "figures", "tags")
_CHAMPION = where("is_champion", "=", True)


class Versions:
    """One model's rows at one moment, pruned ones too. Only the rows that are asked for are converted."""

    def __init__(self, rows: pa.Table) -> None:
        self._rows = rows

    @property
    def revision(self) -> str:
        """Changes whenever one of the rows does."""
        return pc.max(self._rows["write_id"]).as_py() or ""

    @property
    def champion(self) -> ModelVersion | None:
        return next(iter(_versions(self._rows.filter(self._rows["is_champion"]))), None)

    def all(self) -> list[ModelVersion]:
        return _versions(self._rows)

    def get(self, number: int) -> ModelVersion | None:
        return next(iter(_versions(self._rows.filter(pc.equal(self._rows["version"], number)))), None)

    def next_number(self) -> int:
        return (pc.max(self._rows["version"]).as_py() or 0) + 1

    def now(self) -> datetime:
        """Later than every promotion, whatever the clock of the machine that made it said."""
        now, latest = datetime.now(UTC), pc.max(self._rows["promoted_at"]).as_py()
        return max(now, latest.astimezone(UTC) + TICK) if latest else now


@dataclass(frozen=True)
class Update:
    """One commit: the rows before it, the versions that it wrote, and the revision after it."""

    before: Versions
    written: list[ModelVersion]
    revision: str


Change = Callable[[Versions], Iterable[ModelVersion]]


class RegistryTable:
    def __init__(self, location: str, storage_options: Mapping[str, str] | None) -> None:
        self._log = DeltaLog(location, _SCHEMA, storage_options, format_version=_FORMAT, key=["name"])
        self.location = self._log.location
        self.revision = self._log.revision

    def read(self, name: str) -> Versions:
        return Versions(self._log.read(_named(name)))

    def find(self, name: str, number: int | None) -> ModelVersion | None:
        """That version, or the champion."""
        which = _CHAMPION if number is None else where("version", "=", int(number))
        return next(iter(_versions(self._log.read(_named(name) & which))), None)

    def champions(self) -> list[ModelVersion]:
        return _versions(self._log.read(_CHAMPION))

    def revisions(self) -> dict[str, str]:
        """Each name's :attr:`Versions.revision`."""
        rows = self._log.read(columns=["name"])
        return dict(zip(rows["name"].to_pylist(), rows["write_id"].to_pylist(), strict=True))

    def digests_in_use(self) -> set[str]:
        rows = self._log.read(columns=["digest", "pruned_at"], ordered=False)
        return set(rows["digest"].filter(rows["pruned_at"].is_null()).to_pylist())

    def update(self, name: str, change: Change) -> Update:
        """Write the versions that ``change`` gives, in one commit, and only if nobody wrote meanwhile."""
        attempts = []

        def plan(rows: pa.Table) -> tuple[Condition | None, Rows]:
            before = Versions(rows)
            written = list({version.version: version for version in change(before)}.values())
            attempts.append((before, written))
            replaced = (
                _named(name) & among("version", [each.version for each in written]) if written else None
            )
            return replaced, [_row(version) for version in written]

        revision = self._log.update(_named(name), plan)
        before, written = attempts[-1]
        return Update(before, written, revision or before.revision)


def _named(name: str) -> Condition:
    return where("name", "=", name)


def _row(version: ModelVersion) -> dict[str, Any]:
    row = {column: getattr(version, column) for column in _SCHEMA.names}
    return row | {column: json.dumps(row[column], ensure_ascii=False) for column in _JSON_COLUMNS}


def _versions(rows: pa.Table) -> list[ModelVersion]:
    versions = []
    for row in rows.select(_SCHEMA.names).sort_by("version").to_pylist():
        row |= {column: json.loads(row[column]) for column in _JSON_COLUMNS}
        row |= {column: time.astimezone(UTC) for column, time in row.items() if isinstance(time, datetime)}
        # Format 1 recorded no pins, so any of its versions may be pinned somewhere.
        row |= {"columns": tuple(row["columns"]), "pinned": row["pinned"] is not False}
        versions.append(ModelVersion(**row))
    return versions
