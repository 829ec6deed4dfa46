"""One pass over a series: forecast a point, judge it, learn from it. Importing this loads Numba.

What is learned depends on the options only through which points failed. So one pass over a whole
series gives each point the verdict that it would have got on its own day.
"""

import math
from typing import Any

import numba

from dq_core.metrics.strategies.auto import forecasters, levels, special_days, spread, state, totals
from dq_core.metrics.strategies.auto.arithmetic import holds, move, possible, side_of
from dq_core.metrics.strategies.auto.state import FEWEST_POINTS, TRIVIAL, Model, Reason
from dq_core.trees.compiler import inlined, kernel, reads, writes

FEW = 5  # a count that is expected to be smaller may well be 0
OFTEN_EMPTY = 0.15  # of a slot's visits


@inlined
def _observe(model: Model, point: Any, best: Any) -> None:
    """Set the point beside the band of an ordinary day."""
    series, current = model.series, model.current
    spread.set_usual_band(model, best)
    point.ordinary, point.typical, point.gaps = model.usual.expected, series.typical, 1.0
    if model.settings.total:
        totals.choose_base(model, point)
    point.observed = (point.value - point.base) / point.gaps
    trivial = abs(point.observed - point.ordinary) <= TRIVIAL * abs(point.ordinary)
    current.outside = not (trivial or holds(model.usual, point.observed))
    if current.index < FEWEST_POINTS and not model.settings.total:
        current.outside = point.failed
    slot = forecasters.slot_of(model, point.forecaster)
    current.never_empty = not series.signed and slot.emptiness < OFTEN_EMPTY * slot.visits + 1.5


@inlined
def _choose_band(model: Model, point: Any) -> int:
    """The usual one, unless the day is special or something allows the value.

    Returns the column of the kind of day whose band replaces the usual one, or -1.
    """
    series, current = model.series, model.current
    move(model.band, model.usual, model.usual.expected, 1.0)
    special_days.look_back(model)
    required_by = state.HOLIDAY if point.holiday and special_days.set_holiday_band(model, point) else -1
    if not series.held:
        required_by = max(required_by, special_days.set_recurring_band(model, point))
    if current.outside and point.reason == Reason.USUAL.value:
        levels.allow_for_other_level(model, point)
        if point.reason == Reason.USUAL.value and not series.held:
            special_days.allow_for_young_season(model, point)
        current.never_empty &= point.reason == Reason.USUAL.value or point.observed != 0
    return required_by


@inlined
def _set_bounds(model: Model, point: Any) -> None:
    """The band, after the options and what the kind of number implies."""
    settings, series, band = model.settings, model.series, model.band
    expected, whole = possible(model, band.expected), settings.count or not series.fractional
    down, up = band.expected - band.lower, band.upper - band.expected
    if settings.share and point.rows > 0:  # the luck of the draw, and a row or two
        luck = 4 * math.sqrt(abs(expected * (1 - expected)) / point.rows) + 3 / point.rows
        down, up = max(down, luck), max(up, luck)
    down, up = down / settings.sensitivity, up / settings.sensitivity
    if settings.share:
        enough = expected * point.rows >= FEW if point.rows > 0 else expected >= 0.5
    else:
        enough = expected >= FEW if whole else expected > 0
    if model.current.never_empty and enough:  # however noisy it is, it does not come to nothing
        down = min(down, 0.98 * expected)
    size = expected if whole else point.base + expected
    ignored = max(settings.min_change, settings.min_relative_change * abs(size))
    # If a total missed some runs, anything from one run's gain to that of all of them is normal.
    point.expected = point.base + expected * point.gaps
    point.lower = point.base + expected - max(down, ignored)
    point.upper = point.base + (expected + max(up, ignored)) * point.gaps
    if settings.share or (whole and not series.signed and point.value >= 0) or settings.count:
        point.lower = max(point.lower, 0.0)
    if settings.share:
        point.upper = min(point.upper, 1.0)
    point.lower = point.lower if settings.down else -math.inf
    point.upper = point.upper if settings.up else math.inf


@inlined
def _learn(model: Model, point: Any, best: Any, required: bool) -> None:
    series, current = model.series, model.current
    failed = point.failed and current.outside
    if not failed:
        series.signed |= point.observed < 0 and not model.settings.total
    young = point.reason in (Reason.YOUNG_SEASON.value, Reason.FIRST_WEEKEND.value)
    if not required:
        gross = failed and levels.factor_between(model, point.observed, point.ordinary) >= levels.GROSS
        erratic = spread.is_erratic(model, current.outside * side_of(point.observed - point.ordinary, 0.0))
        if series.sound and not series.held:
            forecasters.score(model, point)
        # A departure says something about the noise only if nothing explains it and it was no incident.
        is_noise = point.reason == Reason.USUAL.value and not point.accepted
        is_noise &= not failed or (erratic and not gross)
        closed = point.observed == 0 and forecasters.is_closed(
            best, forecasters.slot_of(model, point.forecaster)
        )
        if series.sound and not closed and (is_noise or not current.outside):
            spread.learn_spread(model, best, point.observed)
        forecasters.learn(model, point, young or not current.outside, gross)
        if not current.outside:
            spread.learn_range(model, point.observed)
            levels.end_run(model, point)
    if current.outside and not (required and (point.holiday or failed)):
        series.missed += 1
        if not young:
            levels.extend_run(model, point, best)


@inlined
def _step(model: Model, point: Any) -> None:
    series, current = model.series, model.current
    point.forecaster = forecasters.forecast(model, point)
    best = model.forecasters[point.forecaster]
    _observe(model, point, best)
    required_by = _choose_band(model, point)
    _set_bounds(model, point)

    inside = holds(point, point.value)
    if current.index >= model.settings.known:
        point.failed = not (inside or point.accepted)
    current.outside |= point.failed and point.observed == 0 and current.never_empty
    note = point.reason
    if note == Reason.USUAL.value and (series.news if inside else series.held):
        note = Reason.NEW_LEVEL.value if inside else Reason.HELD.value
    series.news = max(series.news - (not point.failed), 0)
    series.fractional |= point.value % 1 != 0

    if not model.settings.total or totals.carry_on(model, point):
        special_days.remember(model, point, required_by)
        _learn(model, point, best, required_by >= 0)
    point.reason = note


def _records(dtype: Any, dimensions: int = 1) -> Any:
    return writes(numba.from_dtype(dtype), dimensions)


@kernel(
    *map(_records, (state.SETTINGS, state.SERIES, state.CURRENT, state.BAND)),
    numba.types.Tuple(
        (
            _records(state.POINT),
            reads(numba.int32, 2),
            _records(state.FORECASTER),
            _records(state.SLOT, 2),
            _records(state.PART, 2),
            writes(numba.int32, 2),
            writes(numba.int32, 2),
            _records(state.DEPARTURE),
            writes(numba.float64, 2),
            writes(numba.float64),
        )
    ),
)
def run_filter(settings: Any, series: Any, current: Any, bands: Any, arrays: Any) -> None:
    """The arguments are the fields of :class:`Model`, in order."""
    model = Model(settings[0], series[0], current[0], bands[0], bands[1], bands[2], *arrays)
    for index in range(1 if model.settings.total else 0, len(model.points)):
        model.current.index = index
        _step(model, model.points[index])
