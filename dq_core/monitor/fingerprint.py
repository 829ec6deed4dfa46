"""A hash of a batch's rows, in any order, by which the same data is known when it comes again."""

import operator
import zlib
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from dq_core.engines import wrap

_MIXER = np.uint64(0x9E3779B97F4A7C15)


def fingerprint(frame: Any) -> str:
    table = wrap(frame)
    total = table.summarise(sorted(table.columns), _sum_of_rows, operator.add) or 0
    return f"{total % 2**64:016x}"


def _sum_of_rows(batch: pa.RecordBatch, _start: int | None) -> int:
    rows = np.zeros(len(batch), np.uint64)
    for name, column in zip(batch.schema.names, batch.columns, strict=True):
        rows = pd.util.hash_array(
            rows * _MIXER + _cells(column) + np.uint64(zlib.crc32(ascii(name).encode()))
        )
    return int(rows.sum())


def _cells(column: pa.Array) -> np.ndarray:
    kind = column.type
    if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind):
        return pd.util.hash_array(column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False))
    if pa.types.is_timestamp(kind):
        return pd.util.hash_array(
            column.cast(pa.timestamp("us", kind.tz), safe=False).cast("int64").fill_null(0).to_numpy()
        )
    try:
        encoded = column.cast(pa.large_string()).fill_null("\0").dictionary_encode()
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):  # nested and binary cells count as present or not
        return column.is_null().to_numpy(zero_copy_only=False).astype(np.uint64)
    return pd.util.hash_array(encoded.dictionary.to_numpy(zero_copy_only=False))[encoded.indices.to_numpy()]
