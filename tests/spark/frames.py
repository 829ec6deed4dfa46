"""Arrow tables as Spark frames, on Spark 3.5 too."""

import atexit
import shutil
import tempfile

import pyarrow.parquet as pq
import pyspark
from pyspark.sql.pandas.types import from_arrow_schema

IS_SPARK_3 = pyspark.__version__.startswith("3.")


def to_spark(spark, table):
    schema = from_arrow_schema(table.schema, prefer_timestamp_ntz=True)
    if not IS_SPARK_3:
        return spark.createDataFrame(table, schema)
    atexit.register(shutil.rmtree, folder := tempfile.mkdtemp())
    pq.write_table(table, f"{folder}/rows.parquet")
    return spark.read.schema(schema).parquet(folder)
