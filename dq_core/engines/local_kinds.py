"""Reading batches from, and attaching columns to, each kind of local frame."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from dq_core.engines.local import LocalFrame, one_batch


class ArrowFrame(LocalFrame):
    def __init__(self, native: Any) -> None:
        super().__init__(native, native.schema.names)

    def count(self) -> int:
        return len(self.native)

    def table(self, columns: Sequence[str]) -> pa.Table:
        return pa.table(self.native.select(list(columns)))

    def batches(self, columns: Sequence[str], rows: int) -> Iterable[pa.RecordBatch]:
        return _slices(self.table(columns), rows)

    def take(self, columns: Sequence[str], positions: np.ndarray) -> pa.Table:
        return _without_views(self.table(columns)).take(positions)

    def attach(self, added: pa.Table) -> Any:
        table = _replace_columns(self.table(self.columns), added)
        return table if isinstance(self.native, pa.Table) else one_batch(table)


class PandasFrame(LocalFrame):
    def __init__(self, native: Any) -> None:
        super().__init__(native, native.columns)

    def count(self) -> int:
        return len(self.native)

    def table(self, columns: Sequence[str]) -> pa.Table:
        return self._rows(columns, slice(None))

    def batches(self, columns: Sequence[str], rows: int) -> Iterator[pa.RecordBatch]:
        for start in range(0, self.count(), rows):
            yield from _slices(self._rows(columns, slice(start, start + rows)), rows)

    def take(self, columns: Sequence[str], positions: np.ndarray) -> pa.Table:
        return self._rows(columns, positions)

    def attach(self, added: pa.Table) -> Any:
        import pandas as pd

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

    def _rows(self, columns: Sequence[str], rows: slice | np.ndarray) -> pa.Table:
        labels = dict(zip(self.columns, self.native.columns, strict=True))
        return pa.table({name: _from_pandas(self.native[labels[name]].array[rows]) for name in columns})


class PolarsFrame(LocalFrame):
    def __init__(self, native: Any) -> None:
        super().__init__(native, native.collect_schema().names())

    def count(self) -> int:
        return len(self.native)

    def table(self, columns: Sequence[str]) -> pa.Table:
        return self.native[list(columns)].to_arrow()

    def batches(self, columns: Sequence[str], rows: int) -> Iterator[pa.RecordBatch]:
        for part in self.native[list(columns)].iter_slices(rows):
            yield from _slices(part.to_arrow(), rows)

    def take(self, columns: Sequence[str], positions: np.ndarray) -> pa.Table:
        return self.native[list(columns)][positions].to_arrow()

    def attach(self, added: pa.Table) -> Any:
        import polars as pl

        return self.native.drop(added.column_names, strict=False).hstack(
            pl.DataFrame(pl.from_arrow(added, rechunk=False))
        )


class PolarsLazyFrame(LocalFrame):
    """Streams, so the table need not fit in memory."""

    def __init__(self, native: Any) -> None:
        super().__init__(native, native.collect_schema().names())

    def count(self) -> int:
        import polars as pl

        return int(self.native.select(pl.len()).collect().item())

    def table(self, columns: Sequence[str]) -> pa.Table:
        return self._select(columns).collect().to_arrow()

    def batches(self, columns: Sequence[str], rows: int) -> Iterator[pa.RecordBatch]:
        for part in self._select(columns).collect_batches(chunk_size=rows):
            yield from _slices(part.to_arrow(), rows)

    def attach(self, added: pa.Table) -> Any:
        return PolarsFrame(self.native.collect()).attach(added).lazy()

    def extend(
        self, columns: Sequence[str], compute: Callable[[pa.RecordBatch], pa.RecordBatch], added: pa.Schema
    ) -> Any:
        empty = PolarsFrame(self.native.clear().collect()).attach(added.empty_table())
        return self.native.map_batches(
            lambda part: PolarsFrame(part).extend(columns, compute, added),
            schema=empty.schema,
            predicate_pushdown=False,
            projection_pushdown=False,
            slice_pushdown=True,
            streamable=True,
        )

    def _select(self, columns: Sequence[str]) -> Any:
        import polars as pl

        # By position: Polars reads some names, such as "*", as patterns.
        return self.native.select(pl.nth([self.columns.index(name) for name in columns]))


class DuckDBFrame(LocalFrame):
    """Streams, but for ``extend``: a relation may give its rows in another order each time."""

    def __init__(self, native: Any) -> None:
        super().__init__(native, native.columns)

    def count(self) -> int:
        return int(self.native.aggregate("count(*)").fetchall()[0][0])

    def table(self, columns: Sequence[str]) -> pa.Table:
        return pa.table(self._select(columns))

    def batches(self, columns: Sequence[str], rows: int) -> Iterable[pa.RecordBatch]:
        return self._select(columns).to_arrow_reader(rows)

    def attach(self, added: pa.Table) -> Any:
        return self._relation(_replace_columns(self.table(self.columns), added))

    def extend(
        self, columns: Sequence[str], compute: Callable[[pa.RecordBatch], pa.RecordBatch], added: pa.Schema
    ) -> Any:
        return self._relation(ArrowFrame(self.table(self.columns)).extend(columns, compute, added))

    def _select(self, columns: Sequence[str]) -> Any:
        return self.native.project(", ".join(f"#{self.columns.index(name) + 1}" for name in columns))

    @staticmethod
    def _relation(table: pa.Table) -> Any:
        import duckdb

        return duckdb.from_arrow(table)


def _slices(table: pa.Table, rows: int) -> Iterator[pa.RecordBatch]:
    for start in range(0, len(table), rows):
        yield from _without_views(table.slice(start, rows)).combine_chunks().to_batches()


def _without_views(table: pa.Table) -> pa.Table:
    """Most of Arrow's functions do not take string views."""
    for index, field in enumerate(table.schema):
        if pa.types.is_string_view(field.type):
            table = table.set_column(index, field.name, table[index].cast(pa.large_string()))
    return table


def _replace_columns(table: pa.Table, added: pa.Table) -> pa.Table:
    table = table.drop_columns([name for name in added.column_names if name in table.column_names])
    for field, column in zip(added.schema, added.columns, strict=True):
        table = table.append_column(field, column)
    return table


def _from_pandas(values: Any) -> pa.Array | pa.ChunkedArray:
    import pandas as pd

    if isinstance(values, pd.arrays.NumpyExtensionArray | pd.arrays.SparseArray):
        values = np.asarray(values)
    try:
        return pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError):
        mixed = np.asarray(values, object)
        return pa.array([_mixed_as_text(value) for value in mixed], pa.string(), mask=pd.isna(mixed))


def _mixed_as_text(value: object) -> str:
    """As Arrow writes it, so that a value reads the same in a batch that is not mixed."""
    if isinstance(value, bool):
        return str(value).lower()
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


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
        pairs = list(zip(*map(_objects, array.values.flatten()), strict=True))
        return [dict(pairs[start:end]) for start, end in pairwise(array.offsets.to_pylist())]
    return array.to_numpy(zero_copy_only=False).tolist()
