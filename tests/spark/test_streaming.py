"""These run on Spark Connect too."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyspark.errors import AnalysisException, StreamingQueryException

import dq_core
from dq_core import DataError, HasNoRowAnomalies


@pytest.fixture
def deliver(tmp_path, orders):
    (tmp_path / "in").mkdir()
    return lambda first, end: pq.write_table(pa.table(orders[first:end]), tmp_path / f"in/{first}.parquet")


@pytest.fixture
def stream(spark, spark_orders, deliver, tmp_path):
    return spark.readStream.schema(spark_orders.schema).parquet(str(tmp_path / "in"))


def run(writer, checkpoint):
    writer.option("checkpointLocation", str(checkpoint)).trigger(availableNow=True).start().awaitTermination()


def test_a_stream_is_scored_and_resumes_from_its_checkpoint(model, orders, stream, deliver, tmp_path):
    checked = dq_core.apply_checks(model.score(stream), [HasNoRowAnomalies("m", model=model)])
    for first in (0, 600):
        deliver(first, first + 600)
        run(checked.writeStream.format("parquet").option("path", str(tmp_path / "out")), tmp_path / "state")
    written, local = pq.read_table(tmp_path / "out").sort_by("order_id"), model.score(pa.table(orders[:1200]))
    assert written["dq_score"].to_pylist() == local["dq_score"].to_pylist()
    assert written["_errors"].is_valid().to_pylist() == local["dq_is_anomaly"].to_pylist()


def test_a_replayed_micro_batch_replaces_its_own_metrics(stream, deliver, tmp_path):
    repository = dq_core.DeltaRepository(str(tmp_path / "metrics"))
    check = dq_core.MetricCheck(dq_core.Size(), dq_core.RelativeRateOfChangeStrategy(max_rate_increase=2.0))
    log, crashed = tmp_path / "log", tmp_path / "crashed"

    def on_result(batch, number, result):
        with log.open("a") as lines:
            print(number, len(batch.columns), result.passed, file=lines)
        if number == 1 and not crashed.exists():
            crashed.touch()
            raise RuntimeError("after the metrics were stored")

    def verify(checkpoint):
        writer = dq_core.verify_stream(stream, [check], repository=repository, on_result=on_result)
        run(writer, tmp_path / checkpoint)

    deliver(0, 2)
    verify("state")
    deliver(2, 7)
    with pytest.raises(StreamingQueryException, match="after the metrics were stored"):
        verify("state")
    verify("state")
    verify("new state")
    assert log.read_text().splitlines() == ["0 5 True", "1 5 False", "1 5 False", "0 5 True"]
    assert repository.load()["value"].tolist() == [2, 5, 7]


def test_a_stream_is_verified_where_caching_is_forbidden_but_not_on_connect(
    stream, deliver, tmp_path, monkeypatch
):
    def refuse(*_):
        raise AnalysisException("[NOT_SUPPORTED_WITH_SERVERLESS] PERSIST TABLE is not supported")

    for method in ("persist", "unpersist"):
        monkeypatch.setattr(type(stream), method, refuse)
    repository = dq_core.InMemoryRepository()
    deliver(0, 3)
    run(
        dq_core.verify_stream(stream, [dq_core.MetricCheck(dq_core.Size())], repository=repository),
        tmp_path / "state",
    )
    assert repository.load()["value"].tolist() == [3]


def test_what_needs_all_rows_refuses_a_stream(model, stream, spark_orders):
    for action in (dq_core.train, model.check, model.drift):
        with pytest.raises(DataError, match="a stream has no end"):
            action(stream)
    with pytest.warns(dq_core.DriftWarning, match="not measured on a stream"):
        dq_core.apply_checks(stream, [HasNoRowAnomalies("m", model=model, drift_threshold=3)])
    with pytest.raises(DataError, match="call verify"):
        dq_core.verify_stream(spark_orders, [], repository=None)
