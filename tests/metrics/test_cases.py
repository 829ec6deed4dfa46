"""Public complaints about tools in this field, each as the right result."""

import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import dq_core as dq
from tests.metrics.batches import WITHIN_A_FIFTH, day, groups, rows, store

SIZE = [dq.MetricCheck(dq.Size(), WITHIN_A_FIFTH)]


def anomalies(values, times=None, strategy=None):
    times = pd.date_range("2026-01-05", periods=len(values)) if times is None else times
    return np.flatnonzero(dq.backtest(times, values, strategy)["status"] == "anomaly").tolist()


def test_two_rows_then_five_is_an_anomaly_and_the_history_shows_both(capsys):
    example = runpy.run_path(Path(__file__).parents[2] / "examples/metric_history.py")
    assert "Anomaly: Size is 5, above the expected maximum of 4" in capsys.readouterr().out
    history = example["repository"].load()
    assert list(history) == ["entity", "instance", "name", "value", "dataset_date"]
    assert history.iloc[:, :4].to_numpy().tolist() == [
        ["Dataset", "*", "Size", 2],
        ["Dataset", "*", "Size", 5],
    ]


def test_a_rerun_replaces_its_key_and_is_not_its_own_baseline(repository):
    runs = [(1, 100), (2, 10), (2, 10), (2, 101)]
    passed = [dq.verify(rows(size), SIZE, repository=repository, key=day(n)).passed for n, size in runs]
    assert passed == [True, False, False, True]
    assert repository.load()["value"].tolist() == [100, 101]


def test_a_verdict_gives_the_value_the_range_and_the_length_of_the_history(repository):
    dq.verify(rows(100), SIZE, repository=repository, key=day(1))
    (verdict,) = dq.verify(rows(10), SIZE, repository=repository, key=day(2)).verdicts
    assert (verdict.value, verdict.expected, verdict.lower, verdict.upper) == (10, 100, 80, 120)
    assert verdict.history_length == 1
    assert verdict.message == "Size is 10, below the expected 80 to 120 (1 earlier point)."


def test_a_day_that_is_run_again_sees_only_earlier_days(repository):
    dq.verify_many(
        [(day(n), rows(100 if n < 10 else 900)) for n in range(1, 31)], SIZE, repository=repository
    )
    (verdict,) = dq.verify(rows(100), SIZE, repository=repository, key=day(10)).verdicts
    assert (verdict.status, verdict.history_length, verdict.expected) == ("ok", 9, 100)


def test_a_filtered_metric_finds_its_history_after_reopening(tmp_path):
    checks = [dq.MetricCheck(dq.Uniqueness("x", where="x > 0"), WITHIN_A_FIFTH)]
    dq.verify(rows(5), checks, repository=dq.DeltaRepository(tmp_path), key=day(1))
    batch = pa.table({"x": [0, 1, 2, 2, 2]})
    (verdict,) = dq.verify(batch, checks, repository=dq.DeltaRepository(tmp_path), key=day(2)).verdicts
    assert (verdict.status, verdict.value, verdict.expected) == ("anomaly", 0.25, 1)


@pytest.mark.parametrize("strategy", [dq.AutoStrategy(), dq.HoltWinters(period=7)])
def test_verdicts_are_the_same_at_every_scale(strategy):
    values = np.resize([1, 1.1, 1.2, 1.1, 1, 0.5, 0.4], 28) * np.random.default_rng(0).normal(1, 0.02, 28)
    values[27] *= 2
    assert [anomalies(values * scale, strategy=strategy) for scale in (1e3, 1e6, 1e9)] == [[27]] * 3


def test_a_group_that_shrinks_and_one_that_vanishes_are_named(repository):
    checks = [dq.MetricCheck(dq.Size(group_by="g"))]
    dq.verify_many([(day(n), groups(a=100, b=100, c=100)) for n in range(20)], checks, repository=repository)
    (result,) = dq.verify(groups(a=100, b=10), checks, repository=repository, key=day(20)).checks
    assert {(each.group, each.status) for each in result.failures} == {("g=b", "anomaly"), ("g=c", "anomaly")}
    assert result.vanished == ("g=c",)
    assert "Size for g=b is 10" in result.message


@pytest.mark.parametrize("strategy", [dq.AutoStrategy(), dq.HoltWinters(period=7)])
@pytest.mark.parametrize("skipped", [3, 16, 26])
def test_seasons_go_by_time_so_a_day_never_run_raises_no_alarm(strategy, skipped):
    times = pd.date_range("2026-01-05", periods=42).delete(skipped)
    values = np.where(times.day_of_week < 5, 100, 20)
    assert anomalies(values, times, strategy) == []
    values[-3] = 20
    assert anomalies(values, times, strategy)[0] == len(values) - 3


def test_a_shift_in_category_shares_names_the_category(repository):
    checks = [dq.MetricCheck(dq.Size()), dq.MetricCheck(dq.Histogram("g"))]
    dq.verify_many([(day(n), groups(a=50, b=50)) for n in range(20)], checks, repository=repository)
    size, shares = dq.verify(groups(a=90, b=10), checks, repository=repository, key=day(20)).checks
    assert size.passed
    assert {each.title for each in shares.failures} == {"Share of 'a' in g", "Share of 'b' in g"}


def test_a_broken_filter_fails_only_its_own_check(repository):
    checks = [*SIZE, dq.MetricCheck(dq.Mean("x", where="nothing > 0"))]
    dq.verify(rows(100), checks, repository=repository, key=day(1))
    result = dq.verify(rows(100), checks, repository=repository, key=day(2))
    assert [each.status for each in result.verdicts] == ["ok", "error"]
    assert not result.passed
    assert "no column 'nothing'" in result.message


def test_an_incident_does_not_hide_the_next_and_the_return_is_not_one():
    near = np.random.default_rng(0).normal(100, 2, 23).tolist()
    assert anomalies([*near[:20], 1000, *near[20:], 300]) == [20, 24]


def test_a_trivial_change_of_a_steady_metric_is_ok():
    result = dq.backtest(pd.date_range("2026", periods=21), [1_000_000] * 20 + [1_000_001])
    assert result["status"].iloc[-1] == "ok"


@pytest.mark.parametrize("seed", range(5))
def test_a_noisy_count_that_falls_to_zero_is_an_anomaly_and_its_bound_is_never_negative(seed):
    counts = [*np.random.default_rng(seed).integers(20, 500, 10 + 10 * seed), 0]
    result = dq.backtest(pd.date_range("2026", periods=len(counts)), counts)
    assert result["status"].iloc[-1] == "anomaly"
    assert result["lower"].min() >= 0


def test_a_number_computed_elsewhere_is_stored_and_flagged_with_no_table(repository):
    verdicts = store(repository, [*np.random.default_rng(0).normal(5, 0.2, 20), 300])
    assert [each.passed for each in verdicts] == [True] * 20 + [False]
    assert repository.load().iloc[-1][["name", "value"]].tolist() == ["m", 300]
