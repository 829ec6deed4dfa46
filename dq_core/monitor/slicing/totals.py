"""What no new period shows: rows that were lost, and rows that came without a usable time."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from statistics import median

from dq_core.columns.wording import listed
from dq_core.storage.batches import Cause

# Of the earlier total. Pruning the oldest rows is routine, and so is deleting a few anywhere.
_LEAST_KEPT, _LEAST_KEPT_BY_PRUNING = 0.75, 1 / 3
_LEAST_OF_A_PERIOD = 0.5
_STRAY_SHARE = 0.05  # of a usual period's rows
_FEWEST_ROWS = 10
_FEWEST_PERIODS = 7  # below which a total is no steadier than one period
_NAMED = 3


@dataclass(frozen=True)
class Totals:
    """``counts`` has the recent periods, and ``oldest`` is the first of all."""

    rows: int
    undated: int
    oldest: str
    counts: dict[str, int]

    def shrunk(self, before: "Totals") -> list[str]:
        """The periods that have lost rows, but for those at the old end."""
        return [
            label
            for label, rows in before.counts.items()
            if label > self.oldest and label >= min(self.counts, default="")
            if self.counts.get(label, 0) < rows
        ]

    def faults(
        self, before: "Totals | None", column: str, judged: Collection[str], rows_move: bool
    ) -> Iterator[Cause]:
        if not self.rows:
            yield Cause((), "empty", "The table has no rows.")
        elif not self.counts and not (before and before.rows):
            yield Cause((column,), "missing", f"No row has a {column} that has come yet.")
        elif before and before.rows:
            least = _LEAST_KEPT_BY_PRUNING if self.oldest > before.oldest else _LEAST_KEPT
            if self.rows < least * before.rows and len(before.counts) >= _FEWEST_PERIODS:
                sentence = f"The table has shrunk from {before.rows:,} to {self.rows:,} rows."
                yield Cause((), "size", sentence, before.rows - self.rows)
            elif not rows_move:
                yield from self._holes(before, judged)
            yield from self._strays(before, column)

    def _holes(self, before: "Totals", judged: Collection[str]) -> Iterator[Cause]:
        lost = {
            label: before.counts[label] - self.counts.get(label, 0)
            for label in self.shrunk(before)
            if label not in judged and self.counts.get(label, 0) < _LEAST_OF_A_PERIOD * before.counts[label]
        }
        if (rows := sum(lost.values())) >= _FEWEST_ROWS:
            more = [f"{len(lost) - _NAMED} more"] * (len(lost) > _NAMED)
            sentence = f"{rows:,} rows of {listed([*list(lost)[:_NAMED], *more])} are gone."
            yield Cause((), "size", sentence, rows)

    def _strays(self, before: "Totals", column: str) -> Iterator[Cause]:
        first = min(self.counts, default="")
        outside = self.rows - sum(self.counts.values())
        added = outside - before.rows + sum(rows for label, rows in before.counts.items() if label >= first)
        undated, usual = self.undated - before.undated, median(before.counts.values() or [0])
        new_rows = max(self.rows - before.rows, usual)
        allowed = max(_STRAY_SHARE * usual, _FEWEST_ROWS) + 3 * new_rows * before.undated / before.rows
        if undated > allowed:
            yield Cause((column,), "missing", f"{undated:,} more rows have no {column}.", undated)
        elif added > allowed + usual / 4:  # a few rows always come very late
            sentence = f"{added:,} rows have come whose {column} is in the future, or long past."
            yield Cause((column,), "out of period", sentence, added)
