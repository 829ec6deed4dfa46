"""Spark sessions. Starting a JVM is slow, so these tests share one worker and one session."""

import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import dq_core
from tests.spark.frames import to_spark

os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)

# Short jobs finish before the optimising compiler pays off.
QUICK_JVM = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
SETTINGS = {
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.host": "127.0.0.1",
    "spark.sql.ansi.enabled": "true",
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.shuffle.partitions": "2",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.driver.extraJavaOptions": QUICK_JVM,
}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if Path(__file__).parent in item.path.parents:
            item.add_marker(pytest.mark.xdist_group("spark"))


@pytest.fixture(scope="session", autouse=True)
def java():
    home = os.environ.get("JAVA_HOME")
    if not shutil.which("java", path=Path(home, "bin") if home else None):
        stop = pytest.fail if os.environ.get("DQ_REQUIRE_SPARK") == "1" else pytest.skip
        stop("Spark needs Java 17 or later, and there is no java in JAVA_HOME or on the PATH.")


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    """local[2]. test_deployments.py runs tests again with DQ_TEST_SPARK set to connect or cluster."""
    from pyspark.sql import SparkSession

    folder = tmp_path_factory.mktemp("spark")
    builder = SparkSession.builder.config(map=SETTINGS | {"spark.sql.warehouse.dir": str(folder / "tables")})
    mode = os.environ.get("DQ_TEST_SPARK")
    if mode == "connect":
        builder = builder.remote("local[2]").config("spark.connect.grpc.binding.address", "127.0.0.1")
    elif mode == "cluster":
        builder = builder.master("local-cluster[2,1,1024]").config(map=read_only_executors(folder))
    else:
        builder = builder.master("local[2]")
    session = builder.getOrCreate()
    yield session
    session.stop()


def read_only_executors(folder):
    """Files where cache folders would go stop even root, whom permissions do not."""
    install, home = folder / "install", folder / "home"
    source = Path(dq_core.__file__).parent
    shutil.copytree(source, install / "dq_core", ignore=shutil.ignore_patterns("__pycache__"))
    (install / "dq_core/trees/__pycache__").touch()
    home.touch()
    environment = {"PYTHONPATH": install, "HOME": home, "XDG_CACHE_HOME": home, "NUMBA_CACHE_DIR": home}
    settings = {f"spark.executorEnv.{name}": str(value) for name, value in environment.items()}
    return settings | {"spark.executor.extraJavaOptions": QUICK_JVM}


@pytest.fixture(scope="session")
def orders():
    """Good rows, but for a total 100 times too large in every 500th."""
    rng, rows = np.random.default_rng(0), 4_000
    quantity = rng.integers(1, 50, rows)
    placed = pd.Timestamp("2024-03-01") + pd.to_timedelta(rng.integers(0, 60, rows), "D")
    placed += pd.to_timedelta(rng.integers(9 * 60, 17 * 60, rows), "min")
    return pd.DataFrame(
        {
            "order_id": np.arange(rows),
            "region": rng.choice(["north", "south", None], rows, p=[0.6, 0.35, 0.05]),
            "placed": placed.tz_localize("Europe/Berlin").as_unit("us"),
            "quantity": quantity,
            "total.eur": quantity * rng.normal(10, 0.3, rows) * np.where(np.arange(rows) % 500, 1, 100),
        }
    )


@pytest.fixture(scope="session")
def model(orders):
    return dq_core.train(orders[orders.order_id % 500 > 0], segment_by=["region"], trees=10)


@pytest.fixture(scope="session")
def spark_orders(spark, orders):
    return to_spark(spark, pa.table(orders)).repartition(3).localCheckpoint()
