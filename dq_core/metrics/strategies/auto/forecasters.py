"""Exponential smoothing of a level, a slope and a season's effects (Holt and Winters), in sixteen variants.

All run side by side, and the one that has lately forecast best is believed.
"""

import math
from typing import Any

from dq_core.metrics.strategies.auto.arithmetic import fading_gain, gain, middle, side_of
from dq_core.metrics.strategies.auto.state import FORECASTERS, SEASONS, VARIANTS, Model
from dq_core.trees.compiler import inlined

# The least weight of a new point in each estimate.
LEVEL_GAIN = 0.059
SLOPE_GAIN = 0.025
EFFECT_GAIN = 0.05
LOSS_GAIN = 0.022
CARRY_GAIN = 0.0055
HOME_GAIN = 0.005

MOST_CARRIED = 0.85  # of a residual, so that a forecast returns to its level
CARRY_PRIOR = 8  # points, before half of the measured carry is believed
EXTRA_COST = 0.7  # in loss, for each thing that a variant assumes
LOSS_SCALE = 1.1  # deviations, up to which the loss is about quadratic
ESTABLISHED = 3  # visits after which a slot knows its effect
NOTHING = 1e-6
WEIGHT_UP = 1.8  # so that a point of half the usual precision still counts in full
HORIZON = 30  # steps that a trend is followed without a sound point; fewer if it rests on few


@inlined
def level_at(forecaster: Any, step: float) -> float:
    change = forecaster.slope * min(step - forecaster.step, HORIZON, 1 + forecaster.slopes / 2)
    return forecaster.level * max(1 + change, 0.1) if forecaster.multiplies else forecaster.level + change


@inlined
def carried(forecaster: Any) -> float:
    """The share of a residual that lasts into the next point, in a series that wanders."""
    if forecaster.variance <= 0:
        return 0.0
    trust = forecaster.levels / (forecaster.levels + CARRY_PRIOR)
    return middle(0.0, trust * forecaster.covariance / forecaster.variance, MOST_CARRIED)


@inlined
def slot_of(model: Model, season: int) -> Any:
    return model.slots[season, model.places[model.current.index, season]]


@inlined
def _effect_of(model: Model, number: int) -> Any:
    return model.effects[number, model.places[model.current.index, number // VARIANTS]]


@inlined
def is_closed(model: Model, season: int) -> bool:
    """Whether nothing ever comes at this time, as on a shop's Sundays."""
    slot = slot_of(model, season)
    return season > 0 and slot.empty == slot.visits


@inlined
def _cost(forecaster: Any) -> float:
    extras = forecaster.season + forecaster.trends
    return forecaster.loss + EXTRA_COST * (extras + (not forecaster.multiplies))


@inlined
def forecast(model: Model, point: Any) -> int:
    """Let each forecast the point, and return the best. One that cannot has no fit, and goes along."""
    best, least = 0, math.inf
    for number in range(FORECASTERS):
        each, effect = model.forecasters[number], _effect_of(model, number).size
        if (each.season and not slot_of(model, each.season).visits) or (
            each.multiplies and model.series.signed
        ):
            each.fit = math.nan
            continue
        level, carry = level_at(each, point.step), carried(each) * each.residual
        if not each.season:
            each.fit, each.forecast = level, level + carry
        elif is_closed(model, each.season):
            each.fit = each.forecast = 0.0
        elif each.multiplies:
            each.fit, each.forecast = level * effect, (level + carry) * effect
        else:
            each.fit, each.forecast = level + effect, level + carry + effect
        if _cost(each) < least:
            best, least = number, _cost(each)
    for each in model.forecasters:
        if math.isnan(each.fit):
            each.forecast = model.forecasters[best].forecast
    return best


@inlined
def score(model: Model, point: Any) -> None:
    """The Cauchy loss: an incident costs all about the same, and a peak that only one foresaw counts."""
    scale = LOSS_SCALE * max(model.current.scale, model.current.reach / 8, abs(point.observed) / 1000, 1e-300)
    for number in range(FORECASTERS):
        each = model.forecasters[number]
        each.loss += math.log(1 + min(((point.observed - each.forecast) / scale) ** 2, 1e4))
        each.loss *= 1 - LOSS_GAIN


@inlined
def learn(model: Model, point: Any, sound: bool, gross: bool) -> None:
    series, current = model.series, model.current
    for season in range(SEASONS):
        slot, closed = slot_of(model, season), is_closed(model, season)
        # A change of level, or a gross one, must not become part of a season.
        in_run = series.run >= ESTABLISHED or current.index - slot.seen <= series.run
        resists = series.held or (slot.sound >= ESTABLISHED and (gross or in_run))
        visited = not (slot.visits and current.outside and resists)
        for number in range(season * VARIANTS, (season + 1) * VARIANTS):
            each, effect = model.forecasters[number], _effect_of(model, number)
            if current.outside:
                each.residual *= carried(each)
            elif each.multiplies and each.level <= NOTHING * series.typical:
                each.level, each.step = point.observed, point.step
            elif not (math.isnan(each.fit) or closed):
                _learn_level(model, each, effect.size if each.multiplies and season else 1.0, slot, point)
            if visited and season:
                _learn_effect(each, effect, slot, point, sound, current.reach)
        slot.seen = current.index
        if visited:
            slot.visits += 1
            slot.empty += point.observed == 0
            if sound:
                slot.sound += 1
                slot.value, slot.step = point.observed, point.step


@inlined
def _learn_level(model: Model, forecaster: Any, effect: float, slot: Any, point: Any) -> None:
    """Points are weighted by their precision: a quiet hour or a noisy weekend says little about the level."""
    series, current = model.series, model.current
    if effect <= NOTHING:
        return
    level, residual = level_at(forecaster, point.step), (point.observed - forecaster.fit) / effect
    precision = (effect / current.factor) ** 2
    forecaster.levels += 1
    forecaster.precision = (1 - LEVEL_GAIN) * forecaster.precision + precision
    rate = precision / forecaster.precision
    weight = min(rate / LEVEL_GAIN * WEIGHT_UP, 1.0)
    forecaster.level, forecaster.step = level + rate * residual, point.step
    residual *= weight
    forget = fading_gain(forecaster.levels, CARRY_GAIN)
    forecaster.covariance += forget * (residual * forecaster.residual - forecaster.covariance)
    forecaster.variance += forget * ((residual**2 + forecaster.residual**2) / 2 - forecaster.variance)
    forecaster.residual = (1 - rate) * residual
    forecaster.home += gain(forecaster.levels, HOME_GAIN) * (forecaster.level - forecaster.home)

    # The slope is taken between visits to one slot, so that the season has no part in it.
    if forecaster.trends and slot.sound and slot.step >= series.changed:
        slope = (point.observed - slot.value) / max(point.step - slot.step, 1.0)
        if forecaster.multiplies:
            slope /= max((point.observed + slot.value) / 2, series.typical / 2, 1e-300)
        forecaster.slopes += 1
        forecaster.slope += weight * gain(forecaster.slopes, SLOPE_GAIN) * (slope - forecaster.slope)


@inlined
def _learn_effect(forecaster: Any, effect: Any, slot: Any, point: Any, sound: bool, reach: float) -> None:
    """A departure teaches a slot only while that is new, or when it is the third alike in a row."""
    level, visit = level_at(forecaster, point.step), slot.visits + 1
    size = point.observed - level
    if forecaster.multiplies:
        size = min(point.observed / level, 1 / NOTHING) if level > 0 else 0.0
    side = side_of(point.observed - forecaster.fit, reach)
    effect.misses = effect.misses + side if side * effect.misses > 0 else side
    if visit == 1 or (visit == 2 and sound and not slot.sound):
        effect.size = size
    elif (visit == ESTABLISHED and (side or not sound)) or abs(effect.misses) >= ESTABLISHED:
        effect.size = middle(size, effect.latest, effect.earlier)
    elif sound or not side:
        effect.size += gain(visit, EFFECT_GAIN) * (size - effect.size)
    effect.earlier, effect.latest = effect.latest, size
