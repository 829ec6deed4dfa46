"""Frames on this machine: sampled, extended and summarised a batch at a time, on all cores."""

from abc import abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial, reduce
from itertools import chain, islice
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dq_core.engines.protocol import Compute, Frame, Summary, distinct_names
from dq_core.engines.ranges import Range
from dq_core.engines.sql import Select, SqlTable

BATCH_ROWS = 32_768
BATCH_CELLS = 2_000_000  # keeps the batches of a wide table small

Result = TypeVar("Result")


_MISS = "__dq_miss"
_MISSES = pa.schema({_MISS: pa.bool_()})


class LocalFrame(Frame):
    """A ``Frame``, given a way to read batches, to attach columns and to filter rows."""

    ordered = True

    def __init__(self, native: Any, names: Iterable[object]) -> None:
        self.native = native
        self.columns = distinct_names(names)

    @abstractmethod
    def table(self, columns: Sequence[str]) -> pa.Table:
        """All rows at once."""

    @abstractmethod
    def batches(self, columns: Sequence[str], rows: int) -> Iterable[pa.RecordBatch]: ...

    @abstractmethod
    def attach(self, added: pa.Table) -> Any:
        """The user's kind of frame with these columns last, in place of any of the same name."""

    def filter(self, mask: pa.ChunkedArray) -> Any:
        """The rows where the mask is true, for a frame in memory."""
        raise NotImplementedError

    def collect(self) -> Any:
        return self

    def take(self, columns: Sequence[str], positions: np.ndarray) -> pa.Table:
        """The rows at ascending positions."""
        parts = [
            batch.take(positions[slice(*np.searchsorted(positions, [start, start + len(batch)]))] - start)
            for batch, start in self._numbered(columns)
        ]
        return pa.Table.from_batches(parts) if parts else self.table(columns)

    def sample(self, columns: Sequence[str], rows: int, seed: int) -> pa.Table:
        return self.take(columns, sample_positions(self.count(), rows, seed))

    def sample_groups(
        self, columns: Sequence[str], by: Sequence[str], fraction: float, least: int, seed: int
    ) -> pa.Table:
        keys = self.table(by).rename_columns([f"key{index}" for index in range(len(by))])
        numbered = keys.unify_dictionaries().append_column("row", pa.array(np.arange(len(keys))))
        groups = numbered.group_by(keys.column_names, use_threads=False).aggregate([("row", "list")])
        chosen = [
            rows[sample_positions(len(rows), max(least, round(fraction * len(rows))), seed)]
            for rows in groups["row_list"].to_numpy()
        ]
        return self.take(columns, np.sort(np.concatenate(chosen)))

    def extend(
        self,
        columns: Sequence[str],
        compute: Compute,
        added: pa.Schema,
        conditions: Mapping[str, str] | None = None,
    ) -> Any:
        if conditions:
            from dq_core.engines.local.conditions import require_row_wise, with_conditions

            require_row_wise(self.sql, conditions.values())
            text = " ".join(conditions.values()).lower().replace("``", "`")
            columns = [name for name in self.columns if name in columns or name.lower() in text]
            compute = partial(with_conditions, conditions, compute)
        return self._extend(columns, compute, added)

    def where(self, condition: str) -> Any:
        marked = self.extend([], _mark_misses, _MISSES, {_MISS: condition})
        return type(self)(marked).split_by_null(_MISS, [_MISS])[0]  # type: ignore[call-arg]

    def summarise(
        self,
        columns: Sequence[str],
        summarise: Callable[[pa.RecordBatch, int | None], Summary],
        merge: Callable[[Summary, Summary], Summary],
    ) -> Summary | None:
        summaries = _in_order(summarise, self._numbered(columns))
        first = next(summaries, None)
        return None if first is None else reduce(merge, summaries, first)

    def _extend(self, columns: Sequence[str], compute: Compute, added: pa.Schema) -> Any:
        computed = _in_order(lambda batch, _: compute(batch), self._numbered(columns))
        return self.attach(pa.Table.from_batches(list(computed), added))

    def _sql(self) -> SqlTable:
        from dq_core.engines.local.table import ArrowTable

        return ArrowTable(self.columns, self.table)

    def _within(self, range_: Range) -> Any:
        inside = f"coalesce({range_.condition(self.sql)}, FALSE)"
        return self.filter(self.sql.fetch(Select([inside], "t"))[0])

    def _numbered(self, columns: Sequence[str]) -> Iterator[tuple[pa.RecordBatch, int]]:
        # A batch without columns would not know its length.
        columns = list(columns) or self.columns[:1]
        start = 0
        for batch in self.batches(columns, min(BATCH_ROWS, BATCH_CELLS // max(len(columns), 1))):
            if len(batch):
                yield batch, start
                start += len(batch)


def one_batch(table: pa.Table) -> pa.RecordBatch:
    arrays = [one.chunk(0) if one.num_chunks == 1 else one.combine_chunks() for one in table.columns]
    return pa.record_batch(arrays, schema=table.schema)


def sample_positions(total: int, rows: int, seed: int) -> np.ndarray:
    """Ascending, so that a sample keeps the table's order."""
    if rows >= total:
        return np.arange(total)
    return np.sort(np.random.default_rng(seed).choice(total, rows, replace=False, shuffle=False))


def _mark_misses(batch: pa.RecordBatch) -> pa.RecordBatch:
    return pa.record_batch([pc.if_else(batch[_MISS].fill_null(False), None, True)], schema=_MISSES)


def _in_order(
    work: Callable[[pa.RecordBatch, int], Result], batches: Iterator[tuple[pa.RecordBatch, int]]
) -> Iterator[Result]:
    """Run on Arrow's number of threads, with only a few batches in memory at a time."""
    threads = min(pa.cpu_count(), 8)
    first = list(islice(batches, 2))
    if len(first) < 2 or threads == 1:
        yield from (work(*batch) for batch in chain(first, batches))
        return
    with ThreadPoolExecutor(threads) as pool:
        pending: deque[Future[Result]] = deque()
        for batch in chain(first, batches):
            pending.append(pool.submit(work, *batch))
            if len(pending) > threads:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)
