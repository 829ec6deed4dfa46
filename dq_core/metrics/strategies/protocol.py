"""What a strategy is given, and what it answers."""

from __future__ import annotations

import math
import sys
from collections.abc import Iterator
from dataclasses import dataclass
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
        failed: True where a value was flagged and nobody has accepted it. None if that is not known.
    """

    times: np.ndarray
    values: np.ndarray
    accepted: np.ndarray
    unit: Unit = "number"
    rows: int | None = None
    failed: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, points: slice | np.ndarray) -> History:
        failed = None if self.failed is None else self.failed[points]
        return History(
            self.times[points], self.values[points], self.accepted[points], self.unit, self.rows, failed
        )

    def finite(self) -> History:
        return self[abs(self.values) < math.inf]


@dataclass(frozen=True)
class Judgement:
    """A strategy's answer. A bound of None is open. ``note`` is added to the verdict's sentence.

    ``new_level`` says that the value passes because a change has lasted, and not because it was undone.
    """

    status: Literal["ok", "anomaly", "not_evaluated"]
    expected: float | None = None
    lower: float | None = None
    upper: float | None = None
    note: str = ""
    new_level: bool = False

    @classmethod
    def within(
        cls, value: float, expected: float | None, lower: float, upper: float, note: str = ""
    ) -> Judgement:
        """Ok if the value is between the bounds or on one of them."""
        return cls("ok" if lower <= value <= upper else "anomaly", expected, lower, upper, note)

    @classmethod
    def warming_up(cls, have: int, need: int) -> Judgement:
        return cls("not_evaluated", note=f"Warming up, {have} of {need} points.")


@dataclass(frozen=True)
class Judgements:
    """A strategy's answers for consecutive points, as an array for each field of :class:`Judgement`.

    A bound that is open, or a number that is not known, is NaN.
    """

    status: np.ndarray
    expected: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    note: np.ndarray
    new_level: np.ndarray

    @classmethod
    def blank(cls, count: int) -> Judgements:
        import numpy as np

        expected, lower, upper = np.full((3, count), np.nan)
        status, note = np.full(count, "not_evaluated", object), np.full(count, "", object)
        return cls(status, expected, lower, upper, note, np.zeros(count, bool))

    def __len__(self) -> int:
        return len(self.status)

    def __iter__(self) -> Iterator[Judgement]:
        return (self[point] for point in range(len(self)))

    def __getitem__(self, point: int) -> Judgement:
        expected, lower, upper = (
            float(numbers[point]) if abs(numbers[point]) < OPEN / 2 else None
            for numbers in (self.expected, self.lower, self.upper)
        )
        return Judgement(
            self.status[point], expected, lower, upper, self.note[point], bool(self.new_level[point])
        )

    def __setitem__(self, point: int, judgement: Judgement) -> None:
        for name, answer in vars(judgement).items():
            getattr(self, name)[point] = math.nan if answer is None else answer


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
