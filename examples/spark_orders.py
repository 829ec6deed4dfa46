"""A partitioned Spark asset under a monitor. It needs the ``spark`` extra and Java 17.

``python examples/spark_orders.py`` writes four days to ./warehouse, the last with totals in cents,
and prints each verdict. ``dagster dev -f examples/spark_orders.py`` opens it in the UI.
"""

import os
import sys
from datetime import date
from pathlib import Path

import dagster as dg
from dagster_pyspark import LazyPySparkResource
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

import dq_assets

os.environ.setdefault("PYSPARK_PYTHON", sys.executable)  # Workers need a Python that has dagster-dq.

DAYS = dg.DailyPartitionsDefinition("2024-01-01", end_date="2024-02-01")
DAY_IN_CENTS = "2024-01-04"


class ParquetIOManager(dg.ConfigurableIOManager):
    """Dagster's default IO manager cannot store a Spark frame."""

    pyspark: dg.ResourceDependency[LazyPySparkResource]

    def handle_output(self, context: dg.OutputContext, frame: DataFrame) -> None:
        frame.write.mode("overwrite").parquet(self._folder(context))

    def load_input(self, context: dg.InputContext) -> DataFrame:
        return self.pyspark.spark_session.read.parquet(self._folder(context))

    def _folder(self, context: dg.InputContext | dg.OutputContext) -> str:
        return str(Path("warehouse", *context.get_asset_identifier()).absolute())


@dg.asset(partitions_def=DAYS)
def orders(context: dg.AssetExecutionContext, pyspark: LazyPySparkResource) -> DataFrame:
    seed = 10 * date.fromisoformat(context.partition_key).toordinal()
    unit = 100 if context.partition_key == DAY_IN_CENTS else 1
    rows = pyspark.spark_session.range(0, 5_000, numPartitions=2).select(
        F.when(F.rand(seed) < 0.7, "web").otherwise("shop").alias("channel"),
        F.round(5 + 45 * F.rand(seed + 2), 2).alias("price"),
        F.ceil(30 * F.rand(seed + 4)).alias("quantity"),
    )
    return rows.withColumn("total", F.round(F.col("price") * F.col("quantity") * unit, 2))


# The lazy resource starts a JVM only in steps that read or write rows.
pyspark = LazyPySparkResource(
    spark_config={
        "spark.master": "local[2]",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.host": "127.0.0.1",
        "spark.ui.enabled": "false",
    }
)
defs = dg.Definitions.merge(
    dg.Definitions(
        assets=[orders], resources={"pyspark": pyspark, "io_manager": ParquetIOManager(pyspark=pyspark)}
    ),
    dq_assets.build_monitor(orders),
)


def main() -> None:
    instance, job = dg.DagsterInstance.ephemeral(), defs.resolve_implicit_global_asset_job_def()
    quiet = {"loggers": {"console": {"config": {"log_level": "ERROR"}}}}

    def materialize(asset: str, day: str | None = None) -> None:
        selected = job.get_subset(asset_selection={dg.AssetKey(asset)})
        result = selected.execute_in_process(quiet, instance=instance, partition_key=day)
        for check in result.get_asset_check_evaluations():
            print(day, check.check_name, "passed:" if check.passed else "FAILED:", end=" ")
            print(check.description.splitlines()[0])

    materialize("orders", "2024-01-01")
    materialize("orders", "2024-01-02")
    materialize("orders_model")  # Under a daemon, the sensor launches this.
    materialize("orders", "2024-01-03")
    materialize("orders", DAY_IN_CENTS)


if __name__ == "__main__":
    main()
