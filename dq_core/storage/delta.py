"""An append-only Delta table that many processes can share. Every store's table is one of these."""

import logging
import os
import re
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TypeAlias

import pyarrow as pa
import tenacity
from deltalake import CommitProperties, DeltaTable, PostCommitHookProperties, write_deltalake
from deltalake.exceptions import CommitFailedError, TableNotFoundError

from dq_core.errors import DQError, StoreError

FORMAT_VERSION = 1

Rows: TypeAlias = pa.Table | Sequence[Mapping[str, Any]]

_FORMAT_PROPERTY = "dq.format"
_PROPERTIES = {
    _FORMAT_PROPERTY: str(FORMAT_VERSION),
    # Every read lists the log and replays its removals, so a burst of writes must not pile them up.
    # They are only dropped when the table is compacted.
    "delta.logRetentionDuration": "interval 20 seconds",
    "delta.deletedFileRetentionDuration": "interval 20 seconds",
}
# The object store's own defaults keep trying an unreachable server for minutes.
_REMOTE_OPTIONS = {"max_retries": "3", "retry_timeout": "20s"}
_COMMIT = CommitProperties(max_commit_retries=100)
_NO_CHECKPOINT = PostCommitHookProperties(create_checkpoint=False, cleanup_expired_logs=False)
_FILE_BYTES = 1 << 20  # compaction leaves larger files alone, so its cost does not grow with the table
_MOST_SMALL_FILES = 16
_STALLED_SECONDS = 10  # well within the retention

_logger = logging.getLogger(__name__)
_retry_races = tenacity.retry(
    retry=tenacity.retry_if_exception_type(CommitFailedError),
    wait=tenacity.wait_random_exponential(multiplier=0.05, max=2),
    stop=tenacity.stop_after_attempt(20),
    reraise=True,
)


def literal(value: str | int | datetime) -> str:
    """A value as SQL, for the ``where`` of :class:`DeltaLog`."""
    if isinstance(value, datetime):
        value = value.astimezone(UTC).isoformat()
    return "'" + value.replace("'", "''") + "'" if isinstance(value, str) else str(value)


class DeltaLog:
    """Rows are only ever appended, so writers never conflict; readers let the last row win.

    Each row carries a ``write_id``. It starts with the table version that its writer saw, so a write
    sorts after every write that had finished before it began, whatever the machines' clocks say.
    """

    def __init__(
        self,
        location: str | os.PathLike[str],
        schema: pa.Schema,
        storage_options: Mapping[str, str] | None = None,
    ) -> None:
        location = os.fspath(location)
        self._remote = "://" in location
        self.location = location if self._remote else str(Path(location).expanduser().absolute())
        self._schema = schema.append(pa.field("write_id", pa.string()))
        self._options = _options(location, storage_options)

    def append(self, rows: Rows) -> None:
        """Add all of the rows in one commit, or none of them."""
        if len(rows):
            self._write(rows, None)

    def replace(self, where: str, rows: Rows) -> None:
        """Put these rows, which must match ``where``, in place of all that do, in one commit."""
        self._write(rows, where)

    def read(
        self, where: str | None = None, columns: Sequence[str] | None = None, *, ordered: bool = True
    ) -> pa.Table:
        """The rows that match, oldest write first, with their ``write_id`` unless ``ordered`` is off."""
        names = list(dict.fromkeys([*(columns or self._schema.names), *(["write_id"] if ordered else [])]))
        schema = pa.schema([self._schema.field(name) for name in names])
        with _explained("read", self.location):
            table = self._open()
            if table is None:
                return schema.empty_table()
            rows = pa.table(table.scan(columns=names, predicate=where)).cast(schema)
        return rows.sort_by("write_id") if ordered else rows

    def delete(self, where: str) -> int:
        """Remove the rows that match, and say how many there were."""

        @_retry_races
        def attempt() -> int:
            table = self._open()
            return table.delete(where, commit_properties=_COMMIT)["num_deleted_rows"] if table else 0

        with _explained("write", self.location):
            return attempt()

    def _write(self, rows: Rows, replacing: str | None) -> None:
        given = self._schema.remove(len(self._schema) - 1)
        new = rows.select(given.names) if isinstance(rows, pa.Table) else pa.Table.from_pylist(rows, given)
        with _explained("write", self.location):
            table = self._commit(new, replacing)
        try:
            self._tidy(table)
        except Exception as error:  # the rows are safe, and the next write tries again
            _logger.info("Did not compact %s: %s", self.location, error)

    @_retry_races
    def _commit(self, rows: pa.Table, replacing: str | None) -> DeltaTable:
        started = time.time()
        table = self._open() or self._create()
        seen = table.version()
        write_id = f"{seen:012d}-{uuid.uuid4().hex}"
        rows = rows.append_column("write_id", pa.repeat(write_id, len(rows))).cast(self._schema)
        mode: Any = "overwrite" if replacing else "append"
        try:
            write_deltalake(
                table,
                rows,
                mode=mode,
                predicate=replacing,
                commit_properties=_COMMIT,
                post_commithook_properties=_NO_CHECKPOINT,
            )
            if time.time() - started > _STALLED_SECONDS:
                raise CommitFailedError("its version may have been dropped from the log meanwhile")
        except Exception as error:
            # A commit can land without being acknowledged; writing it again would double it.
            if len(self.read(f"write_id = {literal(write_id)}", ["write_id"])):
                return table
            if (self._open() or table).version() > seen:  # overtaken, which delta-rs reports in many ways
                raise CommitFailedError(str(error)) from error
            raise
        return table

    def _open(self) -> DeltaTable | None:
        _refuse_unsupported(self.location)
        if not self._remote and not Path(self.location, "_delta_log").exists():
            return None
        try:
            table = DeltaTable(self.location, storage_options=self._options)
        except TableNotFoundError:
            return None
        version = table.metadata().configuration.get(_FORMAT_PROPERTY)
        if version is not None and int(version) > FORMAT_VERSION:
            raise StoreError(
                f"The table at {self.location} has format {version}, and this release reads up to "
                f"{FORMAT_VERSION}. Upgrade dagster-dq."
            )
        if version is None or not set(self._schema.names) <= {field.name for field in table.schema().fields}:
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
                configuration=_PROPERTIES,
                storage_options=self._options,
                commit_properties=CommitProperties(max_commit_retries=0),
                raise_if_key_not_exists=False,
            )
        except Exception:
            if table := self._open():  # another process was first
                return table
            raise

    @staticmethod
    def _tidy(table: DeltaTable) -> None:
        sizes = table.get_add_actions()["size_bytes"].to_pylist()
        if sum(size < _FILE_BYTES / 2 for size in sizes) <= _MOST_SMALL_FILES:
            return
        # Vacuum before the checkpoint, which forgets the files that earlier compactions replaced.
        table.vacuum(dry_run=False, post_commithook_properties=_NO_CHECKPOINT)
        table.optimize.compact(target_size=_FILE_BYTES, post_commithook_properties=_NO_CHECKPOINT)
        table.create_checkpoint()
        table.cleanup_metadata()


def read_table(location: str, storage_options: Mapping[str, str] | None = None) -> pa.Table:
    """The whole of a user's own Delta table."""
    _refuse_unsupported(location)
    with _explained("read", location):
        rows = pa.table(DeltaTable(location, storage_options=_options(location, storage_options)).scan())
    plain = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}
    return rows.cast(pa.schema(field.with_type(plain.get(field.type, field.type)) for field in rows.schema))


def object_store(location: str, storage_options: Mapping[str, str] | None = None) -> Any:
    """An Arrow file system rooted at ``location``, reached with the same options as the tables."""
    from deltalake.fs import DeltaStorageHandler
    from pyarrow.fs import PyFileSystem

    return PyFileSystem(DeltaStorageHandler(location, _options(location, storage_options)))


def _refuse_unsupported(location: str) -> None:
    """delta-rs panics on these."""
    if found := re.search(r"[\[\]|^]", location if "://" not in location else ""):
        raise StoreError(
            f"A Delta table's path cannot hold {found[0]!r}, as {location} does. "
            "Choose another folder; for the default stores, set DQ_HOME."
        )


def _options(location: str, given: Mapping[str, str] | None) -> dict[str, str] | None:
    return {**(_REMOTE_OPTIONS if "://" in location else {}), **(given or {})} or None


@contextmanager
def _explained(action: str, location: str) -> Iterator[None]:
    try:
        yield
    except DQError:
        raise
    except Exception as error:  # delta-rs raises OSError, its own errors and bare Exception
        cause = " ".join(str(error).split()).rstrip(".")
        raise StoreError(
            f"Cannot {action} the Delta table at {location}: {cause}. Check that the location "
            "can be reached, that its permissions allow this, and that it has free space."
        ) from error
