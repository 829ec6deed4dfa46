"""A Delta table that many processes can share. Every store's table is one of these."""

import logging
import os
import time
import uuid
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import pyarrow as pa
import tenacity
from deltalake import (
    CommitProperties,
    DeltaTable,
    PostCommitHookProperties,
    Schema,
    WriterProperties,
    write_deltalake,
)
from deltalake.exceptions import CommitFailedError, TableNotFoundError

from dq_core.errors import StoreError

from .access import explained, options_for, refuse_unsupported
from .compaction import files_to_compact
from .conditions import Condition, where
from .scanning import shared_scanner, stored_columns

Rows: TypeAlias = pa.Table | Sequence[Mapping[str, Any]]
_Plan: TypeAlias = Callable[[DeltaTable | None], tuple[Condition | None, Rows]]

_FORMAT_PROPERTY = "dq.format"
_RETENTIONS = ("delta.logRetentionDuration", "delta.deletedFileRetentionDuration")
_PROPERTIES = {
    # How long a reader may hold a snapshot. Every read lists the log and replays its removals, so not days.
    **dict.fromkeys(_RETENTIONS, "interval 2 hours"),
    "delta.dataSkippingNumIndexedCols": "-1",  # compaction needs the range of write_id, the last column
}
_FIRST_RETENTION = "interval 20 seconds"  # tables that still have it get the one above
_COMMIT = CommitProperties(max_commit_retries=100)
_COMMIT_IF_UNCHANGED = CommitProperties(max_commit_retries=0)
_NO_CHECKPOINT = PostCommitHookProperties(create_checkpoint=False, cleanup_expired_logs=False)
# A read of one key decodes a row group or two of each file, and skips the others by their statistics.
_FILES = WriterProperties(compression="ZSTD", max_row_group_size=8192)
_STALLED_SECONDS = 3600  # well within the retention

_logger = logging.getLogger(__name__)
_retry_races = tenacity.retry(
    retry=tenacity.retry_if_exception_type(CommitFailedError),
    wait=tenacity.wait_random_exponential(multiplier=0.05, max=2),
    stop=tenacity.stop_after_attempt(40),
    reraise=True,
)


class DeltaLog:
    """Writers that append never conflict; readers let the last row win.

    Each row carries a ``write_id``. It starts with the table version that its writer saw, so a write
    sorts after every write that had finished before it began, whatever the machines' clocks say.
    The rows of one write have no order.

    Args:
        format_version: A table of a newer format is refused. One of an older format reads as if the
            columns that it lacks were null, and gains them and this format with the next write.
        key: The columns that reads filter by. Files are sorted by them, so that such reads stay quick.
    """

    def __init__(
        self,
        location: str | os.PathLike[str],
        schema: pa.Schema,
        storage_options: Mapping[str, str] | None = None,
        *,
        format_version: int = 1,
        key: Sequence[str] = (),
    ) -> None:
        location = os.fspath(location)
        self._remote = "://" in location
        self.location = location if self._remote else str(Path(location).expanduser().absolute())
        self._given = schema
        self._schema = schema.append(pa.field("write_id", pa.string()))
        self._options = options_for(location, storage_options)
        self._format = format_version
        self._key = key
        self._scanner = shared_scanner(self.location, self._schema)

    def append(self, rows: Rows) -> None:
        """Add all of the rows in one commit, or none of them."""
        if len(rows):
            self._write(lambda _: (None, rows), _COMMIT)

    def update(
        self, condition: Condition, change: Callable[[pa.Table], tuple[Condition | None, Rows]]
    ) -> str | None:
        """Read and write as one transaction, and give the ``write_id``, or None if there were no rows.

        ``change`` gets the rows that match, and gives a condition and the rows to put in place of
        those that meet it; or None and rows to append. It is called again if another writer was first.
        """
        return self._write(
            lambda table: change(self._scan(table, condition, self._schema.names)), _COMMIT_IF_UNCHANGED
        )

    def read(
        self,
        condition: Condition | None = None,
        columns: Sequence[str] | None = None,
        *,
        ordered: bool = True,
    ) -> pa.Table:
        """The rows that match, oldest write first, with their ``write_id`` unless ``ordered`` is off."""
        names = list(dict.fromkeys([*(columns or self._schema.names), *(["write_id"] if ordered else [])]))
        with explained("read", self.location):
            rows = self._scan(self._open(), condition, names)
        return rows.sort_by("write_id") if ordered else rows

    def revision(self) -> str | None:
        """Text that changes with every commit, and costs less than a read. None if there is no table."""
        with explained("read", self.location):
            table = self._open()
            return f"{table.metadata().id}@{table.version()}" if table else None

    def stored_format(self) -> int | None:
        """None if there is no table."""
        with explained("read", self.location):
            table = self._open()
            return int(table.metadata().configuration[_FORMAT_PROPERTY]) if table else None

    def delete(self, condition: Condition | None) -> int:
        """Remove the rows that match, and say how many there were."""
        predicate = condition.sql if condition else "true"

        @_retry_races
        def attempt() -> int:
            table = self._open()
            return table.delete(predicate, commit_properties=_COMMIT)["num_deleted_rows"] if table else 0

        with explained("write", self.location):
            return attempt()

    def _scan(self, table: DeltaTable | None, condition: Condition | None, names: Sequence[str]) -> pa.Table:
        if table is None:
            return self._schema.empty_table().select(names)
        return self._scanner.scan(table, condition, names)

    def _write(self, plan: _Plan, commit: CommitProperties) -> str | None:
        with explained("write", self.location):
            written = self._commit(plan, commit)
        if written is None:
            return None
        table, write_id, replaced = written
        try:
            self._tidy(table, replaced=replaced)
        except Exception as error:  # the rows are safe, and the next write tries again
            _logger.info("Did not compact %s: %s", self.location, error)
        return write_id

    @_retry_races
    def _commit(self, plan: _Plan, commit: CommitProperties) -> tuple[DeltaTable, str, bool] | None:
        started = time.time()
        table = self._open()
        replacing, given = plan(table)
        if replacing is None and not len(given):
            return None
        if table is None:
            table = self._create()
            if table.version() > 0:  # the plan saw no rows, and now there may be some
                return self._commit(plan, commit)
        seen = table.version()
        write_id = f"{seen:012d}-{uuid.uuid4().hex}"
        rows = given if isinstance(given, pa.Table) else pa.Table.from_pylist(given, self._given)
        rows = rows.select(self._given.names).append_column("write_id", pa.repeat(write_id, len(rows)))
        try:
            self._upgrade(table, commit)
            self._put(table, rows.cast(self._schema), replacing, commit)
            if time.time() - started > _STALLED_SECONDS:
                raise CommitFailedError("its version may have been dropped from the log meanwhile")
        except Exception as error:
            # A commit can land without being acknowledged; writing it again would double it.
            if self._landed(write_id):
                return table, write_id, bool(replacing)
            if (self._open() or table).version() > seen:  # overtaken, which delta-rs reports in many ways
                raise CommitFailedError(str(error)) from error
            raise
        return table, write_id, bool(replacing)

    def _landed(self, write_id: str) -> bool:
        return len(self.read(where("write_id", "=", write_id), ["write_id"])) > 0

    def _put(
        self, table: DeltaTable, rows: pa.Table, replacing: Condition | None, commit: CommitProperties
    ) -> None:
        mode: Any = "overwrite" if replacing else "append"
        write_deltalake(
            table,
            rows.sort_by([(name, "ascending") for name in self._key]) if self._key else rows,
            mode=mode,
            predicate=replacing.sql if replacing else None,
            writer_properties=_FILES,
            commit_properties=commit,
            post_commithook_properties=_NO_CHECKPOINT,
        )

    def _upgrade(self, table: DeltaTable, commit: CommitProperties) -> None:
        stored = table.metadata().configuration
        how: Any = {"commit_properties": commit, "post_commithook_properties": _NO_CHECKPOINT}
        if lacking := [field for field in self._schema if field.name not in stored_columns(table)]:
            table.alter.add_columns(Schema.from_arrow(pa.schema(lacking)).fields, **how)
        changed = {name: _PROPERTIES[name] for name in _RETENTIONS if stored.get(name) == _FIRST_RETENTION}
        if changed or int(stored[_FORMAT_PROPERTY]) < self._format:
            changed[_FORMAT_PROPERTY] = str(self._format)
            table.alter.set_table_properties(changed, raise_if_not_exists=False, **how)

    def _open(self) -> DeltaTable | None:
        refuse_unsupported(self.location)
        if not self._remote and not Path(self.location, "_delta_log").exists():
            return None
        try:
            table = DeltaTable(self.location, storage_options=self._options)
        except TableNotFoundError:
            return None
        version = table.metadata().configuration.get(_FORMAT_PROPERTY)
        if version is not None and int(version) > self._format:
            raise StoreError(
                f"The table at {self.location} has format {version}, and this release reads up to "
                f"{self._format}. Upgrade dagster-dq."
            )
        ours, stored = set(self._schema.names), stored_columns(table)
        if version is None or not (ours <= stored or (int(version) < self._format and stored < ours)):
            raise StoreError(
                f"The Delta table at {self.location} holds something else. "
                "Give each store a location of its own."
            )
        return table

    def _create(self) -> DeltaTable:
        try:
            return DeltaTable.create(
                self.location,
                self._schema,
                configuration={_FORMAT_PROPERTY: str(self._format), **_PROPERTIES},
                storage_options=self._options,
                commit_properties=_COMMIT_IF_UNCHANGED,
                raise_if_key_not_exists=False,
            )
        except Exception:
            if table := self._open():  # another process was first
                return table
            raise

    def _tidy(self, table: DeltaTable, *, replaced: bool = False) -> None:
        """Rewrite the newest writes as one sorted file, and drop what is past the retention."""
        files = files_to_compact(table)
        # Each commit since the checkpoint slows every read, and those that replace files never pile them up.
        if not (files or replaced):
            return
        # Vacuum before the checkpoint, which forgets the files that earlier compactions replaced.
        table.vacuum(dry_run=False, post_commithook_properties=_NO_CHECKPOINT)
        if files:
            first, last = min(file["min.write_id"] for file in files), files[0]["max.write_id"]
            span = where("write_id", ">=", first) & where("write_id", "<=", last)
            self._put(table, self._scan(table, span, self._schema.names), span, _COMMIT)
        table.create_checkpoint()
        table.cleanup_metadata()
