"""Reading a store's rows from one snapshot.

A scan by delta-rs costs milliseconds for each file, and a check makes several over the same few small files.
Files never change, so on a local disk those of the latest writes are decoded once and kept.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import DeltaTable

from .compaction import SMALL_FILE_BYTES, files_of
from .conditions import Condition, where


@dataclass(frozen=True)
class _Tail:
    """The ``rows`` of the writes after ``last_large``, the newest write in a file too large to keep."""

    snapshot: list[str]
    last_large: str | None
    files: dict[str, pa.Table]
    rows: pa.Table


def stored_columns(table: DeltaTable) -> set[str]:
    return {field.name for field in table.schema().fields}


class Scanner:
    """Columns that the stored table lacks read as null."""

    def __init__(self, location: str, schema: pa.Schema) -> None:
        self._location = location
        self._schema = schema
        self._tail = _Tail([], None, {}, schema.empty_table())

    def scan(self, table: DeltaTable, condition: Condition | None, names: Sequence[str]) -> pa.Table:
        tail = self._tail_of(table)
        if tail is None:
            return self._by_delta_rs(table, condition, names)
        rows = tail.rows.select(names)
        if condition and len(rows):
            rows = rows.filter(condition.mask(tail.rows))
        if tail.last_large is None:
            return rows
        earlier = where("write_id", "<=", tail.last_large)
        return pa.concat_tables(
            [self._by_delta_rs(table, earlier & condition if condition else earlier, names), rows]
        )

    def _by_delta_rs(self, table: DeltaTable, condition: Condition | None, names: Sequence[str]) -> pa.Table:
        stored = stored_columns(table)
        present = [name for name in names if name in stored] or ["write_id"]
        return self._conformed(pa.table(table.scan(present, condition.sql if condition else None)), names)

    def _tail_of(self, table: DeltaTable) -> _Tail | None:
        """None unless the files can be read as plain Parquet, which another engine may have changed."""
        if "://" in self._location or table.protocol().min_reader_version > 1:
            return None
        # Not the version: a copy that was restored from a backup can reach the same one.
        known, snapshot = self._tail, table.file_uris()
        if snapshot == known.snapshot:
            return known
        files = files_of(table)
        if not all(file["max.write_id"] for file in files):
            return None
        last_large = max(
            (file["max.write_id"] for file in files if file["size_bytes"] > SMALL_FILE_BYTES), default=None
        )
        paths = [file["path"] for file in files if file["max.write_id"] > (last_large or "")]
        kept = {path: known.files.get(path) or self._decoded(path) for path in paths}
        rows = pa.concat_tables([self._schema.empty_table(), *kept.values()]).combine_chunks()
        if last_large:
            rows = rows.filter(where("write_id", ">", last_large).mask(rows))
        self._tail = tail = _Tail(snapshot, last_large, kept, rows)
        return tail

    def _decoded(self, path: str) -> pa.Table:
        with pq.ParquetFile(Path(self._location, unquote(path))) as file:
            return self._conformed(file.read(use_threads=False), self._schema.names)

    def _conformed(self, rows: pa.Table, names: Sequence[str]) -> pa.Table:
        present = set(rows.column_names)
        columns = [rows[name] if name in present else pa.nulls(len(rows)) for name in names]
        return pa.table(columns, names=list(names)).cast(pa.schema(map(self._schema.field, names)))


# Shared within a process, where each monitor and each sensor tick makes stores of its own.
shared_scanner = lru_cache(maxsize=16)(Scanner)
