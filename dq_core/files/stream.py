"""A table that stays in its files, and is read a batch at a time as often as it is needed."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import pyarrow as pa

from dq_core.engines.local import LocalFrame, one_batch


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

    def attach(self, added: pa.Table) -> Any:
        """An Arrow table, and so in memory."""
        table = self.table([name for name in self.columns if name not in added.column_names])
        return pa.table([*table.columns, *added.columns], [*table.column_names, *added.column_names])
