"""The metrics' SQL on Postgres, beside one hand-written statement.

It needs a server on this machine, in DQ_TEST_POSTGRES_URL: the time is the CPU of both its process and ours.
"""

import os
import re
import time
from collections.abc import Iterator
from contextlib import closing

import psutil
import psycopg2

import dq_core as dq
from benchmarks.figures import Figure, cost, seconds
from benchmarks.suites.metrics_speed import metrics

ROWS = 10_000_000
TABLE = """CREATE UNLOGGED TABLE dq_benchmark_flights AS SELECT
CASE WHEN random() > 0.02 THEN round(-20 * ln(1 - random())) - 10 END AS dep_delay,
CASE WHEN random() > 0.03 THEN round(20 + 600 * random()) END AS air_time,
CAST(80 + 4900 * random() AS bigint) AS distance,
CASE WHEN random() > 0.01 THEN 'N' || floor(4000 * random()) END AS tailnum,
(ARRAY['JFK', 'LGA', 'EWR'])[1 + id % 3] AS origin, id % 1000 AS shop
FROM generate_series(1, {}) AS id"""
IN_POSTGRES = {
    r"FILTER \(": "FILTER (WHERE ",
    r"count_if\(": "count(*) FILTER (WHERE ",
    r"/ count\(\*\)": "/ CAST(count(*) AS float8)",
    r"approx_count_distinct\(": "count(DISTINCT ",
    r"approx_quantile\((\w+), (.*)\)": r"percentile_disc(\2) WITHIN GROUP (ORDER BY \1)",
}


def hand_written(asked: dict[dq.Analyzer, str], grouping: str) -> str:
    expressions = []
    for expression in asked.values():
        for pattern, replacement in IN_POSTGRES.items():
            expression = re.sub(pattern, replacement, expression)
        expressions.append(expression)
    return f"SELECT {', '.join(expressions)} FROM dq_benchmark_flights {grouping}"


def beside_one_statement(name: str, connection, asked: dict[dq.Analyzer, str], grouping: str = "") -> Figure:
    server, cursor = psutil.Process(connection.get_backend_pid()), connection.cursor()

    def ours() -> None:
        found = dq.measure(dq.sql_table(connection, "dq_benchmark_flights"), asked)
        assert not any(each.error for each in found)

    def baseline() -> None:
        cursor.execute(hand_written(asked, grouping))
        cursor.fetchall()

    def clock() -> float:
        return time.process_time() + sum(server.cpu_times()[:2])

    turns = ([seconds(work, clock=clock, runs=1) for work in (ours, baseline)] for _ in range(2))
    mine, theirs = map(min, zip(*turns, strict=True))
    return cost(name, ours=mine, baseline=theirs, at_most=1.3)


def figures(rows: int = ROWS) -> Iterator[Figure]:
    if not (url := os.environ.get("DQ_TEST_POSTGRES_URL")):
        print("  Skipped: set DQ_TEST_POSTGRES_URL.")
        return
    with closing(psycopg2.connect(url)) as connection, connection.cursor() as cursor:
        connection.autocommit = True
        cursor.execute("SET max_parallel_workers_per_gather = 0; SET jit = off; SELECT setseed(0)")
        cursor.execute(TABLE.format(rows))
        try:
            cursor.execute("VACUUM ANALYZE dq_benchmark_flights")
            name = f"Postgres, {rows / 1e6:g}M rows"
            yield beside_one_statement(
                f"{name}, 25 metrics: cost beside one statement", connection, metrics()
            )
            for title, options, grouping in (
                ("the 23 that need no sort", {}, ""),
                ("those 23 by 1,000 groups", {"group_by": "shop"}, "GROUP BY shop"),
            ):
                exact = {analyzer: sql for analyzer, sql in metrics(**options).items() if "approx" not in sql}
                yield beside_one_statement(f"{name}, {title}", connection, exact, grouping)
        finally:
            cursor.execute("DROP TABLE dq_benchmark_flights")
