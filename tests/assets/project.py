"""A user's Dagster project, driven as the UI and the daemon would drive it."""

import os
import zlib
from contextlib import closing, contextmanager
from uuid import uuid4

import dagster as dg
import numpy as np
import pandas as pd
import psycopg2
import pytest
from dagster._core.test_utils import instance_for_test

import dq_assets
import dq_core
from dq_assets import internals

DAYS = dg.DailyPartitionsDefinition("2024-01-01", end_date="2025-01-01")
QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}
SMALL_MODEL = {"trees": 20, "ensemble_size": 1}
SIZE = dq_core.MetricCheck(
    dq_core.Size(),
    dq_core.RelativeRateOfChangeStrategy(max_rate_decrease=0.4, max_rate_increase=1.5),
    name="size",
)


def day(number):
    return DAYS.get_partition_keys()[number - 1]


def orders(seed="", rows=600, wrong_unit=False):
    """Orders whose total is their price times their quantity, or is in cents."""
    random = np.random.default_rng(zlib.crc32(str(seed).encode()))
    price, quantity = random.uniform(5, 50, rows).round(2), random.uniform(1, 9, rows).round(1)
    return pd.DataFrame(
        {
            "shop": random.choice(["north", "south", "west"], rows),
            "price": price,
            "quantity": quantity,
            "total": (price * quantity * (100 if wrong_unit else 1)).round(2),
        }
    )


def table_asset(tables, name="orders", **arguments):
    """An asset that gives what ``tables`` holds for its partition at the time, or else ordinary orders."""

    @dg.asset(name=name, **arguments)
    def asset(context) -> pd.DataFrame:
        key = context.partition_key if context.has_partition_key else None
        return tables[key] if key in tables else orders(key)

    return asset


def needs(what, present):
    if not present:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"This test needs {what}.")


@contextmanager
def postgres_instance():
    """Dagster's storage in a new database."""
    url, name = os.environ.get("DQ_TEST_POSTGRES_URL"), f"dagster_{uuid4().hex}"
    needs("a Postgres server's URL in DQ_TEST_POSTGRES_URL", url)
    with closing(psycopg2.connect(url)) as connection:
        connection.autocommit = True
        connection.cursor().execute(f"CREATE DATABASE {name}")
    # With the driver that dagster-postgres installs.
    url = f"{url.rpartition('/')[0]}/{name}".replace("postgresql://", "postgresql+psycopg2://")
    with instance_for_test({"storage": {"postgres": {"postgres_url": url}}}) as instance:
        yield instance


class Project:
    def __init__(self, defs, instance, name="orders", prefix=None):
        self.prefix = prefix or name
        self.defs, self.instance, self.name = defs, instance, name
        self.key = dg.AssetKey(name.split("__"))
        self.stores = dq_core.Stores()

    @classmethod
    def watching(cls, asset, instance, *, beside=(), resources=None, **options):
        own = dg.Definitions(assets=[asset, *beside], resources=resources)
        monitor = dq_assets.build_monitor(asset, **{"metrics": [SIZE], **SMALL_MODEL, **options})
        return cls(dg.Definitions.merge(own, monitor), instance)

    def run(self, assets=(), checks=None, partition=None, through=None, tags=None, config=None):
        job = self.defs.resolve_implicit_global_asset_job_def().get_subset(
            asset_selection={dg.AssetKey.from_coercible(asset) for asset in assets},
            asset_check_selection=checks and {dg.AssetCheckKey(self.key, name) for name in checks},
        )
        where = internals.partition_tags(partition, through or partition) if partition else {}
        return job.execute_in_process(
            QUIET | (config or {}), instance=self.instance, tags=where | (tags or {}), raise_on_error=False
        )

    def materialize(self, partition=None, **arguments):
        """The results of the asset's checks, by name."""
        return results_of(self.run([self.key], partition=partition, **arguments))

    def train(self, tags=None):
        """The model's materialization metadata."""
        result = succeeded(self.run([f"{self.name}_model"], tags=tags))
        return next(map(values_of, materializations_of(result)), None)

    def tick(self):
        sensor = self.defs.resolve_sensor_def(f"{self.prefix}_retraining")
        resources = {key: self.defs.resources[key] for key in sensor.required_resource_keys}
        context = dg.build_sensor_context(instance=self.instance, definitions=self.defs, resources=resources)
        return sensor.evaluate_tick(context)

    def cause(self):
        """Why the sensor asks for a training now."""
        tick = self.tick()
        assert tick.run_requests, tick.skip_message
        return tick.run_requests[0].tags["dq/cause"]

    def skip(self):
        """Why it does not."""
        tick = self.tick()
        assert not tick.run_requests
        return tick.skip_message

    def retrain(self):
        """Launch what the sensor asks for."""
        tick = self.tick()
        assert tick.run_requests, tick.skip_message
        return self.train(tags=dict(tick.run_requests[0].tags))

    def review(self, action, **config):
        ops = {"ops": {f"{self.prefix}_decision": {"config": {"action": action, **config}}}}
        job = self.defs.resolve_job_def(f"{self.prefix}_review")
        return job.execute_in_process(QUIET | ops, instance=self.instance)

    def badge(self, check):
        """Whether each partition's newest result passed, as Dagster has stored it."""
        key = dg.AssetCheckKey(self.key, check)
        history = self.instance.event_log_storage.get_asset_check_execution_history(key, limit=1000)
        done = [record for record in history if record.status.value != "PLANNED"]
        return {record.partition: record.evaluation.passed for record in reversed(done)}


def failure_of(result):
    return "\n".join(event.step_failure_data.error.to_string() for event in result.get_step_failure_events())


def succeeded(result):
    if not result.success:
        pytest.fail(failure_of(result))
    return result


def results_of(result):
    return {each.check_name: each for each in succeeded(result).get_asset_check_evaluations()}


def materializations_of(result):
    return [event.materialization for event in result.get_asset_materialization_events()]


def values_of(event):
    return {name: value.value for name, value in event.metadata.items()}
