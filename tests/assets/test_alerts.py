import json
import runpy
import shutil
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import dagster as dg
import pytest
from dagster._core.test_utils import instance_for_test
from dagster_slack import SlackResource
from slack_sdk import WebClient

import dq_assets
import dq_core
from dq_assets.alerts import runs, tick
from tests.assets.project import DAYS, day, orders, table_asset

LIMIT = dq_core.MetricCheck(dq_core.Size(), dq_core.SimpleThresholdStrategy(lower_bound=100), name="size")
SHORT = {day(2): orders(rows=60), day(3): orders(rows=50)}


@pytest.fixture
def instance():
    with instance_for_test() as instance:  # SQLite keeps each run's events apart, with ids of their own
        yield instance


@pytest.fixture
def shop(project):
    """Days 2 and 3 are short."""
    asset = table_asset(SHORT, partitions_def=DAYS, owners=["team:shop"])
    return lambda **options: project(asset, **{"metrics": [LIMIT], "row_check": False, **options})


class Sensor:
    def __init__(self, instance, notify=None, **options):
        self.told, self.instance, self.cursor = [], instance, None
        self.definition = dq_assets.build_alert_sensor(
            notify or self.told.append, **{"on_resolved": self.told.append, **options}
        )

    def tick(self):
        context = dg.build_sensor_context(instance=self.instance, cursor=self.cursor)
        self.cursor = self.definition.evaluate_tick(context).cursor
        return [alert.event for alert in self.told]


def test_an_incident_is_told_once_and_so_is_its_end(shop, instance, tmp_path):
    shop, sensor = (
        shop(resource={"home": str(tmp_path / "elsewhere")}),
        Sensor(instance, dagster_url="http://ui/"),
    )
    told = []
    for number in (1, 2, 3, 3, 4, 5):
        shop.materialize(day(number))
        told.append(len(sensor.tick()))

    assert told == [0, 1, 1, 1, 2, 2]
    opened, resolved = sensor.told
    assert (opened.asset_key, opened.partition, opened.owners) == (shop.key, day(2), ("team:shop",))
    assert opened.link == "http://ui/assets/orders?view=checks&checkDetail=size"
    assert (resolved.event, resolved.incident.id) == ("resolved", opened.incident.id)
    assert Sensor(instance, monitors=["refunds"]).tick() == []


def test_a_delivery_that_fails_is_tried_again(shop, instance):
    shop, told, outages = shop(), [], [True, True]

    def notify(alert):
        if outages and outages.pop():
            raise ConnectionError
        told.append(alert.partition)

    shop.materialize(day(2))
    sensor = Sensor(instance, notify)
    for _ in range(2):
        with pytest.raises(ConnectionError):
            sensor.tick()
    shop.materialize(day(4))
    assert (sensor.tick(), sensor.tick(), told) == (["resolved"], ["resolved"], [day(2)])


def test_warnings_and_backfills_are_quiet_unless_asked_for(shop, instance):
    shop(severity="warn").materialize(day(2))
    shop(name="past").materialize(day(3), tags={"dagster/backfill": "abc"})

    for options, monitors in (({}, []), ({"warnings": True}, ["orders"]), ({"backfills": True}, ["past"])):
        sensor = Sensor(instance, **options)
        sensor.tick()
        assert [alert.monitor for alert in sensor.told] == monitors


def test_it_is_told_again_when_a_warning_becomes_an_error(shop, instance):
    sensor = Sensor(instance, warnings=True)
    shop(severity="warn").materialize(day(2))
    sensor.tick()
    shop().materialize(day(3))
    assert sensor.tick() == sensor.tick() == ["opened", "worse"]


def test_a_lost_store_is_one_alert(shop, instance, dq_home):
    shop, sensor = shop(), Sensor(instance)
    shop.materialize(day(1))
    shutil.rmtree(dq_home)
    for number in (4, 5):
        shop.run([shop.key], partition=day(number))
        sensor.tick()
    assert ["lost its past" in alert.summary for alert in sensor.told] == [True]


def test_a_run_that_ends_between_the_queries_is_not_passed_over(shop, instance, monkeypatch, tmp_path):
    shop, sensor = shop(resource={"home": str(tmp_path / "elsewhere")}), Sensor(instance)
    fetch = instance.fetch_run_status_changes

    def racing(which, **arguments):
        found = fetch(which, **arguments)
        monkeypatch.setattr(instance, "fetch_run_status_changes", fetch)
        shop.materialize(day(2))  # succeeds, after the successes were read
        shop.run(checks=["size"], partition=day(9))  # fails later, and is read in this tick
        return found

    monkeypatch.setattr(instance, "fetch_run_status_changes", racing)
    sensor.tick()
    sensor.tick()
    assert day(2) in [alert.partition for alert in sensor.told]
    assert len(json.loads(sensor.cursor)["endings"]) == 2


def test_a_tick_stops_in_time_and_keeps_its_place(shop, instance, monkeypatch):
    shop, read, clock = shop(), [], iter(range(0, 10**6, 20))
    for number in (1, 4, 5, 2):
        shop.materialize(day(number), tags={})
    results = runs.monitors_results
    monkeypatch.setattr(runs, "monitors_results", lambda *given: read.append(given[1]) or results(*given))
    monkeypatch.setattr(tick, "monotonic", lambda: next(clock))

    sensor = Sensor(instance, backfills=True)
    sensor.tick()
    assert len(read) == 1
    for _ in range(3):
        sensor.tick()
    assert len(read) == len(set(read)) == 4
    monkeypatch.setattr(tick, "monotonic", lambda: 0)
    assert sensor.tick()[0] == "opened"


@contextmanager
def listening(status=200):
    """A chat service on loopback: its address, and the bodies that it was sent."""
    posts = []

    class Chat(BaseHTTPRequestHandler):
        def do_POST(self):
            posts.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(status)
            self.end_headers()
            self.wfile.write(b'{"ok": true}')

    with HTTPServer(("127.0.0.1", 0), Chat) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/secret/", posts
        server.shutdown()


def test_the_chat_example_posts(shop, instance, monkeypatch):
    shop().materialize(day(2))
    with listening() as (url, posts):
        monkeypatch.setenv("CHAT_WEBHOOK_URL", url)
        example = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "chat_alerts.py"))
        example["defs"].sensors[0].evaluate_tick(dg.build_sensor_context(instance=instance))

    assert [(post["table"], post["owners"]) for post in posts] == [("orders", ["team:shop"])]
    assert posts[0]["text"].startswith(f"size failed on orders [{day(2)}]: ")


HOSTILE = dq_assets.Alert(
    "orders", dg.AssetKey("orders"), "size", None, dg.AssetCheckSeverity.ERROR, "<!channel> @here *x*", "run"
)


def test_slack_gets_users_text_as_plain_text(monkeypatch):
    with listening() as (url, posts):
        monkeypatch.setenv("SLACK_TOKEN", "token")
        monkeypatch.setattr(SlackResource, "get_client", lambda self: WebClient(self.token, base_url=url))
        dq_assets.slack_notifier(SlackResource(token=dg.EnvVar("SLACK_TOKEN")), lambda _: "#data")(HOSTILE)

    (post,) = posts
    assert (post["channel"], post["mrkdwn"]) == ("#data", False)
    assert "<" not in post["text"] and "@here" not in post["text"]
    assert post["blocks"][1]["text"] == {"type": "plain_text", "text": HOSTILE.summary, "emoji": False}


def test_a_webhook_that_refuses_raises_without_its_address():
    with listening(500) as (url, _), pytest.raises(dq_core.DQError, match="status 500") as raised:
        dq_assets.webhook_notifier(url)(HOSTILE)
    assert "secret" not in str(raised.value)
