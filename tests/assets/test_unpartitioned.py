from datetime import UTC, datetime

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from dq_core.engines import wrap
from dq_core.monitor.growth import Growth
from dq_core.monitor.options import MonitorOptions
from dq_core.storage.batches import Batch, BatchRecord, Outcome, State
from tests.assets.project import orders, succeeded, table_asset, values_of


def test_a_snapshot_is_not_flagged_for_its_load_date(project):
    tables = {None: orders(1, 1200).assign(loaded="2024-01-01", load_number=1)}
    shop = project(table_asset(tables))
    shop.materialize()
    shop.retrain()

    tables[None] = orders(2, 1200).assign(loaded="2024-01-02", load_number=2)
    assert shop.materialize()["row_anomalies"].passed


def test_a_small_table_does_not_wait_for_rows_it_will_never_have(project):
    shop = project(table_asset({None: orders(rows=200)}))
    shop.materialize()
    model = shop.retrain()
    assert model["champion"] and "only 200 rows" in model["summary"]


def test_a_table_overwritten_after_the_tick_is_not_learned(project):
    tables = {None: orders(1, 1200)}
    shop = project(table_asset(tables), max_age_days=0, cooldown_minutes=0)
    shop.materialize()
    shop.retrain()
    shop.materialize()
    request = shop.tick().run_requests[0]

    tables[None] = orders(2, 1200, wrong_unit=True)
    succeeded(shop.run(["orders"], checks=set()))

    assert shop.train(tags=dict(request.tags)) is None
    assert len(shop.stores.registry.versions("orders")) == 1
    assert "0 good rows" in shop.skip()

    tables[None] = orders(3, 1200)
    shop.materialize()
    assert shop.cause() == "retry"


class Growing:
    def __init__(self, project):
        self.tables = {None: orders(0, 20_000).reset_index(names="order_id")}
        self.shop = project(table_asset(self.tables))
        self.shop.materialize()
        self.shop.retrain()

    def add(self, rows=100, **arguments):
        old = self.tables[None].drop(columns="order_id")
        grown = pd.concat([old, orders(len(old), rows, **arguments)], ignore_index=True)
        self.tables[None] = grown.reset_index(names="order_id")
        return self.shop.materialize()["row_anomalies"]


def test_a_growing_table_is_judged_by_its_new_rows_and_never_learns_the_bad_ones(project):
    table = Growing(project)
    assert values_of(table.add())["rows"] == 100
    assert not table.add(wrong_unit=True).passed
    assert not table.add().passed

    table.shop.review("exclude")
    assert table.add().passed
    table.shop.train()
    assert table.shop.stores.registry.load("orders").check(orders(5, wrong_unit=True)).flagged == 600
    assert table.shop.stores.registry.champion("orders").version == 2


def test_a_growing_table_can_change_for_good(project):
    table = Growing(project)
    assert not table.add(1000, wrong_unit=True).passed
    table.shop.review("accept_change")
    assert table.shop.retrain()["training_rows"] <= 1000
    assert table.add(1000, wrong_unit=True).passed


@pytest.mark.parametrize("kind", [lambda frame: frame, pl.from_pandas, pa.Table.from_pandas, duckdb.from_df])
@pytest.mark.parametrize(
    "column",
    [
        pd.date_range("2024-01-01", periods=30, freq="1001ns"),
        pd.date_range("2024-01-01", periods=30, freq="h", tz="Asia/Tokyo", unit="ms"),
        pd.array(range(30), "Int32"),
    ],
)
def test_new_rows_are_found_by_any_column_that_counts_up(kind, column):
    table = pd.DataFrame({"shuffled": [number * 7 % 5 for number in range(30)], "arrived": column})
    first, second = (Batch(datetime(2024, 1, number, tzinfo=UTC)) for number in (1, 2))
    highest = Growth(kind(table[:20]), first, State(), MonitorOptions()).highest()
    ledger = State((BatchRecord(first, 20, {"size": Outcome("size", "passed", "")}, highest=highest),))

    growth = Growth(kind(table), second, ledger, MonitorOptions())

    assert wrap(growth.rows_past(growth.grew_past(30))).count() == 10
    assert Growth(kind(table[5:]), second, ledger, MonitorOptions()).grew_past(25).keys() == {"arrived"}
    assert not Growth(kind(table[15:]), second, ledger, MonitorOptions()).grew_past(15)
    assert "arrived" not in Growth(kind(table), second, ledger, MonitorOptions(redact=["arrived"])).highest()
