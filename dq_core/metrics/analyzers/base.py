"""What all analyzers have in common: a filter, groups, an identity and labels."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, fields
from functools import cached_property
from typing import Any, ClassVar, Literal

from dq_core.errors import ConfigError
from dq_core.metrics.plans import Plan, Sql

# A count is never negative, and is 0 for an absent group. A share lies between 0 and 1.
Unit = Literal["count", "share", "number"]


@dataclass(frozen=True)
class Analyzer:
    """Describes a metric.

    Args:
        where: A Spark SQL condition. Only rows on which it is true count.
        group_by: One or more columns. Each combination of their values gets a series of its own.
    """

    _: KW_ONLY
    where: str | None = None
    group_by: str | Sequence[str] = ()

    unit: ClassVar[Unit] = "number"

    def __post_init__(self) -> None:
        self._set("group_by", names(self.group_by or ()))
        if self.where is not None and not (isinstance(self.where, str) and self.where.strip()):
            raise ConfigError(f"where must be a Spark SQL condition, such as 'qty > 0', not {self.where!r}.")

    @property
    def inputs(self) -> tuple[str, ...]:
        """The columns measured."""
        return ()

    @property
    def labels(self) -> tuple[str, str, str]:
        """Entity, instance and name, as Deequ has them."""
        entity = {0: "Dataset", 1: "Column"}.get(len(self.inputs), "Multicolumn")
        return entity, ",".join(self.inputs) or "*", type(self).__name__

    @cached_property
    def parameters(self) -> dict[str, Any]:
        """Those that differ from their default, so that a new option does not start a new history."""
        given = ((field, getattr(self, field.name)) for field in fields(self) if field.compare)
        return {field.name: value for field, value in given if value != field.default}

    @cached_property
    def id(self) -> str:
        """The metric's identity in a repository: the analyzer with every parameter, as JSON."""
        described = {"analyzer": type(self).__name__, **dict(sorted(self.parameters.items()))}
        return json.dumps(described, ensure_ascii=False)

    @cached_property
    def title(self) -> str:
        """For people, such as ``Mean(price) where qty > 0``."""
        shown = [
            ", ".join(map(str, value)) if isinstance(value, tuple) else str(value)
            for name, value in self.parameters.items()
            if name not in ("where", "group_by")
        ]
        call = type(self).__name__ + (f"({', '.join(shown)})" if shown else "")
        return f"{call} where {self.where}" if self.where else call

    def stored_name(self, part: str) -> str:
        """The ``name`` column of the history, for the whole metric or one of its parts."""
        return (part or self.labels[2]) + (f" (where: {self.where})" if self.where else "")

    def part_title(self, part: str) -> str | None:
        """The title of one of the metric's numbers, or None if checks leave that number alone."""
        return self.title

    def _set(self, name: str, value: object) -> None:
        object.__setattr__(self, name, value)


class Aggregation(Analyzer, ABC):
    """An analyzer that aggregates rows, and so can share a scan and be grouped."""

    @abstractmethod
    def plan(self, sql: Sql) -> Plan: ...


@dataclass(frozen=True)
class ColumnAnalyzer(Aggregation):
    column: str

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.column, str | int):
            raise ConfigError(f"{type(self).__name__} takes the name of one column, not {self.column!r}.")
        self._set("column", str(self.column))

    @property
    def inputs(self) -> tuple[str, ...]:
        return (self.column,)


@dataclass(frozen=True)
class ColumnsAnalyzer(Aggregation):
    columns: str | Sequence[str]

    least_columns: ClassVar[int] = 1
    most_columns: ClassVar[int | None] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set("columns", names(self.columns))
        if not self.least_columns <= len(self.columns) <= (self.most_columns or len(self.columns)):
            wanted = self.most_columns or f"at least {self.least_columns}"
            raise ConfigError(f"{type(self).__name__} needs {wanted} column(s), not {list(self.columns)}.")

    @property
    def inputs(self) -> tuple[str, ...]:
        return tuple(self.columns)


def names(columns: str | Iterable[str]) -> tuple[str, ...]:
    """One name or several, as a tuple."""
    return (str(columns),) if isinstance(columns, str | int) else tuple(map(str, columns))
