"""The verdict on batches that come after the training period, as they were and with 3% of rows damaged."""

import warnings
from collections.abc import Iterator

import numpy as np
import pandas as pd

import dq_core
from benchmarks.faults import damage
from benchmarks.figures import Figure
from benchmarks.metric_batches import flights_by_day, stays_by_week
from benchmarks.tables import from_r

WINDOWS = 6


def by_day(name: str, column: str) -> list[tuple[pd.Timestamp, pd.DataFrame]]:
    table = from_r(name)
    return list(table.groupby(pd.to_datetime(table[column], utc=True).dt.floor("D")))


def judged(name: str, dated: list, learned: int, later: int, **target) -> Iterator[Figure]:
    batches, verdicts = [rows for _, rows in dated], []
    for start in np.linspace(0, len(batches) - learned - later, WINDOWS).astype(int):
        model = dq_core.train(pd.concat(batches[start : start + learned]))
        verdicts += [
            (model.check(batch).passed, not model.check(damage(batch, 0.03, seed)[0]).passed)
            for seed, batch in enumerate(batches[start + learned :][:later])
        ]
    untouched, damaged = np.mean(verdicts, axis=0)
    detail = f"{len(verdicts)} batches of about {np.median([len(batch) for batch in batches]):.0f} rows"
    yield Figure(f"{name}: untouched batches passed", untouched, detail, **target)
    yield Figure(f"{name}: damaged batches failed", damaged, **target)


def figures() -> Iterator[Figure]:
    warnings.simplefilter("ignore", dq_core.SmallSampleWarning)
    yield from judged("flights by day", flights_by_day(), 28, 21, at_least=0.9)
    yield from judged("pizza orders by day", by_day("gt/pizzaplace", "date"), 28, 7)
    yield from judged("hotel stays by week", stays_by_week(), 12, 4)
    yield from judged("weather by day", by_day("nycflights13/weather", "time_hour"), 28, 7)
