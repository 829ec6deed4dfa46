"""Exponential smoothing of a level, a slope and a season's effects (Holt and Winters), in twelve variants.

All run side by side, and the one that has lately forecast best is believed.
"""

import math
from typing import Any

from dq_core.metrics.strategies.auto.arithmetic import gain, middle, side_of
from dq_core.metrics.strategies.auto.state import FORECASTERS, Model
from dq_core.trees.compiler import inlined

# The least weight of a new point in each estimate.
LEVEL_GAIN = 0.07
SLOPE_GAIN = 0.06
EFFECT_GAIN = 0.13
LOSS_GAIN = 0.015
CARRY_GAIN = 0.01
MOST_CARRIED = 0.9
COMPLEXITY = 0.04  # the share of the loss that a trend, or a longer season, must save
ESTABLISHED = 3  # visits after which a slot knows its effect
HORIZON = 30  # a trend is followed for this many steps without a sound point


@inlined
def level_at(forecaster: Any, step: float) -> float:
    change = forecaster.slope * min(step - forecaster.step, HORIZON)
    return forecaster.level * max(1 + change, 0.1) if forecaster.multiplies else forecaster.level + change


@inlined
def carried(forecaster: Any) -> float:
    """The share of a residual that lasts into the next point, in a series that wanders."""
    if forecaster.variance <= 0:
        return 0.0
    trust = forecaster.levels / (forecaster.levels + 10)
    return middle(0.0, trust * forecaster.covariance / forecaster.variance, MOST_CARRIED)


@inlined
def slot_of(model: Model, number: int) -> Any:
    return model.slots[number, model.places[model.current.index, model.forecasters[number].season]]


@inlined
def is_closed(forecaster: Any, slot: Any) -> bool:
    """Whether nothing ever comes at this time, as on a shop's Sundays."""
    return forecaster.season > 0 and slot.empty == slot.visits


@inlined
def forecast(model: Model, point: Any) -> int:
    """Let each forecast the point, and return the best. One that cannot has no fit, and goes along."""
    best, least = 0, math.inf
    for number in range(FORECASTERS):
        each, slot = model.forecasters[number], slot_of(model, number)
        if (each.season and not slot.visits) or (each.multiplies and model.series.signed):
            each.fit = math.nan
            continue
        level, carry = level_at(each, point.step), carried(each) * each.residual
        if not each.season:
            each.fit, each.forecast = level, level + carry
        elif is_closed(each, slot):
            each.fit = each.forecast = 0.0
        elif each.multiplies:
            each.fit, each.forecast = level * slot.effect, (level + carry) * slot.effect
        else:
            each.fit, each.forecast = level + slot.effect, level + carry + slot.effect
        loss = each.loss * (1 + COMPLEXITY * (each.season + each.trends + (not each.multiplies) / 2))
        if loss < least:
            best, least = number, loss
    for each in model.forecasters:
        if math.isnan(each.fit):
            each.forecast = model.forecasters[best].forecast
    return best


@inlined
def score(model: Model, point: Any) -> None:
    """The Cauchy loss: an incident costs all about the same, and a peak that only one foresaw counts."""
    scale = 2 * max(model.current.scale, model.current.reach / 8, abs(point.observed) / 1000, 1e-300)
    for each in model.forecasters:
        each.loss += math.log(1 + min(((point.observed - each.forecast) / scale) ** 2, 1e4))
        each.loss *= 1 - LOSS_GAIN


@inlined
def learn(model: Model, point: Any, sound: bool, gross: bool) -> None:
    series, current = model.series, model.current
    weight = min(series.factor / current.factor, 1.0) ** 2  # a noisy weekend says little about the level
    for number in range(FORECASTERS):
        each, slot = model.forecasters[number], slot_of(model, number)
        if current.outside:
            each.residual *= carried(each)
        elif each.multiplies and each.level <= 0:
            each.level, each.step = point.observed, point.step
        elif not (math.isnan(each.fit) or is_closed(each, slot)):
            _learn_level(each, slot, point, weight, series)
        # A change of level, or a gross one, must not become part of a season.
        resists = series.held or (slot.sound >= ESTABLISHED and (gross or series.run >= ESTABLISHED))
        if not slot.visits or not (current.outside and resists):
            _learn_effect(each, slot, point, sound, current.reach)
        if point.observed == 0 and not (point.failed and series.run):
            slot.emptiness += 1 if point.failed else 3


@inlined
def _learn_level(forecaster: Any, slot: Any, point: Any, weight: float, series: Any) -> None:
    level, residual = level_at(forecaster, point.step), point.observed - forecaster.fit
    if forecaster.multiplies and forecaster.season:  # a quiet hour says little about the level
        residual *= level / max(forecaster.fit, series.typical, 1e-300)
    forecaster.levels += 1
    rate = gain(forecaster.levels + (forecaster.season > 0), LEVEL_GAIN)
    forecaster.level, forecaster.step = level + weight * rate * residual, point.step
    forecaster.covariance += residual * forecaster.residual - CARRY_GAIN * forecaster.covariance
    forecaster.variance += forecaster.residual**2 - CARRY_GAIN * forecaster.variance
    forecaster.residual = weight * (1 - rate) * residual

    # The slope is taken between visits to one slot, so that the season has no part in it.
    if forecaster.trends and slot.sound and slot.step >= series.changed:
        slope = (point.observed - slot.value) / max(point.step - slot.step, 1.0)
        if forecaster.multiplies:
            slope /= max((point.observed + slot.value) / 2, series.typical / 2, 1e-300)
        forecaster.slopes += 1
        forecaster.slope += weight * gain(forecaster.slopes, SLOPE_GAIN) * (slope - forecaster.slope)


@inlined
def _learn_effect(forecaster: Any, slot: Any, point: Any, sound: bool, reach: float) -> None:
    """A departure teaches a slot only while that is new, or when it is the third alike in a row."""
    level = level_at(forecaster, point.step)
    effect = point.observed - level
    if forecaster.multiplies:
        effect = point.observed / level if level > 0 else 0.0
    side = side_of(point.observed - forecaster.fit, reach)
    slot.misses = slot.misses + side if side * slot.misses > 0 else side
    slot.visits += 1
    slot.empty += point.observed == 0
    if slot.visits == 1 or (slot.visits == 2 and sound and not slot.sound):
        slot.effect = effect
    elif (slot.visits == ESTABLISHED and (side or not sound)) or abs(slot.misses) >= ESTABLISHED:
        slot.effect = middle(effect, slot.latest, slot.earlier)
    elif sound or not side:
        slot.effect += gain(slot.visits, EFFECT_GAIN) * (effect - slot.effect)
    slot.earlier, slot.latest = slot.latest, effect
    if sound:
        slot.sound += 1
        slot.value, slot.step = point.observed, point.step
