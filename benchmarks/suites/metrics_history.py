"""What a check's read and write cost as the Delta history grows."""

import tempfile
import time
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

import dq_core as dq
from benchmarks.figures import Figure, cost

START = datetime(2025, 1, 1, tzinfo=UTC)
TIMED = 34  # checks, enough to include compactions


class Patient:
    """Reads as much history as AutoStrategy does, and spends no time on it."""

    lookback = dq.AutoStrategy.lookback

    def judge(self, value, time, history):
        return dq.Judgement("ok")


def figures(metrics: int = 5, appends: int = 10_000) -> Iterator[Figure]:
    def analyzers(hour: int) -> list[dq.Analyzer]:
        return [dq.ExternalMetric(f"metric {index}", hour % 97 + index) for index in range(metrics)]

    def key(hour: int) -> dq.ResultKey:
        return dq.ResultKey(START + timedelta(hours=hour), {"dataset": "orders"})

    with tempfile.TemporaryDirectory() as folder:
        repository, stored, costs = dq.DeltaRepository(folder), 0, []
        for size in (100, appends):
            for hour in range(stored, size):
                repository.save(key(hour), dq.measure(None, analyzers(hour)))
            start = time.process_time()
            for hour in range(size, stored := size + TIMED):
                checks = [dq.MetricCheck(analyzer, Patient()) for analyzer in analyzers(hour)]
                dq.verify(None, checks, repository=dq.DeltaRepository(folder), key=key(hour))
            costs.append((time.process_time() - start) / TIMED)
    name = f"read and write of {metrics} metrics: after {appends:,} appends beside 100"
    yield cost(name, ours=costs[1], baseline=costs[0], at_most=2)
