"""Spark assets. They run in a process of their own, which shows whether a JVM was started."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import dagster as dg
import pandas as pd

from tests.assets.project import DAYS, Project, day, needs, orders, succeeded, table_asset, values_of

SETTINGS = {
    "spark.master": "local[2]",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.host": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.sql.shuffle.partitions": "2",
    "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
}


def test_spark_assets_start_a_jvm_only_to_read_rows(tmp_path):
    needs("Java 17 or later", shutil.which("java"))
    root = str(Path(__file__).parents[2])
    environment = {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable, "PYTHONPATH": root}
    done = subprocess.run(
        [sys.executable, "-m", __name__],
        cwd=tmp_path,
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr[-5000:]


def scenario():
    from dagster_pyspark import LazyPySparkResource, PySparkResource
    from pyspark import SparkContext
    from pyspark.sql import DataFrame

    class Parquet(dg.ConfigurableIOManager):
        pyspark: dg.ResourceDependency[LazyPySparkResource]

        def handle_output(self, context, obj):
            obj.write.mode("overwrite").parquet(context.asset_key.path[-1])

        def load_input(self, context):
            return self.pyspark.spark_session.read.parquet(context.asset_key.path[-1])

    @dg.asset(partitions_def=DAYS, name="orders")
    def daily(context) -> None:
        key = context.partition_key
        orders(key, 1200, wrong_unit=key == day(3)).to_parquet(f"{key}.parquet")

    def load(partition_key, pyspark):
        return pyspark.spark_session.read.parquet(f"{partition_key}.parquet")

    arrivals = [orders(1, 3000)]

    @dg.asset
    def events(pyspark: LazyPySparkResource) -> DataFrame:
        return pyspark.spark_session.createDataFrame(
            pd.concat(arrivals, ignore_index=True).reset_index(names="id")
        )

    instance = dg.DagsterInstance.ephemeral()
    lazy = LazyPySparkResource(spark_config=SETTINGS)
    eager = {"pyspark": PySparkResource(spark_config=SETTINGS)}
    by_loader = Project.watching(daily, instance, resources=eager, loader=load)
    resources = {"pyspark": lazy, "io_manager": Parquet(pyspark=lazy)}
    by_io_manager = Project.watching(events, instance, resources=resources, row_assets=["quarantined"])
    by_io_manager = Project(by_io_manager.defs, instance, "events")

    local = Project.watching(
        table_asset({day(1): orders(rows=1200)}, partitions_def=DAYS), instance, resources=eager
    )
    local.materialize(day(1))
    assert by_loader.cause() == "first model"
    by_loader.review("exclude", partitions=[day(1)])
    assert "0 good rows" in by_io_manager.skip()
    assert SparkContext._gateway is None

    by_loader.materialize(day(1))
    assert by_loader.retrain()["champion"]
    assert [by_loader.materialize(day(number))["row_anomalies"].passed for number in (2, 3)] == [True, False]

    by_io_manager.materialize()
    by_io_manager.retrain()
    arrivals.append(orders(2, 50, wrong_unit=True))
    result = succeeded(by_io_manager.run(["events", "events_quarantined"]))
    (rows,) = (each for each in result.get_asset_check_evaluations() if each.check_name == "row_anomalies")
    assert (rows.passed, values_of(rows)["rows"]) == (False, 50)
    assert (pd.read_parquet("events_quarantined")["id"] >= 3000).sum() == 50


if __name__ == "__main__":
    scenario()
