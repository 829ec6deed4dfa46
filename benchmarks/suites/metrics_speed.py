"""Measuring beside a hand-written DuckDB query, many groups, and the cost of a verdict."""

from collections.abc import Iterator

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

import dq_core as dq
from benchmarks.figures import Figure, cost, seconds
from benchmarks.tables import flights

NUMBERS = ["dep_delay", "air_time", "distance"]
STATISTICS = {
    dq.Mean: "avg({})",
    dq.StandardDeviation: "stddev_pop({})",
    dq.Minimum: "min({})",
    dq.Maximum: "max({})",
    dq.Sum: "sum({})",
    dq.Completeness: "count({}) / count(*)",
}


def metrics(**options) -> dict[dq.Analyzer, str]:
    """25 analyzers, each with its SQL."""
    return {
        analyzer(column, **options): sql.format(column)
        for column in NUMBERS
        for analyzer, sql in STATISTICS.items()
    } | {
        dq.Size(**options): "count(*)",
        dq.Completeness("tailnum", **options): "count(tailnum) / count(*)",
        dq.MaxLength("tailnum", **options): "max(length(tailnum))",
        dq.ApproxCountDistinct("tailnum", **options): "approx_count_distinct(tailnum)",
        dq.ApproxQuantile("air_time", 0.5, **options): "approx_quantile(air_time, 0.5)",
        dq.Compliance("on time", "dep_delay < 15", **options): "count_if(dep_delay < 15) / count(*)",
        dq.Mean("dep_delay", where="origin = 'JFK'", **options): "avg(dep_delay) FILTER (origin = 'JFK')",
    }


def table(rows: int) -> pa.Table:
    source = pa.Table.from_pandas(flights()[[*NUMBERS, "tailnum", "origin"]])
    positions = np.random.default_rng(0).integers(0, len(source), rows)
    return source.take(positions).append_column("shop", pa.array(positions % 1000))


def beside_duckdb(name: str, frame, asked: dict[dq.Analyzer, str], grouping: str = "", **target) -> Figure:
    statement = f"SELECT {', '.join(asked.values())} FROM frame {grouping}"
    connection = duckdb.connect()
    connection.register("frame", frame)
    ours = seconds(lambda: dq.measure(frame, asked))
    return cost(name, ours=ours, baseline=seconds(lambda: connection.execute(statement).fetchall()), **target)


def figures() -> Iterator[Figure]:
    arrow = table(5_000_000)
    for kind, convert in (("Arrow", pa.table), ("pandas", pa.Table.to_pandas), ("Polars", pl.from_arrow)):
        name = f"25 metrics, 5M rows, {kind}: cost beside one DuckDB query"
        yield beside_duckdb(name, convert(arrow), metrics(), at_most=1.2)
    exact = {analyzer: sql for analyzer, sql in metrics().items() if "approx" not in sql}
    yield beside_duckdb("the 23 of them that are exact, Arrow", arrow, exact, at_most=1.2)
    grouped = metrics(group_by="shop")
    yield beside_duckdb("25 metrics by 1,000 groups, 5M rows, Arrow", arrow, grouped, "GROUP BY shop")

    small, large = (
        seconds(lambda rows=rows: dq.measure(rows, metrics())) for rows in (table(10**6), table(10**7))
    )
    yield cost("25 metrics: cost of 10M rows beside 1M", ours=large, baseline=small, at_most=11)

    repository, checks = dq.InMemoryRepository(), [dq.MetricCheck(dq.Size(group_by="shop"))]
    for day in range(60):
        batch = arrow.slice(day * 50_000, 100_000)
        repository.save(dq.ResultKey(day * 86_400_000), dq.measure(batch, [checks[0].analyzer]))
    key = dq.ResultKey(60 * 86_400_000)
    judging = seconds(lambda: dq.verify(arrow[:100_000], checks, repository=repository, key=key, save=False))
    yield Figure("a check on 1,000 groups with 60 days of history, seconds", judging)

    for every in ("D", "h", "min"):
        times = pd.date_range("1995", periods=10_001, freq=every)
        values = np.random.default_rng(0).normal(100, 5, 10_000) + times.day_of_week.to_numpy()[:-1] * 20
        history = dq.History(times[:-1].to_numpy("datetime64[us]"), values, np.zeros(10_000, bool))
        verdict = seconds(lambda: dq.AutoStrategy().judge(1e3, times[-1].to_pydatetime(), history))  # noqa: B023
        yield Figure(f"AutoStrategy on 10,000 points, one per {every}, ms", verdict * 1e3, at_most=50)
