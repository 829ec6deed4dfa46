"""Arrow's rarer types, as ones that its own functions and DuckDB take."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_PLAIN = {
    pa.string_view(): pa.large_string(),
    pa.binary_view(): pa.large_binary(),
    pa.float16(): pa.float32(),
}


def plain_table(table: pa.Table) -> pa.Table:
    for index, field in enumerate(table.schema):
        if (column := plain_column(table[index])).type != field.type:
            table = table.set_column(index, field.name, column)
    return table


def plain_column(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """The same values. Of a nested type that cannot be handled, only where it is null is kept."""
    kind = column.type
    if pa.types.is_run_end_encoded(kind):
        return plain_column(pc.run_end_decode(column))
    if pa.types.is_decimal256(kind):
        return column.cast(pa.string()).cast(pa.float64())  # Arrow's direct cast is not the nearest double
    if pa.types.is_nested(kind) and _is_awkward(kind):
        nulls = column.is_null().to_numpy()
        return pa.chunked_array([pa.array(np.zeros(len(column), "S1"), pa.binary(), mask=nulls)])
    return column.cast(_PLAIN[kind]) if kind in _PLAIN else column


def _is_awkward(kind: pa.DataType) -> bool:
    tests = (pa.types.is_run_end_encoded, pa.types.is_decimal256, pa.types.is_union)
    inner = (kind.field(index).type for index in range(kind.num_fields))
    return kind in _PLAIN or any(test(kind) for test in tests) or any(map(_is_awkward, inner))
