"""Needs real executors, so only test_deployments.py runs it."""

import os
import signal

import pyarrow as pa
import pyarrow.parquet as pq

COLUMNS = ["order_id", "dq_score", "dq_reason"]


def test_no_row_is_lost_or_doubled_when_an_executor_dies(spark, model, orders, tmp_path):
    def kill_own_executor_once(batches):
        from pyspark import TaskContext

        import dq_core

        assert "/install/" in dq_core.__file__, "the executors must run the read-only copy"
        task = TaskContext.get()
        for number, batch in enumerate(batches):
            if (task.partitionId(), task.attemptNumber(), number) == (2, 0, 3):
                (tmp_path / "killed").touch()
                os.kill(int(batch["executor"][0].as_py()), signal.SIGKILL)
                os._exit(1)
            yield batch

    spark.conf.set("spark.sql.execution.arrow.maxRecordsPerBatch", "200")
    (tmp_path / "in").mkdir()
    for first in range(0, len(orders), 1000):
        pq.write_table(pa.table(orders[first : first + 1000]), tmp_path / f"in/{first}.parquet")
    spark.conf.set("spark.sql.files.minPartitionNum", "4")
    scored = model.score(spark.read.parquet(str(tmp_path / "in")))
    scored = scored.selectExpr(*COLUMNS, "reflect('java.lang.ProcessHandle', 'current') AS executor")
    scored.mapInArrow(kill_own_executor_once, scored.schema).write.parquet(str(tmp_path / "out"))

    assert (tmp_path / "killed").exists()
    executors = spark.sparkContext._jsc.sc().statusStore().executorList(False)
    assert sum(not executors.apply(index).isActive() for index in range(executors.size())) == 1
    written, local = pq.read_table(tmp_path / "out").sort_by("order_id"), model.score(pa.table(orders))
    assert written.select(COLUMNS).to_pylist() == local.select(COLUMNS).to_pylist()
