"""Polars frames, eager and lazy."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from dq_core.engines.local import LocalFrame
from dq_core.engines.local.arrow import slices
from dq_core.engines.local.table import StreamedTable
from dq_core.engines.local.types import plain_table
from dq_core.engines.protocol import Compute
from dq_core.engines.ranges import Range
from dq_core.engines.sql import SqlTable


class PolarsFrame(LocalFrame):
    def __init__(self, native: Any) -> None:
        super().__init__(native, native.collect_schema().names())

    def count(self) -> int:
        return len(self.native)

    def table(self, columns: Sequence[str]) -> pa.Table:
        return _to_arrow(self.native[list(columns)])

    def batches(self, columns: Sequence[str], rows: int) -> Iterator[pa.RecordBatch]:
        for part in self.native[list(columns)].iter_slices(rows):
            yield from slices(_to_arrow(part), rows)

    def take(self, columns: Sequence[str], positions: np.ndarray) -> pa.Table:
        return plain_table(_to_arrow(self.native[list(columns)][positions]))

    def attach(self, added: pa.Table) -> Any:
        return self.native.drop(added.column_names, strict=False).hstack(
            pl.DataFrame(pl.from_arrow(added, rechunk=False))
        )

    def filter(self, mask: pa.ChunkedArray) -> Any:
        return self.native.filter(pl.Series(mask))

    def split_by_null(self, column: str, dropped: Sequence[str]) -> tuple[Any, Any]:
        return _split_by_null(self.native, column, dropped)


class PolarsLazyFrame(LocalFrame):
    """Streams, so the table need not fit in memory."""

    def __init__(self, native: Any) -> None:
        super().__init__(native, native.collect_schema().names())

    def count(self) -> int:
        return int(self.native.select(pl.len()).collect().item())

    def table(self, columns: Sequence[str]) -> pa.Table:
        return _to_arrow(self._select(columns).collect())

    def batches(self, columns: Sequence[str], rows: int) -> Iterator[pa.RecordBatch]:
        for part in self._select(columns).collect_batches(chunk_size=rows):
            yield from slices(_to_arrow(part), rows)

    def attach(self, added: pa.Table) -> Any:
        return PolarsFrame(self.native.collect()).attach(added).lazy()

    def split_by_null(self, column: str, dropped: Sequence[str]) -> tuple[Any, Any]:
        return _split_by_null(self.native, column, dropped)

    def _sql(self) -> SqlTable:
        """Given the frame itself, DuckDB would collect it."""
        return StreamedTable(plain_table(_to_arrow(self.native.clear().collect())).schema, self.batches)

    def _within(self, range_: Range) -> Any:
        """As an expression, which Polars pushes down to its files."""
        kind, values = self.sql.kind(range_.column), pl.nth(self.columns.index(range_.column))
        if kind == "null":
            return self.native.clear()
        if kind == "text":
            values = values.str.to_datetime(time_zone="UTC").dt.replace_time_zone(None)
        elif kind == "zoned timestamp":
            values = values.dt.convert_time_zone("UTC")
        elif kind == "float":
            values = values.fill_nan(None)
        start, stop = range_.bounds(kind)
        return self.native.filter(
            values.is_not_null() if start is None else values >= start, stop is None or values < stop
        )

    def _extend(self, columns: Sequence[str], compute: Compute, added: pa.Schema) -> Any:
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
        # By position: Polars reads some names, such as "*", as patterns.
        return self.native.select(pl.nth([self.columns.index(name) for name in columns]))


def _to_arrow(frame: pl.DataFrame) -> pa.Table:
    """Arrow has no integers of 128 bits. They are read as doubles."""
    for index, kind in enumerate(frame.dtypes):
        if str(kind) in ("Int128", "UInt128"):
            frame = frame.with_columns(frame.to_series(index).cast(pl.Float64))
    return frame.to_arrow()


def _split_by_null(frame: Any, column: str, dropped: Sequence[str]) -> tuple[Any, Any]:
    is_null = pl.col(column).is_null()
    return frame.filter(is_null).drop(dropped), frame.filter(~is_null)
