"""The strategy that needs no tuning."""

from dataclasses import dataclass
from datetime import datetime
from typing import ClassVar, Literal

from dq_core.errors import ConfigError
from dq_core.metrics.strategies.calendar import Calendar, CalendarLike
from dq_core.metrics.strategies.protocol import History, Judgement, require_number


@dataclass(frozen=True)
class AutoStrategy:
    """Learns the spacing, seasons, trend and noise of a series from its history.

    Args:
        sensitivity: 2 halves the band; 0.5 doubles it.
        direction: Flag changes "up", "down" or "both" ways.
        min_change: Never flag a value this close to the expected one.
        min_relative_change: The same, as a share of the expected value, or of the expected growth of
            an ever-growing count. Unless one of the two is given, changes of under 1% are ignored.
        new_level_after: A lasting change is flagged this many times, and is then the new normal.
        calendar: Holidays: a country's code, such as "US" or "DE-BY", or a list of dates.
    """

    sensitivity: float = 1.0
    direction: Literal["both", "up", "down"] = "both"
    min_change: float | None = None
    min_relative_change: float | None = None
    new_level_after: int = 5
    calendar: CalendarLike = None

    lookback: ClassVar[int] = 1400  # two weeks of quarter hours, and a little

    def __post_init__(self) -> None:
        require_number("sensitivity", self.sensitivity, 0.01, 100)
        require_number("min_change", self.min_change or 0, 0)
        require_number("min_relative_change", self.min_relative_change or 0, 0)
        require_number("new_level_after", self.new_level_after, 2, 100, whole=True)
        if self.direction not in ("both", "up", "down"):
            raise ConfigError(f"direction is 'both', 'up' or 'down', not {self.direction!r}.")
        object.__setattr__(self, "calendar", Calendar.of(self.calendar))

    def judge(self, value: float, time: datetime, history: History) -> Judgement:
        from dq_core.metrics.strategies.auto.bounds import judge

        return judge(self, value, time, history)
