"""The command's peak memory on Parquet and Delta, which should not follow the size of the table."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil
import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import write_deltalake

from benchmarks.figures import Figure
from benchmarks.tables import flights

ROWS = 300_000
COMMANDS = (
    "train {}.parquet --name trained --max-rows 30000",
    "check {}.parquet --name trained",
    "check {}.delta --name trained",
    "score {}.parquet --name trained --output scored.parquet",
    "score {}.delta --name trained --output scored.csv",
)


def peak_megabytes(line: str, folder: str) -> float:
    command = [sys.executable, "-m", "dq_assets.cli", *line.split()]
    process = psutil.Popen(
        command, cwd=folder, env=os.environ | {"DQ_HOME": folder}, stdout=subprocess.DEVNULL
    )
    peak = 0
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            peak = max(peak, process.memory_info().rss)
        time.sleep(0.02)
    if process.returncode not in (0, 1):
        raise RuntimeError(f"dq {line} failed.")
    return peak / 1e6


def figures() -> Iterator[Figure]:
    table = pa.table(flights().sample(ROWS, random_state=0, ignore_index=True))
    with tempfile.TemporaryDirectory() as folder:
        for name, rows in (("small", table), ("large", pa.concat_tables([table] * 10))):
            pq.write_table(rows, Path(folder, f"{name}.parquet"))
            write_deltalake(Path(folder, f"{name}.delta"), rows)
        for line in COMMANDS:
            small, large = (peak_megabytes(line.format(name), folder) for name in ("small", "large"))
            yield Figure(
                f"dq {line.format('x').replace(' --name trained', '')}, memory at ten times the rows",
                large / small,
                f"{small:,.0f} MB at {ROWS:,} rows, {large:,.0f} MB at {10 * ROWS:,}",
                at_most=2,
            )
