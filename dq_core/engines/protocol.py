"""What the row engine asks of a user's frame, wherever its rows live."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeVar

import pyarrow as pa

Summary = TypeVar("Summary")


class Frame(Protocol):
    """A user's frame, seen as Arrow batches. Functions passed in may run on other machines."""

    @property
    def columns(self) -> list[str]:
        """The column names, as text."""

    def count(self) -> int:
        """The number of rows."""

    def sample(self, columns: Sequence[str], rows: int, seed: int) -> pa.Table:
        """About ``rows`` random rows (all, if there are no more), the same for the same seed."""

    def sample_groups(
        self, columns: Sequence[str], by: Sequence[str], fraction: float, least: int, seed: int
    ) -> pa.Table:
        """From each group, about ``fraction`` of its rows but at least ``least`` (or all it has)."""

    def extend(
        self, columns: Sequence[str], compute: Callable[[pa.RecordBatch], pa.RecordBatch], added: pa.Schema
    ) -> Any:
        """A new frame of the user's kind, in the same order, with the ``added`` columns computed
        from ``columns``. They replace columns of the same name; all others pass through."""

    def summarise(
        self,
        columns: Sequence[str],
        summarise: Callable[[pa.RecordBatch, int | None], Summary],
        merge: Callable[[Summary, Summary], Summary],
    ) -> Summary | None:
        """Summarise each batch and merge the summaries; None if there are no rows.

        ``summarise`` also gets the position of the batch's first row, if the frame has an order.
        """
