"""A year of 300 daily monitors in one home: what a read costs, and what the tables weigh.

One monitor really checks the flights of 2013. The others are copies of its rows with other numbers in
them, written a day at a time.
"""

import tempfile
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from deltalake import DeltaTable

import dq_core as dq
from benchmarks.figures import Figure, cost, seconds
from benchmarks.tables import flights
from dq_core.storage.batches import Batch, BatchRecord, Outcome

NAME = "flights"
DAYS = [datetime(2013, 1, 1, tzinfo=UTC) + timedelta(number) for number in range(365)]


def figures(monitors: int = 300) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        yield from long_past(Path(folder))
        alone, shared = (dq.Stores(Path(folder, home), "none") for home in ("alone", "shared"))
        watch_a_year(alone)
        copy(alone, shared, monitors)
        yield from beside_others(alone, shared, monitors)


def long_past(folder: Path) -> Iterator[Figure]:
    """An hourly monitor with five checks. A read takes its newest 1,000 batches."""
    times = {}
    for batches in (1_000, 10_000, 100_000):
        results = dq.Stores(folder / str(batches), "none").results
        for start in range(0, batches, 1_000):
            results.append(NAME, map(_passed, range(start, start + 1_000)))
        times[batches] = seconds(partial(results.read, NAME))
    for batches in (10_000, 100_000):
        yield cost(
            f"state after {batches:,} batches, beside 1,000", ours=times[batches], baseline=times[1_000]
        )


def watch_a_year(stores: dq.Stores) -> None:
    monitor = dq.TableMonitor(NAME, stores=stores, loader=_flights_on)
    for start in range(0, len(DAYS), 14):
        days = DAYS[start : start + 14]
        list(monitor.check_batches([Batch(day, f"{day:%Y-%m-%d}") for day in days]))
        monitor.train_if_due(now=days[-1])


def copy(alone: dq.Stores, shared: dq.Stores, monitors: int) -> None:
    random = np.random.default_rng(0)
    for table, name, time in (("results", "monitor", "time"), ("repository", "tags", "dataset_date")):
        rows = getattr(alone, table)._log.read().drop_columns("write_id").sort_by(time).combine_chunks()
        copies = [rows, *(_disguised(rows, name, number, random) for number in range(1, monitors))]
        days = pc.fill_null(rows[time], DAYS[-1]).to_numpy()  # trainings have no batch's time
        for start, count in zip(*np.unique(days, return_index=True, return_counts=True)[1:], strict=True):
            of_day = pa.concat_tables(each.slice(start, count) for each in copies)
            getattr(shared, table)._log.append(of_day.combine_chunks())


def beside_others(alone: dq.Stores, shared: dq.Stores, monitors: int) -> Iterator[Figure]:
    models = {"registry_table": alone.registry_table, "models_location": alone.models_location}
    last = _flights_on(DAYS[-1])
    uses: dict[str, Callable[[dq.TableMonitor], object]] = {
        "state": lambda monitor: monitor.state(),
        "check": lambda monitor: monitor.check(last, time=DAYS[-1], save=False),
    }

    def afresh(use: Callable[[dq.TableMonitor], object], home: str) -> None:
        use(dq.TableMonitor(NAME, stores=dq.Stores(home, "none", **models)))

    for title, use in uses.items():
        ours, baseline = (seconds(partial(afresh, use, each.home), runs=5) for each in (shared, alone))
        yield cost(f"{title} among {monitors} monitors, beside one alone", ours=ours, baseline=baseline)

    results = shared.results
    query = "SELECT monitor, count(*) FROM verdicts WHERE status = 'failed' GROUP BY ALL"
    yield Figure(
        "newest batch of every monitor, seconds", seconds(lambda: results.read_many(results.monitors(), 1))
    )
    yield Figure("failures by monitor in SQL, seconds", seconds(partial(results.sql, query), runs=1))
    for title, location in (("results", shared.results_table), ("metric history", shared.metrics_table)):
        files = pa.table(DeltaTable(location).get_add_actions(flatten=True))
        detail = f"{pc.sum(files['num_records']).as_py():,} rows in {len(files)} files"
        yield Figure(f"{title}, MB", pc.sum(files["size_bytes"]).as_py() / 1e6, detail)
    kept = [file.stat().st_size for file in Path(alone.models_location).glob("*/model.zip")]
    yield Figure("models of one monitor, MB", sum(kept) / 1e6, f"{len(kept)} versions")


def _flights_on(day: datetime):
    year = flights()
    return year[(year["month"] == day.month) & (year["day"] == day.day)]


def _passed(hour: int) -> BatchRecord:
    time = DAYS[0] + timedelta(hours=hour)
    outcomes = {name: Outcome(name, "passed", "As expected.", numbers={"rows": hour}) for name in "abcde"}
    return BatchRecord(Batch(time, time.isoformat()), hour, outcomes)


def _disguised(rows: pa.Table, name: str, number: int, random: np.random.Generator) -> pa.Table:
    """Another monitor's rows. They compress as well as the first's, but share no numbers with them."""
    columns = dict(zip(rows.column_names, rows.columns, strict=True))
    columns[name] = pc.replace_substring(rows[name], NAME, f"{number:03d}_{NAME}")
    cipher = bytes([0, *random.permutation(range(1, 256))])
    for field in rows.schema:
        if field.type == pa.float64():
            columns[field.name] = pc.multiply(rows[field.name], random.uniform(0.5, 2))
        elif field.type == pa.binary():
            validity, offsets, data = rows[field.name].chunk(0).buffers()
            buffers = [validity, offsets, pa.py_buffer(data.to_pybytes().translate(cipher))]
            columns[field.name] = pa.Array.from_buffers(field.type, len(rows), buffers)
    return pa.table(columns, rows.schema)
