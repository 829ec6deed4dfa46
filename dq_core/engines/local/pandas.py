"""pandas frames."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import islice, pairwise
from typing import Any

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.types import infer_dtype

from dq_core.engines.local import LocalFrame
from dq_core.engines.local.arrow import slices
from dq_core.engines.local.table import ArrowTable, Result
from dq_core.engines.local.types import plain_table
from dq_core.engines.sql import SqlTable

_SURROGATE = re.compile(r"[\ud800-\udfff]")  # Python's text may hold half a character, and UTF-8 cannot


class PandasFrame(LocalFrame):
    def __init__(self, native: Any) -> None:
        super().__init__(native, native.columns)

    def count(self) -> int:
        return len(self.native)

    def table(self, columns: Sequence[str]) -> pa.Table:
        return self._rows(columns, slice(None))

    def batches(self, columns: Sequence[str], rows: int) -> Iterator[pa.RecordBatch]:
        for start in range(0, self.count(), rows):
            yield from slices(self._rows(columns, slice(start, start + rows)), rows)

    def take(self, columns: Sequence[str], positions: np.ndarray) -> pa.Table:
        return self._rows(columns, positions)

    def attach(self, added: pa.Table) -> Any:
        kept = [name not in added.column_names for name in self.columns]
        # pandas 3 copies on write. Its own ways to copy or join would hold the table twice over.
        deep = pd.__version__.startswith("2.")
        columns = [one.copy(deep) for (_, one), keep in zip(self.native.items(), kept, strict=True) if keep]
        for column in columns:
            column.index = self.native.index  # With a copy of the index, pandas would align them again.
        names = added.column_names
        for name in names:
            columns.append(_to_pandas(added[name]))
            added = added.drop_columns(name)  # frees it before the next is converted
        joined = pd.DataFrame(dict(enumerate(columns)), index=self.native.index, copy=False)
        joined.columns = self.native.columns[kept].append(pd.Index(names))
        joined.columns.name, joined.attrs = self.native.columns.name, self.native.attrs
        return joined

    def filter(self, mask: pa.ChunkedArray) -> Any:
        return self.native.loc[mask.to_numpy()]

    def split_by_null(self, column: str, dropped: Sequence[str]) -> tuple[Any, Any]:
        is_null = self.native[column].isna().to_numpy()
        return self.native.drop(columns=list(dropped)).loc[is_null], self.native.loc[~is_null]

    def _sql(self) -> SqlTable:
        return _PandasTable(self)

    def _rows(self, columns: Sequence[str], rows: slice | np.ndarray) -> pa.Table:
        labels = dict(zip(self.columns, self.native.columns, strict=True))
        arrays = {name: _from_pandas(self.native[labels[name]].array[rows]) for name in columns}
        return plain_table(pa.table(arrays))


class _PandasTable(ArrowTable):
    """DuckDB reads plain numbers and Python strings where they are. Anything else goes through Arrow."""

    def __init__(self, frame: PandasFrame) -> None:
        super().__init__(frame.columns, frame.table)
        self._frame = frame.native
        self._plain_type = cache(self._find_plain_type)

    def _series(self, column: str) -> Any:
        return self._frame.iloc[:, self.columns.index(column)]

    def _find_plain_type(self, column: str) -> pa.DataType | None:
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

    def arrow_type(self, column: str) -> pa.DataType:
        if plain := self._plain_type(column):
            return plain
        array = self._array(column)
        # pandas calls a column of missing values float or object, whatever it would have held.
        return pa.null() if array.null_count == len(array) else array.type

    def _has_nan(self, column: str) -> bool:
        return not self._plain_type(column) and super()._has_nan(column)

    def _input(self, columns: list[str]) -> Any:
        if not all(map(self._plain_type, columns)):
            return super()._input(columns)
        arrays = {f"c{index}": self._series(column).to_numpy() for index, column in enumerate(columns)}
        return pd.DataFrame(
            {name: pd.Series(a, dtype=a.dtype, copy=False) for name, a in arrays.items()}, copy=False
        )

    def _run(self, columns: list[str], statement: str, read: Callable[[Any], Result]) -> Result:
        try:
            return super()._run(columns, statement, read)
        except duckdb.InvalidInputException as error:
            if "Python Conversion Failure" not in str(error):  # as for a string with a lone surrogate
                raise
            through_arrow = ArrowTable(self.columns, self._read)
            return through_arrow._run(columns, statement, read)

    def _cheapest_column(self) -> list[str]:
        typed = (
            name for name, dtype in zip(self.columns, self._frame.dtypes, strict=True) if dtype.kind != "O"
        )
        return [*typed, *self.columns][:1]


def _from_pandas(values: Any) -> pa.Array | pa.ChunkedArray:
    if isinstance(values, pd.arrays.NumpyExtensionArray | pd.arrays.SparseArray):
        values = np.asarray(values)
    try:
        return pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError, UnicodeError):
        mixed = np.asarray(values, object)
        return pa.array([_mixed_as_text(value) for value in mixed], pa.string(), mask=pd.isna(mixed))


def _mixed_as_text(value: object) -> str:
    """As Arrow writes it, so that a value reads the same in a batch that is not mixed."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return str(value).removesuffix(".0")
    return _SURROGATE.sub("\N{REPLACEMENT CHARACTER}", str(value))


def _to_pandas(column: pa.ChunkedArray) -> Any:
    """Nested values become plain lists and dicts."""
    if pa.types.is_string(column.type):
        return column.to_pandas().array  # whichever type this pandas has for text
    if not pa.types.is_nested(column.type):
        return np.concatenate(
            [part.to_numpy(zero_copy_only=False) for part in column.chunks or [pa.array([], column.type)]]
        )
    values = np.full(len(column), None, object)
    present = _objects(column.drop_null().combine_chunks())
    values[column.is_valid().to_numpy()] = np.fromiter(present, object, len(present))
    return values


def _objects(array: pa.Array) -> list[Any]:
    """``to_pylist`` with maps as dicts, but a column at a time, which is ten times as fast."""
    if array.null_count:
        present = iter(_objects(array.drop_null()))
        return [next(present) if valid else None for valid in array.is_valid().to_numpy(False).tolist()]
    if pa.types.is_struct(array.type):
        names, columns = array.type.names, map(_objects, array.flatten())
        return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]
    if pa.types.is_list(array.type):
        items = _objects(array.values)
        return [items[start:end] for start, end in pairwise(array.offsets.to_pylist())]
    if pa.types.is_map(array.type):
        keys, items = array.values.slice(array.offsets[0].as_py()).flatten()
        pairs = zip(_objects(keys.dictionary_encode()), _objects(items), strict=True)  # each key made once
        return [dict(islice(pairs, size)) for size in np.diff(array.offsets).tolist()]
    return array.to_numpy(zero_copy_only=False).tolist()
