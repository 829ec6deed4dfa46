"""A database's columns, and their fetched values as Arrow."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from dq_core.engines.kinds import Kind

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


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind
    reading: str = "{}"  # how to select it, in the engine's own SQL, so that it behaves as its kind does
    arrow: pa.DataType | None = None  # of fetched values, if the kind does not say
    is_unique: bool = False  # by an index that the database enforces


def fetched(cursor: Any, columns: Sequence[Column]) -> pa.Table:
    """A part at a time, as Python's objects take ten times Arrow's memory."""
    names, parts = [column.name for column in columns], []
    while rows := cursor.fetchmany(max(200_000 // len(columns), 1)):
        parts.append(pa.table(list(map(_array, zip(*rows, strict=True), columns)), names))
    empty = pa.table([_array((), column) for column in columns], names)
    return pa.concat_tables(parts or [empty], promote_options="permissive")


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
