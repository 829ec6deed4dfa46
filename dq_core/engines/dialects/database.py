"""What the dialect of a database must say besides: how to find a table, and how to run a statement safely."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from threading import Event, Timer
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple

from dq_core.engines.dialects.base import Dialect
from dq_core.engines.sql import Rows

if TYPE_CHECKING:
    import pyarrow as pa

    from dq_core.engines.dialects.columns import Column

# Whose fault an error is: the statement's text, a value that it read, the time limit, or anything else.
Fault = Literal["statement", "value", "timeout", "database"]
Run = Callable[[str, Callable[[Any], Any]], Any]  # a statement, and what reads its cursor


class Part(NamedTuple):
    """A catalog's, schema's or table's name. One that the user put in quotes is exact."""

    name: str
    quoted: bool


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
        from dq_core.engines.dialects.columns import fetched

        return fetched(cursor, columns)

    def quoted(self, name: str) -> str:
        """In the engine's own SQL, where ``reference`` is for statements that are yet to be spelt."""
        return self.reference(name)

    def qualified(self, names: Sequence[str]) -> str:
        return ".".join(map(self.quoted, names))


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
