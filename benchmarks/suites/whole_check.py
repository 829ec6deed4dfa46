"""A monitor's whole default check, against Evidently's summary and drift presets with their tests."""

import subprocess
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pandas as pd

import dq_core
from benchmarks.figures import Figure, seconds, speed_up
from benchmarks.recipe import shuffled_flights

EVIDENTLY = "uv run --quiet --no-project --isolated --with evidently --with pandas<3 --with pyarrow python -I"
DAYS = pd.date_range("2024-01-01", periods=9)


def figures() -> Iterator[Figure]:
    table = shuffled_flights()
    for rows in (1_500, 100_000, 1_000_000):
        *earlier, batch = (_flights_of(table, day, rows) for day in DAYS)
        with tempfile.TemporaryDirectory() as folder:
            monitor = dq_core.TableMonitor("flights", stores=dq_core.Stores(folder, "none"), drift_check=True)
            monitor.train_on(earlier[0][:100_000])
            for day, frame in zip(DAYS, earlier, strict=False):
                monitor.check(frame, time=day)
            check = partial(monitor.check, batch, time=DAYS[-1])
            assert {check(save=False).checks[name].status for name in ("metrics", "row_anomalies")} == {
                "passed"
            }
            baseline = _evidently(batch, earlier[0], Path(folder))
            ours = seconds(partial(check, save=False))
            yield speed_up(f"whole check, {rows:,} rows", ours=ours, baseline=baseline, at_least=20)
            yield speed_up("  and storing it", ours=seconds(check), baseline=baseline)


def _flights_of(table: pd.DataFrame, day: pd.Timestamp, rows: int) -> pd.DataFrame:
    drawn = table.sample(rows, replace=True, random_state=day.day, ignore_index=True)
    return drawn.assign(time_hour=day + pd.to_timedelta(drawn["hour"], "h"))


def _evidently(current: pd.DataFrame, reference: pd.DataFrame, folder: Path) -> float:
    """Its telemetry is off through DO_NOT_TRACK, which every suite sets."""
    files = folder / "current.parquet", folder / "reference.parquet"
    for frame, file in zip((current, reference), files, strict=True):
        frame.to_parquet(file)
    script = Path(__file__).parent.parent / "evidently_report.py"
    done = subprocess.run([*EVIDENTLY.split(), script, *files], stdout=subprocess.PIPE, text=True, check=True)
    return float(done.stdout.split()[-1])
