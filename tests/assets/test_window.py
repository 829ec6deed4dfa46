from datetime import UTC, datetime, timedelta
from uuid import uuid4

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import dq_core
from dq_assets import Monitor
from dq_assets.monitoring.source import AssetSource
from dq_core.monitor.window import Window
from dq_core.storage.batches import Batch, BatchRecord, Outcome, Review
from tests.assets.project import DAYS, day, table_asset

DELIVERIES = st.lists(st.tuples(st.integers(1, 6), st.booleans()), min_size=1, max_size=12)


def batch(number, asset="orders", written=0):
    return Batch(
        datetime(2024, 1, 1, tzinfo=UTC) + timedelta(number - 1), day(number), asset=asset, written=written
    )


def record(batch, rows, passed, **known):
    outcomes = {name: Outcome(name, "passed" if each else "failed", "") for name, each in passed.items()}
    return BatchRecord(batch, rows, outcomes, **known)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(DELIVERIES, st.integers(1, 5))
def test_the_window_is_the_latest_days_whose_newest_batch_passed(deliveries, size):
    stores = dq_core.Stores()
    monitor = Monitor(table_asset({}, partitions_def=DAYS), name=uuid4().hex, window=size)
    checks = [
        record(batch(number, written=order), 10, {"size": passed})
        for order, (number, passed) in enumerate(deliveries)
    ]
    stores.results.append(monitor.name, [*reversed(checks), record(batch(9, asset=""), 10, {"size": True})])

    window = Window.of(stores.results.read(monitor.name), AssetSource(monitor, None), monitor.options)

    good = sorted(number for number, passed in dict(deliveries).items() if passed)
    assert [check.batch.partition for check in window.records] == [day(number) for number in good[-size:]]


def test_verdicts_and_decisions_hold_until_the_data_changes():
    log, first = dq_core.Stores().results, batch(1)
    log.append("it's", [record(first, 10, {"row_anomalies": False}, model_version=3)])
    log.append("it's", [Review(first, "accept")])
    log.append("it's", [record(first, 10, {"size": True})])
    (check,) = log.read("it's").batches
    assert (
        {name: each.passed for name, each in check.outcomes.items()},
        check.model_version,
        check.good,
    ) == (
        {"row_anomalies": False, "size": True},
        3,
        True,
    )

    log.append("it's", [record(first, 11, {"size": False})])
    assert not log.read("it's").get(first.id).good
