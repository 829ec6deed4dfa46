"""The strategy that needs no tuning."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, ClassVar, Literal

from dq_core.errors import ConfigError
from dq_core.metrics.strategies.calendar import Calendar, CalendarLike
from dq_core.metrics.strategies.protocol import History, Judgement, Judgements, require_number

if TYPE_CHECKING:
    import numpy as np


@dataclass(frozen=True)
class AutoStrategy:
    """Learns the spacing, seasons, trend and noise of a series from its history.

    Args:
        sensitivity: 2 halves the band; 0.5 doubles it.
        direction: Flag changes "up", "down" or "both" ways.
        min_change: Never flag a value this close to the expected one.
        min_relative_change: The same, as a share of the expected value, or of the expected growth of
            an ever-growing count. Unless one of the two is given, changes of under 1% are ignored.
        new_level_after: A moderate change that lasts is flagged this many times, and is then the new level.
            A gross one (to 0, or by a factor of 3) is flagged until a person accepts it.
        calendar: Holidays: a country's code, such as "US" or "DE-BY", or a list of dates.

    >>> import pandas as pd
    >>> from dq_core import backtest
    >>> sizes = [100, 103, 98, 101, 99, 102, 100, 97, 40]
    >>> backtest(pd.date_range("2026-01-05", periods=9), sizes, AutoStrategy())["status"].tolist()[-2:]
    ['ok', 'anomaly']
    """

    sensitivity: float = 1.0
    direction: Literal["both", "up", "down"] = "both"
    min_change: float | None = None
    min_relative_change: float | None = None
    new_level_after: int = 5
    calendar: CalendarLike = None

    lookback: ClassVar[int] = 1400  # two weeks of quarter hours, and a little; or nearly four years of days

    def __post_init__(self) -> None:
        require_number("sensitivity", self.sensitivity, 0.01, 100)
        require_number("min_change", self.min_change or 0, 0)
        require_number("min_relative_change", self.min_relative_change or 0, 0)
        require_number("new_level_after", self.new_level_after, 2, 100, whole=True)
        if self.direction not in ("both", "up", "down"):
            raise ConfigError(f"direction is 'both', 'up' or 'down', not {self.direction!r}.")
        object.__setattr__(self, "calendar", Calendar.of(self.calendar))

    def judge(self, value: float, time: datetime, history: History) -> Judgement:
        import numpy as np

        history = history.finite()[-self.lookback :]
        series = History(
            np.append(history.times, np.datetime64(time, "us")),
            np.append(history.values, value),
            np.append(history.accepted, False),
            history.unit,
            failed=None if history.failed is None else np.append(history.failed, False),
        )
        rows = np.append(np.full(len(history), np.nan), history.rows or np.nan)
        # A history that does not say what failed is judged as well.
        return self.judge_each(series, 0 if history.failed is None else len(history), rows)[-1]

    def judge_each(self, series: History, start: int, rows: np.ndarray) -> Judgements:
        """Every point from ``start`` on. Call it through ``judging.judge_each``, which takes any series."""
        from dq_core.metrics.strategies.auto.replay import judge_each

        return judge_each(self, series, start, rows)
