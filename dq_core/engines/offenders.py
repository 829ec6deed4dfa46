"""Counting the rows that break a key, a reference or a condition, where the rows are."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from dq_core.engines.kinds import NUMBERS
from dq_core.engines.sql import Rows, Select, SqlTable
from dq_core.errors import ConfigError, LimitError

MOST_FETCHED_KEYS = 1_000_000


class Example(NamedTuple):
    """Values by column, and how many offending rows have them. Zoned times are in UTC, without the zone."""

    values: dict[str, Any]
    rows: int


@dataclass(frozen=True)
class Offenders:
    """How many ``rows`` offend, with how many ``distinct`` values, and the commonest of those."""

    rows: int
    distinct: int
    examples: tuple[Example, ...]


@dataclass(frozen=True)
class Offence(ABC):
    """Examples show the ``columns``, and the least value of each of ``row_keys`` among their rows."""

    columns: Sequence[str]
    row_keys: Sequence[str] = field(default=(), kw_only=True)

    @property
    def shown(self) -> list[str]:
        return [*self.columns, *self.row_keys]

    @abstractmethod
    def tally(self, table: SqlTable) -> str | pa.Table:
        """SQL or rows: each offending combination of values ``v0``, ``v1``, ... and its rows ``n``."""


@dataclass(frozen=True)
class Repeated(Offence):
    """Rows that share their key with another row. A key with a null in it is never a repeat."""

    def tally(self, table: SqlTable) -> str:
        condition = _present(table, self.columns)
        if any(table.enforces_unique(table.find(name)) for name in self.columns):
            condition = "FALSE"
        return _tally(table, self.columns, condition, self.row_keys) + " HAVING count(*) > 1"


@dataclass(frozen=True)
class Unmatched(Offence):
    """Rows whose key is not in another table. A key with a null in it needs no match.

    ``other`` is ``wrap(frame).sql``. Keys of different types are compared as numbers if both are,
    and otherwise as text.
    """

    other: SqlTable
    other_columns: Sequence[str]

    def __post_init__(self) -> None:
        if len(self.columns) != len(self.other_columns):
            raise ConfigError(
                f"{list(self.columns)} cannot refer to {list(self.other_columns)}. Name as many."
            )

    def tally(self, table: SqlTable) -> str | pa.Table:
        if not (other := table.beside(self.other)):
            return _without(_keys(table, self.columns, self.row_keys), _keys(self.other, self.other_columns))
        ours, theirs = _references(table, self.columns), _references(self.other, self.other_columns)
        kinds = [
            {table.kind(table.find(our)), self.other.kind(self.other.find(their))}
            for our, their in zip(self.columns, self.other_columns, strict=True)
        ]
        forms = ["{}" if len(pair) == 1 or pair <= {*NUMBERS} else "CAST({} AS STRING)" for pair in kinds]
        condition = f"{_present(table, self.columns)} AND NOT {_found_in(other, ours, theirs, forms)}"
        return _tally(table, self.columns, condition, self.row_keys)


@dataclass(frozen=True)
class Breaking(Offence):
    """Rows on which a condition is true. It is SQL for the table's engine: see ``SqlTable.translate``."""

    condition: str

    def tally(self, table: SqlTable) -> str:
        return _tally(table, self.columns, self.condition, self.row_keys)


def find_offenders(table: SqlTable, offences: Sequence[Offence], examples: int) -> list[Offenders]:
    tallies, most = [offence.tally(table) for offence in offences], max(examples, 1)
    selects = []
    for offence, tally in zip(offences, tallies, strict=True):
        if isinstance(tally, str):
            names = _names(offence.shown)
            # Spark warns about a window without a partition; this one is always true.
            totals = [f"{total} OVER (PARTITION BY n > 0)" for total in ("sum(n)", "count(*)")]
            order = ", ".join(["n DESC", *(f"{name} NULLS LAST" for name in names)])
            selects.append(
                Select([*totals, "n", *names], f"({tally}) WHERE n > 0 ORDER BY {order} LIMIT {most}")
            )
    answers = iter(table.query_all(selects))
    found = [next(answers) if isinstance(tally, str) else _commonest(tally, most) for tally in tallies]
    return [_offenders(offence.shown, rows, examples) for offence, rows in zip(offences, found, strict=True)]


def _offenders(columns: Sequence[str], rows: Rows, examples: int) -> Offenders:
    rows = sorted(rows, key=lambda row: (-row[2], [(value is None, str(value)) for value in row[3:]]))
    shown = (Example(dict(zip(columns, row[3:], strict=True)), row[2]) for row in rows if columns)
    return Offenders(int(rows[0][0]), rows[0][1], tuple(shown)[:examples]) if rows else Offenders(0, 0, ())


def _names(columns: Sequence[str]) -> list[str]:
    return [f"v{index}" for index in range(len(columns))]


def _references(table: SqlTable, columns: Sequence[str]) -> list[str]:
    return [table.reference(table.find(name)) for name in columns]


def _present(table: SqlTable, columns: Sequence[str]) -> str:
    if isinstance(columns, str) or not columns:
        raise ConfigError(f"A key is a list of one or more columns, not {columns!r}.")
    return " AND ".join(f"{column} IS NOT NULL" for column in _references(table, columns))


def _found_in(source: str, ours: list[str], theirs: list[str], forms: Sequence[str]) -> str:
    pairs = zip(ours, theirs, forms, strict=True)
    equal = [f"{form.format(f'dq_other.{their}')} = {form.format(f't.{our}')}" for our, their, form in pairs]
    return f"EXISTS (SELECT 1 FROM {source} AS dq_other WHERE {' AND '.join(equal)})"


def _tally(table: SqlTable, columns: Sequence[str], condition: str, row_keys: Sequence[str]) -> str:
    read = [*columns, *row_keys]
    names, least = _names(columns), [f"min({name}) AS {name}" for name in _names(read)[len(columns) :]]
    picked = [
        f"{table.category(table.find(each))} AS {name}" for each, name in zip(read, _names(read), strict=True)
    ]
    rows = f"SELECT {', '.join(picked) or '1 AS one'} FROM t WHERE {condition}"
    grouping = f" GROUP BY {', '.join(names)}" if names else ""
    return f"SELECT {', '.join([*names, *least, 'count(*) AS n'])} FROM ({rows}){grouping}"


def _keys(table: SqlTable, columns: Sequence[str], row_keys: Sequence[str] = ()) -> pa.Table:
    names = [*_names([*columns, *row_keys]), "n"]
    limit = f" LIMIT {MOST_FETCHED_KEYS + 1}" if table.remote else ""
    keys = table.fetch(
        Select(names, f"({_tally(table, columns, _present(table, columns), row_keys)}){limit}")
    )
    if table.remote and len(keys) > MOST_FETCHED_KEYS:
        raise LimitError(
            f"{', '.join(columns)} has more than {MOST_FETCHED_KEYS:,} different values, too many to fetch. "
            "Keep both tables in one database, so that the join runs there."
        )
    return keys.rename_columns(names)


def _without(ours: pa.Table, theirs: pa.Table) -> pa.Table:
    if not (len(ours) and len(theirs)):
        return ours
    pairs = [_alike(ours[name], theirs[name]) for name in theirs.column_names[:-1]]
    keys = [f"key{index}" for index in range(len(pairs))]
    for key, (our, _) in zip(keys, pairs, strict=True):
        ours = ours.append_column(key, our)
    return ours.join(pa.table([their for _, their in pairs], keys), keys, join_type="left anti").drop_columns(
        keys
    )


def _alike(ours: pa.ChunkedArray, theirs: pa.ChunkedArray) -> tuple[pa.ChunkedArray, pa.ChunkedArray]:
    """In the first type that holds both exactly."""
    numbers = all(
        pa.types.is_integer(t) or pa.types.is_floating(t) or pa.types.is_decimal(t)
        for t in (ours.type, theirs.type)
    )
    if ours.type == theirs.type and not pa.types.is_dictionary(ours.type):
        return ours, theirs
    for common in (pa.int64(), pa.float64()) if numbers else ():
        try:
            return ours.cast(common), theirs.cast(common)
        except pa.ArrowInvalid:
            continue
    return ours.cast(pa.string()), theirs.cast(pa.string())


def _commonest(tally: pa.Table, most: int) -> Rows:
    names = tally.column_names[:-1]
    top = tally.sort_by([("n", "descending"), *((name, "ascending") for name in names)]).slice(0, most)
    totals = pc.sum(tally["n"]).as_py() if len(tally) else 0, len(tally)
    return [(*totals, row["n"], *(row[name] for name in names)) for row in top.to_pylist()]
