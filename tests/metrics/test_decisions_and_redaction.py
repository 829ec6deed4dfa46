from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import dq_core as dq
from tests.metrics.batches import day, store


def verdict(repository, number, value, decisions):
    check = dq.MetricCheck(dq.ExternalMetric("m", value))
    result = dq.verify(None, [check], repository=repository, key=day(number), decisions=decisions, save=False)
    return result.verdicts[0]


@pytest.fixture
def jumped():
    repository = dq.InMemoryRepository()
    store(repository, [100] * 12 + [500])
    return repository


def test_a_decision_takes_the_place_of_stored_feedback(jumped):
    assert not verdict(jumped, 13, 500, {}).passed
    assert verdict(jumped, 13, 500, {day(12): "accept"}).passed
    jumped.accept(day(12))
    assert verdict(jumped, 13, 500, {}).passed
    assert not verdict(jumped, 13, 500, {day(12): None}).passed
    assert verdict(jumped, 13, 100, {day(12): "exclude"}).history_length == 12
    assert verdict(jumped, 13, 500, {day(12): "accept_change"}).history_length == 1


@pytest.mark.parametrize("decision", ["accept", "accept_change", "exclude", None])
def test_a_decided_key_is_judged_afresh(jumped, decision):
    jumped.accept(day(12))
    assert verdict(jumped, 12, 500, {day(12): decision}).status == "anomaly"


def test_a_written_level_can_be_told_from_the_default():
    for check in dq.MetricCheck(dq.Size()), dq.SuggestedChecks():
        assert check.level == "warning" and not replace(check, name="other").level_given
        assert replace(check, level="warning").level_given


def staff(number, factor=1):
    salary = np.random.default_rng(number).integers(50_000, 60_000, 200)
    salary[0] = 987_654
    return pd.DataFrame({"salary": salary * factor, "illness": ["MARKED-A", "MARKED-B"] * 100})


CHECKS = [
    dq.SuggestedChecks(),
    dq.MetricCheck(dq.Maximum("Salary")),
    dq.MetricCheck(dq.CustomSql("SELECT max(salary) FROM t")),
    dq.MetricCheck(dq.Histogram("illness")),
    dq.MetricCheck(dq.Size(group_by="illness")),
]


def shown(result):
    charts = [each.history.to_csv() for each in result.verdicts]
    causes = [check.causes for check in result.checks]
    return f"{result!r} {result.message} {result.to_pandas().to_csv()} {charts} {causes}"


@pytest.mark.parametrize("redacted_before", [True, False])
def test_redacted_columns_can_fail_and_show_no_value(redacted_before):
    repository, redact = dq.InMemoryRepository(), ["salary", "illness"]
    past = [(day(number), staff(number)) for number in range(10)]
    dq.verify_many(past, CHECKS, repository=repository, redact=redact if redacted_before else ())
    good = dq.verify(staff(10), CHECKS, repository=repository, key=day(10), redact=redact)
    unreadable = dq.MetricCheck(dq.Size(where="CAST(illness AS INT) > 0"))
    changed = staff(11, factor=10).assign(illness="MARKED-C")
    bad = dq.verify(changed, [*CHECKS, unreadable], repository=repository, key=day(11), redact=redact)
    assert good.passed and not any(check.passed for check in bad.checks[1:5])
    stored = repository.load(details=True, after=None if redacted_before else day(10).time).to_csv()
    for text in shown(good), shown(bad), stored:
        assert "MARKED" not in text and "987654" not in text.replace(",", "")


def test_a_fixed_limit_holds_exactly_on_a_redacted_column():
    def passed(limit):
        check = dq.MetricCheck(dq.Maximum("salary"), dq.SimpleThresholdStrategy(upper_bound=limit))
        return dq.verify(staff(0), [check], repository=dq.InMemoryRepository(), redact=["salary"]).passed

    assert passed(987_654) and not passed(987_653)
