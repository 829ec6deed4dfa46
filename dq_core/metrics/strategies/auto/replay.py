"""Running the filter over a history. ``options`` is an AutoStrategy."""

from typing import Any

import numpy as np

from dq_core.metrics.strategies.auto import notes, state
from dq_core.metrics.strategies.auto.places import Places, spacings
from dq_core.metrics.strategies.auto.state import ENOUGH_POINTS, FEW, FEWEST_POINTS, TRIVIAL, Reason
from dq_core.metrics.strategies.protocol import History, Judgement, Judgements

# A running total has risen often in its latest steps, and has hardly ever fallen.
STEPS, RISES, STEPS_PER_FALL = 60, 12, 40
SMALL_FALL = 5  # usual gains. A larger one may be an incident; a smaller one is noise, or a deletion.
ODD_OPENING = 20  # one of the first values is left out if it is this much further from the others than they
AGREEING = 0.1  # and they are within this share of each other


def judge_each(options: Any, series: History, start: int, rows: np.ndarray) -> Judgements:
    """Each point from ``start`` on, in as few passes as give each the verdict of its own day."""
    failed = np.zeros(len(series), bool) if series.failed is None else series.failed.copy()
    found, now = Judgements.blank(len(series) - start), start
    oldests = _window_starts(series.times, options.lookback)
    while now < len(series):
        oldest = oldests[now]
        first = oldest + _leading(failed[oldest:now])
        if now - first < FEWEST_POINTS:
            early = _too_early(options, series[oldest:now], failed[oldest:now], series.values[now])
            found[now - start] = early
            failed[now] = early.status == "anomaly" and not series.accepted[now]
            now += 1
            continue
        # One pass serves the points that have the same first point, spacing and kind of series.
        known, stop = now - first, now + _leading(oldests[now:] == oldest)
        spacing = spacings(series.times[first:stop], known)
        span = slice(first, now + _leading(spacing == spacing[0]))
        window, places = series[span], Places.of(series.times[span], spacing[0])
        total = bool(_is_total(window[: known + 1], failed[first : now + 1], known)[0])
        points = _points(options, window, places, failed[span], rows[span], total)
        _filter(options, points, places, known, window.unit, total)
        points = points[known:]
        failed[now : span.stop] = points["failed"]
        if len(points) > 1:  # being a total depends on what has failed, so it is only known now
            points = points[: _leading(_is_total(window, failed[span], known) == total)]
        _write(found, now - start, points, known, notes.table(places.seasons, total))
        now += len(points)
    return found


def _window_starts(times: np.ndarray, lookback: int) -> np.ndarray:
    """The first point that each is compared with. A full window starts on a new week, day or hour.

    So many points share a start, and with it a pass, and no verdict depends on what lies before its window.
    """
    starts = np.zeros(len(times), int)
    if len(times) > lookback:
        oldest = times[:-lookback]
        begins = oldest
        for unit in "hDW":
            turn = (oldest.astype(f"datetime64[{unit}]") + 1).astype(times.dtype)
            fits = oldest + np.ones(1, f"timedelta64[{unit}]") <= times[lookback // 4 :][: len(oldest)]
            begins = np.where(fits, turn, begins)
        starts[lookback:] = np.maximum(times.searchsorted(begins), np.arange(len(oldest)))
    return starts


def _leading(flags: np.ndarray) -> int:
    return len(flags) if flags.all() else int(flags.argmin())


def _too_early(options: Any, history: History, failed: np.ndarray, value: float) -> Judgement:
    """With next to no sound points, only an empty load and a failure older than the history can be told."""
    sound = history.values[~failed]
    if len(history) > options.lookback // 2 and not len(sound):
        last = history.values[-1]
        if abs(value - last) <= min(abs(value), abs(last)):
            return Judgement("anomaly", note=notes.HELD)
    empty = history.unit == "count" and value == 0 and options.direction != "up"
    if empty and len(sound) and sound.min() >= FEW + (options.min_change or 0):
        return Judgement("anomaly", sound.mean(), 1, None)
    return Judgement.warming_up(len(sound), ENOUGH_POINTS)


def _is_total(series: History, failed: np.ndarray, start: int) -> np.ndarray:
    """For each point from ``start`` on: whether those before it are a running total."""
    values, now = series.values, np.arange(start, len(series))
    sound = np.flatnonzero(~failed[:-1])
    steps = np.diff(values[sound])
    stops = np.maximum(sound.searchsorted(now) - 1, 0)
    count = np.minimum(stops, STEPS)
    falls = _among_latest(steps < 0, stops)
    total = (_among_latest(steps > 0, stops) >= np.maximum(RISES, count / 2)) & (series.unit != "share")
    total &= falls <= count // STEPS_PER_FALL
    if total.any():  # a small fall counts even if it was flagged
        ends = np.arange(len(sound))
        gains = (values[sound] - values[sound[np.maximum(ends - STEPS, 0)]]) / np.clip(ends, 1, STEPS)
        drops = values[sound] - values[sound + 1]
        small = failed[sound + 1] & (drops > 0) & (drops < SMALL_FALL * gains)
        falls += _among_latest(small, sound.searchsorted(now - 1))
    return total & (falls <= count // STEPS_PER_FALL)


def _among_latest(flags: np.ndarray, stops: np.ndarray) -> np.ndarray:
    sums = np.append(0, flags.cumsum())
    return sums[stops] - sums[np.maximum(stops - STEPS, 0)]


def _points(
    options: Any, series: History, places: Places, failed: np.ndarray, rows: np.ndarray, total: bool
) -> np.ndarray:
    points = np.zeros(len(series), state.POINT)
    points["step"], points["value"], points["rows"] = places.steps, series.values, rows
    points["accepted"], points["failed"] = series.accepted, failed
    points["weekend"], points["first_weekend"] = places.weekend, places.first_weekend
    if options.calendar and places.spacing <= 1:
        points["holiday"] = options.calendar.includes(series.times)
    # Nothing judged the first values, so one that is far from two that agree is taken as failed.
    opening = series.values[:FEWEST_POINTS]
    if not (total or failed[:FEWEST_POINTS].any()):
        away = abs(opening - np.sort(opening)[1])
        gap, size = np.sort(away)[1], abs(np.sort(opening)[1])
        if gap <= AGREEING * size:
            points["failed"][:FEWEST_POINTS] = away > max(ODD_OPENING * gap, abs(opening).min() / 2)
    return points


def _filter(options: Any, points: np.ndarray, places: Places, known: int, unit: str, total: bool) -> None:
    from dq_core.metrics.strategies.auto.filter import run_filter

    relative, run = options.min_relative_change, options.new_level_after
    if relative is None:
        relative = TRIVIAL / max(options.sensitivity, 1) if options.min_change is None else 0
    sides = options.direction != "down", options.direction != "up"
    kind = unit == "share", unit == "count", total
    settings = np.array(
        [
            (
                options.sensitivity,
                options.min_change or 0,
                relative,
                1 / places.spacing,
                run,
                known,
                places.week,
                *sides,
                *kind,
            )
        ],
        state.SETTINGS,
    )

    opening = points[:FEWEST_POINTS]
    firsts = np.diff(points["value"][: FEWEST_POINTS + 1]) if total else opening["value"][~opening["failed"]]
    level = np.sort(firsts)[len(firsts) // 2]
    series = np.zeros(1, state.SERIES)
    series["depth"] = 3
    series["projected"] = series["last"] = points["value"][0]
    series["changed"], series["other_until"], series["signed"] = -np.inf, -1, level < 0 and not total
    forecasters = np.zeros(state.FORECASTERS, state.FORECASTER)
    forecasters["season"], variant = np.divmod(np.arange(state.FORECASTERS), state.VARIANTS)
    forecasters["trends"], forecasters["multiplies"] = np.divmod(variant, 2)
    forecasters["level"], forecasters["step"] = level, places.steps[0]
    slots = places.table[:, : state.SEASONS].max() + 1
    parts = max(places.table[:, state.DAY_OR_HOUR].max() + 1, 3)

    arrays = (
        points,
        places.table,
        forecasters,
        np.zeros((state.SEASONS, slots), state.SLOT),
        np.zeros((state.FORECASTERS, slots), state.EFFECT),
        np.zeros(parts, state.PART),
        np.full((state.COLUMNS, places.table.max() + 1), -1, np.int32),
        np.empty_like(places.table),
        np.zeros(run, state.DEPARTURE),
        np.empty((run, state.FORECASTERS)),
        np.empty(max(run, 6)),
    )
    run_filter(settings, series, np.zeros(1, state.CURRENT), np.zeros(3, state.BAND), arrays)


def _write(found: Judgements, at: int, points: np.ndarray, earlier: int, sentences: np.ndarray) -> None:
    where = slice(at, at + len(points))
    inside = (points["lower"] <= points["value"]) & (points["value"] <= points["upper"])
    found.status[where] = np.array(["anomaly", "ok"], object)[inside.astype(int)]
    for name in ("expected", "lower", "upper"):
        getattr(found, name)[where] = np.where(np.isfinite(points[name]), points[name], np.nan)
    found.note[where] = sentences[points["reason"], points["forecaster"]]
    found.new_level[where] = points["reason"] == Reason.NEW_LEVEL
    for point in np.flatnonzero(inside[: max(ENOUGH_POINTS - earlier, 0)]):
        found.status[at + point] = "not_evaluated"
        found.note[at + point] = Judgement.warming_up(earlier + int(point), ENOUGH_POINTS).note
