"""``examples/dbt_shop``, run by dbt for a week, on a clock that the test sets."""

import os
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path
from types import SimpleNamespace

import dagster as dg
import pytest
import time_machine
from dagster._core.test_utils import environ, instance_for_test

import dq_assets
from dq_assets.demo import example, shop
from tests.assets.project import QUIET, Project, succeeded

pytestmark = pytest.mark.xdist_group("dbt")

FIRST_RUN = datetime(2026, 3, 6, 5, tzinfo=UTC)  # a Friday, so that the monitors see loads on a weekend
MODELS = {*(f"stg_{name}" for name in shop.TABLES), "orders", "deliveries", "daily_revenue"}


class Platform:
    """Each step returns the checks that are red after it, and the alerts that it brought."""

    def __init__(self, folder, instance, clock):
        self.folder, self.instance, self.clock = folder, instance, clock
        self.project = Project(example.install(folder), instance, prefix="dq")
        self.day, self.alerts, self.cursors = 0, [], {}
        self.alert_sensor = dq_assets.build_alert_sensor(self.alerts.append, on_resolved=self.alerts.append)
        for _ in range(2):  # so that each run brings yesterday's rows
            shop.load_next_day(folder / "shop.duckdb")

    def load(self, faults=()):
        self.clock.move_to(FIRST_RUN + timedelta(days=self.day))
        self.day += 1
        config = QUIET | {"ops": {"raw": {"config": {"faults": list(faults)}}}}
        succeeded(self.project.defs.resolve_job_def("load").execute_in_process(config, self.instance))
        return self.wait(timedelta(minutes=5))

    def wait(self, time):
        self.clock.shift(time)
        self.tick(self.project.defs.resolve_sensor_def("dq_retraining"))
        self.tick(self.alert_sensor)
        alerts, self.alerts[:] = list(self.alerts), []
        return SimpleNamespace(red=self.red(), alerts=alerts)

    def tick(self, sensor):
        defs = self.project.defs
        resources = {key: defs.resources[key] for key in sensor.required_resource_keys}
        cursor = self.cursors.get(sensor.name)
        with dg.build_sensor_context(self.instance, cursor, definitions=defs, resources=resources) as context:
            self.cursors[sensor.name] = sensor.evaluate_tick(context).cursor

    def red(self):
        keys = [key for checks in self.project.defs.asset_checks for key in checks.check_keys]
        latest = self.instance.event_log_storage.get_latest_asset_check_execution_by_key(keys)
        assert latest.keys() == set(keys)
        return {
            (key.asset_key.to_user_string(), key.name): record.evaluation.metadata["summary"].value
            for key, record in latest.items()
            if not record.evaluation.passed
        }

    def edit(self, model, old, new):
        path = self.folder / "models" / "staging" / f"{model}.sql"
        path.write_text(path.read_text().replace(old, new))


@pytest.fixture(scope="module")
def week(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dbt")
    environment = {
        "DQ_HOME": str(folder / "dq"),
        "DQ_MLFLOW_URI": "none",
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    }
    with (
        environ(environment),
        instance_for_test() as instance,
        time_machine.travel(FIRST_RUN) as clock,
    ):
        platform = Platform(folder / "shop", instance, clock)
        week = SimpleNamespace(defs=platform.project.defs, stores=platform.project.stores)
        week.first = platform.load()
        succeeded(platform.project.run([f"{name}_model" for name in MODELS]))
        week.clean = platform.load()
        platform.edit("stg_payments", "amount_cents / 100", "amount_cents / 1")
        week.staging_fault = [platform.load() for _ in range(3)]
        platform.edit("stg_payments", "amount_cents / 1", "amount_cents / 100")
        week.repaired = platform.load()
        week.not_yet_late = platform.wait(timedelta(hours=23))
        week.late = platform.wait(timedelta(hours=20))
        platform.day += 1
        shop.load_next_day(folder / "shop" / "shop.duckdb")
        week.faulty = platform.load(shop.FAULTS)
    return week


def test_one_call_watches_every_model_with_one_sensor_and_one_job(week):
    watched = {key.asset_key.to_user_string() for each in week.defs.asset_checks for key in each.check_keys}

    assert watched == MODELS
    assert {each.name for each in week.defs.sensors} == {"dq_retraining", "dq_alerts"}
    assert {each.name for each in week.defs.jobs} == {"dq_review", "load"}
    assert week.stores.registry.champion("stg_orders")


def test_clean_days_pass(week):
    for day in (week.first, week.clean, week.not_yet_late):
        assert (day.red, day.alerts) == ({}, [])


def test_a_staging_fault_left_for_three_days_is_one_alert_and_one_resolution(week):
    (opened,), *later = (day.alerts for day in week.staging_fault)

    assert all("amount" in day.red["stg_payments", "metrics"] for day in week.staging_fault)
    assert (opened.asset_key.path, later) == (["stg_payments"], [[], []])
    assert {key.path[0] for key in opened.affected} == {"orders", "daily_revenue"}
    assert week.repaired.red == {}
    assert [(each.event, each.incident.id) for each in week.repaired.alerts] == [
        ("resolved", opened.incident.id)
    ]


def test_a_missing_load_turns_freshness_red_with_no_run(week):
    assert week.late.red.keys() == {(name, "freshness") for name in MODELS}
    assert [each.event for each in week.late.alerts] == ["opened"]
    assert not any(check == "freshness" for _, check in week.faulty.red)


@pytest.mark.parametrize(
    ("fault", "check", "named"),
    [
        ("partial_load", "metrics", "paid_at"),
        ("duplicate_keys", "keys", "customer_id"),
        ("orphaned_keys", "references", "product_id"),
        ("unit_change", "metrics", "weight_kg"),
        ("retyped_column", "schema", "postage"),
    ],
)
def test_a_fault_is_caught_in_its_staging_model(week, fault, check, named):
    model = f"stg_{shop.FAULTS[fault].table}"

    assert named in week.faulty.red[model, check]
    assert model in {each.asset_key.path[0] for each in week.faulty.alerts if each.event == "opened"}
