"""Loads that do not come, and those that only seem not to."""

from datetime import UTC, datetime, timedelta

import pytest

import dq_core
from tests.monitor.tables import FIRST, at, of_day, table

ALONE = {
    "row_check": False,
    "metrics": None,
    "key_check": False,
    "schema_check": False,
    "freshness_check": True,
}


def watching(**options):
    return dq_core.TableMonitor("orders", **ALONE | options)


def is_fresh(monitor, rows, time, save=True):
    outcome = monitor.check(rows, time=time, save=save).checks["freshness"]
    assert not outcome.error
    return outcome.passed


def test_a_run_that_brings_no_rows_fails_and_so_does_a_table_that_is_stale_on_day_one(stored):
    monitor, rows = watching(time_column="created_at"), stored(table(30))
    report = monitor.check(rows, time=at(40, 6), save=False)
    assert not report.passed and "The newest row is 10 days old" in report.summary

    assert is_fresh(monitor, rows, at(30, 6)) and is_fresh(monitor, rows, at(31, 4), save=False)
    assert not is_fresh(monitor, rows, at(31, 6)) and not is_fresh(monitor, rows, at(32, 6))
    assert is_fresh(monitor, stored(table(33)), at(33, 6))


@pytest.mark.parametrize("time_column", [None, False])
def test_a_missed_load_is_reported_once_with_no_run_and_weekends_are_no_alarm(time_column):
    monitor, weekdays = watching(time_column=time_column), [day for day in range(40) if day % 7 < 5]
    for day in weekdays[15:]:
        assert monitor.check_freshness(at(day, 19)) is None
        assert is_fresh(monitor, table(weekdays[: weekdays.index(day) + 1]), at(day, 23.99))
    assert monitor.check_freshness(at(42, 20)) is None
    assert "No load has come for 3 days" in monitor.check_freshness(at(43, 12)).summary
    assert monitor.check_freshness(at(43, 13)) is None and not monitor.check_freshness(at(44, 12)).passed

    assert is_fresh(monitor, table([*weekdays, 42, 43, 44]), at(44, 23.99))
    assert monitor.next_load_due() > at(45, 23).replace(tzinfo=UTC)


def test_monthly_loads_are_no_alarm_until_one_is_missed():
    monitor = watching(time_column="created_at")
    for month in range(3, 9):
        days = (datetime(2024, month, 1) - FIRST).days
        assert monitor.check_freshness(at(days + 1, 5)) is None
        assert is_fresh(monitor, table(days), at(days + 1, 6))
        assert is_fresh(monitor, table(days), at(days + 20), save=False)
    assert not is_fresh(monitor, table(days), at(days + 45, 1), save=False)
    assert not monitor.check_freshness(at(days + 45)).passed


def test_old_batches_and_archives_do_not_turn_red():
    monitor = watching()
    for day in (0, 1, 2, 3, 4, 30, 10, 11):
        assert is_fresh(monitor, of_day(day), at(day).date())
    assert monitor.check_freshness() is None

    archive = dq_core.TableMonitor("archive", **ALONE, time_column="created_at")
    assert is_fresh(archive, table(30), None) and is_fresh(archive, table(30), None)
    assert archive.check_freshness(datetime.now(UTC) + timedelta(9)) is None


@pytest.mark.parametrize(
    ("rows_on", "loads_on"), [(range(7), range(5)), (range(5), range(1, 6))], ids=["loads", "rows"]
)
def test_the_first_weekend_is_no_alarm_if_it_has_no(rows_on, loads_on):
    monitor = watching()
    for day in (day for day in range(30, 39) if day % 7 in loads_on):
        assert monitor.check_freshness(at(day, 4)) is None
        assert is_fresh(monitor, table([each for each in range(day) if each % 7 in rows_on]), at(day, 5))
    assert not monitor.check_freshness(at(39, 20)).passed
