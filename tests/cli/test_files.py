"""The command on files whose form, not whose content, once changed the answer."""

import pandas as pd

from tests.storage import samples


def test_a_large_table_is_scored_into_the_same_file_without_being_held(dq, trained, monkeypatch):
    samples.orders(300, seed=1).to_parquet("today.parquet")
    whole = dq("score today.parquet --name orders --output whole.csv --json")
    monkeypatch.setattr("dq_assets.cli.scoring._CELLS_IN_MEMORY", 0)
    monkeypatch.setattr("dq_core.files.stream.BatchStream.table", None)
    assert dq("score today.parquet --name orders --output streamed.csv --json") == whole
    pd.testing.assert_frame_equal(pd.read_csv("streamed.csv"), pd.read_csv("whole.csv"))


def test_serial_dates_of_a_later_month_are_ordinary(dq, stores):
    for name, first, seed in (("january", 45292, 0), ("march", 45352, 1)):
        orders = samples.orders(1_000, seed=seed)
        orders.assign(order_date=first + orders.index % 31).to_csv(f"{name}.csv", index=False)
    assert "serial numbers, read as dates" in dq("train january.csv --name orders --trees 20").err
    outcome = dq("score march.csv --name orders --json")
    assert outcome.code == 0
    assert outcome.json["flagged"] < 50


def test_parquet_is_trained_on_and_checked_without_being_held(dq, stores, monkeypatch):
    today = samples.orders(300, seed=1)
    for name, rows in (
        ("good", samples.orders()),
        ("today", today),
        ("bad", today.assign(price=today["price"] * 100)),
    ):
        rows.to_parquet(f"{name}.parquet")
    monkeypatch.setattr("dq_core.files.stream.BatchStream.table", None)
    assert dq("train good.parquet --name orders --trees 20").code == 0
    assert [dq(f"check {name}.parquet --name orders").code for name in ("today", "bad")] == [0, 1]


def test_a_header_alone_is_judged_as_a_batch_without_rows(dq, trained):
    samples.orders()[:0].to_csv("empty.csv", index=False)
    assert dq("check empty.csv --name orders --json").json["rows"]["rows"] == 0


def test_an_error_leaves_no_passed_page(dq, trained, tmp_path):
    assert dq("score today.csv --name orders --report page.html").code == 0
    assert dq("score absent.csv --name orders --report page.html").code == 2
    assert "No such file" in (tmp_path / "page.html").read_text()
