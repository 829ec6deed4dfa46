"""AutoStrategy's verdict: its bands, adjusted for the options and for the kind of number."""

import math
from dataclasses import replace
from datetime import datetime
from itertools import chain
from typing import Any

import numpy as np

from dq_core.metrics.strategies.auto.bands import Band, bands
from dq_core.metrics.strategies.auto.forecasts import Calendar, quantile
from dq_core.metrics.strategies.protocol import OPEN, History, Judgement

FEWEST_POINTS = 3  # from here on, gross changes are caught
ENOUGH_POINTS = 7
TRIVIAL = 0.01


def judge(options: Any, value: float, time: datetime, history: History) -> Judgement:
    history = history.finite()
    if len(history) < FEWEST_POINTS:
        return Judgement.warming_up(len(history), ENOUGH_POINTS)
    times = np.append(history.times, np.datetime64(time, "us"))
    # Enough for last year's holidays, or for six weeks of hours.
    history = history[-max(380, min(int(42 / Calendar(times).spacing), options.lookback)) :]
    calendar = Calendar(times[-len(history) - 1 :])
    judgements = (
        Judgement.within(value, *_bounds(options, band, history, calendar), band.note)
        for band in bands(history, calendar, options.new_level_after)
    )
    usual = next(judgements)
    found = next((each for each in chain([usual], judgements) if each.status == "ok"), usual)
    if found.status == "ok" and len(history) < ENOUGH_POINTS:
        return replace(
            found, status="not_evaluated", note=Judgement.warming_up(len(history), ENOUGH_POINTS).note
        )
    return found


def _bounds(options: Any, band: Band, history: History, calendar: Calendar) -> tuple[float, float, float]:
    """The expected value and its bounds, after the options and what the kind of number implies."""
    values, unit = history.values, history.unit
    counts = unit == "count" or (unit == "number" and values.min() >= 0 and not (values % 1).any())
    least, most = (0, 1) if unit == "share" else (0, OPEN) if counts else (-OPEN, OPEN)
    expected = min(max(band.expected, least), most)

    floor = max(_sampling_noise(expected, history, band), abs(expected) / 2 * (len(history) < ENOUGH_POINTS))
    down, up = max(band.expected - band.lower, floor), max(band.upper - band.expected, floor)
    if calendar.first_weekend():
        down = max(down, 0.85 * abs(expected))
    if unit == "share":  # a few stormy days must not excuse losing a third of a column
        ceiling = max(0.2, floor, 3 * quantile(abs(values[-200:] - expected), 0.8))
        down, up = min(down, ceiling), min(up, ceiling)
    down, up = down / options.sensitivity, up / options.sensitivity
    if counts and expected >= 5 and (values[-200:] <= 0.02 * expected).mean() < 0.05:
        down = min(down, 0.98 * expected)  # however noisy a count is, it does not come to nothing

    relative = options.min_relative_change
    if relative is None:
        relative = TRIVIAL / max(options.sensitivity, 1) if options.min_change is None else 0
    size = band.growth if counts and band.growth is not None else expected
    ignored = max(options.min_change or 0, relative * abs(size))
    lower = -OPEN if options.direction == "up" else max(expected - max(down, ignored), least)
    upper = OPEN if options.direction == "down" else min(expected + max(up, ignored), most)
    return expected, lower, upper


def _sampling_noise(expected: float, history: History, band: Band) -> float:
    """What a row or two, or the luck of the draw, does to a count or a share that has been steady so far."""
    if history.unit == "share":
        rows = history.rows or math.inf
        return max(4 * math.sqrt(expected * (1 - expected) / rows) + 3 / rows, TRIVIAL / 2)
    return 1 + math.sqrt(expected) / 2 if history.unit == "count" and band.growth is None else 0
