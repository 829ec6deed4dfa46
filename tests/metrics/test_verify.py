from datetime import timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dq_core as dq
from tests.metrics.batches import WITHIN_A_FIFTH, day, groups, judge, rows, store


@pytest.fixture
def repository():
    return dq.InMemoryRepository()


def last(repository, checks, batches):
    keyed = [(day(number), batch) for number, batch in enumerate(batches)]
    return [each.checks[0] for each in dq.verify_many(keyed, checks, repository=repository)]


def test_histories_with_different_tags_mix_only_on_request(repository):
    judge(repository, 0, 100, dataset="a", region="eu")
    judge(repository, 1, 900, dataset="b")
    assert judge(repository, 2, 100, WITHIN_A_FIFTH, dataset="a").status == "not_evaluated"
    assert judge(repository, 2, 100, WITHIN_A_FIFTH).status == "not_evaluated"
    shared = judge(repository, 2, 100, WITHIN_A_FIFTH, {"with_tags": {"dataset": "a"}}, dataset="a")
    assert (shared.status, shared.history_length) == ("ok", 1)


@pytest.mark.parametrize(
    ("options", "mean"),
    [
        ({}, 4.5),
        ({"window": 3}, 8),
        ({"window": timedelta(days=2)}, 8.5),
        ({"after": day(2).time, "before": day(4).time}, 3),
    ],
)
def test_a_check_can_limit_its_history(repository, options, mean):
    store(repository, range(10))
    assert judge(repository, 10, 5, dq.BatchNormalStrategy(), options).expected == mean


def test_a_rare_check_finds_its_history_behind_a_frequent_one(repository):
    judge(repository, 0, 100)
    frequent = [dq.MetricCheck(dq.ExternalMetric("other", 1), dq.SimpleThresholdStrategy(0))]
    dq.verify_many([(day(1 + minute / 1440), None) for minute in range(300)], frequent, repository=repository)
    assert judge(repository, 2, 10, WITHIN_A_FIFTH).status == "anomaly"


def test_the_status_is_the_worst_level_that_failed(repository):
    def status(**bounds):
        checks = [
            dq.MetricCheck(dq.Size(), dq.SimpleThresholdStrategy(bound), level=level)
            for level, bound in bounds.items()
        ]
        result = dq.verify(rows(5), checks, repository=repository, save=False)
        return result.status, result.passed

    assert status(warning=1, error=1) == ("success", True)
    assert status(warning=9, error=1) == ("warning", False)
    assert status(warning=9, error=9) == ("error", False)
    assert repository.keys() == []


@pytest.mark.parametrize(("required", "status"), [(True, "no_value"), (False, "not_evaluated")])
def test_a_metric_without_a_value_fails_unless_it_is_optional(repository, required, status):
    checks = [dq.MetricCheck(dq.Mean("x", where="x < 0"), required=required)]
    result = dq.verify(rows(5), checks, repository=repository)
    assert (result.verdicts[0].status, result.passed) == (status, not required)


def test_a_rerun_without_a_value_erases_the_old_one(repository):
    store(repository, [1])
    store(repository, [None])
    assert repository.load().empty


def test_a_users_strategy_gets_earlier_points_and_cannot_break_other_checks(repository):
    class AtLeastTheBest:
        def judge(self, value, time, history):
            best = history.values.max()  # raises on the first run
            return dq.Judgement.within(value, best, best, np.inf, "Records only.")

    checks = [dq.MetricCheck(dq.Size(), AtLeastTheBest()), dq.MetricCheck(dq.Mean("x"))]
    first, second = dq.verify_many([(day(0), rows(5)), (day(1), rows(4))], checks, repository=repository)
    assert [each.status for each in first.verdicts] == ["error", "not_evaluated"]
    assert (
        second.checks[0].message
        == "Size is 4, below the expected minimum of 5 (1 earlier point). Records only."
    )


def test_a_new_group_is_named_and_warms_up(repository):
    result = last(
        repository, [dq.MetricCheck(dq.Size(group_by="g"))], [groups(a=50)] * 9 + [groups(a=50, d=50)]
    )[-1]
    assert (result.passed, result.appeared) == (True, ("g=d",))
    assert "New: g=d" in result.message


@pytest.mark.parametrize(
    ("analyzer", "times"),
    [(dq.Size(group_by="g"), 35), (dq.MaxLength("g", group_by="g"), 5), (dq.Histogram("g"), 37)],
)
def test_a_group_that_stays_away_fails_and_is_then_forgotten(repository, analyzer, times):
    results = last(repository, [dq.MetricCheck(analyzer)], [groups(a=50, b=50)] * 20 + [groups(a=50)] * 37)
    assert [number for number, each in enumerate(results) if not each.passed] == [*range(20, 20 + times)]
    assert len(results[-1].verdicts) == 1


@pytest.mark.parametrize("analyzer", [dq.Size(group_by="g"), dq.MaxLength("g", group_by="g")])
def test_a_group_that_is_closed_at_weekends_passes(repository, analyzer):
    batches = [groups(a=50, b=50 * (number % 7 < 5)) for number in range(35)]
    assert all(each.passed for each in last(repository, [dq.MetricCheck(analyzer)], batches)[7:])


def test_a_large_new_category_fails_and_a_stray_one_does_not(repository):
    batches = [groups(a=500)] * 10 + [groups(a=500, stray=1), groups(a=400, large=100)]
    *_, stray, large = last(repository, [dq.MetricCheck(dq.Histogram("g"))], batches)
    assert stray.passed
    assert "Share of 'large' in g" in [each.title for each in large.failures]


@pytest.mark.parametrize(
    "analyzer", [dq.Size(group_by="g"), dq.Histogram("g"), dq.MaxLength("g", group_by="g")]
)
def test_an_empty_batch_fails(repository, analyzer):
    assert not last(repository, [dq.MetricCheck(analyzer)], [groups(a=50)] * 10 + [groups()])[-1].passed


def test_each_quantile_is_a_series(repository):
    batches = [rows(100)] * 10 + [pa.table({"x": [*range(80), *[999] * 20]})]
    result = last(repository, [dq.MetricCheck(dq.ApproxQuantiles("x", [0.5, 0.9]))], batches)[-1]
    assert [each.name for each in result.failures] == ["ApproxQuantiles-0.9"]


def test_a_verdict_carries_its_history_as_it_was_judged(repository):
    verdicts = store(repository, [100] * 8 + [500, 100])
    history = verdicts[-1].history
    assert history["time"].tolist() == [each.time for each in verdicts]
    assert history["status"].tolist() == [each.status for each in verdicts]
    assert history["upper"][3:].tolist() == [each.upper for each in verdicts[3:]]


def test_hourly_seasons_follow_the_keys_wall_clock_across_a_change_of_time(repository):
    times = pd.date_range("2026-03-02", "2026-03-10", freq="h", tz="America/New_York")
    for time in times[:-24]:
        repository.save(
            dq.ResultKey(time), dq.measure(None, [dq.ExternalMetric("m", 900 if time.hour == 9 else 100)])
        )
    check = dq.MetricCheck(dq.ExternalMetric("m", 900))
    assert dq.verify(None, [check], repository=repository, key=dq.ResultKey(times[-16])).passed
    assert not dq.verify(None, [check], repository=repository, key=dq.ResultKey(times[-15])).passed


@given(st.lists(st.tuples(st.integers(0, 9), st.sampled_from("ab"), st.integers(0, 5)), max_size=8))
def test_many_batches_at_once_get_the_verdicts_of_one_at_a_time(runs):
    checks = [dq.MetricCheck(dq.Size(group_by="g"), WITHIN_A_FIFTH)]
    batches = [(day(number, dataset=tag), groups(a=5, b=size)) for number, tag, size in runs]
    singly, together = dq.InMemoryRepository(), dq.InMemoryRepository()
    expected = [dq.verify(frame, checks, repository=singly, key=key).verdicts for key, frame in batches]
    assert [each.verdicts for each in dq.verify_many(iter(batches), checks, repository=together)] == expected
    pd.testing.assert_frame_equal(singly.load(details=True), together.load(details=True))


@pytest.mark.parametrize(
    "build",
    [
        lambda: dq.MetricCheck(dq.Size),
        lambda: dq.MetricCheck(dq.Size(), dq.AutoStrategy),
        lambda: dq.MetricCheck(dq.Size(), level="fatal"),
        lambda: dq.MetricCheck(dq.Size(), window=0),
        lambda: dq.MetricCheck(dq.Size(), after="2026-02-01", before="2026-01-01"),
        lambda: dq.ResultKey("yesterday"),
        lambda: dq.Mean(["a", "b"]),
        lambda: dq.Correlation(["a"]),
        lambda: dq.ColumnCount(where="x > 0"),
        lambda: dq.verify(rows(1), [], repository=dq.InMemoryRepository()),
    ],
)
def test_mistakes_are_refused_at_once(build):
    with pytest.raises(dq.ConfigError):
        build()
