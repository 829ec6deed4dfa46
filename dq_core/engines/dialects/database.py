"""What the dialect of a database must say besides: how to find a table, and how to run a statement safely."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from threading import Event, Timer
from typing import Any, ClassVar, Literal, NamedTuple

import pyarrow as pa

from dq_core.engines.dialects.base import Dialect
from dq_core.engines.kinds import Kind
from dq_core.engines.sql import Rows

# Whose fault an error is: the statement's text, a value that it read, the time limit, or anything else.
Fault = Literal["statement", "value", "timeout", "database"]
Run = Callable[[str, Callable[[Any], Any]], Any]  # a statement, and what reads its cursor


class Part(NamedTuple):
    """A catalog's, schema's or table's name. One that the user put in quotes is exact."""

    name: str
    quoted: bool


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind
    reading: str = "{}"  # how to select it, in the engine's own SQL, so that it behaves as its kind does
    arrow: pa.DataType | None = None  # of fetched values, if the kind does not say


@dataclass(frozen=True)
class Session:
    """A driver's open connection. ``execute`` goes through SQLAlchemy, where there is one, and its logs."""

    driver: Any
    execute: Callable[[str], Any]
    timeout: float
    label: str


class DatabaseDialect(Dialect, ABC):
    """Its ``functions`` also have ``random`` (seed), from 0 to 1, and the row's ``position``, or 0."""

    most_expressions: ClassVar[int] = 1_500  # in one SELECT
    inlined: ClassVar[str] = ""  # what keeps a WITH clause from being copied into a temporary table

    @abstractmethod
    def describe(self, parts: Sequence[Part], run: Run) -> tuple[str, list[Column]]:
        """The table's quoted name and its columns, from one statement that reads none of its rows."""

    @abstractmethod
    def cursor(self, session: Session, statement: str) -> AbstractContextManager[Any]:
        """The statement's result, got without the right to write and within the time limit."""

    @abstractmethod
    def fault(self, error: BaseException) -> Fault: ...

    def complaint(self, error: BaseException) -> str:
        return str(error)

    def rows(self, cursor: Any) -> Rows:
        return [tuple(row) for row in cursor.fetchall()]

    def arrow(self, cursor: Any, columns: Sequence[Column]) -> pa.Table:
        """A part at a time, as Python's objects take ten times Arrow's memory."""
        parts = []
        while rows := cursor.fetchmany(max(200_000 // len(columns), 1)):
            arrays = map(_array, zip(*rows, strict=True), columns)
            parts.append(pa.table(list(arrays), names=[column.name for column in columns]))
        empty = pa.table({column.name: _array((), column) for column in columns})
        return pa.concat_tables(parts or [empty], promote_options="permissive")

    def quoted(self, name: str) -> str:
        """In the engine's own SQL, where ``reference`` is for statements that are yet to be spelt."""
        return self.reference(name)

    def qualified(self, names: Sequence[str]) -> str:
        return ".".join(map(self.quoted, names))


_ARROW = {
    "integer": pa.int64(),
    "float": pa.float64(),
    "text": pa.string(),
    "boolean": pa.bool_(),
    "date": pa.date32(),
    "timestamp": pa.timestamp("us"),
    "zoned timestamp": pa.timestamp("us", "UTC"),
    "null": pa.null(),
}


def _array(values: Sequence[Any], column: Column) -> pa.Array:
    type_ = column.arrow or _ARROW.get(column.kind, pa.binary())
    if type_ == pa.binary():  # which nothing learns from, but its gaps still show
        values = [each if isinstance(each, bytes | memoryview | None) else str(each) for each in values]
    elif type_ == pa.float64():  # or a decimal of no fixed scale
        values = [None if each is None else float(each) for each in values]
    try:
        return pa.array(values, type_)
    except OverflowError:  # Snowflake's integers have 38 digits.
        return _array(values, Column(column.name, "float"))


def retyped(table: pa.Table, columns: Sequence[Column]) -> pa.Table:
    """Timestamps in UTC or without a zone, as their columns are, whichever zone the session has."""
    arrays = [
        array.cast(_ARROW[column.kind], safe=False) if "timestamp" in column.kind else array
        for array, column in zip(table.columns, columns, strict=True)
    ]
    return pa.table(arrays, names=[column.name for column in columns])


def by_sqlstate(state: str | None) -> Fault:
    """The standard's classes of errors."""
    if state == "57014":
        return "timeout"
    if not state or state == "42501" or state[:2] in ("08", "28", "40", "53", "55", "57", "58", "XX"):
        return "database"
    return "statement" if state[:2] in ("02", "0A", "25", "42", "54") else "value"


@contextmanager
def cancelled_after(seconds: float, cancel: Callable[[], object]) -> Iterator[None]:
    """For a database without a time limit for one statement."""
    late = Event()
    timer = Timer(seconds, lambda: late.set() or cancel())  # type: ignore[func-returns-value]
    timer.daemon = True
    timer.start()
    try:
        yield
    except Exception:
        if late.is_set():
            raise TimeoutError from None
        raise
    finally:
        timer.cancel()
