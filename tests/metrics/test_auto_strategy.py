import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dq_core as dq


def noise(count, deviation=0.02, seed=0):
    return np.random.default_rng(seed).normal(1, deviation, count)


def judged(values, every="D", unit="number", **options):
    times = pd.date_range("2025-01-06", periods=len(values), freq=every)
    return dq.backtest(times, values, dq.AutoStrategy(**options), unit=unit)


def anomalies(values, after=0, **options):
    return [
        point for point in np.flatnonzero(judged(values, **options)["status"] == "anomaly") if point >= after
    ]


def test_it_warms_up_and_says_so():
    result = judged(100 * noise(9))
    assert result["status"].tolist() == ["not_evaluated"] * 7 + ["ok"] * 2
    assert "Warming up, 3 of 7 points" in result["message"][3]


@pytest.mark.parametrize("factor", [0, 0.1, 0.3, 2, 100])
def test_a_gross_change_is_caught_after_three_points(factor):
    assert anomalies([100, 103, 98, 100 * factor]) == [3]


@pytest.mark.parametrize(
    ("every", "cycle", "season"),
    [
        ("D", [1, 1, 1, 1, 1, 0.3, 0.2], "weekday"),
        ("h", 1.2 + np.sin(np.arange(24) / 24 * 2 * np.pi), "time of day"),
        ("6h", np.outer([1, 1, 1, 1, 1, 0.4, 0.4], [1, 3, 4, 2]).ravel(), "time of the week"),
        ("MS", [1, 1, 1, 1, 1, 1.5, 1.6, 1, 1, 1, 1.4, 3], "time of year"),
    ],
)
def test_it_finds_the_season_from_the_timestamps(every, cycle, season):
    values = 1000 * np.tile(cycle, 6) * noise(6 * len(cycle))
    peak = 5 * len(cycle) + np.argmax(cycle)
    values[peak] = 1000 * min(cycle)  # ordinary, but not then
    assert anomalies(values, after=3 * len(cycle), every=every) == [peak]
    assert season in judged(values, every)["message"][peak]


@pytest.mark.parametrize("special", ["is_month_start", "is_month_end"])
def test_it_learns_a_day_of_the_month_beside_the_weekdays(special):
    times = pd.date_range("2025-01-06", periods=190)
    busy = np.flatnonzero(getattr(times, special))
    values = np.where(times.day_of_week < 5, 1000, 400) * noise(190)
    values[busy[:-1]] *= 3
    assert anomalies(values, after=14) == [busy[0], busy[1], busy[-1]]


@pytest.mark.parametrize(
    "trend", [np.linspace(100, 900, 120), np.linspace(900, 300, 120), 100 * 1.03 ** np.arange(120)]
)
def test_it_follows_a_trend(trend):
    values = trend * noise(120)
    values[100] *= 0.7
    assert anomalies(values, after=14) == [100]


def test_an_ever_growing_table_is_judged_by_what_it_gained():
    added = np.round(1000 * noise(80, 0.05))
    added[50], added[60] = 0, 2000
    totals = 10_000_000 + added.cumsum()
    totals[30:33] = 0
    assert anomalies(totals, unit="count") == [30, 31, 32, 50, 60]


@pytest.mark.parametrize("points", [3, 5, 8])
@pytest.mark.parametrize("factor", [0.5, 2])
@pytest.mark.parametrize("cycle", [[1], [1, 1, 1, 1, 1, 0.3, 0.3]])
def test_a_lasting_level_is_accepted_after_the_stated_number_of_points(points, factor, cycle):
    values = 1000 * np.resize(cycle, 100) * noise(100)
    values[56:] *= factor
    assert anomalies(values, after=14, new_level_after=points) == list(range(56, 56 + points))


def test_the_end_of_a_long_outage_is_not_an_anomaly():
    values = 1000 * noise(60)
    values[40:47] *= 0.5
    assert anomalies(values) == [40, 41, 42, 43, 44]


def test_options_move_the_bounds():
    def last(**options):
        return judged(100 * noise(40), **options).iloc[-1]

    usual = last()
    assert last(sensitivity=2).upper - usual.expected == pytest.approx((usual.upper - usual.expected) / 2)
    assert last(min_change=50).lower == pytest.approx(usual.expected - 50)
    assert last(min_relative_change=0.3).upper == pytest.approx(usual.expected * 1.3)
    values = [*100 * noise(30), 10, 100, 300]
    assert (anomalies(values, direction="up"), anomalies(values, direction="down")) == ([32], [30])
    assert anomalies([1e6] * 20 + [1e6 + 1], min_change=0) == [20]


@pytest.mark.parametrize(
    "options", [{"sensitivity": 0}, {"direction": "left"}, {"min_change": -1}, {"new_level_after": 1.5}]
)
def test_bad_options_are_refused(options):
    with pytest.raises(dq.ConfigError, match=next(iter(options))):
        dq.AutoStrategy(**options)


def test_clean_series_raise_few_alarms():
    random = np.random.default_rng(1)
    shapes = [(100, 5), (1000, 10), (0, 1), (100, 25), (-50, 2)] * 4
    assert sum(len(anomalies(random.normal(*shape, 100))) for shape in shapes) <= 0.004 * 2000


def test_a_count_that_is_mostly_zero_may_be_small_but_not_large():
    counts = np.random.default_rng(0).poisson(0.3, 100)
    counts[90] = 30
    assert anomalies(counts, after=20, unit="count") == [90]


def test_a_metric_that_returns_to_exactly_zero_is_ok():
    assert anomalies([0.0] * 15 + [0.3] + [0.0] * 30) == [15]


@given(
    st.lists(st.floats() | st.integers(0, 9) | st.none(), max_size=40),
    st.lists(st.integers(0, 10**8), min_size=40, max_size=40),
    st.integers(0, 40),
    st.sampled_from(
        [
            dq.AutoStrategy(),
            dq.OnlineNormalStrategy(),
            dq.BatchNormalStrategy(),
            dq.AbsoluteChangeStrategy(-1, 1),
        ]
    ),
)
def test_a_verdict_never_depends_on_later_points(values, gaps, cut, strategy):
    times = np.cumsum(gaps)[: len(values)]
    whole, start = dq.backtest(times, values, strategy), dq.backtest(times[:cut], values[:cut], strategy)
    assert whole["message"][:cut].tolist() == start["message"].tolist()
    assert whole["status"][:cut].tolist() == start["status"].tolist()


def test_a_backtest_keeps_the_order_given():
    times, values = pd.date_range("2026", periods=30), pd.Series([*100 * noise(29), 0])
    backwards = dq.backtest(times[::-1], values[::-1])
    pd.testing.assert_frame_equal(backwards.sort_index(), dq.backtest(times, values))
