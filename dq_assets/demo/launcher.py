"""Runs the demo's days in a Dagster instance of its own, prints a summary, and serves the UI."""

import os
import shutil
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import dagster as dg
import filelock
from rich.console import Console
from rich.padding import Padding
from rich.progress import Progress
from rich.text import Text

from dq_assets import internals
from dq_assets.demo import flights
from dq_core.errors import ConfigError, import_extra

FOLDER = ".dq-demo"
TRAINING_DAYS = 14

_HOST = "127.0.0.1"
_INSTANCE = "telemetry:\n  enabled: false\nnux:\n  enabled: false\n"
_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


def run(ui: bool = True, port: int = 3000) -> None:
    """Everything is kept in ``./.dq-demo``, which each run starts afresh."""
    console = Console(highlight=False)
    if ui:
        import_extra("dagster_webserver", "demo")
        _claim(port)
    folder = Path(FOLDER).absolute()
    folder.mkdir(exist_ok=True)
    try:
        with filelock.FileLock(folder / "lock", timeout=0):
            _reset(folder / "dagster")
            _summarise(console, _replay(console))
            if ui:
                _serve(console, port, folder / "server.log")
    except filelock.Timeout:
        raise ConfigError(f"Another demo is using {folder}. Stop it, or run from another folder.") from None


def _claim(port: int) -> None:
    try:
        socket.create_server((_HOST, port)).close()
    except (OSError, OverflowError) as error:
        raise ConfigError(f"Cannot serve on port {port}: {error}. Choose another with --port.") from error


def _reset(home: Path) -> None:
    shutil.rmtree(home, ignore_errors=True)
    home.mkdir(exist_ok=True)
    (home / "dagster.yaml").write_text(_INSTANCE)
    for variable in [name for name in os.environ if name.startswith("DQ_")]:  # the user's real stores
        del os.environ[variable]
    os.environ.update(DAGSTER_HOME=str(home), DAGSTER_DISABLE_TELEMETRY="1")


def _replay(console: Console) -> dict[str, list[Any]]:
    """Each day's check results."""
    from dq_assets.demo.definitions import days, defs

    job, keys, results = defs.resolve_implicit_global_asset_job_def(), days.get_partition_keys(), {}
    flights.year()
    console.print(f"Loading and checking {len(keys)} days of New York's flights, one Dagster run each.")
    with (
        dg.DagsterInstance.get() as instance,
        ThreadPoolExecutor(1) as thread,  # on the main thread, a run can swallow Ctrl-C
        Progress(console=console, transient=True) as progress,
    ):

        def materialize(asset: str, tags: dict[str, str]) -> dg.ExecuteInProcessResult:
            subset = job.get_subset(asset_selection={dg.AssetKey(asset)})
            return thread.submit(subset.execute_in_process, _QUIET, instance, tags=tags).result()

        bar = progress.add_task("", total=len(keys))
        for done, key in enumerate(keys):
            if done == TRAINING_DAYS:
                progress.update(bar, description="Training")
                (model,) = materialize("flights_model", {}).asset_materializations_for_node("flights_model")
                console.print(f"Trained on the first {done} days. {model.metadata['summary'].value}")
            progress.update(bar, description=key, completed=done)
            loaded = materialize("flights", internals.partition_tags(key, key))
            results[key] = list(loaded.get_asset_check_evaluations())
            if not console.is_terminal and (done + 1) % 10 == 0:
                console.print(f"Checked {done + 1} of {len(keys)} days.")
    return results


def _summarise(console: Console, results: dict[str, list[Any]]) -> None:
    passed = 0
    for key, evaluations in results.items():
        failed, planted = [each for each in evaluations if not each.passed], flights.INCIDENTS.get(key)
        if planted:
            console.print(f"\n[bold]{key}[/], planted: {planted}. {'[red]Caught.' if failed else 'Missed.'}")
        elif failed:
            console.print(f"\n[bold]{key}[/], nothing planted. [yellow]Failed.")
        else:
            passed += 1
        for each in failed:
            console.print(Padding.indent(Text(f"{each.check_name}: {each.metadata['summary'].value}"), 2))
    console.print(f"\n{passed} of {len(results) - len(flights.INCIDENTS)} ordinary days passed every check.")


def _serve(console: Console, port: int, log: Path) -> None:
    workspace = Path(__file__).with_name("workspace.yaml")
    command = [sys.executable, "-m", "dagster", "dev", "-w", str(workspace), "-h", _HOST, "-p", str(port)]
    # With a handler here, the server starts with default ones, even if this process's signals were ignored.
    for stop in (signal.SIGINT, signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)):
        signal.signal(stop, signal.default_int_handler)
    with log.open("w") as output:
        # In a session of its own, so that Ctrl-C reaches it once, from here, and not each of its children.
        server = subprocess.Popen(command, stdout=output, stderr=output, start_new_session=True)
    try:
        with console.status("Starting Dagster"):
            while not _answers(port):
                _wait(server, log, seconds=0.3)
        page = f"http://{_HOST}:{port}/assets/flights?view=checks&checkDetail=row_anomalies"
        console.print(f"\nOpen {page}\nPress Ctrl-C to stop.", soft_wrap=True)
        _wait(server, log, seconds=None)
    except KeyboardInterrupt:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        console.print("Stopping Dagster.")
        server.send_signal(signal.SIGINT)
        server.wait()


def _answers(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((_HOST, port)) == 0


def _wait(server: subprocess.Popen, log: Path, seconds: float | None) -> None:
    try:
        server.wait(seconds)
    except subprocess.TimeoutExpired:
        return
    raise ConfigError(f"Dagster stopped with status {server.returncode}. Its log is {log}.")
