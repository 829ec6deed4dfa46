"""Rows and rules on Spark give the local answers. These run on Spark Connect too."""

import os
from dataclasses import replace

import pandas as pd
import pyarrow as pa
import pytest
from pyspark.sql import functions as F

import dq_core
from dq_core import ConfigError, DataError, HasNoRowAnomalies, IsInList, IsInRange, SqlExpression
from dq_core.engines import wrap
from tests.spark.frames import IS_SPARK_3, to_spark


def rows_of(table, *columns):
    """By order, without the timestamps, whose zones differ."""
    table = wrap(table).sample(list(dict.fromkeys(["order_id", *columns])), 10**6, seed=0)
    return table.sort_by("order_id").select(list(columns)).to_pylist()


@pytest.fixture
def set_conf(spark):
    before = {}

    def set_for_this_test(key, value):
        before.setdefault(key, spark.conf.get(key))
        spark.conf.set(key, value)

    yield set_for_this_test
    for key, value in before.items():
        spark.conf.set(key, value)


@pytest.mark.parametrize("zone", ["UTC", "America/Los_Angeles", "GMT+8"])
def test_scores_equal_the_local_ones_in_any_time_zone(set_conf, model, orders, spark_orders, zone):
    set_conf("spark.sql.session.timeZone", zone)
    local = model.score(pa.table(orders), confidence_std=True)
    scored = model.score(spark_orders, confidence_std=True)
    assert scored.columns == local.column_names
    added = local.column_names[len(orders.columns) :]
    assert rows_of(scored, *added) == rows_of(local, *added)
    assert {row["dq_column"] for row in rows_of(local, "dq_column")[::500]} == {"total.eur"}


@pytest.mark.parametrize("zone", ["America/Los_Angeles", "GMT+8"])
def test_a_model_of_naive_times_reads_the_sessions_clock(spark, set_conf, orders, zone):
    naive = pa.table(orders.assign(placed=orders.placed.dt.tz_localize(None)))
    model = dq_core.train(naive, trees=10)
    frame = to_spark(spark, naive.drop_columns("placed").append_column("placed", naive["placed"].cast("str")))
    set_conf("spark.sql.session.timeZone", zone)
    frame = frame.withColumn("placed", F.col("placed").cast("timestamp"))
    assert rows_of(model.score(frame), "dq_score") == rows_of(model.score(naive), "dq_score")
    assert dq_core.evaluate(model, frame) == dq_core.evaluate(model, naive)


def test_scoring_is_one_lazy_pass(model, spark_orders, capsys):
    unreadable = spark_orders.withColumn("quantity", F.raise_error("was read").cast("long"))
    rules = [HasNoRowAnomalies("m", model=model), HasNoRowAnomalies("m", model=model, filter="order_id > 1")]
    for frame in (model.score(unreadable), *dq_core.apply_checks_and_split(unreadable, rules)):
        frame.explain()
        plan = capsys.readouterr().out
        assert plan.count("MapInArrow") == 1
        assert "Exchange" not in plan and "Join" not in plan


@pytest.mark.parametrize("large_types", ["false", "true"])
def test_other_columns_pass_through_unchanged(set_conf, model, spark_orders, large_types):
    set_conf("spark.sql.execution.arrow.useLargeVarTypes", large_types)
    others = [
        "array(named_struct('at', placed, 'tags', map('k', array(region, NULL)))) AS `a``b c`",
        "CAST(order_id / 7 AS DECIMAL(30, 9)) AS Quantity",
        "CAST('NaN' AS FLOAT) AS nan",
        "CAST(region AS BINARY) AS bytes",
        "TIMESTAMP_NTZ '0001-01-01 00:00:00.000001' AS early",
        "placed - TIMESTAMP '2024-01-01' AS gap",
        "NULL AS nothing",
        *([] if IS_SPARK_3 else ["parse_json('{\"a\": [1]}') AS document"]),
    ]
    frame = spark_orders.where("order_id < 50").withMetadata("region", {"comment": "kept"})
    frame = frame.selectExpr("*", *others)
    scored = model.score(model.score(frame))
    assert scored.schema.fields[: len(frame.columns)] == frame.schema.fields
    assert len(scored.columns) == len(set(scored.columns))
    texts = [sorted(repr(row[: len(frame.columns)]) for row in each.collect()) for each in (scored, frame)]
    assert texts[0] == texts[1]


def test_rules_give_the_local_results_and_the_split_is_the_input(model, orders, spark):
    table = pa.table(orders).append_column("rate", pa.array([float("nan"), 0.5, 2.0, None] * 1000))
    rules = [
        HasNoRowAnomalies("orders", model=model, row_filter="region = 'north'", enable_confidence_std=True),
        IsInRange("quantity", 2, 48, user_metadata={"team": "sales"}),
        IsInList("region", ["north"], criticality="warn"),
        SqlExpression("rate < 1 OR `total.eur` < 400"),
        SqlExpression("100 / (quantity - 1) > 2.2", filter="quantity > 1"),
    ]
    frame = to_spark(spark, table)
    checked, local = dq_core.apply_checks(frame, rules), dq_core.apply_checks(table, rules)
    assert dict(checked.dtypes)["_dq_info"].startswith("array<struct<anomaly:struct<check_name:string,score:")
    results = ("_errors", "_warnings", "_dq_info")
    assert rows_of(checked, *results) == rows_of(local, *results)
    for part, local_part in zip(dq_core.split(checked), dq_core.split(local), strict=True):
        assert part.columns == local_part.column_names
        assert rows_of(part, "order_id") == rows_of(local_part, "order_id")


def test_check_drift_and_preview_equal_the_local_ones(model, orders, spark_orders):
    verdict = model.check(spark_orders)
    assert verdict == model.check(orders)
    assert verdict.worst_rows[0].column == "total.eur"
    assert model.drift(spark_orders) == model.drift(orders)
    pd.testing.assert_frame_equal(model.preview(spark_orders), model.preview(orders))
    assert model.check(spark_orders.where("order_id < 0")) == model.check(orders[:0])


def test_training_samples_on_the_cluster_and_keeps_a_small_segment(spark):
    frame = spark.range(0, 200_000, numPartitions=2).select(
        F.when(F.col("id") % 1000 == 0, "rare").otherwise("usual").alias("the.tier"),
        F.randn(0).alias("amount"),
    )
    model = dq_core.train(frame, segment_by=["the.tier"], max_rows=2_000, trees=5)
    assert (model.training_rows, model.segments) == (2_000, ("the.tier=rare", "the.tier=usual"))
    again = dq_core.train(frame, segment_by=["the.tier"], max_rows=2_000, trees=5)
    assert again.to_bytes() == model.to_bytes()


def test_a_segment_for_every_row_collects_little(spark):
    assert len(wrap(spark.range(50_000)).sample_groups(["id"], ["id"], 0.1, 100, seed=0)) == 1_000


def test_a_worker_decodes_a_model_once_and_uses_one_thread(model, spark):
    def observe(batch, _):
        import threadpoolctl

        threads = max(pa.cpu_count(), *(pool["num_threads"] for pool in threadpoolctl.threadpool_info()))
        marker = vars(model).setdefault("marker", os.urandom(8))
        return [(os.getpid(), marker, threads)]

    seen = wrap(spark.range(8, numPartitions=8)).summarise(["id"], observe, lambda a, b: a + b)
    workers = {worker for worker, _, _ in seen}
    assert len(seen) == 8 > len(workers) == len(set(seen))
    assert {threads for _, _, threads in seen} == {1}


def test_faults_are_named(model, spark_orders):
    with pytest.raises(DataError, match="'quantity' held numbers"):
        model.check(spark_orders.withColumn("quantity", F.lit("many")))
    with pytest.raises(DataError, match="More than one column"):
        model.score(spark_orders.select("*", "region"))
    with pytest.raises(DataError, match="missing"):
        dq_core.apply_checks(spark_orders, [SqlExpression("missing > 1")])
    with pytest.raises(ConfigError, match="not a condition"):
        dq_core.apply_checks(spark_orders, [SqlExpression("quantity + 1")])
    with pytest.warns(dq_core.DriftWarning, match="region"):
        rule = HasNoRowAnomalies("m", model=model, drift_threshold=3)
        dq_core.apply_checks(spark_orders, [replace(rule, row_filter="region = 'south'")])
