"""A user's frame as a table that answers SQL, wherever it lives."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from dq_core.engines.dialects.base import Dialect
from dq_core.engines.kinds import NUMBERS as NUMBERS
from dq_core.engines.kinds import TIMES as TIMES
from dq_core.engines.kinds import Kind as Kind
from dq_core.errors import DataError

if TYPE_CHECKING:
    import pyarrow as pa

Rows = list[tuple[Any, ...]]


class QueryError(DataError):
    """The engine refused a statement."""

    @classmethod
    def of(cls, complaint: object, *, read_rows: bool) -> QueryError:
        """The complaint's first line. Once rows were read it may quote one, so it ends where that could."""
        line = str(complaint).strip().partition("\n")[0][:400]
        if read_rows and (words := re.match(r"(\[[\w.]+\]|[A-Za-z ]+:)?[A-Za-z_ ,]*", line)):
            line = line if words[0] == line else f"{words[0].rstrip()} (the rest may quote a value)"
        return cls(line)


class Select(NamedTuple):
    """``SELECT expressions FROM rest``"""

    expressions: Sequence[str]
    rest: str

    def __str__(self) -> str:
        return f"SELECT {', '.join(self.expressions)} FROM {self.rest}"


class SqlTable(ABC):
    """Statements call the table ``t``. In it, NaN reads as null.

    They are written in the SQL that DuckDB and Spark share, and ``call`` the functions that differ.
    """

    dialect: Dialect
    columns: Sequence[str]
    remote = False  # whether statements are scarce, and what comes back must be bounded

    @property
    def functions(self) -> Mapping[str, str]:
        return self.dialect.functions

    def find(self, name: str) -> str:
        """The column of that name, or else the only one that differs from it just in case."""
        if name in self.columns:
            return name
        alike = [column for column in self.columns if column.lower() == name.lower()]
        if len(alike) == 1:
            return alike[0]
        listed = ", ".join(self.columns[:30]) + (", ..." if len(self.columns) > 30 else "")
        raise DataError(f"There is no column {name!r}. The columns are: {listed}")

    @abstractmethod
    def kind(self, column: str) -> Kind: ...

    def arrow_type(self, column: str) -> pa.DataType | None:
        """Where the kind does not say enough: the width of a float, or the zone of a timestamp."""
        return None

    def enforces_unique(self, column: str) -> bool:
        """Whether the engine refuses a repeat in it."""
        return False

    def reference(self, column: str) -> str:
        """How a statement names the column."""
        return self.dialect.reference(column)

    def category(self, column: str) -> str:
        """A column to group by and fetch. Engines return zoned timestamps in the session's zone."""
        value = self.fetchable(column)
        return self.call("wall_clock", value, "'UTC'") if self.kind(column) == "zoned timestamp" else value

    def fetchable(self, column: str) -> str:
        """With infinite times at the ends of Python's calendar."""
        kind, value = self.kind(column), self.reference(column)
        if not (kind in TIMES and "finite" in self.functions):
            return value
        # Nanoseconds cannot reach those ends.
        return self.call("finite", self.call("as timestamp", value) if kind == "timestamp" else value)

    def literal(self, text: str) -> str:
        return self.dialect.literal(text)

    def call(self, function: str, *arguments: object) -> str:
        return self.dialect.call(function, *arguments)

    def translate(self, spark_sql: str) -> str:
        """A user's condition or query for this engine, in brackets."""
        return self.dialect.translate(spark_sql, self)

    @abstractmethod
    def query(self, statement: str, where: str = "TRUE") -> Rows:
        """Run a statement on the rows that meet ``where``, or raise :class:`QueryError`."""

    def query_all(self, selects: Sequence[Select]) -> list[Rows]:
        """The rows of each, in any order. A database gets them all as one statement."""
        return [self.query(str(select)) for select in selects]

    def fetch(self, select: Select) -> pa.Table:
        """The rows as Arrow, under any names."""
        import pyarrow as pa

        columns = list(zip(*self.query(str(select)), strict=True)) or [()] * len(select.expressions)
        return pa.table({f"c{index}": pa.array(values) for index, values in enumerate(columns)})

    def beside(self, other: SqlTable) -> str | None:
        """How this table's statements can name another, if the engine holds both."""
        return None
