from datetime import UTC, datetime, timedelta
from uuid import uuid4

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import dq_core
from dq_assets import Monitor
from dq_assets.monitoring.window import Window
from dq_core.storage.batches import Batch, Check
from tests.assets.project import DAYS, day, table_asset

DELIVERIES = st.lists(st.tuples(st.integers(1, 6), st.booleans()), min_size=1, max_size=12)


def batch(number, asset="orders", written=0):
    return Batch(
        datetime(2024, 1, 1, tzinfo=UTC) + timedelta(number - 1), day(number), asset=asset, written=written
    )


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(DELIVERIES, st.integers(1, 5))
def test_the_window_is_the_latest_days_whose_newest_batch_passed(deliveries, size):
    stores = dq_core.Stores()
    monitor = Monitor(table_asset({}, partitions_def=DAYS), name=uuid4().hex, window=size)
    checks = [
        Check(batch(number, written=order), 10, {"size": passed})
        for order, (number, passed) in enumerate(deliveries)
    ]
    stores.batches.record(monitor.name, [*reversed(checks), Check(batch(9, asset=""), 10, {"size": True})])

    window = Window.of(monitor, monitor.ledger(stores))

    good = sorted(number for number, passed in dict(deliveries).items() if passed)
    assert [check.batch.partition for check in window.checks] == [day(number) for number in good[-size:]]


def test_verdicts_and_decisions_hold_until_the_data_changes():
    log, first = dq_core.Stores().batches, batch(1)
    log.record("it's", [Check(first, 10, {"row_anomalies": False}, model_version=3)])
    log.decide("it's", [first], "accept")
    log.record("it's", [Check(first, 10, {"size": True})])
    (check,) = log.read("it's").batches
    assert (check.passed, check.model_version, check.good) == (
        {"row_anomalies": False, "size": True},
        3,
        True,
    )

    log.record("it's", [Check(first, 11, {"size": False})])
    assert not log.read("it's").get(first).good
