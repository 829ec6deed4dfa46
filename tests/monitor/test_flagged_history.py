"""The row badge, once it knows how many rows are flagged in ordinary batches."""

import numpy as np
import pandas as pd
import pytest

import dq_core
from tests.assets.project import SMALL_MODEL, orders

DAYS = pd.date_range("2024-01-01", periods=11)


def with_invoice(day, rows):
    """One order of many lines from a shop that is new each time."""
    table = orders(day)
    return table.assign(shop=table["shop"].mask(table.index < rows, f"shop {day.day}"))


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("home")


def monitor_in(home, **options):
    stores = dq_core.Stores(home, mlflow_uri="none")
    return dq_core.TableMonitor("orders", stores=stores, metrics=[], **SMALL_MODEL | options)


@pytest.fixture(scope="module")
def monitor(home):
    monitor = monitor_in(home)
    monitor.train_on(orders("training", rows=3_000))
    for day, rows in zip(DAYS, [0, 30, 0, 12, 45, 0, 20, 0, 36], strict=False):
        if not monitor.check(with_invoice(day, rows), time=day).passed:
            monitor.accept(day)
    return monitor


def judged(monitor, rows):
    return monitor.check(rows, time=DAYS[-1], save=False).checks["row_anomalies"]


def test_a_cluster_like_earlier_ones_passes_though_the_model_alone_fails_it(monitor):
    rows = with_invoice(DAYS[-1], 40)
    assert not monitor.model().model.check(rows).passed
    outcome = judged(monitor, rows)
    assert outcome.passed and "in line with earlier batches" in outcome.summary


def test_a_small_fault_beside_a_larger_ordinary_cluster_is_the_only_cause(monitor):
    rows = with_invoice(DAYS[-1], 40)
    outcome = judged(monitor, rows.assign(total=rows["total"] * np.where(rows.index >= 588, 100, 1)))
    assert not outcome.passed and outcome.columns == ("total",)
    assert {row.column for row in outcome.details[0].worst_rows} == {"total"}


def test_no_history_excuses_most_of_a_batch(monitor):
    assert judged(monitor, with_invoice(DAYS[-1], 400)).columns == ("shop",)


def test_a_tolerated_share_is_a_fixed_rule(monitor, home):
    assert not judged(monitor_in(home, tolerated_share=0.05), with_invoice(DAYS[-1], 40)).passed


def test_failures_that_nobody_accepted_teach_nothing():
    monitor = monitor_in(None)
    monitor.train_on(orders("training", rows=3_000))
    assert not any(monitor.check(with_invoice(day, 40), time=day).passed for day in DAYS[:9])


def test_a_large_batch_passes_on_a_sample_and_fails_on_all_its_rows(monitor):
    rows = orders("large", rows=60_000)
    numbers = judged(monitor, rows).numbers
    assert (numbers["rows"], numbers["scored_rows"]) == (60_000, 10_000)
    outcome = judged(monitor, rows.assign(total=rows["total"] * np.where(rows.index >= 59_400, 100, 1)))
    assert outcome.columns == ("total",) and "scored_rows" not in outcome.numbers
    assert all(int(row.key["row"]) > 59_400 for row in outcome.details[0].worst_rows)
