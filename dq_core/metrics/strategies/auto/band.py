"""The band of an ordinary day, and the bounds that the options make of a band."""

import math
from typing import Any

from dq_core.metrics.strategies.auto import spread
from dq_core.metrics.strategies.auto.arithmetic import middle, possible, size_of
from dq_core.metrics.strategies.auto.forecasters import carried
from dq_core.metrics.strategies.auto.state import ENOUGH_POINTS, FEW, TRIVIAL, Model
from dq_core.trees.compiler import inlined

DEVIATIONS = 3.0
FEW_ERRORS = 4.0  # the band is wider by this, divided by the number of errors seen
HOURLY = 0.1  # and by this power of the points in a day, each of which is a chance of a false alarm
SPELL_POWER = 1 / 3  # and by this power of the latest errors' variance, in an unsettled spell
# Room for odd days: a base, and more where tails are heavy or the series wanders, up to a share of its size.
ODD_BASE, ODD_TAIL, ODD_WANDER, ODD_MOST = 0.1, 11.0, 2.2, 1 / 3
SKEW = 3.0  # a noisy amount rises further than it falls
FALL_TO = 0.4  # of its size: a fall that leaves more is judged on the plain scale, not the logarithmic
RANGE = 3.9  # deviations of all sound values, beyond which a value is remarkable, however it got there
BURST_DEVIATIONS = 4.3  # of the rises of a series that bursts


@inlined
def set_usual(model: Model, number: int) -> None:
    series, current, usual, best = model.series, model.current, model.usual, model.forecasters[number]
    known = best if best.errors > 2 else model.forecasters[0]  # a season that has hardly forecast yet
    expected = possible(model, best.forecast)
    size, wanders = 0.0 if series.signed else size_of(model, expected), carried(best)
    spread.set_scale(model, known, size)
    scale = current.scale * max(series.spell, 1.0) ** SPELL_POWER
    per_day = max(model.settings.per_day, 1.0)

    deviations = DEVIATIONS * (1 + FEW_ERRORS / max(known.errors, 1)) * per_day**HOURLY
    odd = (
        ODD_BASE + ODD_TAIL * series.tail + ODD_WANDER * min(wanders, carried(model.forecasters[number | 2]))
    )
    odd_days = min(math.sqrt(odd * scale * size), ODD_MOST * size)
    down = up = ((deviations * scale) ** 3 + odd_days**3) ** (1 / 3)  # about the larger
    if size > 0 and not model.settings.share:
        up *= 1 + SKEW * min(scale / size, 1.0)
        if current.never_empty:
            down = min(down, _deepest_fall(model, size, deviations))
    # Many small steps can carry a forecast anywhere, so the whole range is a limit too.
    if series.sound > 30 and current.factor < 2 * current.unit:
        limit, least = RANGE * math.sqrt(series.variance), 1 / math.sqrt(per_day)
        if abs(best.fit - series.mean) < limit:
            down = middle(least * down, expected - series.mean + limit, down)
            up = middle(least * up, series.mean + limit - expected, up)
    if series.bursty:
        up = max(up, BURST_DEVIATIONS * math.sqrt(series.rises))

    floor = _least_reach(model, expected)
    usual.expected, usual.lower, usual.upper = (
        expected,
        expected - max(down, floor),
        expected + max(up, floor),
    )
    current.reach = max((usual.upper - usual.lower) / 2, TRIVIAL * abs(expected))


@inlined
def _deepest_fall(model: Model, size: float, deviations: float) -> float:
    """On the logarithmic scale, where a noisy amount still has a lower bound."""
    noise = model.current.scale / size
    depth = deviations * math.sqrt(model.series.depth) * noise * (1 + noise * noise)
    fall = size * (1 - min(math.exp(-depth), FALL_TO))
    is_whole = model.settings.count or not model.series.fractional
    return max(fall, DEVIATIONS * math.sqrt(size) * is_whole)  # the luck of a small count


@inlined
def _least_reach(model: Model, expected: float) -> float:
    """What this kind of number may do, however steady it has been."""
    settings, series, floor = model.settings, model.series, 1e-9 * abs(expected)
    if settings.total:
        floor = 0.6 * max(expected, series.typical / 2)
    elif settings.share:
        floor = TRIVIAL / 2
    elif settings.count or (not series.fractional and series.variance):
        floor = min(
            1 + math.sqrt(abs(expected)) / 2, math.inf if settings.count else math.sqrt(series.variance)
        )
        if series.variance and 0 < series.mean < 2:  # rare events come in clumps
            floor = max(floor, 1 + 4 * math.sqrt(series.mean))
    return max(floor, abs(expected) / 2) if series.sound < ENOUGH_POINTS else floor


@inlined
def set_bounds(model: Model, point: Any) -> None:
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
        down = min(down, (0.98 if whole or settings.share else 0.999) * expected)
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
