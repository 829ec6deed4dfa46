"""What a monitor adds to a Dagster process: to loading definitions, to a step, and to a backfill."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import cache
from itertools import product
from pathlib import Path
from unittest import mock

import dagster as dg

import dq_assets
from benchmarks.figures import Figure, cost
from dq_assets import internals

ROOT = str(Path(__file__).parents[2])
QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}
YEAR = dg.DailyPartitionsDefinition("2013-01-01", end_date="2014-01-01")

DEFINITIONS = """
import time, dagster as dg
orders = dg.asset(name="orders", partitions_def=dg.DailyPartitionsDefinition("2024-01-01"))(lambda: 1)
start = time.process_time()
import dq_assets, dq_core
monitor = dq_assets.build_monitor(orders, metrics=["auto", dq_core.MetricCheck(dq_core.Size())])
dg.Definitions.merge(dg.Definitions([orders]), monitor)
print(time.process_time() - start)
"""


def figures() -> Iterator[Figure]:
    runs = [float(subprocess.check_output([sys.executable, "-c", DEFINITIONS])) for _ in range(5)]
    yield Figure("import dq_assets and build a monitor, seconds over Dagster", min(runs), at_most=0.15)
    with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ, DAGSTER_HOME=folder):
        os.environ["DQ_HOME"] = f"{folder}/dq"
        Path(folder, "dagster.yaml").write_text("telemetry: {enabled: false}")
        with dg.DagsterInstance.get() as instance:
            yield from _whole_step(instance)
            yield from _backfill(instance)


@dg.asset
def large():
    from benchmarks.tables import flights

    return flights().sample(100_000, random_state=int(time.time())).sort_index()


def monitored() -> dg.JobDefinition:
    return _job(dq_assets.build_monitor(large))


def unmonitored() -> dg.JobDefinition:
    empty = dg.asset_check(asset=large, name="empty")(lambda: dg.AssetCheckResult(passed=True))
    return _job(dg.Definitions(asset_checks=[empty]))


def _job(checks: dg.Definitions) -> dg.JobDefinition:
    own = dg.Definitions([large], jobs=[dg.define_asset_job("checks", dg.AssetSelection.all_asset_checks())])
    return dg.Definitions.merge(own, checks).resolve_job_def("checks")


def _whole_step(instance: dg.DagsterInstance) -> Iterator[Figure]:
    import numpy as np  # the empty step imports this module too

    defs = dg.Definitions.merge(dg.Definitions([large]), dq_assets.build_monitor(large))
    job = defs.resolve_implicit_global_asset_job_def()
    for asset in [large.key] * 9 + [dg.AssetKey("large_model"), large.key]:
        job.get_subset(asset_selection={asset}).execute_in_process(QUIET, instance=instance)
    runs = [[_step_seconds(instance, job) for job in ("monitored", "unmonitored")] for _ in range(3)]
    for clock, ours, baseline in zip(("CPU", "wall"), *np.min(runs, axis=0), strict=True):
        name = f"A step in a new process, 100,000 rows / an empty one, {clock}"
        yield cost(name, ours=ours, baseline=baseline, at_most=1.5)


def _step_seconds(instance: dg.DagsterInstance, job: str) -> tuple[float, float]:
    """The CPU of the check step's process, and the time from its launch until the run has seen it exit."""
    dg.materialize([large], run_config=QUIET, instance=instance)
    recipe = dg.build_reconstructable_job(__name__, job, reconstructor_working_directory=ROOT)
    before = os.times()
    with dg.execute_job(recipe, instance, run_config=QUIET) as result:
        assert result.success
        entries = instance.all_logs(result.run_id)
    after = os.times()
    (launch,) = (
        each for each in entries if each.dagster_event_type == dg.DagsterEventType.STEP_WORKER_STARTING
    )
    used = after.children_user + after.children_system - before.children_user - before.children_system
    return used, entries[-1].timestamp - launch.timestamp


@cache
def _days() -> dict:
    from benchmarks.tables import flights

    return {f"2013-{month:02}-{day:02}": rows for (month, day), rows in flights().groupby(["month", "day"])}


def _backfill(instance: dg.DagsterInstance) -> Iterator[Figure]:
    @dg.asset(partitions_def=YEAR, backfill_policy=dg.BackfillPolicy.single_run())
    def daily() -> None: ...

    monitor = dq_assets.build_monitor(daily, loader=lambda partition_key: _days()[partition_key])
    (checks,) = monitor.asset_checks or ()
    specs = [spec for spec in checks.check_specs if spec.partitions_def]

    @dg.multi_asset_check(specs=specs, can_subset=True)
    def empty(context):
        for key, spec in product(context.partition_keys, specs):
            yield internals.evaluation(spec, dg.AssetCheckResult(passed=True), key, None)

    def run(asset: str, last: str | None = None, beside: dg.Definitions = monitor) -> float:
        job = dg.Definitions.merge(dg.Definitions([daily]), beside).resolve_implicit_global_asset_job_def()
        start = time.process_time()
        subset = job.get_subset(asset_selection={dg.AssetKey(asset)})
        tags = internals.partition_tags("2013-01-01", last) if last else None
        subset.execute_in_process(QUIET, instance=instance, tags=tags)
        return time.process_time() - start

    run("daily", "2013-01-30")
    run("daily_model")
    month, year = run("daily", "2013-01-30"), run("daily", "2013-12-31")
    yield Figure("A 365-partition single-run backfill, CPU seconds", year, at_most=59 / 4)
    yield cost("Its cost per partition / that of a 30-partition one", ours=year / 365, baseline=month / 30)
    floor = run("daily", "2013-12-31", dg.Definitions(asset_checks=[empty]))
    yield cost("Its cost / that with as many empty checks", ours=year, baseline=floor)
