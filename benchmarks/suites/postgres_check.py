"""A daily default check of a large table in Postgres, beside loading that table.

It needs a server on this machine, in DQ_TEST_POSTGRES_URL: the time is the CPU of both its process and ours.
The role must be allowed to set log_statement.
"""

import multiprocessing
import os
import tempfile
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing, contextmanager
from datetime import datetime, timedelta
from statistics import median
from typing import Any, NamedTuple

import psutil
import psycopg2

from benchmarks.figures import Figure, speed_up

ROWS, ROWS_A_DAY, CHECKED_DAYS = 10_000_000, 27_400, 4
TODAY = datetime(2025, 1, 1)
NAME = "dq_benchmark_orders"
# Row number 0 is the first of today, so that tables of any size have the same newest days.
ROWS_BETWEEN = f"""SELECT 100000000 + number AS id,
TIMESTAMP '{TODAY}' + number * INTERVAL '1 day' / {ROWS_A_DAY} AS created_at,
CAST(1 + floor(200000 * random()) AS bigint) AS customer_id,
(ARRAY['DE', 'FR', 'NL', 'US', 'GB'])[1 + floor(5 * random() ^ 2)] AS country,
(ARRAY['web', 'app', 'phone'])[1 + floor(3 * random() ^ 2)] AS channel, quantity, price,
quantity * price AS total, CASE WHEN random() < 0.2 THEN round(30 * random()) END AS discount
FROM (SELECT number, CAST(1 + floor(6 * random() ^ 2) AS integer) AS quantity,
round(500 + 9000 * random() ^ 2) / 100 AS price
FROM generate_series(CAST({{}} AS bigint), {{}} - 1) AS number) AS drawn"""


class Cost(NamedTuple):
    seconds: float
    statements: list[str]


class Server:
    """One connection, whose statements are all run by one process."""

    def __init__(self, url: str) -> None:
        self.connection = psycopg2.connect(url)
        self.connection.autocommit, self.connection.notices = True, deque()
        self.run("SET max_parallel_workers_per_gather = 0; SELECT setseed(0)")
        self.run("SET log_statement = 'all'; SET client_min_messages = 'log'")

    def run(self, statement: str) -> None:
        with self.connection.cursor() as cursor:
            cursor.execute(statement)

    def cost(self, work: Callable[[], object]) -> Cost:
        """The statements are those in the server's own log. Each begins with its ``SET LOCAL`` limits."""
        process = psutil.Process(self.connection.get_backend_pid())
        self.connection.notices.clear()
        start = time.process_time() + sum(process.cpu_times()[:2])
        work()
        seconds = time.process_time() + sum(process.cpu_times()[:2]) - start
        return Cost(seconds, [each for each in self.connection.notices if "statement: " in each])


@contextmanager
def orders(server: Server, rows: int) -> Iterator[None]:
    server.run(f"CREATE UNLOGGED TABLE {NAME} AS {ROWS_BETWEEN.format(-rows, 0)}")
    try:
        server.run(f"CREATE INDEX ON {NAME} (created_at)")
        server.run(f"VACUUM ANALYZE {NAME}")
        yield
    finally:
        server.run(f"DROP TABLE {NAME}")


def check(url: str, home: str, days: range) -> tuple[list[Cost], float]:
    """Day 0 is the monitor's first, and ends with a training. Also gives this process's peak megabytes."""
    import resource

    import dq_core

    server, costs = Server(url), []
    table = dq_core.sql_table(server.connection, NAME)
    monitor = dq_core.TableMonitor("orders", stores=dq_core.Stores(home, mlflow_uri="none"))
    for day in days:
        if day:
            server.run(f"SELECT setseed({day / 100})")  # or the day would be a copy of the table's first
            server.run(f"INSERT INTO {NAME} {ROWS_BETWEEN.format((day - 1) * ROWS_A_DAY, day * ROWS_A_DAY)}")

        def passes(now: datetime = TODAY + timedelta(day, hours=2)) -> None:
            report = monitor.check(table, time=now)
            assert report.passed and (not day or report.verdict == "passed"), report.summary  # noqa: B023

        costs.append(server.cost(passes))
        if not day:
            monitor.train()
    return costs, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3


def load(url: str) -> Cost:
    import pandas as pd

    server = Server(url)
    with warnings.catch_warnings(action="ignore"):  # pandas would rather have SQLAlchemy, which is slower
        return server.cost(lambda: pd.read_sql(f"SELECT * FROM {NAME}", server.connection))


def apart(work: Callable[..., Any], *arguments: Any) -> Any:
    """In a process of its own, whose memory is then its own too."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


def figures(rows: int = ROWS) -> Iterator[Figure]:
    if not (url := os.environ.get("DQ_TEST_POSTGRES_URL")):
        print("  Skipped: set DQ_TEST_POSTGRES_URL.")
        return
    peaks, server = [], Server(url)
    with closing(server.connection):
        for size in (rows // 10, rows):
            with orders(server, size), tempfile.TemporaryDirectory() as home:
                (first,), _ = apart(check, url, home, range(1))
                daily, peak = apart(check, url, home, range(1, 1 + CHECKED_DAYS))
                peaks.append(peak)
                if size == rows:
                    loading = apart(load, url)
                    server.run(f"ALTER TABLE {NAME} ADD PRIMARY KEY (id)")
                    keyed, _ = apart(check, url, home, range(1 + CHECKED_DAYS, 1 + 2 * CHECKED_DAYS))
    name = f"Postgres, {rows / 1e6:g}M rows"
    usual = median(each.seconds for each in daily[1:])
    yield speed_up(
        f"{name}, a daily check: speed-up on loading", ours=usual, baseline=loading.seconds, at_least=30
    )
    yield speed_up(f"{name}, the same in a new process", ours=daily[0].seconds, baseline=loading.seconds)
    with_key = median(each.seconds for each in keyed[1:])
    yield speed_up(f"{name}, the same with a primary key", ours=with_key, baseline=loading.seconds)
    yield Figure(
        f"{name}, statements of a daily check", max(len(each.statements) for each in daily), at_most=5
    )
    detail = f"{peaks[0]:,.0f} MB at {rows // 10:,} rows, {peaks[1]:,.0f} MB at {rows:,}"
    yield Figure(f"{name}, memory at ten times the rows", peaks[1] / peaks[0], detail, at_most=1.1)
    scans = sum("avg(" in each.lower() for each in first.statements)
    detail = f"{len(first.statements)} statements and {first.seconds:.3g} s in all"
    yield Figure(f"{name}, day one: scans for the metrics of 90 days", scans, detail, at_most=1)
