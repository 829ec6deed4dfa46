"""AutoStrategy on the days that a business treats differently."""

from datetime import date

import numpy as np
import pandas as pd
import pytest

import dq_core as dq

YEAR = pd.date_range("2025-01-01", "2025-12-31")


def weekly(times, deviation=0.03, seed=1):
    noise = np.random.default_rng(seed).normal(1, deviation, len(times))
    return np.where(times.day_of_week < 5, 10_000, 6_000) * noise


def flagged(times, values, since, **options):
    points = dq.backtest(times, np.round(values), dq.AutoStrategy(**options), unit="count")
    return list(times[(points["status"] == "anomaly").to_numpy() & (times >= since)])


@pytest.mark.parametrize("adds", [True, False])
@pytest.mark.parametrize(
    "peaks",
    [
        pytest.param(YEAR.is_month_end, id="month end"),
        pytest.param(YEAR.day == 15, id="15th"),
        pytest.param(YEAR.isin(pd.date_range("2025", "2026", freq="BME")), id="last working day"),
        pytest.param(YEAR.isin(pd.date_range("2025", "2026", freq="WOM-2TUE")), id="second Tuesday"),
        pytest.param(YEAR.isin(pd.date_range("2025", "2026", freq="2W-FRI")), id="fortnight"),
    ],
)
def test_an_established_peak_passes_and_its_absence_does_not(peaks, adds):
    ordinary = weekly(YEAR)
    values = ordinary + peaks * (20_000 if adds else 2 * ordinary)
    last = np.flatnonzero(peaks)[-1]
    values[last] = ordinary[last]
    assert flagged(YEAR, values, "2025-05-01") == [YEAR[last]]


def test_a_quarter_end_is_told_from_other_month_ends():
    times = pd.date_range("2023-01-01", "2025-12-31")
    values = weekly(times) * np.where(times.is_quarter_end & (times < times[-1]), 4, 1)
    assert flagged(times, values, "2025") == [times[-1]]


def test_a_december_without_its_peak_is_flagged():
    times = pd.date_range("2020", periods=60, freq="MS")
    values = 1000 * np.random.default_rng(0).normal(1, 0.03, 60)
    values[11:48:12] *= 3
    assert flagged(times, values, "2023") == [times[-1]]


def test_unlike_incidents_on_the_same_day_of_the_month_are_no_pattern():
    values, days = weekly(YEAR), pd.DatetimeIndex([f"2025-{month}-12" for month in (3, 4, 5)])
    values[YEAR.isin(days)] *= [0.1, 0.6, 0.3]
    assert flagged(YEAR, values, "2025-02") == list(days)


@pytest.mark.parametrize("effect", [0, 0.3, 2.5])
def test_holidays_are_judged_loosely_and_then_against_each_other(effect):
    days = pd.DatetimeIndex([f"2025-{day}" for day in ("02-17", "04-18", "05-26", "07-04", "09-01", "11-27")])
    values = weekly(YEAR)
    values[YEAR.isin(days[:-1])] *= effect
    assert set(days[:-1]) <= set(flagged(YEAR, values, "2025-02"))
    assert flagged(YEAR, values, "2025-02", calendar=[*days.date, date(2030, 1, 1)]) == [days[-1]]


def test_holidays_stay_out_of_the_ordinary_baseline():
    holidays, values = (YEAR > "2025-12-20") & (YEAR < "2025-12-31"), weekly(YEAR)
    strategy = dq.AutoStrategy(calendar=YEAR[holidays])
    quiet, busy = (dq.backtest(YEAR, values * np.where(holidays, each, 1), strategy) for each in (0.5, 1.05))
    assert quiet["status"].iloc[-1] == "ok"
    assert quiet["expected"].iloc[-1] == pytest.approx(busy["expected"].iloc[-1], rel=0.005)
    assert "holiday" in quiet["message"].iloc[-2]


@pytest.mark.parametrize("every", ["D", "6h"])
def test_a_country_names_its_holidays(every):
    times = pd.date_range("2025-06-02", "2025-07-12", freq=every)
    values = weekly(times) * np.where(times.normalize() == "2025-07-04", 0.2, 1)
    assert flagged(times, values, "2025-07", calendar="US") == []
    assert {each.date() for each in flagged(times, values, "2025-07", calendar="DE-BY")} == {date(2025, 7, 4)}


@pytest.mark.parametrize("calendar", ["XX", "US-ZZ", ["next Monday"], [False]])
def test_a_calendar_that_names_no_days_is_refused(calendar):
    with pytest.raises(dq.ConfigError, match="country's code"):
        dq.AutoStrategy(calendar=calendar)


@pytest.mark.parametrize("metrics", ["auto", [dq.MetricCheck(dq.Size())]])
@pytest.mark.parametrize("calendar", [None, ["2025-01-22"]])
def test_a_monitor_takes_a_calendar(tmp_path, monkeypatch, metrics, calendar):
    monkeypatch.setenv("DQ_MLFLOW_URI", "none")
    monitor = dq.TableMonitor("orders", stores=dq.Stores(tmp_path), metrics=metrics, calendar=calendar)
    random = np.random.default_rng(0)
    for day in pd.date_range("2025-01-13", "2025-01-22"):
        rows = 100 if day.day == 22 else 500 + day.day % 3
        report = monitor.check(pd.DataFrame({"amount": random.normal(50, 5, rows)}), time=day)
    assert report.passed == bool(calendar)
