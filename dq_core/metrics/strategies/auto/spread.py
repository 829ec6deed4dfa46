"""How far a series strays from its forecast, and so the band of an ordinary day."""

import math
from typing import Any

from dq_core.metrics.strategies.auto.arithmetic import gain, middle, possible, size_of
from dq_core.metrics.strategies.auto.forecasters import carried
from dq_core.metrics.strategies.auto.state import ENOUGH_POINTS, PARTS, TRIVIAL, Model
from dq_core.trees.compiler import inlined

DEVIATIONS = 3.4
FEW_ERRORS = 4.0  # the band is wider by this, divided by the number of errors seen
ODD_DAYS = 0.2  # a steady series has odd days that are many deviations out, yet small beside the value
TAIL_POWER = 0.4
SPELL_POWER = 0.3
SKEW_DOWN = 1.0  # a noisy amount rises further than it falls
SKEW_UP = 1.0
MISSED = 1.5  # what a point that taught nothing adds to the variance of a series that wanders
RANGE = 3.3  # deviations of all sound values, beyond which a value is remarkable, however it got there
RANGE_LEAST = 0.65  # that narrows a band to this share at most
PART_MARGIN = 1.3  # a part's factor is taken this much nearer to 1, as chance alone moves it so far
PART_PRIOR = 5.0
ERRATIC = 0.1
# The least weight of a new point in each estimate.
SPREAD_GAIN = 0.01
PART_GAIN = 0.03
TAIL_GAIN = 0.02
SPELL_GAIN = 0.12
RANGE_GAIN = 0.003
CLIP = 4.5  # no error counts for more deviations
_NORMAL = math.sqrt(math.pi / 2)  # a deviation, in mean absolute errors


@inlined
def set_usual_band(model: Model, best: Any) -> None:
    series, current, usual = model.series, model.current, model.usual
    expected = possible(model, best.forecast)
    size = size_of(model, expected)
    current.unit = current.factor = _part_factor(model)
    if not series.signed and series.typical > 0:
        current.unit *= math.sqrt(middle(0.05, size / series.typical, 20.0))
    scale = current.scale = best.spread * current.unit * max(series.spell, 1.0) ** SPELL_POWER

    reach = DEVIATIONS * scale * math.sqrt(1 + MISSED * carried(best) * min(series.missed, 4))
    reach = min(reach * (1 + FEW_ERRORS / max(best.errors, 1)), max(1.6 * reach, 0.6 * size))
    tail_down, tail_up = series.tail_down**TAIL_POWER, series.tail_up**TAIL_POWER
    odd_days = 0.0 if series.signed else ODD_DAYS * scale * size * math.sqrt(tail_down * tail_up)
    down, up = math.sqrt(reach**2 * tail_down + odd_days), math.sqrt(reach**2 * tail_up + odd_days)
    if not (series.signed or model.settings.share) and expected > 0:
        noise = min(scale / expected, 0.5)
        down, up = down / (1 + SKEW_DOWN * noise), up * (1 + SKEW_UP * noise)
    # A forecast follows a slow build-up, so the whole range is a limit too, unless a peak or trend is due.
    deviation = math.sqrt(series.variance)
    if series.sound > 30 and abs(best.fit - series.mean) < 2 * deviation:
        down = middle(RANGE_LEAST * down, expected - series.mean + RANGE * deviation, down)
        up = middle(RANGE_LEAST * up, series.mean + RANGE * deviation - expected, up)

    floor = _least_reach(model, expected)
    usual.expected, usual.lower, usual.upper = (
        expected,
        expected - max(down, floor),
        expected + max(up, floor),
    )
    current.reach = max((usual.upper - usual.lower) / 2, TRIVIAL * abs(expected))


@inlined
def _least_reach(model: Model, expected: float) -> float:
    """What this kind of number may do, however steady it has been."""
    floor = 1e-9 * abs(expected)
    if model.settings.total:
        floor = 0.6 * max(expected, model.series.typical / 2)
    elif model.settings.count:
        floor = 1 + math.sqrt(abs(expected)) / 2
    elif model.settings.share:
        floor = TRIVIAL / 2
    return max(floor, abs(expected) / 2) if model.series.sound < ENOUGH_POINTS else floor


@inlined
def _part_factor(model: Model) -> float:
    factor = 1.0
    for column in PARTS:
        place = model.places[model.current.index, column]
        if place >= 0:
            own = model.parts[column, place].factor
            factor *= middle(own / PART_MARGIN, 1.0, own * PART_MARGIN)
    return factor


@inlined
def is_erratic(model: Model, side: int) -> bool:
    """Count a point in its parts. Noise strays both ways: a part that often does is noisier than thought."""
    erratic = False
    for column in PARTS:
        place = model.places[model.current.index, column]
        if place >= 0:
            part = model.parts[column, place]
            part.above += ERRATIC * ((side > 0) - part.above)
            part.below += ERRATIC * ((side < 0) - part.below)
            erratic |= min(part.above, part.below) > ERRATIC
    return erratic


@inlined
def learn_spread(model: Model, best: Any, observed: float) -> None:
    series, current = model.series, model.current
    if best.spread > 0 and best.errors > ENOUGH_POINTS:
        z = min(abs(observed - best.forecast) / (best.spread * current.unit), CLIP)
        for column in PARTS:
            place = model.places[current.index, column]
            if place >= 0:
                part = model.parts[column, place]
                part.visits += 1
                change = gain(part.visits + PART_PRIOR, PART_GAIN) * (_NORMAL * z - 1)
                part.factor = middle(0.05, part.factor * (1 + change), 20.0)
        series.spell += SPELL_GAIN * (z * z - series.spell)
        # The fourth moment of each side, which is 1 for normal noise.
        if observed > best.forecast:
            series.tail_up += TAIL_GAIN * (z**4 / 3 - series.tail_up)
        elif observed < best.forecast:
            series.tail_down += TAIL_GAIN * (z**4 / 3 - series.tail_down)

    for each in model.forecasters:
        if not math.isnan(each.fit):
            error = abs(observed - each.forecast) / current.unit
            if current.outside or each.errors >= ENOUGH_POINTS:
                error = min(error, max(CLIP * each.spread, current.reach / current.unit))
            each.errors += 1
            # The first errors are those of a poor forecast, so later ones weigh more.
            each.spread += gain((each.errors + 1) / 2, SPREAD_GAIN) * (_NORMAL * error - each.spread)
    for each in model.forecasters:
        if math.isnan(each.fit) and each.errors <= 1:
            each.spread, each.errors = best.spread, 1


@inlined
def learn_range(model: Model, observed: float) -> None:
    series = model.series
    series.sound += 1
    series.typical += gain(series.sound, SPREAD_GAIN) * (size_of(model, observed) - series.typical)
    series.factor += gain(series.sound, SPREAD_GAIN) * (model.current.factor - series.factor)
    rate, away = gain(series.sound, RANGE_GAIN), observed - series.mean
    series.mean += rate * away
    series.variance = (1 - rate) * (series.variance + rate * away * away)
