"""What 300 monitors add to loading a project's definitions, and what their sensor's idle tick costs."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from unittest import mock

import dagster as dg

import dq_assets
import dq_core
from benchmarks.figures import Figure

TABLES = 300
DAYS = 90

DEFINITIONS = f"""
import sys, time, dagster as dg
start = time.process_time()
specs = [
    dg.AssetSpec(f"t{{n}}", deps=[f"t{{n // 2}}"][:n], metadata={{"dagster/table_name": f"shop.t{{n}}"}})
    for n in range({TABLES})
]
defs = dg.Definitions([dg.multi_asset(specs=specs, name="models", can_subset=True)(lambda: None)])
if sys.argv[1] == "monitored":
    import dq_assets
    defs = dg.Definitions.merge(defs, dq_assets.build_monitors(defs, warehouse="duckdb:///shop.duckdb"))
imported = time.process_time()
defs.get_repository_def().load_all_definitions()
print(imported - start, time.process_time() - start)
"""


def figures() -> Iterator[Figure]:
    alone, monitored = (_load(kind) for kind in ("alone", "monitored"))
    for what, ours, dagster in zip(("Building", "Building and resolving"), monitored, alone, strict=True):
        name = f"{what} definitions with {TABLES} monitors, CPU seconds over Dagster alone"
        yield Figure(name, ours - dagster, f"{ours:.2f} s against {dagster:.2f} s", at_most=1)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "dagster.yaml").write_text("telemetry: {enabled: false}")
        with (
            mock.patch.dict(os.environ, DAGSTER_HOME=folder, DQ_HOME=f"{folder}/dq"),
            dg.DagsterInstance.get() as instance,
        ):
            yield _idle_tick(instance)


def _load(kind: str) -> list[float]:
    runs = [subprocess.check_output([sys.executable, "-c", DEFINITIONS, kind]).split() for _ in range(3)]
    return [min(map(float, column)) for column in zip(*runs, strict=True)]


def _idle_tick(instance: dg.DagsterInstance) -> Figure:
    import pandas as pd

    specs = [dg.AssetSpec(f"t{number}") for number in range(TABLES)]
    rows = pd.DataFrame({"price": [1.5, 2.5, 9.0], "city": ["Oslo", "Rome", "Oslo"]})
    defs = dg.Definitions.merge(dg.Definitions(specs), dq_assets.build_monitors(specs, loader=lambda: rows))
    stores, today = dq_core.Stores(), pd.Timestamp.now("UTC")
    record = dq_core.TableMonitor("template").check(rows, save=False).record
    for spec in specs:
        name, days = spec.key.path[0], pd.date_range(end=today, periods=DAYS).to_pydatetime()
        batches = [
            replace(record.batch, time=day, written=day.timestamp(), id=str(day), asset=name) for day in days
        ]
        stores.results.append(name, [replace(record, batch=each, at=each.time) for each in batches])

    sensor, cursor, seconds = defs.resolve_sensor_def("dq_retraining"), None, []
    while len(seconds) < 5:
        start = time.process_time()
        with dg.build_sensor_context(instance, cursor, definitions=defs, resources=defs.resources) as context:
            tick = sensor.evaluate_tick(context)
        cursor = tick.cursor
        if tick.skip_message.startswith(f"Looked at 5 of {TABLES} tables."):
            seconds.append(time.process_time() - start)
    name = f"An idle tick of their sensor, with {DAYS} batches each, CPU seconds"
    return Figure(name, sorted(seconds)[2], at_most=2)
