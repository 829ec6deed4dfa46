"""A local Spark session with the flights, repeated, in Parquet. Spark is timed by the wall clock."""

import os
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import DataFrame, SparkSession

from benchmarks.figures import seconds

ROWS = 5_000_000
CORES = 2
FILES = 4

wall_seconds = partial(seconds, clock=time.perf_counter)


@contextmanager
def on_spark(table: pa.Table, rows: int) -> Iterator[DataFrame]:
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    settings = {
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.log.level": "ERROR",
    }
    builder = SparkSession.builder.master(f"local[{CORES}]").config(map=settings)
    with tempfile.TemporaryDirectory() as folder, builder.getOrCreate() as session:
        for number, positions in enumerate(np.array_split(np.arange(rows) % len(table), FILES)):
            pq.write_table(table.take(positions), f"{folder}/{number}.parquet", coerce_timestamps="us")
        yield session.read.parquet(folder)


def drain(frame: DataFrame) -> None:
    """Compute every cell, and keep none."""
    frame.write.format("noop").mode("overwrite").save()
