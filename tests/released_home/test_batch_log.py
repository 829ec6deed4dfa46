"""The released batch log is read as it was, before and after the results table takes it over."""

from datetime import datetime
from pathlib import Path

import pytest

import dq_core
from tests.assets.project import SIZE, SMALL_MODEL, orders
from tests.released_home import home

MONITORS = ["orders", "events", "regions", "files"]


@pytest.fixture
def stores(tmp_path, monkeypatch):
    monkeypatch.setenv("DQ_MLFLOW_URI", "none")
    return home.unpack(tmp_path / "released")


def assert_whole(stores, name):
    state, answer = stores.results.read(name), home.answer(f"ledger_{name}")
    assert len(state.batches) == len(answer["batches"])
    for record, was in zip(state.batches, answer["batches"], strict=True):
        batch = was["batch"] | {"time": datetime.fromisoformat(was["batch"]["time"])}
        assert {field: getattr(record.batch, field) for field in batch} == batch
        assert {check: outcome.passed for check, outcome in record.outcomes.items()} == was["passed"]
        kept = ("rows", "model_version", "drifted", "highest", "grew_past", "decision")
        assert [getattr(record, field) for field in kept] == [was[field] for field in kept]
        assert (record.review and record.review.at.isoformat()) == was["decided_at"]
    assert {partition: record.batch.id for partition, record in state.current.items()} == answer["current"]
    assert [
        (each.outcome, each.version, list(each.batches), each.at.isoformat()) for each in state.trainings
    ] == [(each["outcome"], each["version"], each["batches"], each["at"]) for each in answer["trainings"]]


def test_it_opens_whole_without_a_write_and_after_two_migrations(stores):
    rival = dq_core.Stores(stores.home)
    for name in MONITORS:
        assert_whole(stores, name)
        assert_whole(rival, name)
    assert not Path(stores.results_table).exists()

    for each in (stores, rival):
        dq_core.TableMonitor("new", stores=each).adopt()
    for name in MONITORS:
        assert_whole(dq_core.Stores(stores.home), name)
    assert stores.results.monitors() == sorted([*MONITORS, "new"])


def test_its_monitor_goes_on_with_its_model_history_and_decisions(stores):
    monitor = dq_core.TableMonitor("orders", stores=stores, metrics=["auto", SIZE], **SMALL_MODEL)
    assert [record.batch.label for record in monitor.state().failing("")] == ["2024-01-16"]
    monitor.exclude()

    report = monitor.check(orders(rows=60), time="2024-01-17")
    assert report.record.model_version == 5
    assert report.checks["size"].status == "failed" and not report.errors
