"""DuckDB, which parses and writes the text formats."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import duckdb

LONGEST_RECORD = 1 << 26  # bytes


def connect() -> "duckdb.DuckDBPyConnection":
    import duckdb

    database = duckdb.connect(config={"autoinstall_known_extensions": False})
    return database.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
