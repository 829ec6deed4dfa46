"""Strategies whose limits the user states: on the value, on its change, or on its ratio."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise
from typing import ClassVar

from dq_core.errors import ConfigError
from dq_core.metrics.strategies.protocol import OPEN, History, Judgement, limits, require_number


@dataclass(frozen=True)
class SimpleThresholdStrategy:
    """The value must lie between fixed bounds. Needs no history."""

    lower_bound: float | None = None
    upper_bound: float | None = None

    lookback: ClassVar[int] = 0

    def __post_init__(self) -> None:
        _ordered(self, "lower_bound", "upper_bound")

    def judge(self, value: float, time: datetime, history: History) -> Judgement:
        lower, upper = limits(self, "lower_bound", "upper_bound")
        return Judgement.within(
            value, (lower + upper) / 2 if -OPEN < lower <= upper < OPEN else None, lower, upper
        )


@dataclass(frozen=True)
class _ChangeStrategy(ABC):
    max_rate_decrease: float | None = None
    max_rate_increase: float | None = None
    order: int = 1

    least_order: ClassVar[int]

    def __post_init__(self) -> None:
        _ordered(self, "max_rate_decrease", "max_rate_increase")
        require_number("order", self.order, self.least_order, whole=True)

    @property
    def lookback(self) -> int:
        return self.order

    def judge(self, value: float, time: datetime, history: History) -> Judgement:
        if len(history) < self.order:
            return Judgement.warming_up(len(history), self.order)
        earlier = history.values[len(history) - self.order :].tolist()
        least, most = limits(self, "max_rate_decrease", "max_rate_increase")
        change, expected, lower, upper = self._compare(value, earlier, least, most)
        # The change decides, since the bounds are rounded. One that is NaN, like 0 / 0, is no change.
        return Judgement("anomaly" if change < least or change > most else "ok", expected, lower, upper)

    @abstractmethod
    def _compare(self, value: float, earlier: list[float], least: float, most: float) -> tuple[float, ...]:
        """The change, the value that would be none, and the values that would be just allowed."""


class AbsoluteChangeStrategy(_ChangeStrategy):
    """Limits the difference from the last value, or with ``order=2`` the difference of differences.

    The limits are signed: ``max_rate_decrease=-10`` allows a fall of 10.
    """

    least_order = 0

    def _compare(self, value: float, earlier: list[float], least: float, most: float) -> tuple[float, ...]:
        def change(last: float) -> float:
            differences = [*earlier, last]
            while len(differences) > 1:
                differences = [after - before for before, after in pairwise(differences)]
            return differences[0]

        expected = 0 - change(0)
        return change(value), expected, expected + least, expected + most


class RateOfChangeStrategy(AbsoluteChangeStrategy):
    """Deequ's older name for :class:`AbsoluteChangeStrategy`."""


class RelativeRateOfChangeStrategy(_ChangeStrategy):
    """Limits the ratio to the value ``order`` points ago: 0.8 and 1.2 allow 20% either way."""

    least_order = 1

    def _compare(self, value: float, earlier: list[float], least: float, most: float) -> tuple[float, ...]:
        base = earlier[0]
        if not base:
            return value * math.inf, 0, 0, 0
        ends = [limit * (math.inf if abs(limit) == OPEN else 1) * base for limit in (least, most)]
        return value / base, base, *sorted(ends)


def _ordered(strategy: object, lower_name: str, upper_name: str) -> None:
    lower, upper = limits(strategy, lower_name, upper_name)
    if lower > upper:
        raise ConfigError(f"{lower_name} ({lower}) must not be above {upper_name} ({upper}).")
