"""Small pieces that all of the filter uses."""

import math
from typing import Any

from dq_core.metrics.strategies.auto.state import Model
from dq_core.trees.compiler import inlined


@inlined
def gain(count: float, least: float) -> float:
    """The weight of a new point in a mean that is plain at first, and moving later."""
    return max(1 / count, least)


@inlined
def fading_gain(earlier: int, least: float) -> float:
    """The same, for errors: the first are those of a poor forecast, so each weighs more than the last."""
    return gain(1 + earlier / 2, least)


@inlined
def middle(first: float, second: float, third: float) -> float:
    return max(min(first, second), min(max(first, second), third))


@inlined
def median(values: Any, count: int) -> float:
    """Of the first few values, which it sorts."""
    for stop in range(1, count):
        for at in range(stop, 0, -1):
            values[at - 1], values[at] = min(values[at - 1], values[at]), max(values[at - 1], values[at])
    return (values[(count - 1) // 2] + values[count // 2]) / 2


@inlined
def side_of(error: float, reach: float) -> int:
    return (error > reach) - (error < -reach)


@inlined
def size_of(model: Model, value: float) -> float:
    """What noise grows with. Of a share that is the small side: the nulls, not the values present."""
    return max(min(value, 1 - value), 0.0) if model.settings.share else abs(value)


@inlined
def possible(model: Model, value: float) -> float:
    return value if model.series.signed else middle(0.0, value, 1.0 if model.settings.share else math.inf)


@inlined
def holds(band: Any, value: float) -> bool:
    return band.lower <= value <= band.upper


@inlined
def move(band: Any, like: Any, expected: float, stretch: float) -> None:
    """Make ``band`` as wide as another, times ``stretch``, about a new centre."""
    band.lower = expected - stretch * (like.expected - like.lower)
    band.upper = expected + stretch * (like.upper - like.expected)
    band.expected = expected
