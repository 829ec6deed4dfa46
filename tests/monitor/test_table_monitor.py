"""The workflow without Dagster."""

import shutil
from datetime import UTC, date, datetime, timedelta

import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dq_core
from dq_core.monitor.fingerprint import fingerprint
from dq_core.storage.batches import Batch, BatchRecord, Outcome
from tests.assets.project import SIZE, SMALL_MODEL, orders

DAYS = [date(2024, 1, 1) + timedelta(number) for number in range(30)]
SOON = date.today() + timedelta(2)


def watching(days, **options):
    monitor = dq_core.TableMonitor("orders", **SMALL_MODEL | options)
    for day in DAYS[:days]:
        assert monitor.check(orders(day), time=day).passed
    return monitor


def test_it_learns_from_its_loader_and_ages_by_the_clock_it_is_given():
    monitor = watching(2, loader=lambda time: orders(time.date()), metrics=[SIZE], max_age_days=3)
    assert monitor.train_if_due(now=DAYS[1]).version.is_champion
    report = monitor.check(orders(wrong_unit=True), time=DAYS[2], save=False)
    assert (report.passed, report.columns[0], report.verdict) == (False, "total", "failed")

    assert monitor.check(orders(DAYS[2]), time=DAYS[2]).passed
    assert monitor.train_if_due(now=DAYS[2]) is None
    assert monitor.train_if_due(now=DAYS[5]).version.tags["cause"] == "age"


def test_a_batch_that_its_loader_now_gives_otherwise_is_not_learned():
    monitor = watching(3, loader=lambda time: orders(time.date(), wrong_unit=time.day == 2), metrics=[SIZE])
    assert list(monitor.train().left_out) == ["2024-01-02"]


@pytest.mark.parametrize(
    ("change", "status", "said"),
    [
        (lambda rows: rows.drop(columns="shop"), "failed", "The column shop is gone."),
        (lambda rows: rows.astype({"price": str}), "failed", "price holds text; it held numbers."),
        (lambda rows: rows.rename(columns={"total": "sum"}), "failed", "seems to be renamed sum"),
        (lambda rows: rows.assign(note="x"), "warned", "The column note is new."),
        (lambda rows: rows[rows.columns[::-1]], "passed", "as they were"),
        (lambda rows: rows.astype({"price": "float32", "quantity": "int64"}), "passed", "as they were"),
        (lambda rows: rows.assign(shop=float("nan")), "passed", "as they were"),
    ],
)
def test_the_schema_badge(change, status, said):
    outcome = watching(1, metrics=[SIZE]).check(change(orders()), time=DAYS[1]).checks["schema"]
    assert outcome.status == status and said in outcome.summary


def test_a_wrong_schema_stays_wrong_until_it_is_accepted(monkeypatch):
    monkeypatch.setattr("dq_core.monitor.table_monitor._EARLIER_BATCHES", 2)
    monitor, narrow = watching(1, metrics=[SIZE]), orders().drop(columns="shop")
    assert not any(monitor.check(narrow, time=day).passed for day in DAYS[1:7])
    monitor.accept(DAYS[6])
    assert monitor.check(narrow, time=DAYS[7]).passed


def test_a_lost_metric_history_is_not_taken_for_warming_up():
    monitor = watching(3, row_check=False)
    shutil.rmtree(monitor.stores.metrics_table)
    for day in DAYS[3:5]:
        assert "dq adopt" in monitor.check(orders(day), time=day).checks["metrics"].summary
    monitor.adopt()
    assert monitor.check(orders(), time=DAYS[5]).passed


def test_a_muted_column_fails_nothing_says_so_and_is_not_learned():
    monitor = watching(8)
    monitor.train()
    monitor.mute(column="total", until=SOON, author="ann")
    report = monitor.check(orders(wrong_unit=True), time=DAYS[8])
    assert report.passed and f"total is muted until {SOON}" in report.checks["metrics"].summary
    assert report.checks["row_anomalies"].status == "muted" and not report.record.good
    assert not monitor.check(orders().drop(columns="shop"), time=DAYS[9], save=False).passed

    monitor.mute(column="total", until=None)
    assert not monitor.check(orders(wrong_unit=True), time=DAYS[9]).passed
    for wrong, message in (
        ({"column": "totl", "until": SOON}, "no column"),
        ({"check": "schema", "until": DAYS[0]}, "passed"),
    ):
        with pytest.raises(dq_core.ConfigError, match=message):
            monitor.mute(**wrong)


def test_a_replay_shows_what_would_have_fired_and_stores_nothing(dq_home, monkeypatch):
    monkeypatch.setenv("DQ_METRICS_TABLE", str(dq_home / "placed"))
    bad = DAYS[10:13]
    table = pd.concat(orders(day, 200, day in bad).assign(day=pd.Timestamp(day)) for day in DAYS[:15])
    found = dq_core.replay(table, "day", since=DAYS[8], **SMALL_MODEL)

    assert [report.batch.time.date() for report in found.failed] == bad
    assert [(each.columns[0], each.status) for each in found.incidents] == [("total", "resolved")]
    assert len(found.reports) == 7 and not dq_home.exists()


def test_only_recent_batches_are_read_but_an_old_one_can_be_reviewed():
    results, start = dq_core.Stores().results, datetime(2020, 1, 1, tzinfo=UTC)
    failed = {"size": Outcome("size", "failed", "")}
    days = [start + timedelta(number) for number in range(1_100)]
    results.append("orders", [BatchRecord(Batch(day, f"{day:%F}"), 1, failed) for day in days])

    assert [each.batch.time for each in results.read("orders", 3).batches] == days[-3:]
    assert [each.batch.time for each in results.read("orders", 3, until=days[9]).batches] == days[7:10]
    dq_core.TableMonitor("orders").accept(start, note="fine")
    query = "SELECT count(*) AS n, count(decision) AS decided FROM verdicts WHERE status = 'failed'"
    assert results.sql(query).to_pylist() == [{"n": 1_100, "decided": 1}]


ROWS = st.lists(
    st.tuples(st.none() | st.integers(0, 9), st.none() | st.sampled_from("ab")), min_size=1, max_size=8
)


@given(ROWS, ROWS)
def test_a_fingerprint_knows_the_same_rows_in_any_order(one, other):
    def of(rows):
        numbers, texts = zip(*rows, strict=True)
        return fingerprint(pa.table({"n": pa.array(numbers, pa.int64()), "t": pa.array(texts, pa.string())}))

    assert of(one) == of(one[::-1])
    assert (of(one) == of(other)) == (sorted(map(repr, one)) == sorted(map(repr, other)))
