"""Applying a strategy: to one point, and to every point of a series."""

import math
from collections.abc import Iterable
from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd

from dq_core.errors import ConfigError, DataError
from dq_core.metrics.analyzers.base import Unit
from dq_core.metrics.checks import require_strategy
from dq_core.metrics.sentences import describe
from dq_core.metrics.strategies.auto import AutoStrategy
from dq_core.metrics.strategies.protocol import OPEN, History, Judgement, Strategy


def judge(strategy: Strategy, value: float, time: datetime, history: History) -> Judgement:
    """The strategy's answer in plain floats, with None for open bounds. NaN is never normal."""
    with np.errstate(all="ignore"):
        found = strategy.judge(value, time, history)
    if not isinstance(found, Judgement) or found.status not in ("ok", "anomaly", "not_evaluated"):
        raise ConfigError(f"{type(strategy).__name__}.judge must return a Judgement, not {found!r}.")
    numbers = [
        float(number) if number is not None and abs(number) < OPEN / 2 else None
        for number in (found.expected, found.lower, found.upper)
    ]
    if math.isnan(value) or (math.isinf(value) and found.status == "not_evaluated"):
        return Judgement("anomaly", *numbers, note="It is not a finite number.")
    return Judgement(found.status, *numbers, note=found.note)


def backtest(
    times: Iterable[Any],
    values: Iterable[float | None],
    strategy: Strategy | None = None,
    *,
    unit: Unit = "number",
) -> pd.DataFrame:
    """What a strategy would have said of each point, from the earlier points alone.

    Args:
        times: Datetimes, dates, ISO text or milliseconds since 1970, in any order.
        values: None is a run without a value, and is not judged. NaN is an anomaly.
        strategy: :class:`AutoStrategy` by default.
        unit: "count" or "share", if the values are.

    Returns:
        A row per point, in the order given: time, value, expected, lower, upper, status and message.
    """
    strategy = AutoStrategy() if strategy is None else strategy
    require_strategy(strategy)
    index = values.index if isinstance(values, pd.Series) else None
    moments, given = _as_times(times), list(values)
    if len(moments) != len(given):
        raise DataError(
            f"There are {len(moments):,} times and {len(given):,} values. Give one of each a point."
        )
    missing = [value is None or value is pd.NA for value in given]
    numbers = np.array([np.nan if gone else value for value, gone in zip(given, missing, strict=True)], float)

    clock = moments.tz_localize(None)
    order = np.argsort(moments, kind="stable")
    order = order[~np.isnan(numbers[order])]
    history = History(
        clock.to_numpy("datetime64[us]")[order], numbers[order], np.zeros(len(order), bool), unit
    )
    lookback = getattr(strategy, "lookback", None)
    rows = []
    for time, value, gone, points in zip(
        clock.to_pydatetime(),
        numbers.tolist(),
        missing,
        moments[order].searchsorted(moments).tolist(),
        strict=True,
    ):
        if gone:
            rows.append((None, None, None, "not_evaluated", "There is no value."))
            continue
        found = judge(
            strategy, value, time, history[0 if lookback is None else max(points - lookback, 0) : points]
        )
        rows.append(
            (
                found.expected,
                found.lower,
                found.upper,
                found.status,
                describe("The value", value, found, points),
            )
        )
    table = pd.DataFrame(rows, columns=["expected", "lower", "upper", "status", "message"], index=index)
    table.insert(0, "value", numbers)
    table.insert(0, "time", moments)
    return table.astype(dict.fromkeys(["expected", "lower", "upper"], float))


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
