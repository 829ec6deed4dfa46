"""The contract that every badge keeps. A new one joins by being switched on in OPTIONS."""

import re

import pandas as pd
import pytest

import dq_core
from dq_core.monitor import checks
from dq_core.monitor.options import MonitorKeywords, MonitorOptions
from tests.assets.project import SIZE, SMALL_MODEL, orders

OPTIONS = {
    "drift_check": True,
    "metrics": ["auto", SIZE],
    "references": {"shop": (pd.DataFrame({"name": ["north", "south", "west"]}), "name")},
    "rules": [dq_core.IsInRange("total", max_limit=1_000)],
    **SMALL_MODEL,
}
NAMES = list(checks.badges(MonitorOptions(**OPTIONS)))
TODAY = "2024-01-09"
BATCHES = {
    "ordinary": orders("today"),
    "empty": orders().head(0),
    "no columns": pd.DataFrame(),
    "all null": orders().map(lambda _: None),
    "other columns": pd.DataFrame({"a`b'\"": [1, 2], "nested": [[1], [2]]}),
    "wrong unit": orders("today", wrong_unit=True),
}


@pytest.fixture(scope="module")
def monitor(tmp_path_factory):
    stores = dq_core.Stores(tmp_path_factory.mktemp("home"), mlflow_uri="none")
    monitor = dq_core.TableMonitor("orders", stores=stores, **OPTIONS)
    for day in range(1, 9):
        monitor.check(orders(day), time=f"2024-01-0{day}")
    monitor.train()
    return monitor


@pytest.fixture(scope="module")
def reports(monitor):
    return {kind: monitor.check(rows, time=TODAY, save=False) for kind, rows in BATCHES.items()}


@pytest.mark.parametrize("name", NAMES)
def test_it_says_what_it_is(monitor, name):
    badge = monitor.badges[name]
    assert re.fullmatch(r"\w+", badge.name) and badge.question.endswith("?")
    assert badge.level in ("warning", "error")


@pytest.mark.parametrize("name", NAMES)
def test_it_passes_an_ordinary_batch_and_shows_no_cause(reports, name):
    outcome = reports["ordinary"].checks[name]
    assert outcome.status in ("passed", "not_judged") and not outcome.causes


@pytest.mark.parametrize("kind", BATCHES)
@pytest.mark.parametrize("name", NAMES)
def test_it_answers_any_batch_in_a_few_plain_sentences(reports, name, kind):
    outcome = reports[kind].checks[name]
    assert 0 < len(outcome.summary) < 1_000 and "\n" not in outcome.summary
    assert outcome.error is None or isinstance(outcome.error, dq_core.DQError)
    assert outcome.status != "failed" or outcome.causes


@pytest.mark.parametrize("kind", sorted(BATCHES.keys() - {"ordinary"}))
def test_together_they_fail_every_broken_batch(reports, kind):
    assert reports[kind].record.failed


def test_they_store_nothing_and_judge_alike_again(monitor, reports):
    before = monitor.stores.results.revision(), len(monitor.stores.repository.keys())
    again = monitor.check(BATCHES["wrong unit"], time=TODAY, save=False)
    assert [each.summary for each in again.checks] == [each.summary for each in reports["wrong unit"].checks]
    assert (monitor.stores.results.revision(), len(monitor.stores.repository.keys())) == before


@pytest.mark.parametrize("name", NAMES)
def test_one_that_raises_fails_alone(monitor, monkeypatch, name):
    def judge(self, subject):
        return 1 / 0 if self.name == name else real(self, subject)

    real = type(monitor.badges[name]).judge
    monkeypatch.setattr(type(monitor.badges[name]), "judge", judge)
    report = monitor.check(BATCHES["ordinary"], time=TODAY, save=False)
    assert [(each.name, each.status) for each in report.checks if not each.passed] == [(name, "error")]


def test_the_typed_keywords_are_the_options():
    assert set(MonitorKeywords.__annotations__) == set(MonitorOptions.model_fields)
