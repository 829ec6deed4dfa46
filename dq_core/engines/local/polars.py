"""Polars frames, eager and lazy."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from dq_core.engines.local import LocalFrame
from dq_core.engines.local.arrow import slices
from dq_core.engines.local.table import StreamedTable
from dq_core.engines.protocol import Compute
from dq_core.engines.ranges import Range
from dq_core.engines.sql import SqlTable

_WIDE = {"Int128", "UInt128"}  # by name, as older releases lack them


class _Polars(LocalFrame):
    def __init__(self, native: Any) -> None:
        super().__init__(native, native.collect_schema().names())

    def split_by_null(self, column: str, dropped: Sequence[str]) -> tuple[Any, Any]:
        is_null = pl.col(column).is_null()
        return self.native.filter(is_null).drop(dropped), self.native.filter(~is_null)

    @cached_property
    def _readable(self) -> Any:
        """Arrow has no integers of 128 bits. They stay exact where 38 digits hold them all."""
        casts = []
        for place, type_ in enumerate(self.native.collect_schema().dtypes()):
            values = pl.nth(place)
            if str(type_) in _WIDE:
                widest = self.native.lazy().select(values.cast(pl.Float64).abs().max()).collect().item()
                casts.append(values.cast(pl.Decimal(38, 0) if (widest or 0) < 1e38 else pl.Float64))
            elif (narrowed := _narrowed(type_)) != type_:
                casts.append(values.cast(narrowed))
        return self.native.with_columns(casts) if casts else self.native


class PolarsFrame(_Polars):
    def count(self) -> int:
        return len(self.native)

    def table(self, columns: Sequence[str]) -> pa.Table:
        return self._readable[list(columns)].to_arrow()

    def batches(self, columns: Sequence[str], rows: int) -> Iterator[pa.RecordBatch]:
        for part in self._readable[list(columns)].iter_slices(rows):
            yield from slices(part.to_arrow(), rows)

    def take(self, columns: Sequence[str], positions: np.ndarray) -> pa.Table:
        return self._readable[list(columns)][positions].to_arrow()

    def attach(self, added: pa.Table) -> Any:
        return self.native.drop(added.column_names, strict=False).hstack(
            pl.DataFrame(pl.from_arrow(added, rechunk=False))
        )

    def filter(self, mask: pa.ChunkedArray) -> Any:
        return self.native.filter(pl.Series(mask))


class PolarsLazyFrame(_Polars):
    """Streams, so the table need not fit in memory."""

    def count(self) -> int:
        return int(self.native.select(pl.len()).collect().item())

    def table(self, columns: Sequence[str]) -> pa.Table:
        return self._select(columns).collect().to_arrow()

    def batches(self, columns: Sequence[str], rows: int) -> Iterator[pa.RecordBatch]:
        for part in self._select(columns).collect_batches(chunk_size=rows):
            yield from slices(part.to_arrow(), rows)

    def attach(self, added: pa.Table) -> Any:
        return PolarsFrame(self.native.collect()).attach(added).lazy()

    def _sql(self) -> SqlTable:
        """Given the frame itself, DuckDB would collect it."""
        return StreamedTable(self._readable.clear().collect().to_arrow().schema, self.batches)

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
        start, stop = range_.bounds(self.sql)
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
        return self._readable.select(pl.nth([self.columns.index(name) for name in columns]))


def _narrowed(type_: Any) -> Any:
    """With floats for the wide integers in lists and structs."""
    if isinstance(type_, pl.Struct):
        return pl.Struct({field.name: _narrowed(field.dtype) for field in type_.fields})
    if isinstance(type_, pl.List):
        return pl.List(_narrowed(type_.inner))
    if isinstance(type_, pl.Array):
        return pl.Array(_narrowed(type_.inner), type_.size)
    return pl.Float64 if str(type_) in _WIDE else type_
