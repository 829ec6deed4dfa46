"""Tables that stay in their database."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from dq_core.engines.database.connections import Database, open_database
from dq_core.engines.dialects.database import Part
from dq_core.errors import ConfigError

SAMPLE_ROWS = 50_000
TIMEOUT = 600.0
_PART = re.compile(r'"((?:[^"]|"")+)"|`([^`]+)`|([^.]+)')


@dataclass(frozen=True, repr=False)
class DatabaseTable:
    """What :func:`sql_table` returns. It holds no rows, so each use sees the table as it is then."""

    database: Database
    parts: tuple[Part, ...]
    columns: tuple[str, ...] | None
    sample_rows: int

    @property
    def name(self) -> str:
        return ".".join(part.name for part in self.parts)

    def __repr__(self) -> str:
        return f"<table {self.name!r} in {self.database.dialect}>"


def sql_table(
    database: Any,
    name: str | Sequence[str],
    *,
    columns: Sequence[str] | None = None,
    sample_rows: int = SAMPLE_ROWS,
    timeout: float = TIMEOUT,
    label: str | None = None,
) -> DatabaseTable:
    """A table or view that goes wherever a frame goes. Nothing connects until it is used.

    Aggregates run in the database. Training, row checks and drift read a random sample.

    Args:
        database: A URL, a DuckDB file's path, a SQLAlchemy engine or connection, a driver's connection, or
            a function that opens a connection, such as a Dagster resource's ``get_connection``.
        name: Such as ``analytics.orders``, with quotes round a part that has a dot; or the exact parts.
        columns: The only columns to read.
        sample_rows: The most rows to fetch.
        timeout: In seconds, for each statement.
        label: Follows ``dagster-dq`` in the database's log of queries.

    >>> import dq_core, duckdb
    >>> connection = duckdb.connect().execute("CREATE TABLE orders AS FROM range(1000) rows(id)")
    >>> dq_core.measure(sql_table(connection, "orders"), [dq_core.Maximum("id")])[0].value
    999.0
    """
    if not (isinstance(sample_rows, int) and sample_rows > 0):
        raise ConfigError(f"sample_rows is {sample_rows!r}. Give a positive whole number.")
    if not (isinstance(timeout, int | float) and 0 < timeout < 2_000_000):
        raise ConfigError(f"timeout is {timeout!r}. Give a positive number of seconds, under 2,000,000.")
    tag = "dagster-dq" + (" " + re.sub(r"[^\w .-]", "_", label, flags=re.ASCII)[:50] if label else "")
    chosen = None if columns is None else (columns,) if isinstance(columns, str) else tuple(columns)
    return DatabaseTable(open_database(database, timeout, tag), _parts(name), chosen, sample_rows)


def _parts(name: str | Sequence[str]) -> tuple[Part, ...]:
    parts: list[Part] = []
    if not isinstance(name, str):
        parts = [Part(part, True) for part in name] if isinstance(name, Sequence) else []
    elif ".".join(match[0] for match in _PART.finditer(name)) == name:
        for quoted, ticked, plain in _PART.findall(name):
            parts.append(Part(quoted.replace('""', '"') or ticked or plain, not plain))
    if not (
        1 <= len(parts) <= 3 and all(isinstance(text, str) and text and "\0" not in text for text, _ in parts)
    ):
        raise ConfigError(f"{name!r} is not a table's name. Give one like 'orders' or 'analytics.orders'.")
    return tuple(parts)
