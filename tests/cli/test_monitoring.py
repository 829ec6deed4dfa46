"""The command where it could mislead, and its side of incidents."""

from datetime import date, timedelta
from pathlib import Path

import duckdb
import pandas as pd
import pytest

import dq_core
from tests.storage.samples import orders


@pytest.fixture(autouse=True)
def no_mlflow(monkeypatch):
    monkeypatch.setenv("DQ_MLFLOW_URI", "none")


def test_a_misspelt_name_is_an_error_and_a_first_check_says_so(dq):
    assert "starts the monitor orders" in dq("check today.csv --name orders").err
    assert "starts" not in dq("check good.csv --name orders").err
    result = dq("check bad.csv --name ordrs --no-save")
    assert result.code == 2 and "The monitors there are: orders" in result.err


def test_a_header_alone_fails(dq):
    orders().head(0).to_csv("empty.csv", index=False)
    assert dq("check empty.csv --name orders").code == 1


def test_an_error_leaves_a_failed_page(dq):
    dq("check today.csv --name orders --report page.html")
    assert dq("check gone.csv --name orders --report page.html").code == 2
    page = Path("page.html").read_text()
    assert "failed" in page and "gone.csv" in page and "today.csv" not in page


def test_a_backtest_gives_the_verdicts_that_the_checks_gave(dq):
    rule = "{strategy: SimpleThresholdStrategy, lower_bound: 0.95}"
    Path("checks.yml").write_text(f"- {{analyzer: Completeness, column: price, strategy: {rule}}}")
    for day in range(1, 11):
        rows = orders(100, seed=day)
        rows.assign(price=rows["price"].mask(rows.index < day)).to_csv("batch.csv", index=False)
        dq(f"check batch.csv --name orders --time 2024-01-{day:02} --metrics checks.yml")

    checked = [each["status"] for each in dq("history --name orders --json").json]
    assert [each["status"] for each in dq("backtest --name orders --json").json] == checked
    assert set(checked) == {"ok", "anomaly"}
    bounds = [each["upper"] for each in dq("backtest --name orders --set sensitivity=0.2 --json").json]
    assert 0 < max(filter(None, bounds)) <= 1


def test_an_incident_is_acknowledged_muted_and_accepted(dq):
    dq("check today.csv --name orders --time 2024-01-01")
    orders(300, seed=2).drop(columns="city").to_csv("narrow.csv", index=False)
    assert dq("check narrow.csv --name orders --time 2024-01-02").code == 1
    (incident,) = dq_core.Incidents().update()

    assert dq(f"acknowledge {incident.id} --note looking").code == 0
    assert dq(f"mute --name orders --column city --until {date.today() + timedelta(1)}").code == 0
    muted = dq("check narrow.csv --name orders --time 2024-01-03 --no-save")
    assert muted.code == 0 and "city is muted until" in muted.out
    assert dq(f"accept --incident {incident.id} --json").json["status"] == "accepted"


def test_a_table_in_a_database_is_replayed_trained_on_and_checked(dq, dq_home):
    days = pd.date_range("2024-01-01", periods=12)
    sizes = [200] * 10 + [20, 200]
    table = pd.concat(
        orders(size, seed=day.day).assign(day=day) for day, size in zip(days, sizes, strict=True)
    )
    with duckdb.connect("shop.duckdb") as connection:
        connection.from_df(table).create("orders")
    there = "orders --database duckdb:///shop.duckdb"

    replayed = dq(f"replay {there} --date-column day --no-rows --json")
    assert replayed.code == 1 and not dq_home.exists()
    assert [each["batch"] for each in replayed.json["batches"] if not each["passed"]] == ["2024-01-11"]
    assert dq(f"train {there} --name orders --trees 10").code == 0
    assert dq(f"check {there} --name orders --json").json["model_version"] == 1
