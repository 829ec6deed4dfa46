"""What AutoStrategy must not learn, and what must not blind it."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import dq_core as dq
from dq_core.metrics.judging import judge, judge_each

SEEDS = range(4)


def days(count, every="D"):
    return pd.date_range("2025-01-06", periods=count, freq=every)


def judged(values, every="D", unit="count", **options):
    values = np.round(values) if unit == "count" else values
    return dq.backtest(days(len(values), every), values, unit=unit, **options)


def flags(values, every="D", **options):
    return (judged(values, every, **options)["status"] == "anomaly").to_numpy()


def steady(count, seed=0):
    return 10_000 * np.random.default_rng(seed).normal(1, 0.02, count)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(("factor", "every"), [(0.85, 29), (0.85, 9), (1.2, 5), (0, 11)])
def test_incidents_do_not_widen_the_band_however_often_they_repeat(factor, every, seed):
    values = steady(250, seed)
    clean = judged(values)
    values[40::every] *= factor
    points = judged(values)
    assert (points["status"][40::every] == "anomaly").mean() > 0.95
    width, clean_width = ((each["upper"] - each["lower"])[200:].median() for each in (points, clean))
    assert width < 1.2 * clean_width


@pytest.mark.parametrize(
    ("every", "count", "is_noisy"),
    [
        pytest.param("D", 250, lambda times: times.day_of_week >= 5, id="weekends"),
        pytest.param("D", 250, lambda times: times.day_of_week < 5, id="weekdays"),
        pytest.param("D", 250, lambda times: times.day_of_week == 0, id="Mondays"),
        pytest.param("h", 1000, lambda times: times.hour < 6, id="nights"),
    ],
)
def test_a_noisy_part_of_the_season_does_not_blind_the_steady_one(every, count, is_noisy):
    noisy, late = is_noisy(days(count, every)), np.arange(count) >= count / 2
    losses, caught, alarms = np.flatnonzero(late & ~noisy)[::11], [], []
    for seed in SEEDS:
        values = 10_000 * np.random.default_rng(seed).lognormal(0, np.where(noisy, 0.3, 0.02))
        values[losses] *= 0.8
        found = flags(values, every)
        caught.append(found[losses])
        alarms.append(found[noisy & late])
    assert np.mean(caught) >= 0.85
    assert np.mean(alarms) <= 0.05


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("unit", ["count", "number"])
def test_an_empty_load_is_flagged_only_where_that_slot_was_never_empty(unit, seed):
    is_open = days(80).day_of_week < 5
    values = is_open * np.random.default_rng(seed).integers(30, 900, 80)
    values[[58, 79]] = 0
    assert np.flatnonzero(flags(values, unit=unit) & (values == 0))[-2:].tolist() == [58, 79]
    assert not flags(values, unit=unit)[21:][~is_open[21:]].any()


@pytest.mark.parametrize("factor", [0, 0.01, 0.3, 3, 100])
@pytest.mark.parametrize("cycle", [[1], [1, 1, 1, 1, 1, 0.4, 0.4]])
@pytest.mark.parametrize("start", [14, 60])
def test_a_gross_change_never_becomes_normal_by_itself(factor, cycle, start):
    values = steady(500) * np.resize(cycle, 500)
    values[start:-3] *= factor
    points = judged(values)
    assert (points["status"][start:] == "anomaly").tolist() == [True] * (497 - start) + [False] * 3
    assert "until a person accepts it" in points["message"][400]


def test_a_gross_change_outlasts_the_window():
    values = steady(3200)
    values[100:] = 0
    assert flags(values, "h")[100:].all()


def test_an_accepted_value_lets_its_level_pass():
    values = steady(100)
    values[40:] *= 5
    assert np.flatnonzero(flags(values, accepted=np.arange(100) == 47)).tolist() == [*range(40, 48)]


def test_an_accepted_peak_does_not_excuse_a_later_one():
    values = steady(100)
    values[[40, 80]] *= 5
    assert np.flatnonzero(flags(values, accepted=np.arange(100) == 40)).tolist() == [40, 80]


def test_a_moderate_change_is_reported_as_a_new_level():
    values = steady(60)
    values[40:] *= 1.5
    assert "new level" in judged(values)["message"][45]


def test_a_slow_slide_may_end_in_a_recovery():
    values = steady(400) * np.r_[np.ones(250), np.geomspace(1, 0.3, 60), np.ones(90)]
    assert not flags(values, "h")[330:].any()


@pytest.mark.parametrize("period", [5, 9, 12])
def test_sizes_that_rise_and_start_again_are_no_running_total(period):
    assert not flags(600 + np.arange(120) % period)[2 * period + 1 :].any()


@pytest.mark.parametrize("seed", SEEDS)
def test_no_season_or_trend_is_named_that_is_not_there(seed):
    assert judged(steady(200, seed))["message"][60:].str.contains("allows for").mean() < 0.1


@pytest.mark.parametrize("every", ["D", "h"])
@pytest.mark.parametrize("grows", [False, True])
def test_one_pass_gives_each_point_the_verdict_of_its_own_day(every, grows):
    random, count, strategy = np.random.default_rng(0), 1700, dq.AutoStrategy(calendar="US")
    values = steady(count) * np.where(random.random(count) < 0.05, random.uniform(0, 3, count), 1)
    values[300:] *= 1.5
    times = days(count, every).to_numpy("datetime64[us]")
    series = dq.History(times, values.cumsum() if grows else values, random.random(count) < 0.01)
    found = judge_each(strategy, series)
    known = replace(series, failed=(found.status == "anomaly") & ~series.accepted)
    for point in [*range(20), *range(295, 310), *range(1390, count, 7)]:
        assert judge(strategy, series.values[point], times[point].item(), known[:point]) == found[point]


@pytest.mark.parametrize("mean", [0, 1, 2])
def test_noise_about_zero_is_quiet_though_its_first_values_are_positive(mean):
    series = np.random.default_rng(mean).normal(mean, 1, (30, 120))
    series[:, :6] = abs(series[:, :6])
    assert np.mean([flags(values, unit="number") for values in series]) < 0.02


@pytest.mark.parametrize(
    ("unit", "draw"),
    [
        ("count", lambda random: random.poisson(3, 150)),
        ("number", lambda random: random.exponential(1, 150)),
        ("number", lambda random: random.uniform(0, 1, 150)),
        ("number", lambda random: 60 - np.arange(150) + random.normal(0, 2, 150)),
    ],
)
def test_a_series_that_comes_near_zero_by_nature_is_quiet(unit, draw):
    random = np.random.default_rng(0)
    assert np.mean([flags(draw(random), unit=unit)[25:] for _ in range(30)]) < 0.01


def test_a_negative_value_does_not_give_a_positive_series_two_signs():
    values = steady(100)
    values[[40, 60, 80]] *= -1, -1, 0
    assert np.flatnonzero(flags(values, unit="number")).tolist() == [40, 60, 80]
