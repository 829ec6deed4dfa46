"""The Delta registry table: one row per model version, for those who query rather than click."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa

from dq_core.storage.delta import DeltaLog, literal

from .versions import ModelVersion

_SCHEMA = pa.schema(
    {
        "name": pa.string(),
        "version": pa.int64(),
        "is_champion": pa.bool_(),
        "created_at": pa.timestamp("us", "UTC"),
        "promoted_at": pa.timestamp("us", "UTC"),
        "detector": pa.string(),
        "training_rows": pa.int64(),
        "columns": pa.string(),
        "figures": pa.string(),
        "tags": pa.string(),
        "uri": pa.string(),
        "run_id": pa.string(),
        "source": pa.string(),
        "digest": pa.string(),
    }
)
_JSON_COLUMNS = ("columns", "figures", "tags")


class RegistryTable:
    def __init__(self, location: str, storage_options: Mapping[str, str] | None) -> None:
        self._log = DeltaLog(location, _SCHEMA, storage_options)

    def update(self, name: str, versions: Sequence[ModelVersion]) -> bool:
        """Make a name's rows say what ``versions`` say. False if they already did."""
        where = f"name = {literal(name)}"
        rows = [_row(version) for version in versions]
        if self._log.read(where).select(_SCHEMA.names).sort_by("version").to_pylist() == rows:
            return False
        self._log.replace(where, rows)
        return True


def _row(version: ModelVersion) -> dict[str, Any]:
    row = {column: getattr(version, column) for column in _SCHEMA.names}
    return row | {column: json.dumps(row[column], ensure_ascii=False) for column in _JSON_COLUMNS}
