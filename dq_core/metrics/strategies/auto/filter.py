"""One pass over a series: forecast a point, judge it, learn from it. Importing this loads Numba.

What is learned depends on the options only through which points failed. So one pass over a whole
series gives each point the verdict that it would have got on its own day.
"""

from typing import Any

import numba

from dq_core.metrics.strategies.auto import (
    band,
    empties,
    forecasters,
    levels,
    special_days,
    spread,
    state,
    totals,
)
from dq_core.metrics.strategies.auto.arithmetic import holds, move
from dq_core.metrics.strategies.auto.state import FEWEST_POINTS, TRIVIAL, Model, Reason
from dq_core.trees.compiler import inlined, kernel, reads, writes

SETTLED = 12  # sound points. Fewer may agree, or all be positive, by chance.


@inlined
def _observe(model: Model, point: Any) -> None:
    """Set the point beside the band of an ordinary day."""
    series, current = model.series, model.current
    current.never_empty = empties.are_unknown(model)
    band.set_usual(model, point.forecaster)
    point.ordinary, point.typical, point.gaps = model.usual.expected, series.typical, 1.0
    if model.settings.total:
        totals.choose_base(model, point)
    point.observed = (point.value - point.base) / point.gaps
    trivial = abs(point.observed - point.ordinary) <= TRIVIAL * abs(point.ordinary)
    current.outside = not (trivial or holds(model.usual, point.observed))
    if current.index < FEWEST_POINTS and not model.settings.total:
        current.outside = point.failed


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
def _learn(model: Model, point: Any, best: Any, required: bool) -> None:
    series, current = model.series, model.current
    failed = point.failed and current.outside
    young = point.reason in (
        Reason.YOUNG_SEASON.value,
        Reason.UNPROVEN_SEASON.value,
        Reason.FIRST_WEEKEND.value,
    )
    if not required:
        gross = failed and levels.factor_between(model, point.observed, point.ordinary) >= levels.GROSS
        erratic = spread.is_erratic(model, point)
        if not current.outside:
            levels.end_run(model, point)
        if series.sound and not series.held:
            forecasters.score(model, point)
        # A departure says something about the noise only if nothing explains it and it was no incident.
        unexplained = point.reason == Reason.USUAL.value and not point.accepted
        suspect = spread.is_like_an_incident(model, point) and not current.outside
        if series.sound and not (suspect or series.held or forecasters.is_closed(model, best.season)):
            if not current.outside or (unexplained and (not failed or erratic)):
                spread.learn_parts(model, point)
            if not current.outside or (unexplained and (not failed or (erratic and series.sound < SETTLED))):
                spread.learn_errors(model, point)
        spread.learn_bursts(model, point)
        empties.learn(model, point)
        if current.outside or not series.held:
            forecasters.learn(model, point, young or not current.outside, gross)
        if not (current.outside or series.held):
            spread.learn_range(model, point.observed)
    if current.outside and not (required and (point.holiday or failed)):
        series.missed += 1
        if not young:
            levels.extend_run(model, point, best)


@inlined
def _step(model: Model, point: Any) -> None:
    series, current, settings = model.series, model.current, model.settings
    # A negative measurement is judged as one of a series with two signs, which it is if that passes.
    was_signed = series.signed
    series.signed |= point.value < 0 and not (settings.total or settings.count or settings.share)
    point.forecaster = forecasters.forecast(model, point)
    best = model.forecasters[point.forecaster]
    _observe(model, point)
    required_by = _choose_band(model, point)
    band.set_bounds(model, point)

    inside = holds(point, point.value)
    if current.index >= model.settings.known:
        point.failed = not (inside or point.accepted)
    current.outside |= point.failed and point.observed == 0 and current.never_empty
    if point.failed and current.outside and series.sound >= SETTLED:
        series.signed = was_signed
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
            _records(state.EFFECT, 2),
            _records(state.PART),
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
