import json
import runpy
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import dagster as dg
import pytest
from dagster._core.test_utils import instance_for_test

import dq_assets
from tests.assets.project import DAYS, day, orders, table_asset


@pytest.fixture
def instance():
    with instance_for_test() as instance:  # SQLite keeps each run's events apart, with ids of their own
        yield instance


@pytest.fixture
def shop(project):
    """Days 2 and 3 fail."""
    shop = project(table_asset({day(2): orders(rows=60), day(3): orders(rows=6000)}, partitions_def=DAYS))
    for number in (1, 2, 3):
        shop.materialize(day(number))
    return shop


def tick(sensor, instance, cursor=None):
    return sensor.evaluate_tick(dg.build_sensor_context(instance=instance, cursor=cursor)).cursor


def test_each_failure_is_told_once_even_if_telling_fails(shop, instance):
    told, outages = [], [False, True, True]

    def notify(alert):
        if outages and outages.pop(0):
            raise ConnectionError
        told.append((alert.check_name, alert.partition))

    sensor = dq_assets.build_alert_sensor(notify)
    cursor = tick(sensor, instance)
    with pytest.raises(ConnectionError):
        tick(sensor, instance, cursor)
    cursor = tick(sensor, instance, tick(sensor, instance, cursor))
    assert told == [("size", day(2)), ("size", day(3))]

    shop.materialize(day(2))
    tick(sensor, instance, cursor)
    tick(dq_assets.build_alert_sensor(notify, monitors=["refunds"]), instance)
    assert told[2:] == [("size", day(2))]


def test_the_chat_example_posts(shop, instance, monkeypatch):
    posts = []

    class Chat(BaseHTTPRequestHandler):
        def do_POST(self):
            posts.append(json.loads(self.rfile.read(int(self.headers["Content-Length"])))["text"])
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Chat) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("CHAT_WEBHOOK_URL", f"http://127.0.0.1:{server.server_port}")
        example = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "chat_alerts.py"))
        tick(example["defs"].sensors[0], instance)
        server.shutdown()

    assert len(posts) == 2
    assert posts[0].startswith(f"size failed on orders [{day(2)}]: Size")
