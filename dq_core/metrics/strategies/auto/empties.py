"""Whether a value of 0 is an empty load: however noisy a series is, it does not come to nothing by chance."""

from typing import Any

from dq_core.metrics.strategies.auto.forecasters import slot_of
from dq_core.metrics.strategies.auto.state import SEASONS, Model
from dq_core.trees.compiler import inlined

VISITS = 4  # that show a slot not to be empty
VISITS_IF_IDLE = 20  # in a measurement that has been 0 at other times
OFTEN = 0.15  # of a slot's visits
PASSED = 3  # a 0 that passed weighs as much as this many outages


@inlined
def _is_scheduled(model: Model) -> bool:
    """Whether this time of the week, or failing that of the day, has mostly been empty."""
    for season in range(model.settings.week, 0, -1):
        slot = slot_of(model, season)
        if slot.visits:
            return slot.empty > slot.visits / 2
    return False


@inlined
def are_unknown(model: Model) -> bool:
    """Whether one of the point's slots has long been full.

    A count's earlier outages do not excuse the next. A measurement that is 0 now and then may just be idle.
    """
    series = model.series
    whole, unknown = model.settings.count or not series.fractional, series.emptied
    visits = VISITS if whole or slot_of(model, 0).emptiness <= 2 else VISITS_IF_IDLE
    for season in range(SEASONS):
        slot = slot_of(model, season)
        if slot.emptiness < (OFTEN * slot.visits + 1.5 if whole else 1):
            unknown |= slot.visits >= visits or not season
    return unknown and not (series.signed or _is_scheduled(model))


@inlined
def learn(model: Model, point: Any) -> None:
    series = model.series
    first = model.settings.week > 0 and not slot_of(model, 2).visits  # may yet prove to be scheduled
    if point.observed == 0 and not ((point.failed and series.emptied) or first or _is_scheduled(model)):
        for season in range(SEASONS):
            slot_of(model, season).emptiness += 1 if point.failed else PASSED
    series.emptied = point.observed == 0 and point.failed
