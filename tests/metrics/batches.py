"""Small batches and keys for tests."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow as pa

import dq_core as dq

MONDAY = datetime(2026, 1, 5, tzinfo=UTC)
WITHIN_A_FIFTH = dq.RelativeRateOfChangeStrategy(0.8, 1.2)


def day(number, **tags):
    return dq.ResultKey(MONDAY + timedelta(days=number), tags)


def rows(count):
    return pa.table({"x": np.arange(count)})


def groups(**counts):
    return pa.table(
        {"g": pa.array([name for name, count in counts.items() for _ in range(count)], pa.string())}
    )


def store(repository, values, first=0, **tags):
    """One value of the external metric "m" a day, judged by AutoStrategy."""
    return [judge(repository, first + offset, value, **tags) for offset, value in enumerate(values)]


def judge(repository, number, value, strategy=None, options=None, **tags):
    check = dq.MetricCheck(dq.ExternalMetric("m", value), strategy, **(options or {}))
    (verdict,) = dq.verify(None, [check], repository=repository, key=day(number, **tags)).verdicts
    return verdict
