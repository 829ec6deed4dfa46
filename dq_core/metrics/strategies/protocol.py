"""What a strategy is given, and what it answers."""

from __future__ import annotations

import math
import sys
from dataclasses import dataclass, replace
from datetime import datetime
from typing import TYPE_CHECKING, Literal, Protocol, runtime_checkable

from dq_core.errors import ConfigError

if TYPE_CHECKING:
    import numpy as np

    from dq_core.metrics.analyzers.base import Unit

# Stands for a limit that was not given, so that an infinite value is still outside it.
OPEN = sys.float_info.max


@dataclass(frozen=True)
class History:
    """The earlier points of one series, oldest first. Missing, NaN and excluded ones are left out.

    Attributes:
        times: ``datetime64[us]``, on the same wall clock as the time being judged.
        values: Floats, those flagged earlier included.
        accepted: True where a person has said that the value was right.
        unit: What kind of number this is, if known.
        rows: How many rows stand behind the value being judged, if known.
    """

    times: np.ndarray
    values: np.ndarray
    accepted: np.ndarray
    unit: Unit = "number"
    rows: int | None = None

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, points: slice | np.ndarray) -> History:
        return replace(
            self, times=self.times[points], values=self.values[points], accepted=self.accepted[points]
        )

    def finite(self) -> History:
        return self[abs(self.values) < math.inf]


@dataclass(frozen=True)
class Judgement:
    """A strategy's answer. A bound of None is open. ``note`` is added to the verdict's sentence."""

    status: Literal["ok", "anomaly", "not_evaluated"]
    expected: float | None = None
    lower: float | None = None
    upper: float | None = None
    note: str = ""

    @classmethod
    def within(
        cls, value: float, expected: float | None, lower: float, upper: float, note: str = ""
    ) -> Judgement:
        """Ok if the value is between the bounds or on one of them."""
        return cls("ok" if lower <= value <= upper else "anomaly", expected, lower, upper, note)

    @classmethod
    def warming_up(cls, have: int, need: int) -> Judgement:
        return cls("not_evaluated", note=f"Warming up, {have} of {need} points.")


@runtime_checkable
class Strategy(Protocol):
    """Anything with this method. It may also have ``lookback``: the most points that it needs."""

    def judge(self, value: float, time: datetime, history: History) -> Judgement: ...


def limits(owner: object, lower_name: str, upper_name: str) -> tuple[float, float]:
    """A strategy's pair of optional limits, which must not both be absent."""
    lower, upper = getattr(owner, lower_name), getattr(owner, upper_name)
    if lower is None and upper is None:
        raise ConfigError(f"{type(owner).__name__} needs {lower_name}, {upper_name} or both.")
    for name, limit in ((lower_name, lower), (upper_name, upper)):
        if limit is not None:
            require_number(name, limit, -math.inf)
    return -OPEN if lower is None else lower, OPEN if upper is None else upper


def require_number(
    name: str, value: float, least: float, most: float = math.inf, whole: bool = False
) -> None:
    try:
        valid = least <= value <= most and (not whole or isinstance(value, int))
    except TypeError:
        valid = False
    if not valid:
        bounds = f" from {least:g} to {most:g}" if most < math.inf else f" of at least {least:g}"
        kind = "a whole number" if whole else "a number"
        raise ConfigError(f"{name} must be {kind}{bounds if least > -math.inf else ''}, not {value!r}.")
