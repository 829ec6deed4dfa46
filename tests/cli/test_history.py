"""dq check, accept, history, backtest and import-deequ."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import dq_core
from tests.storage.samples import orders

RATE = "- {analyzer: Size, strategy: {strategy: RelativeRateOfChangeStrategy, max_rate_increase: 2.0}}"


@pytest.fixture
def fortnight(dq):
    days = pd.date_range("2024-01-01", periods=14)
    table = pd.concat(orders(300, seed=10 + number).assign(day=day) for number, day in enumerate(days))
    table.to_parquet("fortnight.parquet")
    return table


def test_two_rows_yesterday_and_five_today(dq, stores):
    Path("checks.yml").write_text(RATE)
    for day, rows, code in ((1, 2, 0), (2, 5, 1)):
        orders(rows).to_csv("batch.csv", index=False)
        result = dq(f"check batch.csv --name orders --time 2024-01-0{day} --metrics checks.yml")
        assert result.code == code
        assert "No model yet" in result.out

    points = dq("history --name orders --json").json
    assert [(each["value"], each["status"]) for each in points] == [(2, "not_evaluated"), (5, "anomaly")]
    assert stores.repository.load(tags={"dataset": "orders"})["value"].tolist() == [2, 5]
    assert dq("history --name orders").out.splitlines()[-1].split()[2:4] == ["Size", "5"]
    labels = [each["batch"]["partition"] for each in dq("history --name orders --batches --json").json]
    assert labels == ["batch.csv", "batch.csv@2024-01-02T00:00:00"]


def test_a_failed_batch_passes_once_it_is_accepted(dq, trained):
    assert dq("check today.csv --name orders").code == 0
    failed = dq("check bad.csv --name orders --report bad.html")
    assert failed.code == 1
    assert "<figure>" in Path("bad.html").read_text()
    assert not trained.results.read("orders").batches[-1].good

    assert dq(failed.out.splitlines()[-1].strip().removeprefix("dq ")).out == "Accepted: bad.csv.\n"
    assert trained.results.read("orders").batches[-1].good
    assert dq("check bad.csv --name orders").code == 0
    Path("bad.csv").write_text(Path("bad.csv").read_text() + "1,Oslo,1,1,1\n")
    assert dq("check bad.csv --name orders").code == 1


def test_a_change_restarts_the_baseline_and_exclusion_is_recorded(dq, stores):
    Path("checks.yml").write_text("- {analyzer: Size}")
    for day, rows in enumerate([100] * 8 + [500, 500], start=1):
        orders(rows).to_csv("batch.csv", index=False)
        result = dq(f"check batch.csv --name orders --time 2024-01-{day:02} --metrics checks.yml")
    assert result.code == 1
    assert len(dq("accept --name orders --change --json").json["batches"]) == 2
    assert dq("check batch.csv --name orders --time 2024-01-11 --metrics checks.yml").code == 0

    assert dq("accept batch.csv --name orders --exclude").code == 0
    assert dq("history --name orders --json").json[0]["feedback"] == "exclude"


def test_checking_a_file_again_or_without_saving_adds_nothing(dq, stores):
    dq("check today.csv --name orders")
    assert "has not changed" in dq("check today.csv --name orders").err
    dq("check good.csv --name orders --no-save")
    assert stores.repository.load([dq_core.Size()])["value"].tolist() == [300]
    assert len(stores.results.read("orders").batches) == 1


def test_a_champion_that_has_gone_is_an_error(dq, trained):
    dq("check today.csv --name orders")
    shutil.rmtree(trained.registry_table)
    Path(trained.home, "mlflow.db").unlink(missing_ok=True)
    result = dq("check bad.csv --name orders")
    assert result.code == 2
    assert "no longer has a champion" in result.err


def test_redacted_values_appear_nowhere(dq, trained):
    orders(300, seed=1).replace("Zürich", "Secretville").to_csv("new.csv", index=False)
    assert "Secretville" in dq("check new.csv --name orders --no-save").out
    result = dq("check new.csv --name orders --redact city --json --report out.html")
    assert result.code == 1
    assert "Secretville" not in result.out + Path("out.html").read_text() + dq("history --json").out
    assert dq("check new.csv --name other --redact cty").code == 2


def test_a_backtest_finds_the_doubled_day_and_can_become_the_history(dq, stores, fortnight):
    pd.concat([fortnight, fortnight[fortnight["day"] == "2024-01-12"]]).to_parquet("doubled.parquet")
    result = dq("backtest doubled.parquet --date-column day --metric size --json --report out.html")
    assert result.code == 1
    assert [each["time"][:10] for each in result.json if each["status"] == "anomaly"] == ["2024-01-12"]
    assert Path("out.html").read_text().count("<figure>") == 1
    assert not Path(stores.metrics_table).exists()

    assert "2024-01-12" in dq("backtest doubled.parquet --date-column day --name orders --save").out
    orders(30).assign(day="2024-01-15").to_csv("short.csv", index=False)
    assert "Size is 30" in dq("check short.csv --name orders --time 2024-01-15").out
    lenient = "--strategy SimpleThresholdStrategy --set upper_bound=1000"
    assert dq(f"backtest --name orders --metric size {lenient}").code == 0
    dq("history --name orders --report history.html")
    assert Path("history.html").read_text().count("<figure>") > 5


def test_a_backtest_of_a_plain_series(dq):
    days = pd.date_range("2024-01-01", periods=20).strftime("%d/%m/%Y")
    pd.DataFrame({"day": days, "sales": [100] * 19 + [5]}).to_csv("sales.csv", index=False)
    result = dq("backtest sales.csv --date-column day --value-column sales")
    assert result.code == 1
    assert result.out.splitlines()[-1].split()[:2] == ["2024-01-20", "5"]


def test_deequs_history_is_imported_once(dq):
    metric = {
        "metricName": "DoubleMetric",
        "entity": "Dataset",
        "instance": "*",
        "name": "Size",
        "value": 2.0,
    }
    context = {"metricMap": [{"analyzer": {"analyzerName": "Size"}, "metric": metric}]}
    result = {"resultKey": {"dataSetDate": 1704067200000, "tags": {}}, "analyzerContext": context}
    Path("deequ.json").write_text(json.dumps([result]))
    for _ in range(2):
        assert dq("import-deequ deequ.json --name orders").code == 0
    assert [(each["name"], each["value"]) for each in dq("history --name orders --json").json] == [
        ("Size", 2)
    ]


def test_a_backtest_of_a_stored_share_gives_the_verdicts_of_its_check(dq, stores):
    check = dq_core.MetricCheck(dq_core.Completeness("x"), dq_core.SimpleThresholdStrategy(lower_bound=0.95))
    days = pd.date_range("2024-01-01", periods=16)
    batches = [
        (
            dq_core.ResultKey(day, {"dataset": "orders"}),
            pd.DataFrame({"x": [None] * nulls + [1.0] * (100 - nulls)}),
        )
        for day, nulls in zip(days, [0, 2, 1, 6] * 4, strict=True)
    ]
    dq_core.verify_many(batches, [check], repository=stores.repository)
    assert [each["status"] for each in dq("backtest --name orders --json").json] == (
        ["ok"] * 3 + ["anomaly"]
    ) * 4
    uppers = [each["upper"] for each in dq("backtest --name orders --set sensitivity=0.5 --json").json]
    assert max(filter(None, uppers), default=1) <= 1
