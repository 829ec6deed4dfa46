"""Arrow tables and batches."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dq_core.engines.local import LocalFrame, one_batch
from dq_core.engines.local.types import plain_column, plain_table


class ArrowFrame(LocalFrame):
    def __init__(self, native: Any) -> None:
        super().__init__(native, native.schema.names)

    def count(self) -> int:
        return len(self.native)

    def table(self, columns: Sequence[str]) -> pa.Table:
        return plain_table(self._select(columns))

    def batches(self, columns: Sequence[str], rows: int) -> Iterable[pa.RecordBatch]:
        return slices(self._select(columns), rows)

    def take(self, columns: Sequence[str], positions: np.ndarray) -> pa.Table:
        return self.table(columns).take(positions)

    def attach(self, added: pa.Table) -> Any:
        table = replace_columns(pa.table(self.native), added)
        return table if isinstance(self.native, pa.Table) else one_batch(table)

    def filter(self, mask: pa.ChunkedArray) -> Any:
        columns = [_filtered(column, mask) for column in pa.table(self.native).columns]
        rows = pa.table(columns, schema=self.native.schema)
        return rows if isinstance(self.native, pa.Table) else one_batch(rows)

    def split_by_null(self, column: str, dropped: Sequence[str]) -> tuple[Any, Any]:
        is_null = self.native[column].is_null()
        return self.filter(is_null).drop_columns(dropped), self.filter(pc.invert(is_null))

    def _select(self, columns: Sequence[str]) -> pa.Table:
        return pa.table(self.native.select(list(columns)))


def slices(table: pa.Table, rows: int) -> Iterator[pa.RecordBatch]:
    for start in range(0, len(table), rows):
        yield from plain_table(table.slice(start, rows)).combine_chunks().to_batches()


def _filtered(column: pa.ChunkedArray, mask: pa.ChunkedArray) -> pa.ChunkedArray:
    """Arrow cannot filter every type. It can slice them all."""
    if not len(column):  # Arrow 24 aborts the process on an empty column that holds maps
        return column
    with suppress(pa.ArrowNotImplementedError):
        return column.filter(mask)
    with suppress(pa.ArrowNotImplementedError):
        if not pa.types.is_nested(column.type):
            return plain_column(column).filter(mask).cast(column.type)
    edges = np.flatnonzero(np.diff(mask.fill_null(False).to_numpy(), prepend=False, append=False))
    runs = [chunk for start, stop in edges.reshape(-1, 2) for chunk in column[start:stop].chunks]
    return pa.chunked_array([pa.concat_arrays(runs)] if runs else [], column.type)


def replace_columns(table: pa.Table, added: pa.Table) -> pa.Table:
    table = table.drop_columns([name for name in added.column_names if name in table.column_names])
    for field, column in zip(added.schema, added.columns, strict=True):
        table = table.append_column(field, column)
    return table
