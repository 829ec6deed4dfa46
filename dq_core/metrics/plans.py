"""What an analyzer asks of the engine, and the SQL vocabulary that it asks in."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from dq_core.engines.kinds import NUMBERS, TIMES, Kind
from dq_core.engines.sql import SqlTable
from dq_core.errors import DataError

Value = float | Mapping[str, float] | None


class Quantiles(NamedTuple):
    """An aggregate that gives a list. Those that differ only in ``at`` share one sort."""

    function: str
    of: str
    at: tuple[float, ...]
    accuracy: int = 0


@dataclass(frozen=True)
class Plan:
    """``finish`` makes the value from the aggregates' results. With no rows, each of those may be None.

    Plans with the same ``source`` run as one statement.
    """

    aggregates: Sequence[str | Quantiles]
    finish: Callable[..., Value] = lambda value: value
    source: str | None = None  # the table itself, unless given


class Sql:
    """Expressions over the rows that pass one analyzer's filter; they are null on all other rows."""

    def __init__(
        self, table: SqlTable, where: str | None = None, keys: Sequence[str] = (), now: str = ""
    ) -> None:
        self.table = table
        self.keys = tuple(keys)
        self.now = now  # in microseconds since 1970; valid beside aggregates
        self.where = table.translate(where) if where else "TRUE"
        self.derived: dict[str, str] = {}  # columns to compute before aggregating, by name

    def call(self, function: str, *arguments: object) -> str:
        return self.table.call(function, *arguments)

    def filtered(self, expression: str) -> str:
        return expression if self.where == "TRUE" else f"(CASE WHEN {self.where} THEN {expression} END)"

    def count(self, condition: str | None = None) -> str:
        """The number of rows, or of those that meet a condition."""
        return f"count({self.filtered(f'(CASE WHEN {condition} THEN 1 END)' if condition else '1')})"

    def kind(self, column: str) -> Kind:
        return self.table.kind(self.table.find(column))

    def column(self, name: str) -> str:
        """A column of any type, on every row."""
        return self.table.reference(self.table.find(name))

    def category(self, name: str) -> str:
        """A column to group by, on every row."""
        return self.table.category(self.table.find(name))

    def number(self, column: str) -> str:
        """As a double, in which sums cannot overflow."""
        return self.filtered(f"CAST({self._typed(column, NUMBERS, 'numbers')} AS DOUBLE)")

    def exact_number(self, column: str) -> str:
        return self.filtered(self._typed(column, NUMBERS, "numbers"))

    def text(self, column: str) -> str:
        return self.filtered(f"CAST({self._typed(column, ('text',), 'text')} AS STRING)")

    def microseconds(self, column: str) -> str:
        """Since 1970. Dates and timestamps without a zone are taken as UTC."""
        reference, kind = self._typed(column, TIMES, "dates or timestamps"), self.kind(column)
        if kind == "null":
            return "CAST(NULL AS BIGINT)"
        return self.filtered(self.call(f"microseconds of {kind}", reference))

    def centred(self, number: str) -> str:
        """The number less some value of its own group, for engines that need that to keep digits."""
        if "centred" not in self.table.functions:
            return number
        if self.keys:
            expression = self.call("centred", number, ", ".join(self.keys))
        elif self.table.remote:
            expression = f"{number} - (SELECT {number} FROM t WHERE abs({number}) < 1e308 LIMIT 1)"
        else:  # as a subquery, this would make DuckDB hold a streamed table in memory
            first = self.table.query(f"SELECT {number} FROM t WHERE isfinite({number}) LIMIT 1")
            expression = f"{number} - CAST('{first[0][0] if first else 0!r}' AS DOUBLE)"
        name = "dq_" + hashlib.sha256(expression.encode()).hexdigest()[:12]
        self.derived[name] = expression
        return name

    def tally(self, values: Sequence[str], *extras: str, carried: str = "NULL") -> str:
        """A source with a row per group and distinct combination of the values ``v0``, ``v1``, ...

        ``size`` is the combination's number of rows. So is ``n``, which is null if all values are.
        ``extras`` are further aggregates. They may use ``carried``, and ``{group}`` in a PARTITION BY.
        """
        groups = [key_name(index) for index in range(len(self.keys))]
        names = [f"v{index}" for index in range(len(values))]
        picked = [f"{sql} AS {name}" for sql, name in zip([*self.keys, *values], groups + names, strict=True)]
        present = " OR ".join(f"{name} IS NOT NULL" for name in names)
        counts = ["count(*) AS size", f"CASE WHEN {present} THEN count(*) END AS n"]
        # Always true, but Spark warns about a window whose partition it knows to be constant.
        counts += [extra.format(group=", ".join(groups or ["count(*) > 0"])) for extra in extras]
        return (
            f"SELECT {', '.join(groups + names + counts)} "
            f"FROM (SELECT {', '.join(picked)}, {carried} AS carried FROM t WHERE {self.where}) "
            f"GROUP BY {', '.join(groups + names)}"
        )

    def _typed(self, column: str, kinds: Sequence[Kind], wanted: str) -> str:
        kind = self.kind(column)
        if kind not in (*kinds, "null"):
            raise DataError(f"Column {column!r} has the type {kind}, and this metric needs {wanted}")
        return self.column(column)


def key_name(index: int) -> str:
    return f"dq_key{index}"


def ratio(part: float | None, whole: float | None) -> float | None:
    return (part or 0) / whole if whole else None


def zero_if_none(count: float | None) -> float:
    return count or 0


def as_text(value: object) -> str:
    """A category or group, spelt the same whichever engine or numeric type it came from."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and value.is_integer():  # pandas turns integers to floats at the first null
        return str(int(value))
    return str(value)
