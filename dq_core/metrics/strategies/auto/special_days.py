"""Days that are unlike their neighbours: holidays, and those that stood out at the same place before."""

import math
from typing import Any

from dq_core.metrics.strategies.auto import state
from dq_core.metrics.strategies.auto.arithmetic import holds, middle, move, side_of
from dq_core.metrics.strategies.auto.forecasters import ESTABLISHED, slot_of
from dq_core.metrics.strategies.auto.state import COLUMNS, DATE, HOLIDAY, SEASONS, VARIANTS, Model, Reason
from dq_core.trees.compiler import inlined

STANDS_OUT = 0.58  # of half the band
LONGEST_STREAK = 12
NEARER = 0.3  # of the way from a young season's forecast to the usual one
STOOD_GAIN = 0.005  # for the share of days that stand out
MAY_RECUR, MUST_RECUR = 0.0025, 0.00017  # the chance of a streak by luck, for it to be allowed, and required
HOLIDAYS = 12  # a holiday is compared with this many of the latest
UNLIKE = 1.5  # holidays differ by this many times the usual
LOOSE = 10  # until there are some, a holiday may be this many times the ordinary
# The first weekend may fall to this share. Hours get less room, or two days of them would go unwatched.
QUIET_WEEKEND, QUIET_WEEKEND_HOUR = 0.03, 0.15


@inlined
def look_back(model: Model) -> None:
    now = model.current.index
    for column in range(HOLIDAY, COLUMNS):
        place = model.places[now, column]
        model.earlier[now, column] = model.latest[column, place] if place >= 0 else -1


@inlined
def remember(model: Model, point: Any, required_by: int) -> None:
    """Enter the point as the latest of its kinds of day. One missing peak does not undo a pattern."""
    series, current = model.series, model.current
    if not series.held:
        point.stood_out = side_of(point.observed - point.ordinary, STANDS_OUT * current.reach)
        series.stood_up += STOOD_GAIN * ((point.stood_out > 0) - series.stood_up)
        series.stood_down += STOOD_GAIN * ((point.stood_out < 0) - series.stood_down)
    if required_by > HOLIDAY and not holds(model.band, point.observed):
        last = model.points[model.earlier[current.index, required_by]]
        if not last.doubted:
            last.doubted = True
            return
    for column in range(HOLIDAY, COLUMNS):
        if column == HOLIDAY:
            counts = point.holiday and not (point.failed and current.outside)
        else:
            counts = column >= DATE or not point.holiday
        place = model.places[current.index, column]
        if counts and place >= 0:
            model.latest[column, place] = current.index


@inlined
def set_holiday_band(model: Model, point: Any) -> bool:
    """Returns whether it did. The first holidays are too loose to interrupt a gross change."""
    current, usual, band = model.current, model.usual, model.band
    visit, count, empty = model.earlier[current.index, HOLIDAY], 0, False
    while visit >= 0 and count < HOLIDAYS:
        empty |= model.points[visit].observed == 0
        visit, count = model.earlier[visit, HOLIDAY], count + 1
    if count >= ESTABLISHED:
        _like_visits(model, band, HOLIDAY, count, UNLIKE * current.reach)
        point.reason, current.never_empty = Reason.HOLIDAY.value, not (empty or model.series.signed)
    elif not model.series.held:
        size = max(abs(usual.expected), model.series.typical, current.reach)
        band.lower, band.upper = usual.lower - size, usual.upper + (LOOSE - 1) * size
        point.reason, current.never_empty = Reason.FEW_HOLIDAYS.value, False
    return point.reason != Reason.USUAL.value


@inlined
def set_recurring_band(model: Model, point: Any) -> int:
    """A day that stood out twice, or a year ago, may do so again. One that did three times must.

    Returns the column of the kind of day that requires it, or -1. The longest cycle has the first word.
    """
    current, band, trial = model.current, model.band, model.trial
    for column in range(COLUMNS - 1, HOLIDAY, -1):
        count, yearly = _streak(model, column), column >= DATE
        if count < (1 if yearly and point.observed != 0 else 2):
            continue
        rose = model.points[model.earlier[current.index, column]].stood_out > 0
        chance = (model.series.stood_up if rose else model.series.stood_down) ** count
        if chance > MAY_RECUR and not yearly:
            continue
        reach = current.reach
        scatter = _like_visits(model, trial, column, min(count, ESTABLISHED), reach)
        alike = scatter <= max(reach, min(abs(trial.expected - point.ordinary), abs(trial.expected)) / 2)
        if not (alike or (rose and count >= ESTABLISHED) or count >= 2 * ESTABLISHED):
            continue  # unrelated incidents
        required = count >= ESTABLISHED * (1 if alike else 2) and not _has_rival(model, column, count)
        required &= chance < MUST_RECUR and not (point.holiday or holds(trial, point.ordinary))
        if required or (holds(trial, point.observed) and not holds(band, point.observed)):
            move(band, trial, trial.expected, 1.0)
            current.never_empty &= model.points[model.earlier[current.index, column]].observed != 0
            point.reason = (
                Reason.TIME_OF_WEEK.value
                + (column >= state.MONTH_END)
                + (column >= state.QUARTER_END)
                + yearly
            )
            return column if required else -1
    return -1


@inlined
def allow_for_young_season(model: Model, point: Any) -> None:
    """A season that has had too few cycles to prove itself gets the benefit of the doubt."""
    usual, band, trial = model.usual, model.band, model.trial
    for season in range(1, SEASONS):
        slot, fit = slot_of(model, season), model.forecasters[season * VARIANTS].fit
        if 0 < slot.visits < ESTABLISHED and (point.observed != 0 or (slot.empty and point.weekend)):
            move(trial, usual, fit, min(math.sqrt(abs(fit / usual.expected)), 1.0) if usual.expected else 1.0)
            if holds(trial, point.observed) and abs(point.observed - fit) < NEARER * abs(
                fit - usual.expected
            ):
                move(band, trial, fit, 1.0)
                point.reason, point.forecaster = Reason.YOUNG_SEASON.value, season * VARIANTS
                return
    slot = slot_of(model, point.forecaster // VARIANTS)
    if point.forecaster >= VARIANTS and slot.visits < ESTABLISHED and not slot.sound and point.observed != 0:
        move(trial, usual, model.forecasters[point.forecaster - VARIANTS].forecast, 1.0)
        if holds(trial, point.observed):  # the slot's only visits may have been incidents
            move(band, trial, trial.expected, 1.0)
            point.reason = Reason.UNPROVEN_SEASON.value
            return
    quiet = usual.expected * (QUIET_WEEKEND_HOUR if model.settings.per_day > 1 else QUIET_WEEKEND)
    if point.first_weekend and quiet <= point.observed < usual.expected:
        point.reason, band.lower = Reason.FIRST_WEEKEND.value, quiet


@inlined
def _streak(model: Model, column: int) -> int:
    """How many times in a row this kind of day has stood out to one side."""
    visit, count = model.earlier[model.current.index, column], 0
    side = model.points[visit].stood_out if visit >= 0 else 0
    while side and visit >= 0 and model.points[visit].stood_out == side and count < LONGEST_STREAK:
        visit, count = model.earlier[visit, column], count + 1
    return count


@inlined
def _has_rival(model: Model, column: int, count: int) -> bool:
    """Whether the streak's days were all of another kind too, and today is not.

    The 30th and the last working day, say, can coincide for months.
    """
    now = model.current.index
    last = model.earlier[now, column]
    for rival in range(HOLIDAY + 1, COLUMNS):
        place, visit, shared = model.places[last, rival], last, 0
        while shared < count and model.places[visit, rival] == place:
            visit, shared = model.earlier[visit, column], shared + 1
        if shared == count and place >= 0 and place != model.places[now, rival]:
            return True
    return False


@inlined
def _repeated(visit: Any, point: Any, way: int) -> float:
    """What a visit would be today, if its effect adds (0), multiplies (1) or replaces the season's (2)."""
    if way == 1 and visit.ordinary > 0 and point.ordinary > 0:
        return point.ordinary * visit.observed / visit.ordinary
    if way == 2 and visit.typical > 0:
        return point.typical * visit.observed / visit.typical
    return point.ordinary + visit.observed - visit.ordinary


@inlined
def _like_visits(model: Model, band: Any, column: int, count: int, reach: float) -> float:
    """Span the latest visits, in each way of repeating them that fits about as well as the best.

    Returns how far apart they lie in the best way.
    """
    point, ends, scatter = model.points[model.current.index], model.work, math.inf
    ways = 2 if model.series.signed or model.settings.share else 3
    for way in range(ways):
        visit, lowest, highest, total = model.current.index, math.inf, -math.inf, 0.0
        for _ in range(count):
            visit = model.earlier[visit, column]
            value = _repeated(model.points[visit], point, way)
            lowest, highest, total = min(lowest, value), max(highest, value), total + value
        ends[2 * way], ends[2 * way + 1] = lowest, highest
        if highest - lowest < scatter:
            band.expected, scatter = total / count, highest - lowest
    band.lower = band.upper = band.expected
    for way in range(ways):
        if ends[2 * way + 1] - ends[2 * way] <= 2 * scatter + reach / 2:
            band.lower, band.upper = min(band.lower, ends[2 * way]), max(band.upper, ends[2 * way + 1])
    if point.ordinary > 0 and not model.series.signed:  # noise grows with a peak
        reach *= middle(0.5, band.expected / max(point.ordinary, point.typical / 2), LOOSE)
    band.lower, band.upper = band.lower - reach, band.upper + reach
    return scatter
