"""A table that stays in its files, and is read a batch at a time as often as it is needed."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import pyarrow as pa

from dq_core.engines.local import LocalFrame, one_batch
from dq_core.engines.local.arrow import ArrowFrame
from dq_core.engines.sql import SqlTable


class BatchStream(LocalFrame):
    """``scan(columns)`` reads those columns from the start, always in the same order of rows."""

    def __init__(
        self,
        schema: pa.Schema,
        scan: Callable[[list[str]], Iterable[pa.RecordBatch]],
        rows: int | None = None,
    ) -> None:
        super().__init__(self, schema.names)
        self.schema, self._scan, self._rows = schema, scan, rows

    def count(self) -> int:
        if self._rows is None:
            self._rows = sum(map(len, self._scan(self.columns[:1])))
        return self._rows

    def table(self, columns: Sequence[str]) -> pa.Table:
        schema = pa.schema(map(self.schema.field, columns))
        return pa.Table.from_batches(self._scan(list(columns)), schema)

    def batches(self, columns: Sequence[str], rows: int) -> Iterator[pa.RecordBatch]:
        """Of ``rows`` rows each, however the files divide them."""
        parts: list[pa.RecordBatch] = []
        wanted = rows
        for batch in self._scan(list(columns)):
            while len(batch) >= wanted:
                yield one_batch(pa.Table.from_batches([*parts, batch[:wanted]]))
                parts, batch, wanted = [], batch[wanted:], rows
            if len(batch):
                parts.append(batch)
                wanted -= len(batch)
        if parts:
            yield one_batch(pa.Table.from_batches(parts))

    def attach(self, added: pa.Table) -> pa.Table:
        """In memory. ``files.write`` adds columns without that."""
        return self._loaded().attach(added)

    def split_by_null(self, column: str, dropped: Sequence[str]) -> tuple[Any, Any]:
        return self._loaded().split_by_null(column, dropped)

    def where(self, condition: str) -> Any:
        return self._loaded().where(condition)

    def filter(self, mask: pa.ChunkedArray) -> "BatchStream":
        def scan(columns: list[str]) -> Iterator[pa.RecordBatch]:
            start = 0
            for batch in self._scan(columns):
                yield batch.filter(mask.slice(start, len(batch)).combine_chunks())
                start += len(batch)

        return BatchStream(self.schema, scan)

    def _loaded(self) -> ArrowFrame:
        return ArrowFrame(self.table(self.columns))

    def _sql(self) -> SqlTable:
        from dq_core.engines.local.table import StreamedTable

        return StreamedTable(self.schema, self.batches)
