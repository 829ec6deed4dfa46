"""``build_monitors``: which assets it watches, with what options, and how it finds their rows."""

import json
from urllib.parse import unquote

import dagster as dg
import duckdb
import pandas as pd
import pytest
from dagster_duckdb import DuckDBResource
from dagster_duckdb_pandas import DuckDBPandasIOManager

import dq_assets
import dq_core
from dq_assets.monitoring.results import ACCEPT
from tests.assets.project import (
    DAYS,
    SIZE,
    Project,
    day,
    failure_of,
    orders,
    results_of,
    succeeded,
    table_asset,
    values_of,
)

QUICK = {"metrics": [SIZE], "row_check": False}


def in_warehouse(name, deps=(), partitions_def=None, **metadata):
    @dg.asset(
        name=name,
        deps=deps,
        partitions_def=partitions_def,
        metadata={"dagster/table_name": f"shop.{name}", **metadata},
    )
    def table() -> None: ...

    return table


@pytest.fixture
def database(tmp_path):
    path = tmp_path / "warehouse.duckdb"
    rows = pd.concat(
        orders(number, rows=100 * number).assign(at=pd.Timestamp(day(number)) + pd.Timedelta(hours=5))
        for number in (1, 2, 3)
    )
    with duckdb.connect(path) as connection:
        connection.register("rows", rows.assign(shop=rows["shop"].replace("west", "o'hare")))
        connection.sql("create schema shop; create table shop.orders as from rows")
        connection.sql("create table shop.refunds as select price, shop from rows limit 70")
    return path


@pytest.fixture
def watch(instance):
    def build(assets, resources=None, **arguments):
        own = dg.Definitions(assets=assets, resources=resources)
        defs = dg.Definitions.merge(own, dq_assets.build_monitors(own, **QUICK | arguments))
        return Project(defs, instance, prefix="dq")

    return build


def sizes(result):
    found = [each for each in succeeded(result).get_asset_check_evaluations() if each.check_name == "size"]
    return {each.asset_key.to_user_string(): values_of(each)["Size"] for each in found}


def watched(defs):
    return {key.asset_key.to_user_string() for checks in defs.asset_checks for key in checks.check_keys}


def test_tables_share_a_sensor_and_a_job_and_the_rest_is_skipped_with_a_reason():
    @dg.asset
    def count() -> int: ...

    @dg.asset(deps=["undeclared"])
    def email() -> dg.MaterializeResult: ...

    @dg.asset
    def orders_model() -> dict[str, float]: ...

    assets = [
        table_asset({}),
        in_warehouse("refunds"),
        in_warehouse("off", dq=False),
        count,
        email,
        orders_model,
    ]
    monitors = dq_assets.build_monitors(assets, warehouse="postgresql://me:secret@127.0.0.1/shop")
    defs = dg.Definitions.merge(dg.Definitions(assets), monitors)
    dg.Definitions.validate_loadable(defs)

    assert watched(monitors) == {"orders", "refunds"}
    assert [each.name for each in (*monitors.sensors, *monitors.jobs)] == ["dq_retraining", "dq_review"]
    assert {each.key.to_user_string() for each in monitors.assets} == {"orders_dq_model", "refunds_model"}
    skipped = monitors.metadata["dq/skipped"].value
    assert set(skipped) == {"count", "email", "off", "orders_model", "undeclared"}
    assert skipped["count"] == "It returns int, which is no table."
    with pytest.raises(dq_core.ConfigError, match="no table to watch"):
        dq_assets.build_monitors(defs, warehouse="duckdb:///shop.duckdb")


@pytest.mark.parametrize(
    ("selection", "expected"),
    [
        ("a", "a"),
        (["a", dg.AssetKey("c")], "ac"),
        ("b+", "bc"),
        (dg.AssetSelection.assets("b").upstream(), "ab"),
    ],
)
def test_selection(selection, expected):
    assets = [table_asset({}, "a"), table_asset({}, "b", deps=["a"]), table_asset({}, "c", deps=["b"])]
    assert watched(dq_assets.build_monitors(assets, selection)) == set(expected)


def test_overrides_come_before_metadata_and_metadata_before_the_call():
    assets = [
        table_asset({}, "a"),
        *(table_asset({}, name, metadata={"dq": {"blocking": False}}) for name in "bcd"),
    ]
    monitors = dq_assets.build_monitors(
        assets, overrides={"c": {"blocking": True}, "d": False}, blocking=True
    )

    blocking = {
        spec.asset_key.path[0] for each in monitors.asset_checks for spec in each.check_specs if spec.blocking
    }
    assert (watched(monitors), blocking) == (set("abc"), set("ac"))


@pytest.mark.parametrize(
    ("assets", "arguments", "message"),
    [
        ([in_warehouse("orders")], {}, "orders is the table shop.orders.*warehouse="),
        ([in_warehouse("orders", partitions_def=DAYS)], {"warehouse": "a.duckdb"}, "partition_expr="),
        ([dg.AssetSpec("orders")], {"selection": "orders"}, "loader="),
        ([table_asset({})], {"overrides": {"ordrs": {}}}, "Did you mean orders"),
        ([table_asset({}, metadata={"dq": {"treshold": 9}})], {}, "orders: There is no option 'treshold'"),
        ([table_asset({}, metadata={"dq": "off"})], {}, "false for no monitor"),
        ([table_asset({})], {"warehouse": 3}, "Give a URL"),
        ([table_asset({})], {"table": "orders"}, "overrides="),
        ([table_asset({})], {"references": {"shop": "ordrs"}}, "references names ordrs.*Did you mean"),
        ([table_asset({}, partitions_def=DAYS)], {"references": {"shop": "orders"}}, "needs all of orders"),
        (["orders"], {}, "Expected Definitions"),
    ],
)
def test_mistakes_fail_when_definitions_load(assets, arguments, message):
    with pytest.raises(dq_core.ConfigError, match=message):
        dq_assets.build_monitors(assets, **arguments)


@pytest.mark.parametrize("kind", ["url", "variable", "resource", "key"])
def test_a_warehouse_is_a_url_or_a_resource(watch, database, monkeypatch, kind):
    monkeypatch.setenv("SHOP_URL", url := f"duckdb:///{database}")
    resource = DuckDBResource(database=str(database))
    warehouse = {"url": url, "variable": dg.EnvVar("SHOP_URL"), "resource": resource, "key": "duck"}[kind]
    shop = watch([in_warehouse("refunds")], {"duck": resource}, warehouse=warehouse)

    assert sizes(shop.run(["refunds"])) == {"refunds": 70}


@pytest.mark.parametrize(
    ("partitions", "expression", "key", "condition"),
    [
        (DAYS, "AT", day(2), "\"at\"::date = '2024-01-02'"),
        (DAYS, '"at"::date', day(3), "\"at\"::date = '2024-01-03'"),
        (dg.StaticPartitionsDefinition(["o'hare"]), "shop", "o'hare", "shop = 'o''hare'"),
        (
            dg.MultiPartitionsDefinition({"day": DAYS, "shop": dg.StaticPartitionsDefinition(["north"])}),
            {"day": "at", "shop": "shop"},
            f"{day(3)}|north",
            "\"at\"::date = '2024-01-03' and shop = 'north'",
        ),
    ],
)
def test_a_partition_is_a_slice_of_its_table(watch, database, partitions, expression, key, condition):
    with duckdb.connect(database) as connection:
        (expected,) = connection.execute(f"select count(*) from shop.orders where {condition}").fetchone()
    shop = watch(
        [in_warehouse("orders", partitions_def=partitions, partition_expr=expression)], warehouse=database
    )

    assert 0 < expected < 600
    assert sizes(shop.run(["orders"], partition=key)) == {"orders": expected}


def test_the_table_of_a_database_io_manager_is_not_fetched(watch, tmp_path, monkeypatch):
    path = str(tmp_path / "shop.duckdb")
    monkeypatch.setattr("dagster_duckdb_pandas.DuckDBPandasTypeHandler.load_input", None)
    shop = watch([table_asset({})], {"io_manager": DuckDBPandasIOManager(database=path)}, warehouse=path)

    assert sizes(shop.run(["orders"])) == {"orders": 600}


def test_a_missing_table_fails_its_checks(watch, database):
    result = watch([in_warehouse("lost")], warehouse=database).run(["lost"])

    assert "lost" in failure_of(result)
    assert {each.passed for each in result.get_asset_check_evaluations()} == {False}


def test_one_loader_serves_every_asset_and_redact_names_what_only_some_have(watch):
    tables = {"orders": orders(rows=60), "refunds": orders(rows=7).drop(columns="shop")}
    assets = [in_warehouse(name) for name in tables]
    shop = watch(assets, loader=lambda asset_key: tables[asset_key.path[-1]], redact="shop")

    assert sizes(shop.run(list(tables))) == {"orders": 60, "refunds": 7}
    assert shop.stores.results.read("orders").batches[0].redacted == ("shop",)


def test_an_asset_without_an_annotation_is_checked_once_it_has_been_a_table(watch):
    values = [dg.MaterializeResult(), {"accuracy": 0.9}, orders(), {"accuracy": 0.9}]
    shop = watch([dg.asset(name="orders")(lambda: values.pop(0))])

    assert [sizes(shop.run(["orders"])) for _ in range(3)] == [{}, {}, {"orders": 600}]
    assert "Expected a table" in failure_of(shop.run(["orders"]))


def test_lineage_passes_through_unwatched_assets_and_a_link_names_its_monitor(watch):
    tables = {None: orders()}
    between = dg.asset(name="between", deps=["raw"])(lambda: None)
    assets = [table_asset({}, "raw"), between, table_asset(tables, deps=["between"])]
    shop = watch(assets, overrides={"between": False})
    shop.materialize()
    tables[None] = orders(rows=20)
    link = values_of(shop.materialize()["size"])[ACCEPT]

    provenance = shop.stores.results.read("orders").batches[-1].batch.provenance
    assert (provenance.upstream, provenance.review_job) == (("raw",), "dq_review")
    assert link.startswith("/guess/dq_review/")
    shop.review(**json.loads(unquote(link.partition("config=")[2]))["ops"]["dq_decision"]["config"])
    assert shop.badge("size") == {None: True}
    with pytest.raises(dq_core.ConfigError, match="such as: orders"):
        shop.review("accept", monitor="order")


@pytest.mark.parametrize("one_call", [True, False])
def test_a_reference_waits_for_the_other_asset_and_reads_it_through_its_io_manager(instance, watch, one_call):
    known = {None: pd.DataFrame({"name": ["north", "south", "west"]})}
    assets = [table_asset({}), table_asset(known, "shops")]
    if one_call:
        shop = watch(
            assets, overrides={"orders": {"references": {"shop": ("shops", "name")}}, "shops": False}
        )
    else:
        references = {"shop": (assets[1], "name")}
        shop = Project.watching(assets[0], instance, beside=assets[1:], references=references, **QUICK)

    assert results_of(shop.run(["orders", "shops"]))["references"].passed
    known[None] = known[None][:2]
    failed = results_of(shop.run(["orders", "shops"]))["references"]
    assert not failed.passed and f"{(orders(None)['shop'] == 'west').sum()} " in failed.description


def test_blocking_says_what_it_cannot_stop():
    specs = [dg.AssetSpec("staging"), dg.AssetSpec("mart", deps=["staging"])]
    models = dg.multi_asset(specs=specs, can_subset=True, name="models")(lambda: None)

    with pytest.warns(dq_assets.BlockingWarning, match="staging cannot stop mart"):
        dq_assets.build_monitors([models], loader=orders, blocking=True)
