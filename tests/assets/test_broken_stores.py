"""Whatever is broken, no badge is green that should have judged something."""

import shutil
import socket
from pathlib import Path

import pytest

from tests.assets.project import DAYS, day, orders, table_asset, values_of

ASSET = table_asset({day(1): orders(rows=1200), day(2): orders(2, rows=1200)}, partitions_def=DAYS)


@pytest.fixture
def shop(project):
    shop = project(ASSET)
    shop.materialize(day(1))
    shop.retrain()
    return shop


def outcome(shop):
    result = shop.run(["orders"], partition=day(2))
    assert not result.success
    return {each.check_name: each.passed or each.description for each in result.get_asset_check_evaluations()}


def test_a_damaged_model_fails_the_row_check_and_can_be_replaced(shop):
    for file in Path(shop.stores.models_location).rglob("*.zip"):
        file.write_bytes(file.read_bytes()[:-100])
    results = outcome(shop)

    assert results["size"] is True
    assert "could not run" in results["row_anomalies"] and "damaged" in results["row_anomalies"]
    assert shop.train()["champion"]
    assert shop.materialize(day(2))["row_anomalies"].passed


def test_a_lost_registry_is_not_taken_for_no_model_yet(shop, dq_home):
    shutil.rmtree(dq_home / "registry")

    assert "no longer has a champion" in outcome(shop)["row_anomalies"]
    assert shop.retrain()["champion"]


def test_checks_and_training_go_on_while_mlflow_is_down(project):
    with socket.socket() as ours:  # bound, but not listening
        ours.bind(("127.0.0.1", 0))
        shop = project(ASSET, resource={"mlflow_uri": f"http://127.0.0.1:{ours.getsockname()[1]}"})
        shop.materialize(day(1))
        assert shop.train()["champion"]
        assert values_of(shop.materialize(day(2))["row_anomalies"])["model_version"] == 1


def test_a_pinned_version_that_does_not_exist(project):
    assert "could not run" in outcome(project(ASSET, model_version=7))["row_anomalies"]


@pytest.mark.parametrize("table", ["metrics_table", "results_table"])
def test_a_table_that_cannot_be_written(project, tmp_path, table):
    (tmp_path / "file").touch()
    results = outcome(project(ASSET, resource={table: str(tmp_path / "file" / "table")}))

    assert len(results) == 5
    assert all("Delta table" in description for description in results.values())


def test_a_partition_that_cannot_be_loaded_fails_alone(project):
    def load(partition_key):
        if partition_key == day(2):
            raise FileNotFoundError("no such day")
        return orders(partition_key)

    shop = project(table_asset({}, partitions_def=DAYS), loader=load)

    assert not shop.run(checks=["size"], partition=day(1), through=day(3)).success
    assert shop.badge("size") == {day(1): True, day(2): False, day(3): True}
