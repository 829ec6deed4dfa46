"""A measured figure beside its baseline, and the clocks that take it."""

import time
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Figure:
    """``detail`` gives what stands behind the value, such as our time and the baseline's."""

    name: str
    value: float
    detail: str = ""
    at_least: float | None = None
    at_most: float | None = None

    def __str__(self) -> str:
        target, met = "", True
        if self.at_least is not None:
            target, met = f">= {self.at_least:g}", self.value >= self.at_least
        if self.at_most is not None:
            target, met = f"<= {self.at_most:g}", self.value <= self.at_most
        return f"{self.name:62} {self.value:9.4g} {target:9} {'' if met else 'SHORT':5} {self.detail}"


def seconds(
    work: Callable[[], object], *, clock: Callable[[], float] = time.process_time, runs: int = 3
) -> float:
    """The least of several runs, which leaves out compilation. CPU time unless told otherwise."""
    times = []
    for _ in range(runs):
        start = clock()
        work()
        times.append(clock() - start)
    return min(times)


def speed_up(name: str, *, ours: float, baseline: float, at_least: float | None = None) -> Figure:
    return Figure(name, baseline / ours, f"ours {ours:.3g} s, baseline {baseline:.3g} s", at_least=at_least)


def cost(name: str, *, ours: float, baseline: float, at_most: float | None = None) -> Figure:
    return Figure(name, ours / baseline, f"ours {ours:.3g} s, baseline {baseline:.3g} s", at_most=at_most)
