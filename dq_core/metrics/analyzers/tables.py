"""Metrics that are not aggregates of rows: the schema, a user's query, and a user's own number."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from numbers import Number
from typing import Any

from dq_core.engines.sql import SqlTable
from dq_core.errors import ConfigError, DataError
from dq_core.metrics.analyzers.base import Analyzer


class TableAnalyzer(Analyzer, ABC):
    """Gives one number for the whole table, so it takes no groups."""

    takes_where = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.group_by or (self.where and not self.takes_where):
            raise ConfigError(f"{type(self).__name__} takes no {'group_by' if self.group_by else 'where'}.")

    @abstractmethod
    def compute(self, table: SqlTable) -> float | None: ...


@dataclass(frozen=True)
class ColumnCount(TableAnalyzer):
    """The number of columns."""

    def compute(self, table: SqlTable) -> float:
        return len(table.columns)


@dataclass(frozen=True)
class ColumnExists(TableAnalyzer):
    """1 if a column has exactly this name, else 0."""

    column: str

    @property
    def labels(self) -> tuple[str, str, str]:
        return "Dataset", self.column, "ColumnExists"

    def compute(self, table: SqlTable) -> float:
        return self.column in table.columns


@dataclass(frozen=True)
class CustomSql(TableAnalyzer):
    """The one cell that a Spark SQL query gives. The query calls the table ``t``."""

    expression: str
    label: str = "*"

    takes_where = True

    @property
    def labels(self) -> tuple[str, str, str]:
        return "Dataset", self.label, "CustomSQL"

    def compute(self, table: SqlTable) -> float | None:
        query = table.translate(self.expression.strip().removesuffix(";"))
        where = table.translate(self.where) if self.where else "TRUE"
        rows = table.query(f"SELECT * FROM {query} AS dq_query LIMIT 2", where)
        if len(rows) != 1 or len(rows[0]) != 1:
            raise DataError("The query must give exactly one row with one column")
        if not isinstance(rows[0][0], Number | None):
            raise DataError(f"The query must give a number, not a {type(rows[0][0]).__name__}")
        return rows[0][0]  # type: ignore[return-value]


@dataclass(frozen=True)
class ExternalMetric(TableAnalyzer):
    """A number computed elsewhere. Only its name identifies it, and it needs no table."""

    name: str
    value: float | None = field(default=None, compare=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.value, Number | None):
            raise ConfigError(f"The value of {self.name!r} must be a number or None, not {self.value!r}.")

    @property
    def labels(self) -> tuple[str, str, str]:
        return "Dataset", "*", self.name

    def part_title(self, part: str) -> str:
        return self.name

    def compute(self, table: Any) -> float | None:
        return self.value
