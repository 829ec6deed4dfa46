"""Unpartitioned tables that grow, but have no time column. Among the old rows, bad new ones would go unseen.

A column counts up if the rows at or below an earlier batch's top value are that batch's rows.
"""

from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np
import pyarrow as pa

from dq_core.columns import Privacy, Role, column_roles
from dq_core.engines import wrap
from dq_core.engines.kinds import TIMES
from dq_core.engines.ranges import Range
from dq_core.monitor.options import MonitorOptions
from dq_core.storage.batches import Batch, State

Marks = Mapping[str, int | str]

_MOST_COLUMNS = 12
_PROFILED_ROWS = 1_000
_FIRST_MICROSECOND, _LAST_MICROSECOND = -6e16, 2.5e17  # the years 68 and 9892
_LEAST_KEPT = 0.5  # of the earlier rows, where some were deleted
_LEAST_NEW = 10  # rows, where some were deleted; a fresh snapshot can pass the old top value by chance


class Growth:
    def __init__(self, frame: Any, batch: Batch, state: State, options: MonitorOptions) -> None:
        self._frame = table = wrap(frame)
        self._so_far = [
            check for check in state.batches if check.batch.time <= batch.time and check.rows is not None
        ]
        self._earlier = [check for check in self._so_far if check.batch.id != batch.id]
        kinds = {
            name: kind
            for name, kind in table.column_kinds().items()
            if name.isidentifier() and name not in (options.exclude_columns or ())
        }
        candidates = [name for wanted in (TIMES, ["integer"]) for name in kinds if kinds[name] in wanted]
        self._roles = column_roles(table.sample(candidates, _PROFILED_ROWS, 0)) if candidates else {}
        # A mark is a row's value, and is stored.
        privacy = Privacy.of(self._roles, options.redacted_among(candidates), options.key_columns or ())
        shown = [name for name in candidates if not privacy.hides(name)]
        self._kinds = {name: kinds[name] for name in shown[:_MOST_COLUMNS]}

    def highest(self) -> Marks:
        sql = self._frame.sql
        tops = {name: f"max({sql.reference(name)})" for name in self._kinds}
        tops = self._aggregate(
            {
                name: tops[name] if kind == "integer" else sql.call(f"microseconds of {kind}", tops[name])
                for name, kind in self._kinds.items()
            }
        )
        marks = {name: self._mark(name, int(top)) for name, top in tops.items() if top is not None}
        return {name: mark for name, mark in marks.items() if mark is not None}

    def grew_past(self, rows: int) -> Marks:
        """What marks off the rows added since the last batch that passed or was reviewed."""
        settled = next((check for check in reversed(self._earlier) if check.good or check.decision), None)
        if settled is None or not settled.rows:
            return {}
        marks = self._comparable(settled.highest)
        added = self._counts_above(marks)
        exact = [name for name in marks if 0 < added[name] == rows - settled.rows]
        despite_deletions = [
            name
            for name in marks
            if self._roles[name] in (Role.SURROGATE_KEY, Role.CLOCK) and added[name] >= _LEAST_NEW
            if _LEAST_KEPT * settled.rows <= rows - added[name] < settled.rows
        ]
        return {name: marks[name] for name in [*exact, *despite_deletions][:1]}

    def rows_past(self, mark: Marks) -> Any:
        ((name, value),) = mark.items()
        return self._frame.between(name, self._after(name, value), None)

    def current_rows(self) -> Any:
        """All rows, but for those from before an accepted lasting change."""
        changes = [check for check in self._so_far if check.decision == "accept_change"]
        mark = self._comparable(changes[-1].grew_past if changes else {})
        return self.rows_past(mark) if any(self._counts_above(mark).values()) else self._frame

    def good_sample(self, rows: int, seed: int) -> pa.Table:
        """Of the current rows, but for those that arrived in a failed batch that nobody accepted."""
        current = wrap(self.current_rows())
        sample = current.sample(current.columns, rows, seed)
        accepted = [check.grew_past for check in self._so_far if check.accepted]
        numbered, place = wrap(sample.append_column("dq_place", [np.arange(len(sample))])), "dq_place"
        is_good = np.ones(len(sample), bool)
        for check in self._earlier:
            if not check.good and check.grew_past not in accepted:
                for name, mark in self._comparable(check.grew_past).items():
                    ends = self._after(name, mark), self._after(name, check.highest[name])
                    is_good[numbered.between(name, *ends)[place].to_numpy()] = False
        return sample.filter(is_good)

    def _mark(self, name: str, top: int) -> int | str | None:
        """None for a placeholder at the end of the calendar."""
        if self._kinds[name] == "integer":
            return top
        if not _FIRST_MICROSECOND < top < _LAST_MICROSECOND:
            return None
        epoch = datetime(1970, 1, 1, tzinfo=UTC if self._kinds[name] == "zoned timestamp" else None)
        return (epoch + timedelta(microseconds=top)).isoformat()

    def _comparable(self, marks: Marks) -> Marks:
        return {name: mark for name, mark in marks.items() if self._after(name, mark) is not None}

    def _after(self, name: str, mark: int | str) -> Any:
        """The least value above a mark; None if the column is gone or has changed its type."""
        kind = self._kinds.get(name)
        if kind is None or (kind == "integer") != isinstance(mark, int):
            return None
        if isinstance(mark, int):
            return mark + 1
        moment = datetime.fromisoformat(mark)
        if moment.year == datetime.max.year or bool(moment.tzinfo) != (kind == "zoned timestamp"):
            return None
        return moment + timedelta(microseconds=1)

    def _counts_above(self, marks: Marks) -> dict[str, int]:
        above = {name: Range(name, self._after(name, marks[name])) for name in marks}
        sql = self._frame.sql
        return self._aggregate(
            {name: f"count(CASE WHEN {above[name].condition(sql)} THEN 1 END)" for name in above}
        )

    def _aggregate(self, expressions: dict[str, str]) -> dict[str, Any]:
        if not expressions:
            return {}
        (row,) = self._frame.sql.query(f"SELECT {', '.join(expressions.values())} FROM t")
        return dict(zip(expressions, row, strict=True))
