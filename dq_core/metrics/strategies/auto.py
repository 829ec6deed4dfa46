"""The strategy that needs no tuning."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import chain
from typing import TYPE_CHECKING, ClassVar, Literal

from dq_core.errors import ConfigError
from dq_core.metrics.strategies.protocol import OPEN, History, Judgement, require_number

if TYPE_CHECKING:
    from dq_core.metrics.strategies.bands import Band
    from dq_core.metrics.strategies.forecasts import Calendar

FEWEST_POINTS = 3  # from here on, gross changes are caught
ENOUGH_POINTS = 7
TRIVIAL = 0.01


@dataclass(frozen=True)
class AutoStrategy:
    """Learns the spacing, seasons, trend and noise of a series from its history.

    Args:
        sensitivity: 2 halves the band; 0.5 doubles it.
        direction: Flag changes "up", "down" or "both" ways.
        min_change: Never flag a value this close to the expected one.
        min_relative_change: The same, as a share of the expected value. Unless one of the two is given,
            changes of under 1% are ignored.
        new_level_after: A lasting change is flagged this many times, and is then the new normal.
    """

    sensitivity: float = 1.0
    direction: Literal["both", "up", "down"] = "both"
    min_change: float | None = None
    min_relative_change: float | None = None
    new_level_after: int = 5

    lookback: ClassVar[int] = 2100  # three weeks of quarter hours

    def __post_init__(self) -> None:
        require_number("sensitivity", self.sensitivity, 0.01, 100)
        require_number("min_change", self.min_change or 0, 0)
        require_number("min_relative_change", self.min_relative_change or 0, 0)
        require_number("new_level_after", self.new_level_after, 2, 100, whole=True)
        if self.direction not in ("both", "up", "down"):
            raise ConfigError(f"direction is 'both', 'up' or 'down', not {self.direction!r}.")

    def judge(self, value: float, time: datetime, history: History) -> Judgement:
        import numpy as np

        from dq_core.metrics.strategies.bands import bands
        from dq_core.metrics.strategies.forecasts import Calendar

        history = history.finite()
        if len(history) < FEWEST_POINTS:
            return Judgement.warming_up(len(history), ENOUGH_POINTS)
        times = np.append(history.times, np.datetime64(time, "us"))
        # Enough for last year's holidays, or for six weeks of hours.
        history = history[-max(380, min(int(42 / Calendar(times).spacing), self.lookback)) :]
        calendar = Calendar(times[-len(history) - 1 :])
        judgements = (
            Judgement.within(value, *self._bounds(band, history, calendar), band.note)
            for band in bands(history, calendar, self.new_level_after)
        )
        usual = next(judgements)
        found = next((each for each in chain([usual], judgements) if each.status == "ok"), usual)
        if found.status == "ok" and len(history) < ENOUGH_POINTS:
            return replace(
                found, status="not_evaluated", note=Judgement.warming_up(len(history), ENOUGH_POINTS).note
            )
        return found

    def _bounds(self, band: Band, history: History, calendar: Calendar) -> tuple[float, float, float]:
        """The expected value and its bounds, after the options and what the kind of number implies."""
        values = history.values
        counts = history.unit == "count" or (
            history.unit == "number" and values.min() >= 0 and not (values % 1).any()
        )
        least, most = (0, 1) if history.unit == "share" else (0, OPEN) if counts else (-OPEN, OPEN)
        expected = min(max(band.expected, least), most)
        down, up = band.expected - band.lower, band.upper - band.expected
        floor = _sampling_noise(expected, history)
        if len(history) < ENOUGH_POINTS:
            floor = max(floor, abs(expected) / 2)
        down, up = max(down, floor), max(up, floor)
        if calendar.first_weekend():
            down = max(down, 0.85 * abs(expected))
        down, up = down / self.sensitivity, up / self.sensitivity
        if counts and expected >= 5 and (values[-200:] <= 0.02 * expected).mean() < 0.05:
            down = min(down, 0.98 * expected)  # however noisy a count is, it does not come to nothing

        if self.min_change is None and self.min_relative_change is None:
            ignored = 0 if band.growth and counts else TRIVIAL * abs(expected) / max(self.sensitivity, 1)
        else:
            ignored = max(self.min_change or 0, (self.min_relative_change or 0) * abs(expected))
        lower = -OPEN if self.direction == "up" else max(expected - max(down, ignored), least)
        upper = OPEN if self.direction == "down" else min(expected + max(up, ignored), most)
        return expected, lower, upper


def _sampling_noise(expected: float, history: History) -> float:
    """What a row or two, or the luck of the draw, does to a count or a share that has been steady so far."""
    if history.unit == "share":
        rows = history.rows or math.inf
        return max(4 * math.sqrt(expected * (1 - expected) / rows) + 3 / rows, TRIVIAL / 2)
    return 1 + math.sqrt(expected) / 2 if history.unit == "count" else 0
