"""Reading an Arrow column as numbers, category codes or times, whatever type it arrives in."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dq_core.errors import DataError

SECONDS_PER_DAY = 86_400
_NUMBER = r"^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf)$"
_PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}


def decoded(array: pa.Array) -> pa.Array:
    if isinstance(array, pa.ExtensionArray):
        return array.storage
    return array.dictionary_decode() if pa.types.is_dictionary(array.type) else array


def is_text(kind: pa.DataType) -> bool:
    return pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_string_view(kind)


def is_number(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)


def is_time(kind: pa.DataType) -> bool:
    return pa.types.is_timestamp(kind) or pa.types.is_date(kind)


def read_numbers(name: str, array: pa.Array, *, lenient: bool = False) -> np.ndarray:
    """Doubles, with NaN for null. Durations and times of day are in seconds.

    Text that is not a number is an error, or null if ``lenient``.
    """
    array = decoded(array)
    if array.null_count == len(array):
        return np.full(len(array), np.nan)
    kind = array.type
    if pa.types.is_duration(kind) or pa.types.is_time(kind):
        ticks = array.view(pa.int32() if pa.types.is_time32(kind) else pa.int64())
        return read_numbers(name, ticks) / _PER_SECOND[kind.unit]
    if is_text(kind):
        array = pc.utf8_lower(_blank_as_null(array))
        array = pc.if_else(pc.equal(array, "true"), "1", pc.if_else(pc.equal(array, "false"), "0", array))
        if lenient:
            array = pc.if_else(pc.match_substring_regex(array, _NUMBER), array, None)
    elif pa.types.is_decimal(kind):
        array = array.cast(pa.string())  # Arrow's direct cast is not the nearest double
    try:
        return array.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    except pa.ArrowException as error:
        raise _unreadable(name, "numbers", kind) from error


def read_text(name: str, array: pa.Array) -> pa.Array:
    array = decoded(array)
    if pa.types.is_floating(array.type):
        array = pc.if_else(pc.is_nan(array), None, array)
    try:
        return array.cast(pa.large_string())
    except pa.ArrowException as error:
        raise _unreadable(name, "categories", array.type) from error


def read_codes(name: str, array: pa.Array, labels: pa.Array) -> np.ndarray:
    """Each value's position in ``labels``; ``len(labels)`` if it is not there, NaN for null."""
    if pa.types.is_dictionary(array.type) and len(array.dictionary) < len(array):
        codes = np.append(read_codes(name, array.dictionary, labels), np.nan)
        return codes[array.indices.cast(pa.int64()).fill_null(-1).to_numpy()]
    text = read_text(name, array)
    codes = pc.index_in(text, labels).fill_null(len(labels)).to_numpy().astype(float)
    if text.null_count:
        codes[text.is_null().to_numpy(zero_copy_only=False)] = np.nan
    return codes


def read_times(name: str, array: pa.Array, zone: str | None, *, lenient: bool = False) -> np.ndarray:
    """Seconds since 1970 on the wall clock of ``zone`` (else of the column's own), NaN for null.

    Text that is not a time is an error, or null if ``lenient``.
    """
    array = decoded(array)
    if array.null_count == len(array):
        return np.full(len(array), np.nan)
    if is_text(array.type):
        text, array = array, parse_times(array)
        if array.null_count > _blank_as_null(text).null_count and not lenient:
            raise _unreadable(name, "dates or timestamps", text.type)
    if not is_time(array.type):
        raise _unreadable(name, "dates or timestamps", array.type)
    if pa.types.is_date(array.type):
        array = array.cast(pa.timestamp("ms"))
    elif array.type.tz is not None:
        array = pc.local_timestamp(array.cast(pa.timestamp(array.type.unit, zone or array.type.tz)))
    whole_seconds = pc.divide(array.view(pa.int64()), int(_PER_SECOND[array.type.unit]))
    return read_numbers(name, whole_seconds)


def parse_times(text: pa.Array) -> pa.Array:
    """ISO 8601 text as timestamps, in UTC if it gives offsets; anything else as null."""
    import pandas as pd

    coded = _blank_as_null(text).dictionary_encode()
    times = pd.to_datetime(coded.dictionary.to_pandas(), format="ISO8601", errors="coerce", utc=True)
    has_offsets = pc.any(pc.match_substring_regex(coded.dictionary, r":\d\d(\.\d+)? ?(Z|[+-]\d\d)")).as_py()
    return pa.array(times if has_offsets else times.dt.tz_localize(None)).take(coded.indices)


def read_presence(array: pa.Array) -> np.ndarray:
    """Zero for a value, NaN for null."""
    return np.where(pc.is_null(array, nan_is_null=True).to_numpy(zero_copy_only=False), np.nan, 0.0)


def _blank_as_null(text: pa.Array) -> pa.Array:
    trimmed = pc.utf8_trim_whitespace(text.cast(pa.large_string()))
    return pc.if_else(pc.equal(trimmed, ""), None, trimmed)


def _unreadable(name: str, wanted: str, found: pa.DataType) -> DataError:
    held = "text that cannot be read as such" if is_text(found) else f"values of type {found}"
    return DataError(
        f"Column {name!r} held {wanted} in training, but now has {held}. "
        "Convert the column, or train a new model."
    )
