"""A running total is judged by what it gained."""

import math
from typing import Any

from dq_core.metrics.strategies.auto.forecasters import HORIZON
from dq_core.metrics.strategies.auto.levels import GROSS
from dq_core.metrics.strategies.auto.state import Model
from dq_core.trees.compiler import inlined

LOADS = 3  # an error of more than this many usual gains is one of the total, and not of a load


@inlined
def choose_base(model: Model, point: Any) -> None:
    """After a bad load, the total either goes on from there or is back where it would have been."""
    series, usual = model.series, model.usual
    point.gaps = max(round(point.step - model.points[model.current.index - 1].step), 1)
    start = point.value - usual.expected * point.gaps
    point.base = series.last if abs(start - series.last) < abs(start - series.projected) else series.projected
    if point.base == series.projected:
        slack = model.current.reach * math.sqrt(min(series.missed, HORIZON))
        usual.lower, usual.upper = usual.lower - slack, usual.upper + slack


@inlined
def carry_on(model: Model, point: Any) -> bool:
    """Set the bases of the next point. Returns whether this one says something about the gains."""
    series, needed = model.series, model.settings.new_level_after
    was_projected = series.missed > 0 and point.base == series.projected
    series.projected += point.ordinary * point.gaps
    if not point.failed:
        series.projected = series.last = point.value
        if was_projected:
            series.run, series.missed, series.held = 0, 0, False
        return not was_projected
    if abs(point.observed - point.ordinary) <= LOADS * max(model.current.reach, series.typical):
        series.last = point.value
        return True
    series.last = series.projected
    series.missed += 1
    if series.missed >= needed and 1 / GROSS < point.value / series.projected < GROSS:
        series.projected = series.last = point.value
        series.run, series.missed, series.news = 0, 0, needed
    return False
