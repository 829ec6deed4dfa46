"""Conditions on a table's rows, written once for delta-rs and for rows in memory."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

Value = str | bool | int | datetime

_COMPARISONS = {"=": "equal", "<>": "not_equal", "<=": "less_equal", ">=": "greater_equal", ">": "greater"}


@dataclass(frozen=True)
class Condition:
    """Joined by ``&`` and ``|``. A row whose column is null meets none of them."""

    sql: str
    mask: Callable[[pa.Table], pa.ChunkedArray]

    def __and__(self, other: "Condition") -> "Condition":
        return self._joined("AND", pc.and_kleene, other)

    def __or__(self, other: "Condition") -> "Condition":
        return self._joined("OR", pc.or_kleene, other)

    def _joined(self, word: str, join: Callable, other: "Condition") -> "Condition":
        return Condition(
            f"({self.sql} {word} {other.sql})", lambda rows: join(self.mask(rows), other.mask(rows))
        )


def where(column: str, comparison: Literal["=", "<>", "<=", ">=", ">"], value: Value) -> Condition:
    def mask(rows: pa.Table) -> pa.ChunkedArray:
        return pc.call_function(_COMPARISONS[comparison], [rows[column], pa.scalar(value, rows[column].type)])

    return Condition(f'"{column}" {comparison} {_literal(value)}', mask)


def among(column: str, values: Iterable[Value], *, negated: bool = False) -> Condition:
    """There must be at least one value."""
    listed = list(values)

    def mask(rows: pa.Table) -> pa.ChunkedArray:
        found = pc.is_in(rows[column], pa.array(listed, rows[column].type))
        return pc.and_not(rows[column].is_valid(), found) if negated else found

    return Condition(f'"{column}" {"NOT IN" if negated else "IN"} ({", ".join(map(_literal, listed))})', mask)


def all_of(conditions: Sequence[Condition]) -> Condition:
    """As a balanced tree. A chain of hundreds is too deep for the parser."""
    half = len(conditions) // 2
    return all_of(conditions[:half]) & all_of(conditions[half:]) if half else conditions[0]


def _literal(value: Value) -> str:
    if isinstance(value, datetime):
        value = value.astimezone(UTC).isoformat()
    return "'" + value.replace("'", "''") + "'" if isinstance(value, str) else str(value)
