"""How each kind of local frame reaches DuckDB."""

from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dq_core.engines import is_instance, to_arrow, wrap_local
from dq_core.engines.sql_duckdb import INPUT, DuckDBTable

_BATCH_ROWS = 122_880


class _ArrowTable(DuckDBTable):
    """A frame in memory. A column becomes Arrow when it is first needed."""

    def __init__(self, frame: Any) -> None:
        super().__init__(frame)
        self._arrays: dict[str, pa.ChunkedArray] = {}

    def _array(self, column: str) -> pa.ChunkedArray:
        if column not in self._arrays:
            array = to_arrow(self._frame, [column])[0]
            self._arrays[column] = array.cast(pa.float32()) if pa.types.is_float16(array.type) else array
        return self._arrays[column]

    def _type(self, column: str) -> pa.DataType:
        return self._array(column).type

    def _cleaning(self, column: str) -> str:
        if self.kind(column) == "float" and not self._has_nan(column):
            return "{}"  # looking once is cheaper than cleaning
        return super()._cleaning(column)

    def _has_nan(self, column: str) -> bool:
        array = self._array(column)
        return pa.types.is_dictionary(array.type) or bool(pc.any(pc.is_nan(array)).as_py())

    def _input(self, columns: list[str]) -> Any:
        table = pa.table({f"c{index}": self._array(column) for index, column in enumerate(columns)})
        # DuckDB gives each thread whole batches.
        return pa.Table.from_batches(table.to_batches(_BATCH_ROWS), table.schema)


class _PandasTable(_ArrowTable):
    """DuckDB reads plain numbers and Python strings where they are. Anything else goes through Arrow."""

    def __init__(self, frame: Any) -> None:
        super().__init__(frame)
        self._plain_type = cache(self._find_plain_type)

    def _series(self, column: str) -> Any:
        return self._frame.iloc[:, self.columns.index(column)]

    def _find_plain_type(self, column: str) -> pa.DataType | None:
        from pandas.api.types import infer_dtype

        series = self._series(column)
        if not (
            isinstance(series.dtype, np.dtype) and series.dtype.isnative and series.iloc[:1000].notna().any()
        ):
            return None
        if series.dtype.kind in "iub" or series.dtype == np.float64:
            return pa.from_numpy_dtype(series.dtype)
        # DuckDB reads the odd number among strings as text, as the Arrow route does.
        some = series.iloc[:: len(series) // 1000 + 1]
        return pa.string() if series.dtype.kind == "O" and infer_dtype(some) == "string" else None

    def _type(self, column: str) -> pa.DataType:
        if plain := self._plain_type(column):
            return plain
        array = self._array(column)
        # pandas calls a column of missing values float or object, whatever it would have held.
        return pa.null() if array.null_count == len(array) else array.type

    def _has_nan(self, column: str) -> bool:
        return not self._plain_type(column) and super()._has_nan(column)

    def _input(self, columns: list[str]) -> Any:
        import pandas as pd

        if not all(map(self._plain_type, columns)):
            return super()._input(columns)
        arrays = {f"c{index}": self._series(column).to_numpy() for index, column in enumerate(columns)}
        return pd.DataFrame(
            {name: pd.Series(a, dtype=a.dtype, copy=False) for name, a in arrays.items()}, copy=False
        )

    def _cheapest_column(self) -> list[str]:
        typed = (
            name for name, dtype in zip(self.columns, self._frame.dtypes, strict=True) if dtype.kind != "O"
        )
        return [*typed, *self.columns][:1]


class _LazyTable(DuckDBTable):
    """A Polars lazy frame. It is streamed: given the frame itself, DuckDB would collect it."""

    def __init__(self, frame: Any) -> None:
        super().__init__(frame)
        self._schema = frame.clear().collect().to_arrow().schema

    def _type(self, column: str) -> pa.DataType:
        return self._schema.field(column).type

    def _input(self, columns: list[str]) -> Any:
        import polars as pl

        chosen = [pl.nth(self.columns.index(name)).alias(f"c{index}") for index, name in enumerate(columns)]
        schema = pa.schema({f"c{index}": self._type(name) for index, name in enumerate(columns)})
        return _Stream(self._frame.select(chosen), schema)


class _Stream:
    """A lazy frame's batches, from the start each time that a statement reads them."""

    def __init__(self, frame: Any, schema: pa.Schema) -> None:
        self._frame, self._schema = wrap_local(frame), schema

    def __arrow_c_schema__(self) -> object:
        return self._schema.__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        batches = self._frame.batches(self._schema.names, _BATCH_ROWS)
        return pa.RecordBatchReader.from_batches(self._schema, batches).__arrow_c_stream__()


class _RelationTable(DuckDBTable):
    """A relation runs on its own connection, where its data is."""

    def __init__(self, frame: Any) -> None:
        super().__init__(frame)
        self._schema = pa.table(frame.limit(0)).schema

    def _type(self, column: str) -> pa.DataType:
        return self._schema.field(column).type

    def _input(self, columns: list[str]) -> Any:
        chosen = (f"#{self.columns.index(name) + 1} AS c{index}" for index, name in enumerate(columns))
        return self._frame.project(", ".join(chosen))

    def _run(self, columns: list[str], statement: str) -> list[tuple[Any, ...]]:
        return self._input(columns).query(INPUT, statement).fetchall()


def local_table(frame: Any) -> DuckDBTable:
    if is_instance(frame, "duckdb", "DuckDBPyRelation"):
        return _RelationTable(frame)
    if is_instance(frame, "pandas", "DataFrame"):
        return _PandasTable(frame)
    return _LazyTable(frame) if is_instance(frame, "polars", "LazyFrame") else _ArrowTable(frame)
