"""Arrow's rarer types as the plain ones that both its own functions and DuckDB take."""

from functools import lru_cache

import pyarrow as pa
import pyarrow.compute as pc

_WIDEST_DECIMAL = 38
_LISTS = (pa.ListType, pa.LargeListType, pa.FixedSizeListType)
_PLAIN = {
    pa.string_view(): pa.large_string(),
    pa.binary_view(): pa.large_binary(),
    pa.float16(): pa.float32(),
}


def plain_table(table: pa.Table) -> pa.Table:
    for index, field in enumerate(table.schema):
        if plain_type(field.type) != field.type:
            table = table.set_column(index, field.name, plain_column(table[index]))
    return table


def plain_column(column: pa.ChunkedArray) -> pa.ChunkedArray:
    wanted = plain_type(column.type)
    if pa.types.is_run_end_encoded(column.type):
        return plain_column(pc.run_end_decode(column))
    if pa.types.is_nested(column.type) and wanted == pa.large_binary():
        return pa.chunked_array(
            [[each if each is None else str(each) for each in column.to_pylist()]], wanted
        )
    if pa.types.is_decimal(column.type) and wanted == pa.float64():
        column = column.cast(pa.string())  # Arrow's direct cast is not the nearest double
    return column.cast(wanted)


def plain_type(type_: pa.DataType) -> pa.DataType:
    """A union, or a struct with a rare type inside, reads as bytes: they show its gaps and repeats."""
    return type_ if isinstance(type_, pa.BaseExtensionType) else _plain_type(type_)


@lru_cache(256)
def _plain_type(type_: pa.DataType) -> pa.DataType:
    if pa.types.is_run_end_encoded(type_):
        return plain_type(type_.value_type)
    if pa.types.is_dictionary(type_):
        return pa.dictionary(type_.index_type, plain_type(type_.value_type), type_.ordered)
    if pa.types.is_decimal(type_):
        return (
            pa.decimal128(type_.precision, type_.scale)
            if type_.precision <= _WIDEST_DECIMAL
            else pa.float64()
        )
    inner = [type_.field(index).type for index in range(type_.num_fields)]
    if pa.types.is_union(type_) or any(plain_type(each) != each for each in inner):
        if isinstance(type_, _LISTS) and not pa.types.is_nested(inner[0]):
            return pa.large_list(plain_type(inner[0]))
        return pa.large_binary()
    return _PLAIN.get(type_, type_)
