import dagster as dg
import duckdb
import pandas as pd
import polars as pl
import pytest
from dagster_deltalake import LocalConfig
from dagster_deltalake_pandas import DeltaLakePandasIOManager
from dagster_duckdb import DuckDBResource
from dagster_duckdb_pandas import DuckDBPandasIOManager

import dq_assets
import dq_core
from tests.assets.project import DAYS, SIZE, day, orders, results_of, succeeded, table_asset, values_of


def dated(key, **arguments):
    return orders(key, **arguments).assign(day=pd.Timestamp(key).date())


IO_MANAGERS = {
    "pickle": lambda folder: dg.FilesystemIOManager(base_dir=str(folder / "pickles")),
    "duckdb": lambda folder: DuckDBPandasIOManager(database=str(folder / "warehouse.duckdb")),
    "delta": lambda folder: DeltaLakePandasIOManager(
        root_uri=str(folder / "lake"), storage_options=LocalConfig()
    ),
}


@pytest.mark.parametrize("kind", IO_MANAGERS)
def test_io_managers_give_one_partition_and_store_the_row_assets(project, tmp_path, kind):
    tables = {day(1): dated(day(1), rows=1500), day(2): dated(day(2), rows=1400)}
    tables[day(2)].loc[:199, "total"] *= 1000
    asset = table_asset(
        tables, partitions_def=DAYS, io_manager_key="store", metadata={"partition_expr": "day"}
    )
    kinds = ["scored", "valid", "quarantined"]
    shop = project(asset, resources={"store": IO_MANAGERS[kind](tmp_path)}, row_assets=kinds)
    everything = ["orders", *(f"orders_{kind}" for kind in kinds)]

    def load(kind, key):
        return shop.defs.load_asset_value(f"orders_{kind}", partition_key=key, python_type=pd.DataFrame)

    succeeded(shop.run(everything, partition=day(1)))
    shop.retrain()
    results = results_of(shop.run(everything, partition=day(2)))

    assert values_of(results["size"])["Size"] == 1400
    assert not results["row_anomalies"].passed
    assert [len(load(kind, day(1))) for kind in kinds] == [1500, 1500, 0]
    scored, valid, quarantined = (load(kind, day(2)) for kind in kinds)
    assert sorted([*valid["total"], *quarantined["total"]]) == sorted(tables[day(2)]["total"])
    assert list(valid.columns) == list(tables[day(2)].columns)
    assert valid["total"].max() < 500
    assert (quarantined["dq_column"] == "total").sum() >= 200
    assert scored["dq_is_anomaly"].sum() == len(quarantined)


def test_all_checks_share_one_load_and_can_be_selected_singly(project):
    loads = []
    mean = dq_core.MetricCheck(dq_core.Mean("price"), name="price")
    shop = project(dg.AssetSpec("orders"), loader=lambda: loads.append(1) or orders(), metrics=[SIZE, mean])

    assert set(results_of(shop.run(checks=["row_anomalies", "size", "price"]))) == {
        "row_anomalies",
        "size",
        "price",
    }
    assert len(loads) == 1
    assert set(results_of(shop.run(checks=["price"]))) == {"price"}


def test_an_io_manager_configured_at_launch_is_the_one_that_loads(project, tmp_path):
    shop = project(table_asset({}), resources={"io_manager": dg.FilesystemIOManager.configure_at_launch()})
    config = {"resources": {"io_manager": {"config": {"base_dir": str(tmp_path / "elsewhere")}}}}
    assert values_of(shop.materialize(config=config)["size"])["Size"] == 600


def test_an_asset_kept_in_memory_or_with_an_io_manager_of_its_own(project):
    assert project(table_asset({}), resources={"io_manager": dg.mem_io_manager}).materialize()["size"].passed
    shop = project(table_asset({}, io_manager_def=dg.fs_io_manager))
    shop.materialize()
    assert results_of(shop.run(checks=["size"]))["size"].passed


def test_each_asset_of_a_multi_asset_gets_a_monitor(project):
    @dg.multi_asset(outs={"orders": dg.AssetOut(), "refunds": dg.AssetOut(key_prefix="finance")})
    def tables():
        return orders(rows=600), orders(rows=70)

    results = succeeded(project(tables).run(["orders", ["finance", "refunds"]])).get_asset_check_evaluations()

    sizes = {
        each.asset_key.to_user_string(): values_of(each)["Size"]
        for each in results
        if each.check_name == "size"
    }
    assert sizes == {"orders": 600, "finance/refunds": 70}
    assert len(dq_assets.build_monitor(tables, key="finance/refunds").asset_checks) == 1


def test_a_dbt_style_asset_is_read_lazily_through_a_resource(project, tmp_path):
    database = str(tmp_path / "dbt.duckdb")

    @dg.multi_asset(specs=[dg.AssetSpec("orders", partitions_def=DAYS)], can_subset=True)
    def dbt_models(context):
        with duckdb.connect(database) as connection:
            connection.register("today", dated(context.partition_key))
            connection.sql(
                "create table if not exists orders as from today limit 0; insert into orders from today"
            )
        yield dg.MaterializeResult(asset_key="orders")

    def load(time_window, warehouse: DuckDBResource):
        with warehouse.get_connection() as connection:
            yield connection.sql(f"from orders where day = '{time_window.start:%F}'")

    shop = project(dbt_models, loader=load, resources={"warehouse": DuckDBResource(database=database)})
    shop.materialize(day(1))
    shop.materialize(day(2))
    shop.retrain()
    results = shop.materialize(day(3))

    assert values_of(results["row_anomalies"])["rows"] == 600
    assert all(each.passed for each in results.values())


def test_an_external_table_that_changed_unseen_is_not_learned(project, tmp_path):
    path = tmp_path / "orders.parquet"
    shop = project(
        dg.AssetSpec("orders"), loader=lambda: pl.scan_parquet(path), max_age_days=0, cooldown_minutes=0
    )
    for seed in (1, 2):
        orders(seed, 1200).to_parquet(path)
        assert results_of(shop.run(checks=["row_anomalies", "size"]))["row_anomalies"].passed
        if seed == 1:
            shop.retrain()

    orders(3, 1200, wrong_unit=True).to_parquet(path)

    assert shop.retrain() is None
    assert len(shop.stores.registry.versions("orders")) == 1


def test_an_external_asset_with_an_io_manager_needs_no_loader(project):
    class Files(dg.ConfigurableIOManager):
        def load_input(self, context):
            return orders(context.asset_partition_key)

        def handle_output(self, context, obj):
            raise NotImplementedError

    spec = dg.AssetSpec("orders", partitions_def=DAYS).with_io_manager_key("files")
    shop = project(spec, resources={"files": Files()})
    assert results_of(shop.run(checks=["size"]))["size"].partition == DAYS.get_last_partition_key()


def test_assets_known_to_store_nothing_ask_for_a_loader():
    @dg.asset
    def nothing() -> None: ...

    for asset in (nothing, dg.AssetSpec("external")):
        with pytest.raises(dq_core.ConfigError, match="loader="):
            dq_assets.build_monitor(asset)


@pytest.mark.parametrize(
    ("value", "message"), [(dg.MaterializeResult(), "pass loader="), ({}, "Expected a table")]
)
def test_what_is_no_table_never_passes(project, value, message):
    result = project(dg.asset(name="orders")(lambda: value)).run(["orders"])

    assert not result.success
    assert [(each.passed, message in each.description) for each in result.get_asset_check_evaluations()] == [
        (False, True)
    ] * 5
