"""Reaching a database for one statement at a time, without showing its credentials."""

import importlib
import os
import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import lru_cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote, quote_plus

from dq_core.engines.dialects.database import DatabaseDialect, Session
from dq_core.engines.sql import QueryError
from dq_core.errors import ConfigError, DatabaseError, DQError, MissingExtraError, import_extra

# By the name of a URL's scheme or of a driver's package.
_DIALECTS = {
    **dict.fromkeys(["postgresql", "postgres", "psycopg2", "psycopg"], "Postgres"),
    **dict.fromkeys(["duckdb", "_duckdb"], "DuckDB"),
    **dict.fromkeys(["snowflake", "fakesnow"], "Snowflake"),
    "bigquery": "BigQuery",
    "databricks": "Databricks",
}
_SUPPORTED = "Postgres, DuckDB, Snowflake, BigQuery and Databricks SQL"
_LONGEST_LOCK_WAIT = 60

Result = TypeVar("Result")


@dataclass(frozen=True)
class Database:
    """Two are equal if one statement can read tables of both."""

    identity: object = field(repr=False)
    dialect: str = field(compare=False)
    connect: Callable[[], AbstractContextManager[Any]] = field(compare=False, repr=False)
    timeout: float = field(compare=False)
    label: str = field(compare=False)
    secrets: tuple[str, ...] = field(default=(), compare=False, repr=False)

    def new_dialect(self) -> DatabaseDialect:
        name = self.dialect
        if name == "a database":  # only the connection that a function opens can tell
            with self._explained(None), self.connect() as connection:
                name = _dialect_of(connection)
        return getattr(importlib.import_module(f"dq_core.engines.dialects.{name.lower()}"), name)()

    def run(self, dialect: DatabaseDialect, statement: str, read: Callable[[Any], Result]) -> Result:
        with (
            self._explained(None),
            self.connect() as connection,
            self._session(connection) as session,
            self._explained(dialect),
            dialect.cursor(session, f"/* {self.label} */ {statement}") as cursor,
        ):
            return read(cursor)

    @contextmanager
    def _session(self, connection: Any) -> Iterator[Session]:
        if not hasattr(connection, "exec_driver_sql"):
            yield Session(connection, partial(_execute, connection), self.timeout, self.label)
            return
        execute = partial(connection.exec_driver_sql, execution_options={"no_parameters": True})
        with nullcontext() if connection.in_transaction() else connection.begin():
            yield Session(connection.connection.driver_connection, execute, self.timeout, self.label)

    @contextmanager
    def _explained(self, dialect: DatabaseDialect | None) -> Iterator[None]:
        """Drivers' errors can hold a URL, or a row's values, so ours never chain to them."""
        try:
            yield
        except DQError:
            raise
        except Exception as wrapped:
            error = getattr(wrapped, "orig", None) or wrapped
            fault, complaint = "database", str(error)
            if dialect:
                fault = "timeout" if isinstance(error, TimeoutError) else dialect.fault(error)
                complaint = dialect.complaint(error)
            for secret in self.secrets:
                complaint = complaint.replace(secret, "***")
            complaint = re.sub(r"(?i)(://[^:/\s]*:|(password|token|secret)=)[^@\s]+", r"\1***", complaint)
            if fault == "timeout":
                raise DatabaseError(
                    f"A statement ran for more than {self.timeout:g} s and was cancelled. "
                    "Index the time column, or give sql_table a longer timeout."
                ) from None
            refusal = QueryError.of(complaint, read_rows=fault == "value")
            raise (
                DatabaseError(f"Cannot read from {self.dialect}: {str(refusal).rstrip('.')}.")
                if fault == "database"
                else refusal
            ) from None


def open_database(source: Any, timeout: float, label: str) -> Database:
    """Nothing connects yet."""
    options: dict[str, Any] = {"timeout": timeout, "label": label}
    if isinstance(source, os.PathLike) or (
        isinstance(source, str) and source.endswith((".duckdb", ".db", ".ddb")) and "://" not in source
    ):
        path = Path(source).expanduser().absolute()
        return Database(
            path, "DuckDB", partial(_duckdb_file, path, min(timeout, _LONGEST_LOCK_WAIT)), **options
        )
    if isinstance(source, str) or hasattr(source, "render_as_string"):
        url = _url(source)
        if url.get_backend_name() == "duckdb":
            if url.database in (None, "", ":memory:"):
                raise ConfigError(
                    "A DuckDB URL needs a file, as in duckdb:///shop.duckdb. Or pass a connection."
                )
            return open_database(Path(url.database), **options)
        dialect = _named(url.get_backend_name())
        return Database(url, dialect, partial(_connect, url), secrets=_secrets(url), **options)
    if hasattr(source, "raw_connection"):  # a SQLAlchemy engine
        return Database(source, _dialect_of(source), source.connect, secrets=_secrets(source.url), **options)
    if callable(source) and type(source).__module__.split(".")[0] not in _DIALECTS:
        return Database(source, "a database", partial(_opened, source), **options)
    return Database(source, _dialect_of(source), partial(nullcontext, source), **options)


def _dialect_of(connection: Any) -> str:
    if hasattr(connection, "engine"):
        return _named(connection.dialect.name)
    packages = [name for kind in type(connection).__mro__ for name in kind.__module__.split(".")[:3]]
    return _named(next((name for name in packages if name in _DIALECTS), type(connection).__name__))


def _named(name: str) -> str:
    if name not in _DIALECTS:
        raise ConfigError(
            f"sql_table reads {_SUPPORTED}, not {name!r}. Give a URL, an engine or a connection of one of "
            "those, or load the table as a frame."
        )
    return _DIALECTS[name]


def _url(source: Any) -> Any:
    from sqlalchemy import exc, make_url

    try:
        url = make_url(source)
    except (exc.ArgumentError, ValueError):
        url = None
    # An @ in a password would put the rest of it in the host's name, which errors show.
    if url is None or "@" in (url.host or ""):
        raise ConfigError(
            "The database's URL cannot be read. Write it like postgresql://user:password@host/name or "
            "duckdb:///shop.duckdb, with special characters in a password percent-encoded."
        )
    if url.drivername in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg" + ("" if find_spec("psycopg") else "2"))
    return url


def _secrets(url: Any) -> tuple[str, ...]:
    hidden = [value for key, value in url.query.items() if re.search("pass|token|secret|key|cred", key, re.I)]
    plain = [str(each) for each in (url.password, *hidden) if each]
    return tuple(spelt for each in plain for spelt in (each, quote(each, safe=""), quote_plus(each)))


def _connect(url: Any) -> Any:
    engine = _engine(url)
    if url.get_backend_name() != "postgresql":
        return engine.connect()
    # The driver's own connection, as SQLAlchemy's would first ask the server five questions.
    arguments, keywords = engine.dialect.create_connect_args(engine.url)
    return closing(engine.dialect.connect(*arguments, **keywords))


@lru_cache(32)
def _engine(url: Any) -> Any:
    """Without a pool, so that no connection outlives its statement or crosses a fork."""
    from sqlalchemy import NullPool, create_engine, exc

    if url.drivername == "postgresql+psycopg2":
        import_extra("psycopg2", "postgres")
    if url.get_backend_name() == "postgresql" and "connect_timeout" not in url.query:
        url = url.update_query_dict({"connect_timeout": "30"})
    try:
        return create_engine(url, poolclass=NullPool)
    except (exc.NoSuchModuleError, ImportError):
        raise MissingExtraError(
            f"A {url.drivername} URL needs its SQLAlchemy package. Install that, or pass a connection."
        ) from None


@contextmanager
def _duckdb_file(path: Path, patience: float) -> Iterator[Any]:
    """Open only while a statement runs, because a reader keeps other processes from writing."""
    import duckdb
    from tenacity import Retrying, retry_if_exception, stop_after_delay, wait_random_exponential

    if not path.is_file():
        raise DatabaseError(f"There is no DuckDB file at {path}. Check the path, or build the tables first.")
    while_locked = Retrying(
        retry=retry_if_exception(lambda error: "lock" in str(error).lower()),
        wait=wait_random_exponential(0.05, 2),
        stop=stop_after_delay(patience),
        reraise=True,
    )
    try:
        connection = while_locked(duckdb.connect, path, read_only=True)
    except duckdb.ConnectionException:  # This process has it open for writing, and must share that.
        connection = duckdb.connect(path)
    with connection:
        yield connection.execute("SET SESSION TimeZone = 'UTC'")


@contextmanager
def _opened(function: Callable[[], Any]) -> Iterator[Any]:
    opened = function()
    with ExitStack() as stack:
        # A driver's own "with" may commit, and leave the connection open.
        is_connection = hasattr(opened, "close")
        yield stack.enter_context(closing(opened) if is_connection else opened)


def _execute(connection: Any, statement: str) -> Any:
    cursor = connection.cursor()
    cursor.execute(statement)
    return cursor
