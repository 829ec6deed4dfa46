"""Each column's role, from its type, its name and a sample of its values."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dq_core.columns import cells
from dq_core.columns.names import Name
from dq_core.columns.numbers import names_things, number_role
from dq_core.columns.roles import Role
from dq_core.columns.texts import text_role

COMPARED_ROWS = 20_000
COMPARED_COLUMNS = 50


def column_roles(sample: pa.Table | pa.RecordBatch) -> dict[str, Role]:
    """What each column is. The sample should keep the table's order, which gives counters away.

    >>> sample = pa.table({"id": range(10), "ssn": range(10**8, 10**8 + 10), "price": [9.5, 3.2] * 5})
    >>> [str(role) for role in column_roles(sample).values()]
    ['surrogate key', 'identifier', 'amount']
    """
    columns = {name: _plain(column) for name, column in zip(sample.schema.names, sample.columns, strict=True)}
    roles = {name: _role(name, column) for name, column in columns.items()}
    return roles | dict.fromkeys(_unnamed_labels(columns, roles), Role.LABEL)


def _plain(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    return cells.decoded(column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column)


def _role(name: str, column: pa.Array) -> Role:
    kind = column.type
    if column.null_count == len(column):
        return Role.EMPTY
    if cells.is_text(kind):
        return text_role(Name.of(name), cells.read_text(name, column).drop_null())
    if cells.is_number(kind):
        values = cells.read_numbers(name, column)
        finite = values[np.isfinite(values)]
        return number_role(Name.of(name), finite) if len(finite) else Role.EMPTY
    if cells.is_time(kind):
        return Role.CLOCK
    if pa.types.is_boolean(kind):
        return Role.FLAG
    return Role.AMOUNT if pa.types.is_duration(kind) or pa.types.is_time(kind) else Role.OTHER


def _unnamed_labels(columns: dict[str, pa.Array], roles: dict[str, Role]) -> list[str]:
    """Whole numbers that only the other columns show to be labels."""
    heads = {name: column[:COMPARED_ROWS] for name, column in columns.items()}
    amounts = {
        name: cells.read_numbers(name, head)
        for name, head in heads.items()
        if roles[name] == Role.AMOUNT and cells.is_number(head.type)
    }
    categories = [
        pc.dictionary_encode(cells.read_text(name, heads[name]), "encode").indices.to_numpy()
        for name in [name for name in heads if roles[name] == Role.CATEGORY][:COMPARED_COLUMNS]
    ]
    compared = list(amounts.values())[:COMPARED_COLUMNS]
    return [
        name
        for name, values in amounts.items()
        if names_things(values, [other for other in compared if other is not values], categories)
    ]
