"""What is asked of a user's frame, wherever its rows live."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import date
from functools import cached_property
from typing import Any, TypeVar

import pyarrow as pa

from dq_core.engines.counters import Counters
from dq_core.engines.kinds import Kind
from dq_core.engines.offenders import Offence, Offenders, find_offenders
from dq_core.engines.periods import Every, Overview, Periods
from dq_core.engines.ranges import Bound, Range
from dq_core.engines.sql import SqlTable
from dq_core.errors import DataError

Summary = TypeVar("Summary")
Compute = Callable[[pa.RecordBatch], pa.RecordBatch]


class Frame(ABC):
    """A user's frame, seen as Arrow batches and as a SQL table. Functions passed in may run elsewhere.

    Attributes:
        native: The user's own object.
        columns: The names, as text.
        sample_limit: The most rows that are fetched from a database; None for other frames.
            ``sample``, ``sample_groups`` and ``summarise`` then see only that many, drawn at random.
        ordered: Whether rows have positions.
        streaming: Whether there is no last row.
    """

    native: Any
    columns: list[str]
    sample_limit: int | None = None
    ordered = False
    streaming = False

    @cached_property
    def sql(self) -> SqlTable:
        return self._sql()

    def column_kinds(self) -> dict[str, Kind]:
        return {name: self.sql.kind(name) for name in self.columns}

    def between(self, column: str, start: Bound, stop: Bound) -> Any:
        """The rows of a :class:`Range`, as a frame."""
        return self._within(Range(self.sql.find(column), start, stop))

    def overview(
        self,
        column: str,
        every: Every = "day",
        timezone: str = "UTC",
        *,
        since: date | None = None,
        until: date | None = None,
        counters: Counters | None = None,
    ) -> Overview:
        """The count, the oldest and newest time, and the rows of each period, from one statement."""
        return Periods(column, every, timezone).overview(self.sql, since, until, counters)

    def offenders(self, offences: Sequence[Offence], examples: int = 5) -> list[Offenders]:
        """Exact counts over all rows, and a few examples, from one statement."""
        return find_offenders(self.sql, offences, examples)

    @abstractmethod
    def count(self) -> int: ...

    @abstractmethod
    def collect(self) -> Any:
        """All rows as a local frame, or an error if they may not fit."""

    @abstractmethod
    def sample(self, columns: Sequence[str], rows: int, seed: int) -> pa.Table:
        """About ``rows`` random rows (all, if there are no more), the same for the same seed."""

    @abstractmethod
    def sample_groups(
        self, columns: Sequence[str], by: Sequence[str], fraction: float, least: int, seed: int
    ) -> pa.Table:
        """From each group, about ``fraction`` of its rows but at least ``least`` (or all it has)."""

    @abstractmethod
    def extend(
        self,
        columns: Sequence[str],
        compute: Compute,
        added: pa.Schema,
        conditions: Mapping[str, str] | None = None,
    ) -> Any:
        """A new frame of the user's kind, in the same order, with the ``added`` columns computed
        from ``columns``. They replace columns of the same name; all others pass through.

        ``compute`` also gets each of the ``conditions``, in Spark SQL, as a column of that name.
        """

    @abstractmethod
    def summarise(
        self,
        columns: Sequence[str],
        summarise: Callable[[pa.RecordBatch, int | None], Summary],
        merge: Callable[[Summary, Summary], Summary],
    ) -> Summary | None:
        """Summarise each batch and merge the summaries; None if there are no rows.

        ``summarise`` also gets the position of the batch's first row, if the frame has an order.
        """

    @abstractmethod
    def where(self, condition: str) -> Any:
        """The rows on which a Spark SQL condition is true, as a frame."""

    @abstractmethod
    def split_by_null(self, column: str, dropped: Sequence[str]) -> tuple[Any, Any]:
        """The rows where ``column`` is null, without the ``dropped`` columns, and then the other rows."""

    @abstractmethod
    def _sql(self) -> SqlTable: ...

    @abstractmethod
    def _within(self, range_: Range) -> Any: ...


def distinct_names(names: Iterable[object]) -> list[str]:
    columns = [str(name) for name in names]
    if repeated := [name for name, times in Counter(columns).items() if times > 1]:
        raise DataError(f"More than one column is named {repeated[0]!r}. Give each its own name.")
    return columns
