"""What comes back to Spark's driver: metrics, samples and verdicts."""

import tracemalloc
from collections.abc import Iterator

import pyarrow as pa

import dq_core
from benchmarks.figures import Figure, cost
from benchmarks.recipe import shuffled_flights
from benchmarks.spark import ROWS, on_spark, wall_seconds
from benchmarks.suites import metrics_speed


def metrics_cost(rows: int) -> Figure:
    asked = metrics_speed.metrics()
    expressions = ", ".join(asked.values()).replace("FILTER (", "FILTER (WHERE ")
    expressions = expressions.replace("approx_quantile(air_time, 0.5", "percentile_approx(air_time, 0.5, 100")
    statement = f"SELECT {expressions} FROM t"
    with on_spark(metrics_speed.table(300_000), rows) as frame:
        frame.createTempView("t")
        works = (lambda: dq_core.measure(frame, asked), lambda: frame.sparkSession.sql(statement).collect())
        # In turns, as the JVM keeps getting faster.
        ours, baseline = map(
            min, zip(*([wall_seconds(work, runs=1) for work in works] for _ in range(5)), strict=True)
        )
    return cost("Spark: 25 metrics, cost beside one SQL statement", ours=ours, baseline=baseline, at_most=1.1)


def driver_megabytes(rows: int) -> tuple[float, float]:
    """For train, check and drift: Python's peak, and what the JVM still holds afterwards."""
    with on_spark(pa.table(shuffled_flights()), rows) as frame:
        tracemalloc.start()
        model = dq_core.train(frame, max_rows=50_000)
        model.check(frame)
        model.drift(frame)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        java = frame.sparkSession._jvm.java.lang
        java.System.gc()
        heap = java.Runtime.getRuntime()
        return peak / 1e6, (heap.totalMemory() - heap.freeMemory()) / 1e6


def figures(rows: int = ROWS) -> Iterator[Figure]:
    yield metrics_cost(rows)
    dq_core.train(shuffled_flights()[:2_000])  # Imports must not count as the first size's memory.
    sizes = zip(
        ("Python peak", "JVM heap"), driver_megabytes(rows // 10), driver_megabytes(rows), strict=True
    )
    for side, small, large in sizes:
        detail = f"{small:.0f} MB, then {large:.0f} MB"
        yield Figure(f"Spark: driver's {side} at 10 times the rows", large / small, detail, at_most=1.2)
