"""The types of columns, as far as every engine tells them apart."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    import pyarrow as pa

# "null" is a column without values, whose type is therefore unknown.
Kind = Literal[
    "integer", "float", "decimal", "text", "boolean", "date", "timestamp", "zoned timestamp", "null", "other"
]
NUMBERS: tuple[Kind, ...] = ("integer", "float", "decimal")
TIMES: tuple[Kind, ...] = ("date", "timestamp", "zoned timestamp")


def arrow_kind(type_: pa.DataType) -> Kind:
    import pyarrow as pa

    if pa.types.is_dictionary(type_):
        return arrow_kind(type_.value_type)
    if pa.types.is_timestamp(type_):
        return "zoned timestamp" if type_.tz else "timestamp"
    tests: dict[Kind, bool] = {
        "integer": pa.types.is_integer(type_),
        "float": pa.types.is_floating(type_),
        "decimal": pa.types.is_decimal(type_),
        "text": type_ in (pa.string(), pa.large_string(), pa.string_view()),
        "boolean": pa.types.is_boolean(type_),
        "date": pa.types.is_date(type_),
        "null": pa.types.is_null(type_),
    }
    return next((kind for kind, holds in tests.items() if holds), "other")
