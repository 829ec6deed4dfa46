"""How well strategies tell planted incidents from ordinary points, on real and on clean series."""

from collections.abc import Callable, Iterator
from functools import cache, partial

import numpy as np
import pandas as pd
from statsmodels.tsa.seasonal import STL

import dq_core as dq
from benchmarks.figures import Figure
from benchmarks.metric_series import real_series, with_incidents

WARM_UP = 40
CYCLES = 8  # that STL is fitted to
Alarms = Callable[[pd.DatetimeIndex, tuple[float, ...]], np.ndarray]


def by_strategy(strategy: dq.Strategy, times: pd.DatetimeIndex, values: tuple[float, ...]) -> np.ndarray:
    return (dq.backtest(times, values, strategy)["status"] == "anomaly").to_numpy()


def by_stl(deviations: float, times: pd.DatetimeIndex, values: tuple[float, ...]) -> np.ndarray:
    days = times.to_series().diff().median() / pd.Timedelta(days=1)
    errors = _stl_errors(values, 24 if days < 1 else 7 if days < 28 else 12)
    return (errors > deviations * 1.4826 * errors.shift().rolling(120, 5).median()).to_numpy()


@cache
def _stl_errors(values: tuple[float, ...], period: int) -> pd.Series:
    """Of forecasts from the points before each, by statsmodels' robust seasonal decomposition."""
    errors = np.full(len(values), np.nan)
    for now in range(2 * period, len(values)):
        fit = STL(
            np.array(values[max(now - CYCLES * period, 0) : now]), period, seasonal_deg=0, robust=True
        ).fit()
        errors[now] = abs(values[now] - fit.trend[-1] - fit.seasonal[-period])
    return pd.Series(errors)


def scores(alarms: Alarms, histories: dict[str, pd.Series]) -> pd.Series:
    """Means over the series."""
    found = []
    for seed, series in enumerate(histories.values()):
        values, incidents = zip(*with_incidents(series, seed), strict=True)
        alarm = alarms(series.index, values)[WARM_UP:]
        planted = np.array(incidents)[WARM_UP:] != ""
        f1 = 2 * (alarm & planted).sum() / (alarm.sum() + planted.sum())
        found.append({"F1": f1, "false alarms": alarm[~planted].mean(), "recall": alarm[planted].mean()})
    return pd.DataFrame(found).mean()


def alarm_share(strategy: dq.Strategy, series: list[np.ndarray]) -> float:
    days = pd.date_range("2026-01-01", periods=len(series[0]))
    statuses = pd.concat(dq.backtest(days, values, strategy)["status"] for values in series)
    return (statuses[statuses != "not_evaluated"] == "anomaly").mean()


def figures() -> Iterator[Figure]:
    histories = real_series()
    for name, alarms in {
        "AutoStrategy": partial(by_strategy, dq.AutoStrategy()),
        "rate of change within 1.5": partial(by_strategy, dq.RelativeRateOfChangeStrategy(1 / 1.5, 1.5)),
        "normal band of 2 deviations": partial(by_strategy, dq.BatchNormalStrategy(2, 2)),
        **{f"STL, {width} deviations": partial(by_stl, width) for width in (3, 5, 7, 10)},
    }.items():
        found = scores(alarms, histories)
        detail = f"recall {found['recall']:.2f}, alarms on untouched points {found['false alarms']:.2%}"
        yield Figure(f"F1 on {len(histories)} real series: {name}", found["F1"], detail)

    random = np.random.default_rng(0)
    shapes = [(100, 5), (1000, 10), (0, 1), (100, 12), (100, 25)] * 20
    gaussian = [random.normal(mean, deviation, 120) for mean, deviation in shapes]
    yield Figure(
        "AutoStrategy: alarms on Gaussian series", alarm_share(dq.AutoStrategy(), gaussian), at_most=0.003
    )
    weekly = [np.resize(random.uniform(800, 1200, 7), 60) + random.normal(0, 20, 60) for _ in range(40)]
    yield Figure(
        "HoltWinters: alarms on clean weekly series",
        alarm_share(dq.HoltWinters(period=7), weekly),
        at_most=0.01,
    )
