"""How far a series strays from its forecast: overall, in each part of the week and day, and in its tails."""

import math
from typing import Any

from dq_core.metrics.strategies.auto.arithmetic import fading_gain, gain, middle, side_of, size_of
from dq_core.metrics.strategies.auto.state import (
    DAY_OR_HOUR,
    ENOUGH_POINTS,
    HOUR,
    PART_OF_WEEK,
    PARTS,
    WHOLE,
    Model,
)
from dq_core.trees.compiler import inlined

# The least weight of a new point in each estimate.
SPELL_GAIN = 0.2
SPREAD_GAIN = 0.0056
TAIL_GAIN = 0.0068
BURST_GAIN = 0.012
RISE_GAIN = 0.005
RANGE_GAIN = 0.002
DEPTH_GAIN = 0.01
# Each starts as if it had seen this many ordinary points.
TAIL_PRIOR, DEPTH_PRIOR = 85, 3

POWER = 0.75  # noise grows with the size: as its root in a count, and in proportion in an amount
PART_CHANCE = 2.7  # what chance gives the squared log ratio of two spreads, times the number of errors
PART_FEW = 3.8  # a part's spread is wider by this, divided by the number of its errors
CLIP, PART_CLIP, DEPTH_CLIP = 4.6, 6.0, 8.0  # no error counts for more deviations
DEEPEST = 4.0  # nor any fall for a larger log ratio
TAIL_FROM = 2.2  # deviations
CLOSE = 7  # points within which departures to both sides are noise
SUSPECT, LIKE = 2.5, 0.55  # deviations, and the share of the last incident's size, that make a repeat of it
NEAR_ZERO = 1.9  # half-bands from 0, within which a series idles
UNALIKE = 1.3  # the ratio of two bursts that are not one incident again
BURSTY, BURSTY_STILL = 1.1, 0.6  # recent unalike bursts that make a series bursty, and that keep it so
RISE_CLIP = 3.9  # earlier bursts, as the most that one counts for
_DEVIATION = math.sqrt(math.pi / 2)  # of normal noise, in mean absolute errors


@inlined
def set_scale(model: Model, forecaster: Any, size: float) -> None:
    """A part has the spread of those that it lies in, until its own differs by more than chance."""
    series, current, parts = model.series, model.current, model.parts
    places, whole = model.places[current.index], parts[WHOLE].spread
    current.unit = part = 1.0
    if not series.signed and series.typical > (0 if series.fractional else 1):
        current.unit = middle(0.05, size / series.typical, 20.0) ** POWER
    if whole and places[PART_OF_WEEK] >= 0:
        part = _shrunk(parts[places[PART_OF_WEEK]], whole)
        if places[HOUR] >= 0:
            part *= _shrunk(parts[places[HOUR]], whole) / whole
        part = _shrunk(parts[places[DAY_OR_HOUR]], part) / whole
    current.factor = current.unit * part
    current.scale = forecaster.spread * current.factor


@inlined
def _shrunk(part: Any, prior: float) -> float:
    """The positive-part James-Stein estimate on a log scale, with a margin for few errors."""
    if part.errors <= 1:
        return prior
    seen = min(part.errors, 2 / SPREAD_GAIN)
    away, chance = math.log(max(part.spread / prior, 0.01)), PART_CHANCE / seen
    return prior * math.exp(away - chance / away) * (1 + PART_FEW / seen) if away * away > chance else prior


@inlined
def is_erratic(model: Model, point: Any) -> bool:
    """Count a point in its parts, and say whether one of them is noisier than was thought.

    An incident repeats itself, while noise leaves the band on both sides in close succession.
    """
    side, erratic = side_of(point.observed - point.ordinary, 0.0), False
    for column in PARTS:
        place = model.places[model.current.index, column]
        if place >= 0:
            part = model.parts[place]
            if model.current.outside:
                erratic |= side * part.strayed < 0
                part.strayed = side * CLOSE
            else:
                part.strayed -= side_of(part.strayed, 0)
    return erratic


@inlined
def is_like_an_incident(model: Model, point: Any) -> bool:
    """Remember a failure's size, or say whether a value that scraped through is as good as another."""
    series, current, error = model.series, model.current, point.observed - point.ordinary
    change = error / max(abs(point.ordinary), current.reach, 1e-300)
    if point.failed:
        series.incident = change
    return (
        change * series.incident > 0
        and abs(error) > SUSPECT * current.scale
        and abs(change) > LIKE * abs(series.incident)
    )


@inlined
def learn_parts(model: Model, point: Any) -> None:
    current, best = model.current, model.forecasters[point.forecaster]
    for column in PARTS:
        place = model.places[current.index, column]
        if place >= 0 and best.spread > 0 and best.errors >= ENOUGH_POINTS:
            error = abs(point.observed - point.ordinary) / (best.spread * current.unit)
            _add_error(model.parts[place], min(error, PART_CLIP * max(model.parts[place].spread, 1.0)))


@inlined
def learn_errors(model: Model, point: Any) -> None:
    series, current, best = model.series, model.current, model.forecasters[point.forecaster]
    most = math.inf
    if current.scale > 0 and best.errors >= ENOUGH_POINTS:
        deviations, most = min(abs(point.observed - point.ordinary) / current.scale, CLIP), CLIP * best.spread
        series.spell += SPELL_GAIN * (deviations**2 - series.spell)
        excess = max(deviations - TAIL_FROM, 0.0)
        series.tail += gain(best.errors + TAIL_PRIOR, TAIL_GAIN) * (excess - series.tail)
    if 0 <= point.observed < point.ordinary and current.scale > 0:
        fall = min(math.log(point.ordinary / point.observed), DEEPEST) * point.ordinary / current.scale
        series.depth += gain(best.errors / 2 + DEPTH_PRIOR, DEPTH_GAIN) * (
            min(fall, DEPTH_CLIP) ** 2 - series.depth
        )
    for each in model.forecasters:
        if not math.isnan(each.fit):
            error = abs(point.observed - each.forecast) / current.factor
            _add_error(each, min(error, max(most, CLIP * each.spread)))


@inlined
def _add_error(owner: Any, error: float) -> None:
    owner.spread += fading_gain(owner.errors, SPREAD_GAIN) * (_DEVIATION * error - owner.spread)
    owner.errors += 1


@inlined
def _alike(first: float, second: float) -> bool:
    return max(first, second) < UNALIKE * min(first, second)


@inlined
def learn_bursts(model: Model, point: Any) -> None:
    """A series that idles near 0 may burst often, and to any height. An incident repeats itself."""
    series, current, rise = model.series, model.current, max(point.observed - point.ordinary, 0.0)
    if series.held or series.signed or model.settings.share or model.settings.total:
        return
    unalike, most = (
        False,
        RISE_CLIP * max(min(series.burst, series.earlier_burst), model.usual.upper - point.ordinary),
    )
    if current.outside and rise and not series.missed and point.ordinary <= NEAR_ZERO * current.reach:
        unalike = series.burst > 0 and not (_alike(rise, series.burst) or _alike(rise, series.earlier_burst))
        series.burst, series.earlier_burst = rise, series.burst
    series.bursts += unalike - BURST_GAIN * series.bursts
    series.bursty = series.bursts > (BURSTY_STILL if series.bursty else BURSTY)
    series.rises += gain(current.index + 1, RISE_GAIN) * (min(rise, most) ** 2 - series.rises)


@inlined
def learn_range(model: Model, observed: float) -> None:
    series = model.series
    series.sound += 1
    series.typical += gain(series.sound, SPREAD_GAIN) * (size_of(model, observed) - series.typical)
    away, rate = observed - series.mean, gain(series.sound, RANGE_GAIN)
    series.mean += rate * away
    series.variance += rate * (away * (observed - series.mean) - series.variance)


@inlined
def rescale(model: Model, ratio: float) -> None:
    model.series.typical *= ratio
    for each in model.forecasters:
        each.spread *= ratio
