"""A run of departures from the band: a moderate one becomes the new level, and a gross one never does."""

import math
from typing import Any

from dq_core.metrics.strategies.auto.arithmetic import holds, median, move
from dq_core.metrics.strategies.auto.forecasters import level_at
from dq_core.metrics.strategies.auto.spread import rescale
from dq_core.metrics.strategies.auto.state import ENOUGH_POINTS, FORECASTERS, TRIVIAL, Model, Reason
from dq_core.trees.compiler import inlined

GROSS = 2.7  # a factor of 3, less the noise of measuring it
STILL_GROSS = 2.0
GROSS_WHEN_YOUNG = 10.0  # what has just started may well grow threefold
GROSS_SHARE = 0.05  # a share must also move this far
UNSETTLED = 4.3  # the variance of errors just after a change of level, against the usual
RECOVERS = 0.58  # a value within this share of the forecast's distance from the long-run level is a return
HELD_AFTER = 5  # points that tell a gross change from an incident
# How long a second level passes, in multiples of new_level_after.
ACCEPTED_FOR = 2
FORMER_FOR = 5
SEASONAL_FOR = 25  # the level before a high or low season


@inlined
def factor_between(model: Model, value: float, expected: float) -> float:
    """How many times larger or smaller a value is than expected."""
    if model.settings.share:
        if abs(value - expected) < GROSS_SHARE:
            return 1.0
        ratio, of_rest = value / expected, (1 - value) / (1 - expected)
        return max(ratio, 1 / ratio, of_rest, 1 / of_rest)
    young = model.series.sound < ENOUGH_POINTS
    if (
        abs(expected) <= model.current.reach and value != 0 and (value > expected or model.series.signed)
    ):  # near zero, any change is a large factor
        return 1.0 if young else abs(value) / model.current.reach
    factor = max(value / expected, expected / value) if value * expected > 0 else math.inf
    return 1.0 if young and factor < GROSS_WHEN_YOUNG else factor


@inlined
def allow_for_other_level(model: Model, point: Any) -> None:
    """One that a person has accepted, or the one before the latest change."""
    if model.current.index <= model.series.other_until:
        _move_level(model, model.series.other_ratio, model.series.other_shift)
        if holds(model.trial, point.observed) or abs(point.observed / model.trial.expected - 1) <= TRIVIAL:
            move(model.band, model.trial, model.trial.expected, 1.0)
            point.reason = model.series.other_reason


@inlined
def end_run(model: Model, point: Any) -> None:
    """At a sound point. The run goes on if that point cannot tell the two levels apart."""
    series = model.series
    series.missed = 0
    if series.run:
        last = model.run[(series.run - 1) % len(model.run)]
        _move_level(model, _ratio(model, last.observed, last.expected), last.observed - last.expected)
        if not holds(model.trial, point.observed):
            series.run, series.held = 0, False


@inlined
def extend_run(model: Model, point: Any, best: Any) -> None:
    series, needed = model.series, model.settings.new_level_after
    returned = point.reason == Reason.FORMER_LEVEL.value
    if point.accepted:
        series.other_ratio = _ratio(model, point.observed, point.ordinary)
        series.other_shift, series.other_reason = point.observed - point.ordinary, Reason.ACCEPTED.value
        series.other_until = model.current.index + ACCEPTED_FOR * needed
    if returned or not series.run:
        series.run = series.run_failed = 0
    at = series.run % needed
    for number in range(FORECASTERS):
        model.run_fits[at, number] = model.forecasters[number].fit
    # A series that has wandered off and now comes back is recovering, however large the step.
    level = level_at(best, point.step)
    home = best.fit * best.home / level if best.multiplies else best.fit + best.home - level
    recovers = point.observed != 0 and abs(point.observed - home) < abs(point.ordinary - home) * RECOVERS
    recovers &= not best.trends or point.observed > point.ordinary
    vouched = not point.failed or point.reason == Reason.ACCEPTED.value or recovers
    departure = model.run[at]
    departure.observed, departure.expected = point.observed, point.ordinary
    departure.factor = 1.0 if vouched else min(factor_between(model, point.observed, point.ordinary), 1e9)
    series.run += 1
    series.run_failed += point.failed

    count = min(series.run, needed)
    if count >= min(needed, HELD_AFTER) or returned:
        for at in range(count):
            model.work[at] = model.run[at].factor
        series.held = median(model.work, count) >= (STILL_GROSS if series.held else GROSS)
    if returned or (count == needed and not series.held):
        _change_level(model, point, best, count)
        lasts = SEASONAL_FOR if point.reason == Reason.DAY_OF_YEAR.value else FORMER_FOR
        series.other_until = -1 if returned else model.current.index + lasts * needed
        series.news = needed if series.run_failed and not returned else 0
        series.run = series.missed = 0


@inlined
def _change_level(model: Model, point: Any, best: Any, count: int) -> None:
    series, old = model.series, level_at(best, point.step)
    for number in range(FORECASTERS):
        _follow_run(model, number, point, count)
    shift = best.level - old
    if best.multiplies and best.season:
        ratio, shift = best.level / old, (best.level / old - 1) * point.ordinary
    else:
        ratio = _ratio(model, point.ordinary + shift, point.ordinary)
    series.other_ratio, series.other_shift = math.nan, -shift
    if point.ordinary > model.current.reach and 0 < ratio < math.inf:
        series.other_ratio = 1 / ratio
        rescale(model, ratio)
    if factor_between(model, point.observed, point.ordinary) >= GROSS:  # the old range no longer applies
        for each in model.forecasters:
            each.home = each.level
        series.mean, series.variance = series.mean + shift, max(series.variance, shift**2 / 100)
    series.spell = max(series.spell, UNSETTLED)
    series.other_reason, series.changed = Reason.FORMER_LEVEL.value, point.step
    series.signed |= point.observed < 0 and not model.settings.total


@inlined
def _follow_run(model: Model, number: int, point: Any, count: int) -> None:
    """Move a forecaster to the middle of the run or, if it trends and the run is a ramp, along it."""
    each, changes = model.forecasters[number], model.work
    level, scales = level_at(each, point.step), each.multiplies
    for at in range(count):
        if math.isnan(model.run_fits[at, number]):  # a new slot's effect has taken up the change
            return
        scales &= model.run_fits[at, number] > _slight(model)
    rises = 0
    for order in range(count):
        at = (model.series.run + order) % count
        observed, fit = model.run[at].observed, model.run_fits[at, number]
        changes[order] = observed / fit if scales else observed - fit
        if order:
            rises += (changes[order] > changes[order - 1]) - (changes[order] < changes[order - 1])
    if each.trends and count >= HELD_AFTER and abs(rises) == count - 1 and scales == each.multiplies:
        change = changes[count - 1]
        each.slope += (change - changes[0]) / (count - 1) / (max(change, changes[0]) if scales else 1.0)
    else:
        change = median(changes, count)
    each.level, each.step = level * change if scales else level + change, point.step
    each.residual = 0.0


@inlined
def _slight(model: Model) -> float:
    """Too near to 0 to divide by."""
    return model.current.reach / 10


@inlined
def _ratio(model: Model, value: float, expected: float) -> float:
    """NaN where a change of level is better seen as a shift."""
    scales = not (model.series.signed or model.settings.share) and expected > _slight(model) and value >= 0
    return value / expected if scales else math.nan


@inlined
def _move_level(model: Model, ratio: float, shift: float) -> None:
    """Make the trial band the usual one at another level."""
    if math.isnan(ratio):
        move(model.trial, model.usual, model.usual.expected + shift, 1.0)
    else:
        move(model.trial, model.usual, model.usual.expected * ratio, max(ratio, math.sqrt(ratio)))
