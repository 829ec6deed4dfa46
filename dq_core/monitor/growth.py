"""Unpartitioned tables that only grow. Among all its old rows, a day's bad ones would go unseen.

A column counts up if exactly the earlier batch's number of rows lie at or below that batch's top value.
"""

from collections.abc import Mapping
from datetime import date, datetime, timedelta
from typing import Any

import narwhals as nw
import pandas as pd

from dq_core.columns import Privacy, column_roles
from dq_core.engines import wrap
from dq_core.monitor.options import MonitorOptions
from dq_core.storage.batches import Batch, State

Marks = Mapping[str, int | str]

_MOST_COLUMNS = 12
_PROFILED_ROWS = 1_000


class Growth:
    def __init__(self, frame: Any, batch: Batch, state: State, options: MonitorOptions) -> None:
        self._frame = nw.from_native(wrap(frame).native)
        self._so_far = [
            check for check in state.batches if check.batch.time <= batch.time and check.rows is not None
        ]
        self._earlier = [check for check in self._so_far if check.batch.id != batch.id]
        named = {
            name: dtype
            for name, dtype in self._frame.collect_schema().items()
            if isinstance(name, str) and name.isidentifier() and name not in (options.exclude_columns or ())
        }
        times = [name for name, dtype in named.items() if dtype in (nw.Datetime, nw.Date)]
        integers = [name for name, dtype in named.items() if dtype.is_integer()]
        candidates = [*times, *integers]
        roles = column_roles(wrap(frame).sample(candidates, _PROFILED_ROWS, 0)) if candidates else {}
        # A mark is a row's value, and is stored.
        privacy = Privacy.of(roles, options.redacted_among(candidates), options.key_columns or ())
        shown = [name for name in candidates if not privacy.hides(name)]
        self._types = {name: named[name] for name in shown[:_MOST_COLUMNS]}

    def highest(self) -> Marks:
        tops = self._aggregate({name: nw.col(name).max() for name in self._types})
        return {
            name: top.isoformat() if isinstance(top, date) else int(top)
            for name, top in tops.items()
            if top is not None
        }

    def grew_past(self, rows: int) -> Marks:
        """What marks off the rows added since the last batch that passed or was reviewed."""
        settled = next((check for check in reversed(self._earlier) if check.good or check.decision), None)
        if settled is None or settled.rows is None or not 0 < settled.rows < rows:
            return {}
        marks = self._comparable(settled.highest)
        above = self._aggregate({name: self._above(name, marks[name]).cast(nw.Int64).sum() for name in marks})
        return next(({name: marks[name]} for name in marks if above[name] == rows - settled.rows), {})

    def rows_past(self, mark: Marks) -> Any:
        return self._frame.filter(self._above(*next(iter(mark.items())))).to_native()

    def current_rows(self) -> Any:
        """All rows, but for those from before an accepted lasting change."""
        return self._since_change().to_native()

    def good_rows(self) -> Any:
        """The current rows, but for those that arrived in a failed batch that nobody accepted."""
        frame = self._since_change()
        accepted = [check.grew_past for check in self._so_far if check.accepted]
        for check in self._earlier:
            if not check.good and check.grew_past not in accepted:
                for name, mark in self._comparable(check.grew_past).items():
                    frame = frame.filter(~self._above(name, mark) | self._above(name, check.highest[name]))
        return frame.to_native()

    def _since_change(self) -> Any:
        changes = [check for check in self._so_far if check.decision == "accept_change"]
        for name, mark in self._comparable(changes[-1].grew_past if changes else {}).items():
            if self._aggregate({name: self._above(name, mark).cast(nw.Int64).sum()})[name]:
                return self._frame.filter(self._above(name, mark))
        return self._frame

    def _comparable(self, marks: Marks) -> Marks:
        return {name: mark for name, mark in marks.items() if self._value(name, mark) is not None}

    def _value(self, name: str, mark: int | str) -> Any:
        """The mark as a value of its column; None if the column is gone or has changed its type."""
        dtype = self._types.get(name)
        if dtype is None or dtype.is_integer() != isinstance(mark, int):
            return None
        if isinstance(mark, int):
            return mark
        moment = datetime.fromisoformat(mark)
        if not isinstance(dtype, nw.Datetime):
            return moment.date()
        if (moment.tzinfo is None) != (dtype.time_zone is None):
            return None
        return pd.Timestamp(moment).tz_convert(dtype.time_zone).to_pydatetime() if moment.tzinfo else moment

    def _above(self, name: str, mark: int | str) -> nw.Expr:
        value, dtype, column = self._value(name, mark), self._types[name], nw.col(name)
        if isinstance(dtype, nw.Datetime) and dtype.time_unit == "ns":  # a mark ends at microseconds
            return (column >= value + timedelta(microseconds=1)).fill_null(False)
        return (column > value).fill_null(False)

    def _aggregate(self, expressions: dict[str, nw.Expr]) -> dict[str, Any]:
        if not expressions:
            return {}
        named = [expression.alias(name) for name, expression in expressions.items()]
        return self._frame.lazy().select(named).collect().to_arrow().to_pylist()[0]
