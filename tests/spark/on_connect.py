"""Needs Spark Connect, so only test_deployments.py runs it."""

import pytest
from pyspark.errors import StreamingQueryException

import dq_core


def test_a_history_that_would_stay_on_the_server_is_refused(spark, tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/rows.txt").write_text("a row")
    stream, checks = spark.readStream.text(str(tmp_path / "in")), [dq_core.MetricCheck(dq_core.Size())]
    with pytest.raises(dq_core.ConfigError, match="would stay on the server"):
        dq_core.verify_stream(stream, checks, repository=dq_core.InMemoryRepository())

    writer = dq_core.verify_stream(stream, checks, repository=dq_core.DeltaRepository(tmp_path / "history"))
    (tmp_path / "history").rmdir()  # as on a server with a disk of its own
    writer = writer.option("checkpointLocation", str(tmp_path / "state")).trigger(availableNow=True)
    with pytest.raises(StreamingQueryException, match="cannot see the folder"):
        writer.start().awaitTermination()
    assert not (tmp_path / "history").exists()
