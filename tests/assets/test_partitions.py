import random

import dagster as dg
import pandas as pd
import pytest
from dagster_duckdb_pandas import DuckDBPandasIOManager

import dq_core
from dq_core.reports import charts
from tests.assets.project import (
    DAYS,
    SIZE,
    day,
    failure_of,
    orders,
    results_of,
    succeeded,
    table_asset,
    values_of,
)

TEN_DAYS = [day(number) for number in range(1, 11)]
BAD_DAY = day(7)
LIMIT = dq_core.MetricCheck(
    dq_core.Mean("total"), dq_core.SimpleThresholdStrategy(upper_bound=500), name="total"
)


@pytest.fixture
def warehouse(project, tmp_path):
    @dg.asset(
        name="orders",
        partitions_def=DAYS,
        backfill_policy=dg.BackfillPolicy.single_run(),
        metadata={"partition_expr": "day"},
    )
    def asset(context) -> pd.DataFrame:
        days = [
            orders(key, wrong_unit=key == BAD_DAY).assign(day=pd.Timestamp(key))
            for key in context.partition_keys
        ]
        return pd.concat(days)

    resources = {"io_manager": DuckDBPandasIOManager(database=str(tmp_path / "warehouse.duckdb"))}
    return lambda **options: project(asset, resources=resources, metrics=[SIZE, LIMIT], **options)


@pytest.mark.parametrize("backfill", ["ten runs", "shuffled", "one run"])
def test_only_the_bad_day_of_a_backfill_is_red(warehouse, backfill, monkeypatch):
    drawn, draw = [], charts.history_chart
    monkeypatch.setattr(charts, "history_chart", lambda series: drawn.append(series) or draw(series))
    shop = warehouse()
    shop.materialize(day(20), through=day(21))
    shop.train()

    if backfill == "one run":
        runs = [shop.run([shop.key], partition=TEN_DAYS[0], through=TEN_DAYS[-1])]
    else:
        order = TEN_DAYS if backfill == "ten runs" else random.Random(1).sample(TEN_DAYS, 10)
        runs = [shop.run([shop.key], partition=key) for key in order]

    for check in ("row_anomalies", "total"):
        assert [key for key, passed in shop.badge(check).items() if not passed] == [BAD_DAY]
        assert set(shop.badge(check)) >= set(TEN_DAYS)
    results = [each for run in runs for each in succeeded(run).get_asset_check_evaluations()]
    assert [values_of(each)["Size"] for each in results if each.check_name == "size"] == [600] * 10
    assert all(each.target_materialization_data for each in results)
    assert any("older than all that the model learned" in each.description for each in results)
    assert max(map(len, drawn)) > 3
    assert all(sorted(set(series.dates)) == series.dates for series in drawn)


def test_a_backfilled_day_sees_only_earlier_days(project):
    shop = project(table_asset({day(9): orders(rows=60)}, partitions_def=DAYS))
    shop.materialize(day(1))
    shop.materialize(day(9))
    assert shop.materialize(day(2))["size"].passed


def test_execute_all_checks_the_latest_materialized_partition(project):
    shop = project(table_asset({day(3): orders(rows=700)}, partitions_def=DAYS))
    for number in (1, 3, 2):
        shop.materialize(day(number))

    results = results_of(shop.run(checks=["row_anomalies", "size"]))

    assert {each.partition for each in results.values()} == {day(3)}
    assert values_of(results["size"])["Size"] == 700
    assert len(shop.stores.repository.keys()) == 3


def test_execute_all_fails_when_nothing_is_materialized(project):
    result = project(table_asset({}, partitions_def=DAYS)).run(checks=["size"])
    assert not any(each.passed for each in result.get_asset_check_evaluations())
    assert "No partition of orders" in failure_of(result)


def test_only_the_dynamic_partition_that_exists_is_loaded(project, instance):
    instance.add_dynamic_partitions("files", ["a", "b", "c"])
    shop = project(
        table_asset({"b": orders(rows=1200)}, partitions_def=dg.DynamicPartitionsDefinition(name="files"))
    )

    assert values_of(shop.materialize("b")["size"])["Size"] == 1200
    assert results_of(shop.run(checks=["size"]))["size"].partition == "b"
    assert shop.retrain()["batches"] == "1, from b to b"


def test_a_new_file_is_scored_whatever_its_name(project, instance):
    instance.add_dynamic_partitions("files", ["a", "b", "c"])
    tables = {name: orders(name, 1200, wrong_unit=name == "c").assign(file=name) for name in "abc"}
    shop = project(table_asset(tables, partitions_def=dg.DynamicPartitionsDefinition(name="files")))
    shop.materialize("a")
    shop.retrain()

    assert [shop.materialize(name)["row_anomalies"].passed for name in "bc"] == [True, False]


@pytest.mark.parametrize(("separate", "passes"), [(None, False), (True, True)])
def test_dynamic_partitions_follow_one_another(project, instance, separate, passes):
    instance.add_dynamic_partitions("files", ["a", "b"])
    files = dg.DynamicPartitionsDefinition(name="files")
    shop = project(table_asset({"b": orders(rows=3000)}, partitions_def=files), separate_series=separate)
    shop.materialize("a")
    assert shop.materialize("b")["size"].passed == passes


@pytest.mark.parametrize(("separate", "passes"), [(None, True), (False, False)])
def test_static_partitions_are_separate_series(project, separate, passes):
    regions = dg.StaticPartitionsDefinition(["eu", "us"])
    shop = project(table_asset({"us": orders(rows=3000)}, partitions_def=regions), separate_series=separate)
    shop.materialize("eu")
    assert shop.materialize("us")["size"].passed == passes


def test_a_second_region_is_learned_before_it_is_judged(project):
    tables = {
        "us": orders("us", 1200).assign(region="us"),
        "jp": orders("jp", 1200, True).assign(region="jp"),
    }
    shop = project(table_asset(tables, partitions_def=dg.StaticPartitionsDefinition(["us", "jp"])))
    shop.materialize("us")
    shop.retrain()

    first = shop.materialize("jp")["row_anomalies"]
    assert first.passed and "No model yet for jp" in first.description
    assert shop.retrain()["cause"] == "new series"

    tables["jp"] = orders("later", 1200, True).assign(region="jp")
    assert shop.materialize("jp")["row_anomalies"].passed
    tables["jp"] = orders("in dollars", 1200).assign(region="jp")
    assert not shop.materialize("jp")["row_anomalies"].passed


def test_each_region_has_its_own_days(project):
    partitions = dg.MultiPartitionsDefinition(
        {"day": DAYS, "region": dg.StaticPartitionsDefinition(["eu", "us"])}
    )
    tables = {f"{day(number)}|us": orders(number, rows=2000) for number in (1, 2)}
    tables[f"{day(2)}|eu"] = orders(rows=2000)
    shop = project(table_asset(tables, partitions_def=partitions))
    keys = [f"{day(number)}|{region}" for number in (1, 2) for region in ("eu", "us")]

    assert [shop.materialize(key)["size"].passed for key in keys] == [True, True, False, True]
    assert set(shop.stores.repository.load()["region"]) == {"eu", "us"}
    assert shop.retrain()["batches"].startswith("3,")


def test_hourly_partitions_train_on_a_whole_week():
    from dq_assets import Monitor

    assert (
        Monitor(table_asset({}, partitions_def=dg.HourlyPartitionsDefinition("2024-01-01-00:00"))).window
        == 168
    )
    assert Monitor(table_asset({}, partitions_def=DAYS)).window == 30
