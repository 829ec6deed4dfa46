"""A monitor on the flights of 2013, a day at a time, with an incident planted every 15 days.

The monitor's own inspection, policy and training run on real stores. Only Dagster's runs are left out, and
the clock is the data's. Real storms and holidays count as ordinary days. The one thing done by hand
is what a result asks for after three failures in a row: the lasting change is accepted.
"""

import tempfile
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from datetime import UTC, datetime, timedelta

import dagster as dg
import numpy as np
import pandas as pd

import dq_assets
import dq_core
from benchmarks.figures import Figure
from benchmarks.tables import flights
from dq_assets.monitoring import policy
from dq_assets.monitoring.inspection import Inspection, Inspector
from dq_assets.monitoring.results import LASTING
from dq_assets.monitoring.training import Trainer
from dq_core.storage.batches import Batch
from dq_core.storage.reviews import review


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


class Days:
    """Stands in for the asset's partitions."""

    def __init__(self) -> None:
        self.tables: dict[str, pd.DataFrame] = {}

    def add(self, time: datetime, rows: pd.DataFrame) -> Batch:
        self.tables[f"{time:%F}"] = rows
        return Batch(time, f"{time:%F}", asset="flights")

    def load(self, partition: str) -> nullcontext:
        return nullcontext(self.tables[partition])

    def written(self, partition: str) -> datetime:
        return datetime.fromisoformat(partition)

    def overwritten(self, batch: Batch) -> bool:
        return False


def replay(stores: dq_core.Stores) -> Iterator[tuple[str | None, Inspection, str | None]]:
    """Each day's incident, its verdicts, and the cause of the training that followed."""
    partitions = dg.DailyPartitionsDefinition("2013-01-01", end_date="2014-01-01")
    monitor = dq_assets.Monitor(dg.AssetSpec("flights", partitions_def=partitions), loader=print)
    days, kinds, planted = Days(), list(INCIDENTS), set()
    # Ahead of the registry's clock, for which no promotion must seem to come after the last training.
    clock = datetime.now(UTC)
    inspector = Inspector(monitor, days, stores, monitor.check_names)
    for number, ((month, day), rows) in enumerate(flights().groupby(["month", "day"])):
        incident = kinds[number // 15 % len(kinds)] if number % 15 == 14 else None
        batch = days.add(
            datetime(2013, month, day, tzinfo=UTC), INCIDENTS[incident](rows) if incident else rows
        )
        (inspection,) = inspector.inspect([batch])
        now = clock + timedelta(days=number + 1)
        ledger = inspector.ledger
        planted |= {batch.partition} if incident else set()
        real = [check.batch.partition for check in ledger.failing("") if check.batch.partition not in planted]
        if len(real) >= LASTING:
            review(stores, "flights", "accept_change", real, at=now)
            ledger = inspector.ledger = monitor.ledger(stores)
        cause = policy.decide(monitor, ledger, stores.registry.champion("flights"), now).cause
        if cause:
            Trainer(monitor, days, stores).train(ledger, now, {})
            inspector = Inspector(monitor, days, stores, monitor.check_names)
        yield incident, inspection, cause


def figures() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        stores = dq_core.Stores(folder)
        year = [(incident, inspection.record, cause) for incident, inspection, cause in replay(stores)]
        outcomes = Counter(training.outcome for training in stores.batches.read("flights").trainings)

    planted = [(incident, check) for incident, check, _ in year if incident]
    missed = [f"{incident} on {check.batch.label}" for incident, check in planted if not check.failed]
    yield Figure(f"Incidents caught, of {len(planted)}", len(planted) - len(missed), ", ".join(missed))

    ordinary = [check for incident, check, _ in year if not incident]
    by_check = Counter(name for check in ordinary for name, passed in check.passed.items() if not passed)
    yield Figure(
        f"Ordinary days failed, of {len(ordinary)}", sum(c.failed for c in ordinary), _listed(by_check)
    )

    causes = Counter(cause for _, _, cause in year if cause)
    yield Figure("Lasting changes accepted by hand", causes["review"])
    yield Figure("Trainings", causes.total(), f"{_listed(causes)}; {_listed(outcomes)}")


def _listed(counts: Counter) -> str:
    return ", ".join(f"{name} {count}" for name, count in counts.most_common())
