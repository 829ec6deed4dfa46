"""A real ``mlflow server`` and an S3-compatible server, both on loopback."""

import os
import shutil
import sys
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import boto3
import mlflow
import pandas as pd
import pytest
from deltalake import write_deltalake

import dq_core
from dq_core import files
from dq_core.reports import page
from dq_core.storage.batches import Batch, BatchRecord, Outcome
from dq_core.storage.delta import object_store
from dq_core.storage.registry.address import Address
from dq_core.storage.registry.tracking import Tracking
from tests.assets import servers
from tests.released_home.home import unpack
from tests.storage import processes
from tests.storage.samples import (
    client,
    in_mlflow,
    in_table,
    model,
    modules_after_loading,
    new_stores,
    orders,
)

pytestmark = pytest.mark.xdist_group("shared_stores")


@pytest.fixture(scope="module")
def mlflow_uri(tmp_path_factory):
    folder = tmp_path_factory.mktemp("server")
    port = servers.free_port()
    command = [sys.executable, "-m", "mlflow", "server", "--host", "127.0.0.1", "--port", str(port)]
    command += ["--workers", "1", "--backend-store-uri", new_stores(folder).mlflow_uri]
    settings = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "MLFLOW_MODEL_CATALOG_URI": ""}
    with servers.serving(command, port, folder / "log", env=os.environ | settings):
        yield f"http://127.0.0.1:{port}"


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    """In a process of its own, since delta-rs can hold the GIL while it waits for an answer."""
    port = servers.free_port()
    endpoint = f"http://127.0.0.1:{port}"
    keys = {"aws_access_key_id": "test", "aws_secret_access_key": "test"}
    command = [sys.executable, "-m", "moto.server", "--host", "127.0.0.1", "--port", str(port)]
    with servers.serving(command, port, tmp_path_factory.mktemp("s3") / "log"):
        boto3.client("s3", "us-east-1", endpoint_url=endpoint, **keys).create_bucket(Bucket="quality")
        yield keys | {"aws_endpoint_url": endpoint, "aws_region": "us-east-1", "aws_allow_http": "true"}


def test_machines_share_models_through_a_server(mlflow_uri, tmp_path, capfd):
    trainer, checker = (dq_core.Stores(tmp_path / each, mlflow_uri) for each in ("trainer", "checker"))
    assert checker.registry.champion("orders") is None
    saved = trainer.registry.save("orders", model(0))
    checker.registry.sync()
    assert checker.registry.champion("orders") == replace(saved, pinned=True)
    assert checker.registry.load("orders").to_bytes() == model(0).to_bytes()
    assert capfd.readouterr() == ("", "")
    assert "mlflow" not in modules_after_loading(checker, "registry.read(registry.champion(name))")

    trainer.registry.save("orders", model(1), promote=False)
    client(trainer).set_registered_model_alias("orders", "champion", "2")
    assert checker.registry.load("orders").settings.seed == 1
    assert checker.registry.rollback("orders").version == 1
    assert in_table(checker, "orders") == in_mlflow(checker, "orders") == [(1, True), (2, False)]

    Path(checker.models_location, saved.digest, "model.zip").write_bytes(b"a damaged copy")
    assert checker.registry.load("orders").to_bytes() == model(0).to_bytes()


def test_a_server_takes_any_name_and_serves_the_pyfunc(mlflow_uri, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", mlflow_uri)
    registry = dq_core.Stores(mlflow_uri=mlflow_uri).registry
    name, batch = 'sales/it\'s "größe" @ 100%', orders(50, seed=1)
    uris = [registry.save(name, model()).uri, "models:/main.sales.orders@champion"]
    registry.save("main.sales.orders", model())

    assert {name, "main.sales.orders"} <= set(registry.names())
    for uri in uris:
        pd.testing.assert_frame_equal(mlflow.pyfunc.load_model(uri).predict(batch), model().score(batch))


def test_a_page_is_saved_on_s3(s3):
    page.save("<p>größe", "s3://quality/site/status.html", s3)
    with object_store("s3://quality/site", s3).open_input_file("status.html") as file:
        assert file.read().decode() == "<p>größe"


def test_every_store_works_on_s3(mlflow_uri, s3, dq_home):
    stores = dq_core.Stores("s3://quality/dq", mlflow_uri, storage_options=s3)
    stores.registry.save("remote", model(0))
    stores.registry.save("remote", model(1))
    size = dq_core.MetricCheck(dq_core.Size(), dq_core.RelativeRateOfChangeStrategy(max_rate_increase=2.0))
    for day, rows in ((1, 2), (2, 5)):
        batch = Batch(datetime(2024, 1, day))
        result = dq_core.verify(
            orders(rows), [size], repository=stores.repository, key=batch.result_key("remote")
        )
        outcome = Outcome("size", "passed" if result.passed else "failed", result.message)
        stores.results.append("remote", [BatchRecord(batch, rows, {"size": outcome})])

    again = dq_core.Stores("s3://quality/dq", mlflow_uri, storage_options=s3)
    assert again.registry.champion("remote").source.startswith("s3://quality/dq/models/")
    assert again.registry.load("remote").to_bytes() == model(1).to_bytes()
    assert in_table(again, "remote") == in_mlflow(again, "remote") == [(1, False), (2, True)]
    assert again.repository.load()["value"].tolist() == [2, 5]
    assert [check.failed for check in again.results.read("remote").batches] == [False, True]
    assert not dq_home.exists()


def test_dq_home_on_s3_is_a_monitors_only_setting(s3, monkeypatch, tmp_path):
    for name, value in s3.items():  # as a container gets its keys
        monkeypatch.setenv(name.upper(), value)
    monkeypatch.setenv("DQ_HOME", "s3://quality/containers")
    monkeypatch.delenv("DQ_MLFLOW_URI", raising=False)
    monkeypatch.chdir(tmp_path)

    def new_container():
        return dq_core.TableMonitor(
            "orders", loader=lambda time: orders(seed=time.day), trees=20, ensemble_size=1
        )

    assert new_container().check(orders(seed=1), time="2024-01-01").passed
    assert new_container().train().version.is_champion
    in_cents = orders(seed=2).eval("total = total * 100")
    assert new_container().check(in_cents, time="2024-01-02").columns[0] == "total"
    new_container().exclude("2024-01-02")
    assert [record.decision for record in new_container().state().batches] == [None, "exclude"]
    assert list(tmp_path.iterdir()) == []


def test_a_home_on_s3_needs_no_mlflow_and_one_that_is_named_later_catches_up(mlflow_uri, s3, dq_home):
    alone = dq_core.Stores("s3://quality/alone", storage_options=s3).registry
    for seed in (1, 0, 0, 0, 0, 0, 0):
        alone.save("alone", model(seed))
    (pruned,) = alone.prune("alone")
    with pytest.raises(dq_core.ModelNotFoundError, match="pruned"):
        alone.read(pruned)
    assert alone.rollback("alone").version == 6

    stores = dq_core.Stores("s3://quality/alone", mlflow_uri, storage_options=s3)
    stores.registry.sync("alone")
    assert in_mlflow(stores, "alone") == [(number, number == 6) for number in range(2, 8)]
    assert not dq_home.exists()


def test_a_released_home_whose_files_are_only_on_a_server_opens(mlflow_uri, tmp_path):
    """Such a home has the server's address for a model's source, and may lack any copy."""
    stores = dq_core.Stores(unpack(tmp_path).home, mlflow_uri)
    expected = [stores.registry.read(each).to_bytes() for each in stores.registry.versions("events")]
    stores.registry.sync("events")
    shutil.rmtree(stores.models_location)
    assert [stores.registry.read(each).to_bytes() for each in stores.registry.versions("events")] == expected


def test_processes_that_save_and_sync_at_once_leave_a_server_in_step(mlflow_uri, dq_home):
    processes.together(4, processes.save_and_sync, dq_home, mlflow_uri, model())
    stores = dq_core.Stores(dq_home, mlflow_uri)
    stores.registry.sync("raced")
    assert [number for number, _ in in_table(stores, "raced")] == list(range(1, 9))
    assert in_table(stores, "raced") == in_mlflow(stores, "raced")


def test_a_version_that_is_saved_during_a_sync_is_registered_once(mlflow_uri, dq_home, monkeypatch):
    stores, versions = dq_core.Stores(dq_home, mlflow_uri), Tracking.versions
    stores.registry.save("overtaken", model())
    Tracking(Address(mlflow_uri)).note("overtaken", "out of step")

    def overtaken(*arguments):
        listed = versions(*arguments)
        monkeypatch.setattr(Tracking, "versions", versions)
        stores.registry.save("overtaken", model(1))
        return listed

    monkeypatch.setattr(Tracking, "versions", overtaken)
    stores.registry.sync("overtaken")
    assert in_table(stores, "overtaken") == in_mlflow(stores, "overtaken") == [(1, False), (2, True)]


def test_a_delta_table_on_s3_is_an_input(s3):
    write_deltalake("s3://quality/orders", orders(10), storage_options=s3)
    table = files.read("s3://quality/orders", files.ReadOptions(storage_options=s3)).table
    assert table["order_id"].to_pylist() == orders(10)["order_id"].tolist()


def test_an_unreachable_object_store_keeps_a_model_out_of_the_registry(stores, s3, closed_port):
    options = s3 | {"aws_endpoint_url": f"http://127.0.0.1:{closed_port}"}
    registry = dq_core.Stores(models_location="s3://quality/models", storage_options=options).registry
    with pytest.raises(dq_core.StoreError, match="Cannot write a model in s3://quality/models"):
        registry.save("orders", model())
    assert stores.registry.versions("orders") == []
