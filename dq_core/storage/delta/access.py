"""Reaching a location through delta-rs, with errors that name the cause."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import pyarrow as pa
from deltalake import DeltaTable

from dq_core.errors import DQError, StoreError

# The object store's own defaults keep trying an unreachable server for minutes.
_REMOTE_OPTIONS = {"max_retries": "3", "retry_timeout": "20s"}


def scan_table(
    location: str, storage_options: Mapping[str, str] | None = None
) -> tuple[pa.Schema, Callable[[list[str]], Iterator[pa.RecordBatch]]]:
    """A user's own Delta table as it is now: its schema, and a function that streams columns."""
    refuse_unsupported(location)
    plain = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}
    in_order = {"datafusion.execution.target_partitions": "1"}
    with explained("read", location):
        table = DeltaTable(location, storage_options=options_for(location, storage_options))
        stored = pa.schema(table.scan(predicate="false").schema)
    schema = pa.schema(field.with_type(plain.get(field.type, field.type)) for field in stored)

    def scan(columns: list[str]) -> Iterator[pa.RecordBatch]:
        with explained("read", location):
            for batch in table.scan(columns, session_config=in_order):
                yield pa.record_batch(batch).select(columns).cast(pa.schema(map(schema.field, columns)))

    return schema, scan


def object_store(location: str, storage_options: Mapping[str, str] | None = None) -> Any:
    """An Arrow file system rooted at ``location``, reached with the same options as the tables."""
    from deltalake.fs import DeltaStorageHandler
    from pyarrow.fs import PyFileSystem

    return PyFileSystem(DeltaStorageHandler(location, options_for(location, storage_options)))


def refuse_unsupported(location: str) -> None:
    """delta-rs panics on these."""
    if found := re.search(r"[\[\]|^]", location if "://" not in location else ""):
        raise StoreError(
            f"A Delta table's path cannot hold {found[0]!r}, as {location} does. "
            "Choose another folder; for the default stores, set DQ_HOME."
        )


def options_for(location: str, given: Mapping[str, str] | None) -> dict[str, str] | None:
    return {**(_REMOTE_OPTIONS if "://" in location else {}), **(given or {})} or None


@contextmanager
def fork_explained() -> Iterator[None]:
    """delta-rs panics in a forked process, with an exception that has no importable class."""
    try:
        yield
    except BaseException as error:
        if "Forked process detected" not in str(error):
            raise
        raise StoreError(
            "This process was forked from one that had used a Delta table, and delta-rs cannot work in it. "
            'Start processes with multiprocessing.get_context("spawn") or "forkserver".'
        ) from None


@contextmanager
def explained(action: str, location: str) -> Iterator[None]:
    try:
        with fork_explained():
            yield
    except DQError:
        raise
    except Exception as error:  # delta-rs raises OSError, its own errors and bare Exception
        cause = " ".join(str(error).split()).rstrip(".")
        raise StoreError(
            f"Cannot {action} the Delta table at {location}: {cause}. Check that the location "
            "can be reached, that its permissions allow this, and that it has free space."
        ) from error
