"""The demo's Dagster runs, and what they caught. The summary's lines are in rich's markup."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import dagster as dg
from rich.markup import escape
from rich.progress import Progress

from dq_assets import internals
from dq_assets.demo import example, flights, shop

TRAINING_DAYS = 14

_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


class Runner:
    """Runs jobs, and shows how far it is."""

    def __init__(self, instance: dg.DagsterInstance, progress: Progress) -> None:
        self._instance, self._progress = instance, progress

    def begin(self, what: str, runs: int) -> None:
        self._progress.console.print(what)
        self._bar, self._runs, self._done = self._progress.add_task("", total=runs), runs, 0

    def run(
        self, job: dg.JobDefinition, label: str, ops: Any = None, tags: Mapping[str, str] | None = None
    ) -> Sequence[Any]:
        """The results of its checks."""
        self._progress.update(self._bar, description=label)
        with ThreadPoolExecutor(1) as thread:  # on the main thread, a run can swallow Ctrl-C
            config = _QUIET | {"ops": ops or {}}
            result = thread.submit(job.execute_in_process, config, self._instance, tags=tags).result()
        self._done += 1
        self._progress.update(self._bar, completed=self._done, visible=self._done < self._runs)
        if not self._progress.console.is_terminal and self._done % max(self._runs // 4, 1) == 0:
            self._progress.console.print(f"  {self._done} of {self._runs} runs are done.")
        return result.get_asset_check_evaluations()


def of_flights(runner: Runner) -> Iterator[str]:
    from dq_assets.demo.definitions import days, defs

    keys, passed = days.get_partition_keys(), 0
    flights.year()
    runner.begin(f"Loading and checking {len(keys)} days of New York's flights.", len(keys) + 1)
    for done, key in enumerate(keys):
        if done == TRAINING_DAYS:
            runner.run(_job(defs, ["flights_model"]), "Training")
        results = runner.run(_job(defs, ["flights"]), key, tags=internals.partition_tags(key, key))
        passed += key not in flights.INCIDENTS and all(each.passed for each in results)
        yield from _verdict(f"flights, {key}", flights.INCIDENTS.get(key), results)
    yield f"\n{passed} of {len(keys) - len(flights.INCIDENTS)} ordinary days of flights passed every check."


def of_shop(runner: Runner, folder: Path) -> Iterator[str]:
    runner.begin("Building and checking a shop's eight dbt models, on three days.", 4)
    defs = example.install(folder)
    load = defs.resolve_job_def("load")
    tables = sorted(
        {key.asset_key.path[-1] for checks in defs.asset_checks or () for key in checks.check_keys}
    )
    with (folder / "dbt.log").open("w") as log, redirect_stdout(log):
        ordinary = [*runner.run(load, f"The first {shop.FIRST_LOAD_DAYS} days")]
        runner.run(_job(defs, [f"{table}_model" for table in tables]), "Training")
        ordinary += runner.run(load, "An ordinary day")
        faulty = runner.run(load, "A day with faults", {"raw": {"config": {"faults": list(shop.FAULTS)}}})
    for table in tables:
        yield from _verdict(table, None, [each for each in ordinary if each.asset_key.path == [table]])
    for fault in shop.FAULTS.values():
        table = f"stg_{fault.table}"
        yield from _verdict(
            table, fault.description, [each for each in faulty if each.asset_key.path == [table]]
        )
    passed = sum(each.passed for each in ordinary)
    yield f"\n{passed} of the shop's {len(ordinary)} checks passed on ordinary days."


def _job(defs: dg.Definitions, assets: Sequence[str]) -> dg.JobDefinition:
    job = defs.resolve_implicit_global_asset_job_def()
    return job.get_subset(asset_selection=set(map(dg.AssetKey, assets)))


def _verdict(where: str, planted: str | None, results: Sequence[Any]) -> Iterator[str]:
    failed = [each for each in results if not each.passed]
    if planted:
        yield f"\n[bold]{where}[/], planted: {planted}. {'[red]Caught.[/]' if failed else 'Missed.'}"
    elif failed:
        yield f"\n[bold]{where}[/], nothing planted. [yellow]Failed.[/]"
    yield from (escape(f"  {each.check_name}: {each.metadata['summary'].value}") for each in failed)
