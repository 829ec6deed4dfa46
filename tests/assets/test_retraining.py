from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.parse import unquote

import dagster as dg
import pandas as pd
import pytest
from dagster._core.test_utils import create_run_for_test

import dq_core
from dq_assets.factories import sensor
from dq_assets.monitoring.results import ACCEPT_CHANGE
from tests.assets.project import (
    DAYS,
    day,
    failure_of,
    materializations_of,
    orders,
    results_of,
    succeeded,
    table_asset,
    values_of,
)

MODEL = dg.AssetKey("orders_model")


@pytest.fixture
def tables():
    return {}


@pytest.fixture
def trained(project, tables):
    """A daily asset whose first model has learned from four days."""

    def build(**options):
        shop = project(table_asset(tables, partitions_def=DAYS), **options)
        for number in range(1, 5):
            shop.materialize(day(number))
        shop.retrain()
        return shop

    return build


@pytest.fixture
def later(monkeypatch):
    """Moves the sensor's clock on."""

    def move(**span):
        class Later(datetime):
            @classmethod
            def now(cls, tz=None):
                return datetime.now(UTC) + timedelta(**span)

        monkeypatch.setattr(sensor, "datetime", Later)

    return move


def test_the_one_line_learns_and_then_catches_a_wrong_unit(project, tables):
    shop = project(table_asset(tables, partitions_def=DAYS), metrics="auto", trees=200, ensemble_size=3)
    assert shop.defs.resolve_sensor_def("orders_retraining").default_status == dg.DefaultSensorStatus.RUNNING
    assert "0 good rows" in shop.skip()

    first = shop.materialize(day(1))
    assert first["metrics"].passed and first["row_anomalies"].passed
    assert "No model yet" in first["row_anomalies"].description
    assert "600 good rows to learn from, and training needs 1,000" in shop.skip()

    shop.materialize(day(2))
    model = shop.retrain()
    assert (model["version"], model["champion"], model["cause"]) == (1, True, "first model")
    assert model["columns"] == "shop, price, quantity, total"
    assert model["gate_false_alarms"] <= model["gate_max_false_alarms"] and model["gate_recall"] > 0.5
    assert "up to date" in shop.skip()

    assert shop.materialize(day(3))["row_anomalies"].passed
    tables[day(4)] = orders(wrong_unit=True)
    failed = shop.materialize(day(4))["row_anomalies"]
    assert not failed.passed and "total" in values_of(failed)["summary"]
    assert failed.severity == dg.AssetCheckSeverity.ERROR
    assert "up to date" in shop.skip()

    shop.materialize(day(5))
    assert shop.retrain()["batches"] == f"4, from {day(1)} to {day(5)}"


def test_a_monitor_added_to_an_old_asset_learns_from_its_good_past(project, tables):
    tables[day(4)] = orders(rows=1200)
    shop = project(table_asset(tables, partitions_def=DAYS))
    for number in range(1, 7):
        succeeded(shop.run(["orders"], checks=set(), partition=day(number)))
    assert shop.badge("size") == {}

    assert shop.train()["batches"] == f"5, from {day(1)} to {day(6)}"
    assert len(shop.stores.repository.keys()) == 6


def test_a_partition_written_again_is_judged_before_it_is_learned(trained, tables):
    shop = trained()
    tables[day(4)] = orders(wrong_unit=True)
    succeeded(shop.run(["orders"], checks=set(), partition=day(4)))

    assert shop.train()["batches"] == f"3, from {day(1)} to {day(3)}"


def test_the_window_holds_recent_batches_that_still_exist(trained, instance):
    shop = trained(window=3)
    Path(instance.storage_directory(), "orders", day(3)).unlink()
    model = shop.train()

    assert model["batches"] == f"2, from {day(2)} to {day(4)}"
    assert model["left_out_by_batch"].records[0].data["batch"] == day(3)


def test_a_run_of_all_assets_trains_only_with_cause(project):
    shop = project(table_asset({None: orders(rows=1200)}))
    runs = [succeeded(shop.run(["orders", MODEL])) for _ in range(2)]
    models = [values_of(each) for run in runs for each in materializations_of(run) if each.asset_key == MODEL]

    assert [each["version"] for each in models] == [1, 1]
    assert models[1]["summary"].startswith("Kept.")


def test_training_with_nothing_to_learn_says_so(project):
    result = project(table_asset({})).run([MODEL])
    assert "0 good rows" in failure_of(result)


def test_drift_gives_one_training_after_the_cooldown(trained, tables, later):
    shop = trained()
    wide = orders("cheap", rows=4000)
    tables[day(5)] = wide[wide["price"] < 15].head(600)
    result = shop.materialize(day(5))["row_anomalies"]

    assert result.passed and "Drift" in result.description
    assert "Cooling down" in shop.skip()
    later(minutes=61)
    assert shop.retrain()["cause"] == "drift"
    assert "up to date" in shop.skip()


def test_age_needs_a_new_batch_and_a_schedule_does_not(trained, project, tables, later):
    shop = trained(max_age_days=3)
    later(days=4)
    assert "no good batch has arrived" in shop.skip()
    shop.materialize(day(5))
    assert shop.cause() == "age"

    weekly = project(table_asset(tables, partitions_def=DAYS), cron="0 3 * * 1", max_age_days=None)
    later(days=8)
    assert weekly.cause() == "schedule"


def test_ticks_while_runs_are_queued_running_or_crashed(project, instance, later):
    shop = project(table_asset({}, partitions_def=DAYS))
    for status in ("NOT_STARTED", "STARTED", "FAILURE"):
        create_run_for_test(instance, status=dg.DagsterRunStatus[status], asset_selection={shop.key})
    assert not shop.run(checks=["row_anomalies", "size"], partition=day(9)).success
    assert "0 good rows" in shop.skip()

    shop.materialize(day(1))
    shop.materialize(day(2))
    first, again = (shop.tick().run_requests[0] for _ in range(2))
    assert first.run_key == again.run_key

    training = create_run_for_test(
        instance, status=dg.DagsterRunStatus.STARTED, asset_selection={MODEL}, tags=dict(first.tags)
    )
    assert "already training" in shop.skip()
    instance.report_run_failed(training)
    assert "failed; retrying at" in shop.skip()
    later(minutes=2)
    assert shop.tick().run_requests[0].run_key != first.run_key
    shop.retrain()
    assert "up to date" in shop.skip()


def test_training_waits_for_a_backfill_but_not_for_ever(project, instance, later):
    shop = project(table_asset({day(1): orders(rows=1200)}, partitions_def=DAYS))
    shop.materialize(day(1))
    create_run_for_test(instance, asset_selection={shop.key}, tags={"dagster/backfill": "abc"})

    assert "Waiting for backfill abc" in shop.skip()
    later(hours=7)
    assert shop.cause() == "first model"


def test_a_model_that_fails_the_gate_is_kept_but_not_used(trained, project, tables):
    trained()
    strict = project(table_asset(tables, partitions_def=DAYS), threshold=90, max_false_alarms=0.001)
    model = strict.train()

    assert (model["version"], model["champion"]) == (2, False)
    assert "rejected" in model["summary"] and "champion_recall" in model
    assert model["in_use"].startswith("Version 1 is in use") and "There is no model" in model["in_use"]
    assert strict.stores.registry.champion("orders").version == 1
    assert "Version 1 is up to date" in strict.skip()


def test_a_rejected_first_model_is_tried_again_only_with_new_data(project):
    shop = project(table_asset({}, partitions_def=DAYS), min_rows=500, threshold=90, max_false_alarms=0.001)
    shop.materialize(day(1))
    assert not shop.retrain()["champion"]

    assert "another attempt" in shop.skip()
    assert "Version 1 was rejected" in shop.materialize(day(2))["row_anomalies"].description
    assert shop.cause() == "first model"


def test_a_lasting_change_says_so_and_can_be_accepted(trained, tables):
    shop = trained()
    tables.update({day(number): orders(number, wrong_unit=True) for number in range(5, 9)})
    results = [shop.materialize(day(number))["row_anomalies"] for number in (5, 6, 7)]

    assert not any(result.passed for result in results)
    assert f"3 batches in a row have failed, since {day(5)}" in results[2].description
    assert '"action": "accept_change"' in unquote(values_of(results[2])[ACCEPT_CHANGE])
    assert f"Those from {day(5)} on failed" in shop.skip()

    shop.review("accept_change")
    assert all(shop.badge("row_anomalies").values())
    model = shop.retrain()
    assert (model["cause"], model["champion"]) == ("review", True)
    assert model["batches"] == f"3, from {day(5)} to {day(7)}"
    assert shop.materialize(day(8))["row_anomalies"].passed
    assert not shop.materialize(day(9))["row_anomalies"].passed


def test_a_dropped_column_fails_by_name_until_it_is_accepted(trained, tables):
    shop = trained()
    tables.update({day(number): orders(number).drop(columns="shop") for number in (5, 6)})
    failed = shop.materialize(day(5))["row_anomalies"]
    assert not failed.passed and "shop" in failed.description

    shop.review("accept")
    assert shop.retrain()["columns"] == "price, quantity, total"
    assert shop.materialize(day(6))["row_anomalies"].passed


def test_acceptance_holds_for_the_data_and_not_for_its_partition(trained, tables):
    shop = trained()
    tables[day(5)] = orders(wrong_unit=True)
    shop.materialize(day(5))
    shop.review("accept", partitions=[day(5)])

    again = results_of(shop.run(checks=["row_anomalies"], partition=day(5)))["row_anomalies"]
    assert again.passed and "accepted earlier" in again.description
    assert "accepted earlier" in shop.materialize(day(5))["row_anomalies"].description
    tables[day(5)] = orders("other rows", wrong_unit=True)
    assert not shop.materialize(day(5))["row_anomalies"].passed
    assert "up to date" in shop.skip()


def test_excluding_rolling_back_and_pinning(trained, project, tables):
    shop = trained(cooldown_minutes=0)
    with pytest.raises(dq_core.ConfigError, match="no failure to review"):
        shop.review("exclude")
    with pytest.raises(dq_core.ConfigError, match=f"newest batches are: {day(1)}"):
        shop.review("exclude", partitions=["yesterday"])

    shop.review("exclude", partitions=[day(2)])
    assert shop.retrain()["batches"].startswith("3,")
    pinned = project(table_asset(tables, partitions_def=DAYS), model_version=1)
    assert values_of(pinned.materialize(day(5))["row_anomalies"])["model_version"] == 1
    assert values_of(shop.materialize(day(6))["row_anomalies"])["model_version"] == 2

    assert values_of(materializations_of(shop.review("rollback"))[0])["version"] == 1
    assert "Version 1 is up to date" in shop.skip()
    shop.review("rollback", version=2)
    assert shop.stores.registry.champion("orders").version == 2


def test_the_models_page_follows_a_rollback_that_dagster_did_not_make(trained):
    shop = trained()
    second = shop.train()
    assert "A person asked for it" in second["in_use"] and "returns to version 1" in second["in_use"]
    assert '"action": "rollback"' in unquote(second["roll_back"])

    shop.stores.registry.rollback("orders")
    shop.skip(), shop.skip()

    pages = shop.instance.fetch_materializations(dg.AssetKey("orders_model"), limit=9).records
    assert [values_of(each.asset_materialization)["version_in_use"] for each in pages] == [1, 2, 1]


def test_a_column_that_is_empty_or_changes_type_does_not_stop_training(project, tables):
    tables[day(1)] = orders(1).assign(shop=7)
    tables[day(3)] = orders(3).assign(shop=pd.Series(dtype=float))
    shop = project(table_asset(tables, partitions_def=DAYS), schema_check=False)
    for number in range(1, 5):
        shop.materialize(day(number))

    assert shop.retrain()["batches"] == f"3, from {day(2)} to {day(4)}"


def test_a_named_column_that_is_new_is_learned_from_the_batches_that_have_it(project, tables):
    tables[day(1)] = orders(1).drop(columns="total")
    shop = project(table_asset(tables, partitions_def=DAYS), columns=["price", "total"])
    for number in (1, 2):
        shop.materialize(day(number))

    assert shop.retrain()["columns"] == "price, total"
