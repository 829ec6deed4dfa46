"""Whole tables are judged by what is new."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest

import dq_core
from dq_core.engines.database.connections import Database
from tests.assets.project import SMALL_MODEL
from tests.monitor.tables import at, in_cents, of_day, partial, table

DAYS = 35


def watching(**options):
    return dq_core.TableMonitor("orders", **{"row_check": False} | options)


def passes(monitor, rows, time, **arguments):
    report = monitor.check(rows, time=time, **arguments)
    assert report.passed, report.summary
    return report


def fails(monitor, rows, time, said, check="metrics", save=False):
    report = monitor.check(rows, time=time, save=save)
    assert report.checks[check].status == "failed" and said in report.checks[check].summary, report.summary
    return report


def test_verdicts_are_sharp_on_day_one_and_training_uses_the_good_past(stored):
    monitor, old_fault = watching(row_check=True, **SMALL_MODEL), {30: in_cents}
    fails(monitor, stored(table(DAYS, {DAYS - 1: partial})), at(DAYS, 2), "2024-02-04: Size is")
    first = passes(monitor, stored(table(DAYS, old_fault)), at(DAYS, 2))
    assert (
        "34 earlier days. Not learned from, as they stand out: 2024-01-31." in first.checks["metrics"].summary
    )

    trained = monitor.train_if_due(at(DAYS, 3))
    assert trained.model.training_rows > 4_000 and list(trained.left_out) == ["2024-01-31"]
    # One old row is gone too, so the table has not grown by exactly its new rows.
    bad_day = stored(table(DAYS + 1, old_fault | {DAYS: in_cents})[1:])
    report = fails(monitor, bad_day, at(DAYS + 1, 2), "2024-02-05", "row_anomalies")
    assert report.columns[0] == "total" and not report.checks["metrics"].passed
    assert report.checks["row_anomalies"].numbers["flagged_rows"] == len(of_day(DAYS))
    passes(monitor, stored(table(DAYS + 1, old_fault)), at(DAYS + 1, 2))


@pytest.mark.parametrize("stored", ["duckdb", "postgres"], indirect=True)
def test_a_database_answers_five_statements_and_the_result_says_what_was_sampled(stored, monkeypatch):
    monitor, statements, run = watching(row_check=True, **SMALL_MODEL), [], Database.run
    monkeypatch.setattr(
        Database, "run", lambda *given, **named: statements.append(given[2]) or run(*given, **named)
    )
    monitor.check(stored(table(DAYS)), time=at(DAYS, 2))
    assert sum("avg(" in each.lower() for each in statements) == 1
    monitor.train()

    del statements[:]
    report = passes(monitor, stored(table(DAYS + 1), sample_rows=120), at(DAYS + 1, 2))
    assert len(statements) <= 5
    assert (
        f"Only a random sample of 120 of its {len(of_day(DAYS))} rows"
        in report.checks["row_anomalies"].summary
    )


def test_a_failure_stands_until_another_period_is_finished_or_a_person_decides():
    monitor, cents = watching(), dict.fromkeys(range(DAYS, DAYS + 9), in_cents)
    passes(monitor, table(DAYS), at(DAYS, 2))
    for hour in (2, 9):
        fails(monitor, table(DAYS + 1, cents), at(DAYS + 1, hour), "total", save=True)
    passes(monitor, table(DAYS + 2, {DAYS: in_cents}), at(DAYS + 2, 2), save=False)

    fails(monitor, table(DAYS + 2, cents), at(DAYS + 2, 2), "total", save=True)
    monitor.accept(change=True)
    for day in range(DAYS + 2, DAYS + 5):
        passes(monitor, table(day, cents), at(day, 2))


def test_irregular_runs_and_an_unfinished_period_raise_no_alarm_and_hide_nothing(stored):
    monitor = watching()

    def until(time, changed=None):
        rows = table(DAYS + 8, changed)
        return stored(rows[rows["created_at"] < time]), time

    for day, hour in [(0, 14), (1, 0.5), (1, 23.5), (4, 7), (4, 7.2), (5, 19)]:
        passes(monitor, *until(at(DAYS + day, hour)))
    fails(monitor, *until(at(DAYS + 6, 9), {DAYS + 6: in_cents}), "2024-02-11, so far")
    fails(monitor, *until(at(DAYS + 6, 1), {DAYS + 5: partial}), "2024-02-10: Size")
    fails(monitor, *until(at(DAYS + 7, 20), {DAYS + 5: in_cents}), "2024-02-10")
    # Checked long after its load, the newest day is still only the part that this load brought.
    passes(monitor, until(at(DAYS + 5, 19))[0], at(DAYS + 6, 3))


def test_late_rows_raise_no_alarm_and_are_judged_when_they_come(stored):
    monitor = watching()

    def on(day, late=lambda rows: rows, **changed):
        def arrived(rows, age):
            delay = np.select([rows["id"] % 10 < 7, rows["id"] % 10 < 9], [0, 1], 2)
            return pd.concat([rows[delay < age], (late if age else lambda rows: rows)(rows[delay == age])])

        ages = {day - 1 - age: lambda rows, age=age: arrived(rows, age) for age in range(3)}
        rows = table(day, ages)
        return stored(
            rows[(rows["created_at"] < at(day - 1)) | (rows["id"] % 10 < changed.get("tenths", 10))]
        )

    for day in range(DAYS, DAYS + 5):
        passes(monitor, on(day), at(day, 2))
    fails(monitor, on(DAYS + 5, tenths=3), at(DAYS + 5, 2), "2024-02-09: Size")
    fails(monitor, on(DAYS + 5, in_cents), at(DAYS + 5, 2), "2024-02-08")


def test_deleted_old_rows_raise_no_alarm_but_lost_and_stray_rows_do(stored):
    monitor, time = watching(), at(DAYS + 2, 2)
    passes(monitor, stored(table(DAYS)), at(DAYS, 2))
    pruned = table(range(12, DAYS + 1))
    passes(
        monitor, stored(pruned[(pruned["id"] % 50 > 0) | (pruned["created_at"] > at(30))]), at(DAYS + 1, 2)
    )
    kept = list(range(12, DAYS + 2))
    fails(monitor, stored(table([DAYS + 1])), time, "The table has shrunk")
    fails(monitor, stored(table(kept)[:0]), time, "no rows")
    fails(
        monitor,
        stored(table([*kept[:-1], DAYS + 2])),
        at(DAYS + 3, 2),
        "no rows between 2024-02-05 and 2024-02-07",
    )


def test_a_fault_of_the_whole_table_lasts_until_it_is_repaired_or_accepted():
    monitor = watching()
    passes(monitor, table(DAYS), at(DAYS, 2))
    undated = {DAYS: lambda rows: rows.assign(created_at=rows["created_at"].where(rows["id"] % 10 > 0))}
    fails(monitor, table(DAYS + 1, undated), at(DAYS + 1, 2), "more rows have no created_at")
    future = of_day(99).assign(created_at=pd.Timestamp("2099-01-01"))
    fails(monitor, pd.concat([table(DAYS + 1), future]), at(DAYS + 1, 2), "in the future")

    def with_a_hole(days):
        return table([day for day in range(days) if day != 20]), at(days, 2)

    for days in (DAYS + 1, DAYS + 2):
        fails(monitor, *with_a_hole(days), "rows of 2024-01-21 are gone", save=True)
    monitor.accept()
    passes(monitor, *with_a_hole(DAYS + 3))


def updated(days, changed=None):
    """Each day, 100 orders of the three days before are updated."""
    rows = table(days).assign(updated_at=lambda rows: rows["created_at"])
    for day in range(3, days):
        random = np.random.default_rng(day)
        chosen = random.choice(
            rows.index[rows["created_at"].between(at(day - 3), at(day))], 100, replace=False
        )
        rows.loc[chosen, "updated_at"] = pd.Timestamp(at(day)) + pd.to_timedelta(
            random.integers(0, 86_400, 100), "s"
        )
    if changed:
        rows.loc[chosen] = changed(rows.loc[chosen])
    return rows


def test_a_table_that_is_updated_in_place_is_judged_by_its_updated_rows(stored):
    monitor = watching(row_check=True, **SMALL_MODEL)
    for day in range(DAYS, DAYS + 3):
        passes(monitor, stored(updated(day)), at(day, 2))
        monitor.train_if_due(at(day, 3))
    report = fails(
        monitor, stored(updated(DAYS + 3, in_cents)), at(DAYS + 3, 2), "updated_at", "row_anomalies"
    )
    assert report.columns[0] == "total"


def test_a_status_that_only_new_rows_have_is_no_anomaly():
    def tickets(days):
        rows = table(days)
        closed = rows["created_at"] + pd.to_timedelta(rows["id"] * 7 % 97, "h")
        is_closed = closed < at(days)
        return rows.assign(
            status=np.where(is_closed, "closed", "open"),
            updated_at=closed.where(is_closed, rows["created_at"]),
        )

    monitor = watching(row_check=True, **SMALL_MODEL)
    for day in range(2 * DAYS, 2 * DAYS + 3):
        report = passes(monitor, tickets(day), at(day, 2))
        monitor.train_if_due(at(day, 3))
    assert report.checks["row_anomalies"].status == "passed"


def test_the_rows_so_far_are_held_against_the_same_hours_of_earlier_days():
    def evenings(day, lost=False):
        rows = pd.concat([of_day(each, 1_500) for each in range(day + 1)])
        rows = rows[(rows["created_at"].dt.hour >= 17) & (rows["created_at"] < at(day, 22))]
        return (rows[(rows["created_at"] < at(day)) | (rows["id"] % 5 < 2)] if lost else rows), at(day, 22)

    monitor = watching()
    for day in (DAYS, DAYS + 1):
        fails(monitor, *evenings(day, lost=True), "so far: Size")
        passes(monitor, *evenings(day))


def test_a_period_that_bears_one_loads_time_is_whole_at_once():
    def loaded(rows):
        return rows.assign(created_at=rows["created_at"].dt.floor("D") + timedelta(hours=2))

    fails(watching(), loaded(table(DAYS, {DAYS - 1: partial})), at(DAYS - 1, 3), "2024-02-04: Size")


def test_times_written_as_text_stay_the_time_column(stored):
    monitor, form = watching(), "%Y-%m-%d %H:%M:%S"
    passes(monitor, stored(as_text(table(DAYS), form)), at(DAYS, 2))
    fails(
        monitor, stored(as_text(table(DAYS + 1, {DAYS: partial}), form)), at(DAYS + 1, 2), "2024-02-05: Size"
    )


def as_text(rows, form, odd_row=-1):
    return rows.assign(
        created_at=rows["created_at"].dt.strftime(form).where(rows.index != odd_row, "unknown")
    )


def placed_and_paid(rows, paid):
    return rows.assign(paid=paid).rename(columns={"created_at": "placed"})


def recent(rows):
    """As if its last day were yesterday."""
    shift = datetime.now(UTC).date() - at(DAYS).date()
    return rows.assign(**{name: rows[name] + shift for name in rows.select_dtypes("datetime")})


@pytest.mark.parametrize(
    ("change", "found"),
    [
        (lambda rows: rows.rename(columns={"created_at": "placed"}), "placed"),
        (lambda rows: rows.assign(created_at=rows["created_at"].dt.tz_localize("UTC")), "created_at"),
        (lambda rows: pl.from_pandas(rows).cast({"created_at": pl.Date}), "created_at"),
        (lambda rows: rows.assign(loaded_at=rows["created_at"].max()), "created_at"),
        (lambda rows: rows.assign(updated_at=rows["created_at"].where(rows["id"] % 2 > 0)), "created_at"),
        (lambda rows: placed_and_paid(rows, rows["created_at"]), "placed"),
        (lambda rows: placed_and_paid(rows, rows["created_at"] - timedelta(9)), None),
        (lambda rows: placed_and_paid(rows, rows["created_at"].where(rows["id"] % 2 > 0)), "placed"),
        (lambda rows: as_text(rows, "%Y-%m-%dT%H:%M:%SZ"), "created_at"),
        (lambda rows: as_text(rows, "%m/%d/%Y"), None),
        (lambda rows: as_text(rows, "%Y-%m-%d", odd_row=500), None),
        (lambda rows: rows.assign(sold_on=rows["created_at"].max()), None),
        (lambda rows: rows.rename(columns={"created_at": "date_of_birth"}), None),
        (lambda rows: rows[::40], None),
    ],
)
def test_the_time_column_is_found_where_it_is_clear(change, found):
    summary = watching().check(change(recent(table(DAYS))), save=False).checks["metrics"].summary
    assert summary.startswith(f"{found} 20" if found else "No metric is judged yet")


def test_an_archive_is_judged_whole_until_it_grows_and_a_days_batch_always():
    monitor = watching()
    for days, is_sliced in ((DAYS, False), (DAYS, False), (DAYS + 1, True)):
        assert (
            passes(monitor, table(days), None).checks["metrics"].summary.startswith("created_at") == is_sliced
        )
    batches = dq_core.TableMonitor("batches", row_check=False, time_column="created_at")
    assert "created_at" not in passes(batches, of_day(3), at(3).date()).checks["metrics"].summary


def test_a_users_limit_holds_for_the_whole_table_unless_they_name_the_time_column():
    least = dq_core.MetricCheck(dq_core.Size(), dq_core.SimpleThresholdStrategy(5_000), name="size")
    passes(watching(metrics=["auto", least]), table(DAYS), at(DAYS, 2), save=False)
    fails(watching(metrics=[least], time_column="created_at"), table(DAYS), at(DAYS, 2), "2024-02-04", "size")


def test_a_time_column_that_is_gone_stops_the_checks_that_need_it():
    monitor = watching(time_column="created_at")
    passes(monitor, table(DAYS), at(DAYS - 1).date())
    report = monitor.check(table(DAYS + 1).drop(columns="created_at"), time=at(DAYS).date())
    assert [report.checks[name].status for name in ("schema", "keys", "metrics")] == [
        "failed",
        "passed",
        "error",
    ]
    fails(monitor, table(DAYS + 2, {DAYS: in_cents}), at(DAYS + 1).date(), "2024-02-05")


@pytest.mark.parametrize("time_column", [None, False])
def test_a_filled_history_fails_no_clean_day_of_a_whole_table(time_column):
    monitor, rows = watching(time_column=time_column), recent(table(DAYS))
    filling = {
        "date_column": "created_at",
        "repository": monitor.stores.repository,
        "tags": {"dataset": "orders"},
    }
    dq_core.fill_history(rows, [dq_core.SuggestedChecks()], **filling)
    for _ in range(2):
        passes(monitor, rows, None)


@pytest.mark.parametrize("every", ["hour", "week"])
def test_other_periods_go_by_the_tables_own_clock(every):
    length = timedelta(hours=1) if every == "hour" else timedelta(7)
    end = datetime(2024, 11, 4)  # a Monday, the day after the clocks went back

    def rows(changed=None):
        made = table(DAYS, changed)
        times = (end + (made["created_at"] - at(DAYS)) * (length / timedelta(1))).dt.floor("s")
        local = times.dt.tz_localize("America/New_York", ambiguous=True, nonexistent="shift_forward")
        return made.assign(created_at=local.dt.tz_convert("UTC"))

    monitor = watching(time_column="created_at", every=every, timezone="America/New_York")
    time = end + timedelta(hours=5, minutes=10)
    fails(monitor, rows({DAYS - 1: in_cents}), time, f"created_at {end - length:%F}")
    passes(monitor, rows(), time)


def test_the_same_faulty_period_stays_accepted_and_another_fault_in_it_does_not():
    monitor, short = watching(), table(DAYS, {DAYS - 1: partial})
    fails(monitor, short, at(DAYS, 2), "Size", save=True)
    monitor.accept()
    for hour in (3, 4):
        assert monitor.check(short, time=at(DAYS, hour)).verdict == "accepted"
    fails(monitor, table(DAYS, {DAYS - 1: lambda rows: in_cents(partial(rows))}), at(DAYS, 5), "total")
