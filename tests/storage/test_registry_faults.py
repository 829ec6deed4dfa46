import io
import itertools
import json
import re
import shutil
import socket
import threading
import time
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

import dq_core
from dq_core import ModelFormatError, StoreError
from dq_core.storage.registry import mirror
from tests.storage import processes
from tests.storage.samples import client, in_mlflow, in_table, model


def test_eight_processes_create_and_write_the_registry_at_once(dq_home):
    processes.together(8, processes.save_together, dq_home, model())

    stores = dq_core.Stores()
    shared = in_table(stores, "shared")
    assert shared == in_mlflow(stores, "shared")
    assert [version for version, _ in shared] == list(range(1, 9))
    assert sum(is_champion for _, is_champion in shared) == 1
    assert len({each.tags["writer"] for each in stores.registry.versions("shared")}) == 8
    own = [name for name in stores.registry.names() if name != "shared"]
    assert [in_table(stores, name) for name in own] == [[(1, True)]] * 8


def test_a_kill_at_any_moment_of_a_save_and_its_promotion_leaves_a_whole_champion(stores, tmp_path):
    stores.registry.save("orders", model(0))
    outcomes = []
    for moment in itertools.count():
        crashed = dq_core.Stores(shutil.copytree(stores.home, tmp_path / str(moment)))
        if not processes.was_killed(processes.save_and_die, crashed.home, model(1), moment):
            break
        champion = crashed.registry.load("orders")
        assert champion.to_bytes() == model(champion.settings.seed).to_bytes()
        assert in_table(crashed, "orders") == in_mlflow(crashed, "orders")
        if in_table(crashed, "orders") not in outcomes:
            outcomes.append(in_table(crashed, "orders"))
            crashed.registry.save("orders", model(0))
            assert (
                crashed.registry.read(crashed.registry.rollback("orders")).to_bytes() == champion.to_bytes()
            )

    assert outcomes == [[(1, True)], [(1, True), (2, False)], [(1, False), (2, True)]]


def test_a_kill_while_the_database_is_first_made_does_no_harm(dq_home):
    assert processes.was_killed(processes.save_and_die, dq_home, model(), 30)
    registry = dq_core.Stores().registry
    assert registry.champion("orders") is None
    assert registry.save("orders", model()).version == 1
    assert sorted(path.name for path in dq_home.glob("mlflow.db.new*")) == []


@pytest.mark.parametrize(
    "uri", ["http://me:hunter2@127.0.0.1:{}", "postgresql+psycopg2://me:hunter2@127.0.0.1:{}/mlflow"]
)
def test_everything_works_while_mlflow_cannot_be_reached(uri, closed_port, monkeypatch, caplog):
    waits, sleep, ours = [], time.sleep, threading.current_thread()
    # Other tests' libraries leave threads behind, which must really sleep.
    monkeypatch.setattr(
        time,
        "sleep",
        lambda seconds: (waits.append if threading.current_thread() is ours else sleep)(seconds),
    )
    registry = dq_core.Stores(mlflow_uri=uri.format(closed_port)).registry
    for seed in (0, 1):
        registry.save("orders", model(seed))
    registry.rollback("orders")

    assert registry.load("orders").settings.seed == 0
    assert re.search(rf"MLflow at .*{closed_port}.*refused", caplog.text)
    assert "hunter2" not in caplog.text
    assert sum(waits) < 3


@pytest.mark.parametrize(
    ("status", "body"), [(404, b"<html>"), (404, b"{}"), (401, b"no"), (200, b"<html>"), (200, b"{}")]
)
def test_a_server_that_does_not_answer_as_mlflow_is_an_outage(status, body, monkeypatch, caplog):
    credentials = set()

    class Stranger(BaseHTTPRequestHandler):
        def do_GET(self):
            credentials.add(self.headers["Authorization"])
            self.send_response(status)
            self.end_headers()
            self.wfile.write(body)

        do_POST = do_GET

    monkeypatch.setenv("MLFLOW_TRACKING_TOKEN", "secret")
    with HTTPServer(("127.0.0.1", 0), Stranger) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            registry = dq_core.Stores(mlflow_uri=f"http://127.0.0.1:{server.server_port}").registry
            registry.save("orders", model(1))
            assert registry.load("orders").settings.seed == 1
        finally:
            server.shutdown()
    assert credentials == {"Bearer secret"}
    assert "MLflow at" in caplog.text


def test_a_server_that_hangs_is_left_alone_for_a_while(monkeypatch, caplog):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_TIMEOUT", "1")
    monkeypatch.setattr(mirror, "_SLOW_FAILURE_SECONDS", 0.5)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        for name in "abc":
            dq_core.Stores(mlflow_uri=f"http://127.0.0.1:{silent.getsockname()[1]}").registry.sync(name)
    assert caplog.text.count("out of step") == 1


def test_a_damaged_database_is_an_outage_and_is_rebuilt_once_removed(stores, caplog):
    stores.registry.save("orders", model(0))
    database = Path(stores.home, "mlflow.db")
    database.write_bytes(b"not a database" * 100)
    stores.registry.save("orders", model(1))
    assert stores.registry.load("orders").settings.seed == 1
    assert "not a database" in caplog.text

    database.unlink()
    stores.registry.sync()
    assert in_mlflow(stores, "orders") == [(1, False), (2, True)]


@pytest.mark.parametrize("room", [0, 5_000])
def test_a_full_disk_keeps_the_champion(stores, room):
    stores.registry.save("orders", model(0))
    with pytest.raises(StoreError, match=r"room|free space"):
        processes.call(processes.save_with_little_room, stores.home, model(1), room)
    assert stores.registry.load("orders").settings.seed == 0
    assert stores.registry.save("orders", model(1)).version == 2


@pytest.mark.parametrize("part", [".", "models", "registry"])
def test_a_read_only_store_serves_its_champion_and_refuses_a_new_one(stores, part):
    stores.registry.save("orders", model(0))
    paths = [Path(stores.home, part), *Path(stores.home, part).rglob("*")]
    for path in paths:
        path.chmod(0o555)
    try:
        with pytest.raises(StoreError, match=r"(?i)permission denied|readonly"):
            processes.call(processes.without_privileges, processes.save, stores.home, model(1))
        assert processes.call(processes.without_privileges, processes.champion_seed, stores.home) == 0
    finally:
        for path in paths:
            path.chmod(0o755)
    assert stores.registry.load("orders").settings.seed == 0
    assert in_table(stores, "orders") == in_mlflow(stores, "orders")


@pytest.mark.parametrize("fault", ["damaged", "missing"])
def test_a_broken_file_is_named_never_promoted_and_can_be_rolled_back(stores, fault):
    registry = stores.registry
    registry.save("orders", model(0))
    file = Path(registry.save("orders", model(1)).source, "model.zip")
    file.write_bytes(model(0).to_bytes()) if fault == "damaged" else file.unlink()

    with pytest.raises(ModelFormatError, match=f"'orders' version 2.* is {fault}"):
        registry.load("orders")
    assert registry.rollback("orders").version == 1
    with pytest.raises(ModelFormatError):
        registry.promote("orders", 2)
    assert registry.champion("orders").version == 1


def test_a_model_of_a_newer_format_asks_for_an_upgrade(stores):
    newer = io.BytesIO()
    with zipfile.ZipFile(newer, "w") as archive:
        archive.writestr("model.json", json.dumps({"format_version": 99}))
    future = dq_core.RowModel.from_bytes(model().to_bytes())
    vars(future)["_bytes"] = newer.getvalue()
    stores.registry.save("orders", future)
    with pytest.raises(ModelFormatError, match=r"(?i)version 1.*99.*upgrade"):
        stores.registry.load("orders")


def test_a_lost_table_is_rebuilt_from_mlflow(stores):
    stores.registry.save("orders", model())
    shutil.rmtree(stores.registry_table)
    client(stores).set_model_version_tag("orders", "1", "owner", "sales")
    stores.registry.sync()
    assert stores.registry.champion("orders").tags == {"owner": "sales"}
    assert in_table(stores, "orders") == [(1, True)]
