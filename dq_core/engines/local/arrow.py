"""Arrow tables and batches."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dq_core.engines.local import LocalFrame, one_batch
from dq_core.engines.local.types import plain_table


class ArrowFrame(LocalFrame):
    def __init__(self, native: Any) -> None:
        super().__init__(native, native.schema.names)

    def count(self) -> int:
        return len(self.native)

    def table(self, columns: Sequence[str]) -> pa.Table:
        return pa.table(self.native.select(list(columns)))

    def batches(self, columns: Sequence[str], rows: int) -> Iterable[pa.RecordBatch]:
        return slices(self.table(columns), rows)

    def take(self, columns: Sequence[str], positions: np.ndarray) -> pa.Table:
        return plain_table(self.table(columns)).take(positions)

    def attach(self, added: pa.Table) -> Any:
        table = replace_columns(self.table(self.columns), added)
        return table if isinstance(self.native, pa.Table) else one_batch(table)

    def filter(self, mask: pa.ChunkedArray) -> Any:
        """Arrow cannot filter its view types."""
        plain, schema = (
            {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()},
            self.native.schema,
        )
        filterable = pa.schema(field.with_type(plain.get(field.type, field.type)) for field in schema)
        rows = pa.table(self.native).cast(filterable).filter(mask).cast(schema)
        return rows if isinstance(self.native, pa.Table) else one_batch(rows)

    def split_by_null(self, column: str, dropped: Sequence[str]) -> tuple[Any, Any]:
        is_null = self.native[column].is_null()
        return self.filter(is_null).drop_columns(dropped), self.filter(pc.invert(is_null))


def slices(table: pa.Table, rows: int) -> Iterator[pa.RecordBatch]:
    for start in range(0, len(table), rows):
        yield from plain_table(table.slice(start, rows)).combine_chunks().to_batches()


def replace_columns(table: pa.Table, added: pa.Table) -> pa.Table:
    table = table.drop_columns([name for name in added.column_names if name in table.column_names])
    for field, column in zip(added.schema, added.columns, strict=True):
        table = table.append_column(field, column)
    return table
