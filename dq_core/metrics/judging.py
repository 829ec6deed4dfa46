"""Applying a strategy: to one point, and to every point of a series."""

import math
from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime
from typing import Any, cast, get_args

import numpy as np
import pandas as pd

from dq_core.errors import ConfigError, DataError
from dq_core.metrics.analyzers.base import Unit
from dq_core.metrics.checks import require_strategy
from dq_core.metrics.sentences import describe
from dq_core.metrics.strategies.auto import AutoStrategy
from dq_core.metrics.strategies.protocol import OPEN, History, Judgement, Judgements, Strategy

_NOT_FINITE = "It is not a finite number."


def judge(strategy: Strategy, value: float, time: datetime, history: History) -> Judgement:
    """The strategy's answer in plain floats, with None for open bounds. NaN is never normal."""
    with np.errstate(all="ignore"):
        found = strategy.judge(value, time, history)
    if not isinstance(found, Judgement) or found.status not in ("ok", "anomaly", "not_evaluated"):
        raise ConfigError(f"{type(strategy).__name__}.judge must return a Judgement, not {found!r}.")
    expected, lower, upper = (
        float(number) if number is not None and abs(number) < OPEN / 2 else None
        for number in (found.expected, found.lower, found.upper)
    )
    if math.isnan(value):
        return Judgement("anomaly", note=_NOT_FINITE)
    if math.isinf(value) and found.status == "not_evaluated":
        return Judgement("anomaly", expected, lower, upper, _NOT_FINITE)
    return Judgement(found.status, expected, lower, upper, found.note, found.new_level)


def judge_each(
    strategy: Strategy, series: History, start: int = 0, rows: np.ndarray | None = None
) -> Judgements:
    """What :func:`judge` says of each point from ``start`` on, had they been checked one after another.

    Args:
        series: The history and the new points together. Its ``failed`` is read before ``start`` only.
        rows: How many rows stand behind each point of the series; NaN where that is not known.
    """
    rows = np.full(len(series), np.nan) if rows is None else np.asarray(rows, float)
    at_once = type(strategy) is AutoStrategy and not np.isinf(series.values).any()
    if at_once and (np.diff(series.times) > np.timedelta64(0)).all():
        return _in_one_pass(cast(AutoStrategy, strategy), series, start, rows)
    found, lookback = Judgements.blank(len(series) - start), getattr(strategy, "lookback", None)
    failed = np.zeros(len(series), bool) if series.failed is None else series.failed.copy()
    usable = np.flatnonzero(~np.isnan(series.values))
    known = replace(series, failed=failed)
    for point in range(start, len(series)):
        stop = usable.searchsorted(point)
        while stop and series.times[usable[stop - 1]] == series.times[point]:
            stop -= 1
        history = known[usable[0 if lookback is None else max(stop - lookback, 0) : stop]]
        size = None if np.isnan(rows[point]) else int(rows[point])
        value, time = float(series.values[point]), series.times[point].item()
        found[point - start] = each = judge(strategy, value, time, replace(history, rows=size))
        failed[point] = each.status == "anomaly" and not series.accepted[point]
    return found


def _in_one_pass(strategy: AutoStrategy, series: History, start: int, rows: np.ndarray) -> Judgements:
    usable = ~np.isnan(series.values)
    with np.errstate(all="ignore"):
        judged = strategy.judge_each(series[usable], int(usable[:start].sum()), rows[usable])
    found = Judgements.blank(len(series) - start)
    found.status[:], found.note[:] = "anomaly", _NOT_FINITE
    for name, answers in vars(judged).items():
        getattr(found, name)[usable[start:]] = answers
    return found


def backtest(
    times: Iterable[Any],
    values: Iterable[float | None],
    strategy: Strategy | None = None,
    *,
    unit: Unit = "number",
    rows: Iterable[float | None] | None = None,
    accepted: Iterable[bool] | None = None,
) -> pd.DataFrame:
    """What a strategy would have said of each point, from the earlier points alone.

    Args:
        times: Datetimes, dates, ISO text or milliseconds since 1970, in any order.
        values: None is a run without a value, and is not judged. NaN is an anomaly.
        strategy: :class:`AutoStrategy` by default.
        unit: "count" or "share", if the values are.
        rows: How many rows stand behind each value, for the sampling noise of a share.
        accepted: True for each value that a person has accepted.

    Returns:
        A row per point, in the order given: time, value, expected, lower, upper, status and message.
    """
    strategy = AutoStrategy() if strategy is None else strategy
    require_strategy(strategy)
    if unit not in get_args(Unit):
        raise ConfigError(f"unit is one of {', '.join(get_args(Unit))}, not {unit!r}.")
    index = values.index if isinstance(values, pd.Series) else None
    moments, given = _as_times(times), list(values)
    if len(moments) != len(given):
        raise DataError(
            f"There are {len(moments):,} times and {len(given):,} values. Give one of each a point."
        )
    missing = [value is None or value is pd.NA for value in given]
    try:
        numbers = np.where(missing, np.nan, np.array(given, object)).astype(float)
    except (ValueError, TypeError) as error:
        raise DataError(f"The values must be numbers or None: {error}") from error

    clock = moments.tz_localize(None).to_numpy("datetime64[us]")
    order = np.argsort(moments, kind="stable")
    order, usable = order[~np.array(missing, bool)[order]], order[~np.isnan(numbers[order])]
    series = History(clock[order], numbers[order], _flags(accepted, len(given))[order], unit)
    sizes = None if rows is None else _one_each("rows", rows, len(given), float)[order]
    judged = dict(zip(order.tolist(), judge_each(strategy, series, rows=sizes), strict=True))

    def row(point: int, earlier: int) -> dict[str, Any]:
        if missing[point]:
            return {"status": "not_evaluated", "message": "There is no value."}
        found = judged[point]
        return vars(found) | {"message": describe("The value", numbers[point], found, earlier)}

    lines = [row(*each) for each in enumerate(moments[usable].searchsorted(moments).tolist())]
    table = pd.DataFrame(lines, index, ["time", "value", "expected", "lower", "upper", "status", "message"])
    return table.assign(time=moments, value=numbers).astype(
        dict.fromkeys(["expected", "lower", "upper"], float)
    )


def _flags(given: Iterable[bool] | None, count: int) -> np.ndarray:
    return np.zeros(count, bool) if given is None else _one_each("accepted", given, count, bool)


def _one_each(name: str, given: Iterable[Any], count: int, dtype: type) -> np.ndarray:
    entries: np.ndarray = np.array(list(given), dtype)
    if len(entries) != count:
        raise DataError(f"There are {count:,} values, and {name} has {len(entries):,}. Give one a point.")
    return entries


def _as_times(times: Iterable[Any]) -> pd.DatetimeIndex:
    given = pd.Index(times if hasattr(times, "dtype") else list(times))
    try:
        if given.dtype.kind in "iuf":
            moments = pd.to_datetime(given, unit="ms")
        else:
            moments = given if given.dtype.kind == "M" else pd.to_datetime(given, utc=True, format="ISO8601")
    except (ValueError, TypeError) as error:
        raise DataError(f"The times must be datetimes, dates, ISO text or milliseconds: {error}") from error
    if moments.hasnans:
        raise DataError("A time is missing. Drop the points that have none.")
    return pd.DatetimeIndex(moments)
