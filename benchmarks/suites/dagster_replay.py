"""A monitor on the flights of 2013, a day at a time, with an incident planted every 15 days.

It runs on real stores, and the clock is the data's.
Real storms and holidays count as ordinary days. The one thing done by hand
is what a result asks for after three failures in a row: the lasting change is accepted.
"""

import tempfile
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from datetime import UTC, datetime

import numpy as np
import pandas as pd

import dq_core
from benchmarks.figures import Figure
from benchmarks.tables import flights
from dq_assets.monitoring.results import LASTING
from dq_core.storage.batches import BatchRecord


def _in_some_rows(column: str, share: float, change: Callable) -> Callable[[pd.DataFrame], pd.DataFrame]:
    def damage(rows: pd.DataFrame) -> pd.DataFrame:
        chosen = np.random.default_rng(len(rows)).random(len(rows)) < share
        return rows.assign(**{column: rows[column].mask(chosen, change(rows[column]))})

    return damage


INCIDENTS = {
    "doubled load": lambda rows: pd.concat([rows, rows], ignore_index=True),
    "wrong unit": _in_some_rows("air_time", 1, lambda minutes: minutes * 60),
    "lost airport": lambda rows: rows[rows["origin"] != "LGA"],
    "nulls in 10%": _in_some_rows("distance", 0.1, lambda _: np.nan),
    "kilometres in 5%": _in_some_rows("distance", 0.05, lambda miles: miles * 1.609),
    "lower case in 5%": _in_some_rows("carrier", 0.05, lambda codes: codes.str.lower()),
    "misaligned in 10%": _in_some_rows("dest", 0.1, lambda airports: airports.to_numpy()[::-1]),
    "zeros in 5%": _in_some_rows("air_time", 0.05, lambda _: 0),
}


def replay(stores: dq_core.Stores) -> Iterator[tuple[str | None, BatchRecord, str | None]]:
    """Each day's incident, its verdicts, and the cause of the training that followed."""
    days: dict[datetime, pd.DataFrame] = {}
    monitor = dq_core.TableMonitor("flights", stores=stores, loader=days.__getitem__)
    kinds, planted = list(INCIDENTS), set()
    for number, ((month, day), rows) in enumerate(flights().groupby(["month", "day"])):
        incident = kinds[number // 15 % len(kinds)] if number % 15 == 14 else None
        time = datetime(2013, month, day, tzinfo=UTC)
        days[time] = INCIDENTS[incident](rows) if incident else rows
        report = monitor.check(days[time], time=time)
        planted |= {time} if incident else set()
        failed = [] if report.passed else [*report.failed_before, report.batch]
        real = [batch for batch in failed if batch.time not in planted]
        if len(real) >= LASTING:
            monitor.accept(*real, change=True)
        trained = monitor.train_if_due(now=time)
        yield incident, report.record, trained.version.tags["cause"] if trained else None


def figures() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        stores = dq_core.Stores(folder)
        year = list(replay(stores))
        outcomes = Counter(stores.results.sql("SELECT status FROM trainings")["status"].to_pylist())

    planted = [(incident, check) for incident, check, _ in year if incident]
    missed = [f"{incident} on {check.batch.label}" for incident, check in planted if not check.failed]
    yield Figure(f"Incidents caught, of {len(planted)}", len(planted) - len(missed), ", ".join(missed))

    ordinary = [check for incident, check, _ in year if not incident]
    by_check = Counter(each.name for check in ordinary for each in check.outcomes.values() if not each.passed)
    yield Figure(
        f"Ordinary days failed, of {len(ordinary)}", sum(c.failed for c in ordinary), _listed(by_check)
    )

    causes = Counter(cause for _, _, cause in year if cause)
    yield Figure("Lasting changes accepted by hand", causes["review"])
    yield Figure("Trainings", causes.total(), f"{_listed(causes)}; {_listed(outcomes)}")


def _listed(counts: Counter) -> str:
    return ", ".join(f"{name} {count}" for name, count in counts.most_common())
