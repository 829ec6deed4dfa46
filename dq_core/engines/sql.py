"""A user's frame as a table that answers SQL: on Spark if it lives there, otherwise on DuckDB."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Literal

from dq_core.engines import is_spark
from dq_core.errors import DataError

# "null" is a column without values, whose type is therefore unknown.
Kind = Literal[
    "integer", "float", "decimal", "text", "boolean", "date", "timestamp", "zoned timestamp", "null", "other"
]
NUMBERS: tuple[Kind, ...] = ("integer", "float", "decimal")
TIMES: tuple[Kind, ...] = ("date", "timestamp", "zoned timestamp")


class QueryError(DataError):
    """The engine refused a statement. The message is the first line of its complaint."""

    def __init__(self, cause: Exception) -> None:
        super().__init__(str(cause).strip().partition("\n")[0][:400])


class SqlTable(ABC):
    """Statements call the table ``t``. In it, NaN reads as null."""

    # The functions that the engines spell differently, as format strings.
    functions: ClassVar[Mapping[str, str]]
    columns: Sequence[str]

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

    @abstractmethod
    def reference(self, column: str) -> str:
        """How a statement names the column."""

    @abstractmethod
    def literal(self, text: str) -> str: ...

    @abstractmethod
    def translate(self, spark_sql: str) -> str:
        """A user's condition or query in the engine's dialect, in brackets."""

    @abstractmethod
    def query(self, statement: str, where: str = "TRUE") -> list[tuple[Any, ...]]:
        """Run a statement on the rows that meet ``where``, or raise :class:`QueryError`."""


def sql_table(frame: Any) -> SqlTable:
    if is_spark(frame):
        from dq_core.engines.sql_spark import SparkTable

        return SparkTable(frame)
    from dq_core.engines.sql_local import local_table

    return local_table(frame)
