"""Runs the demo's days in a Dagster instance of its own, prints a summary, and serves the UI."""

import os
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import dagster as dg
import filelock
from rich.console import Console
from rich.progress import Progress

from dq_assets.demo import days
from dq_core.errors import ConfigError, import_extra
from dq_core.storage.stores import Stores

FOLDER = ".dq-demo"

_HOST = "127.0.0.1"
_INSTANCE = "telemetry:\n  enabled: false\nnux:\n  enabled: false\n"
_WORKSPACE = """load_from:
  - python_module: {module_name: dq_assets.demo.definitions, location_name: flights}
  - python_file: {relative_path: shop/definitions.py, location_name: shop}
"""


def run(ui: bool = True, port: int = 3000, fresh: bool = False) -> None:
    """Everything is kept in ``./.dq-demo``. A demo that is there is opened again, unless ``fresh``."""
    console, folder = Console(file=sys.stdout, highlight=False), Path(FOLDER).absolute()
    _use(folder, port)
    for module in ("dagster_dbt", *["dagster_webserver"] * ui):
        import_extra(module, "demo")
    if ui:
        _claim(port)
    folder.mkdir(exist_ok=True)
    try:
        with filelock.FileLock(folder / "lock", timeout=0):
            if fresh or not (folder / "summary").exists():
                _reset(folder, fresh)
                _build(console, folder)
            console.print((folder / "summary").read_text())
            _write_status(console, folder)
            console.print(
                "To open this demo again, with your reviews: dq demo. To start over: dq demo --fresh"
            )
            if ui:
                _serve(console, port, folder)
    except filelock.Timeout:
        raise ConfigError(f"Another demo is using {folder}. Stop it, or run from another folder.") from None


def _use(folder: Path, port: int) -> None:
    for variable in [name for name in os.environ if name.startswith(("DQ_", "DBT_"))]:  # the user's real ones
        del os.environ[variable]
    os.environ.update(
        DAGSTER_HOME=str(folder / "dagster"),
        DAGSTER_DISABLE_TELEMETRY="1",
        DQ_DAGSTER_URL=f"http://{_HOST}:{port}",
        PATH=os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")]),  # for dbt
    )


def _claim(port: int) -> None:
    try:
        socket.create_server((_HOST, port)).close()
    except (OSError, OverflowError) as error:
        raise ConfigError(f"Cannot serve on port {port}: {error}. Choose another with --port.") from error


def _reset(folder: Path, asked: bool) -> None:
    home = folder / "dagster"
    if home.exists() and not asked and len(Stores().results.sql("FROM decisions")):
        raise ConfigError(f"{folder} holds an older demo, with your reviews. To replace it: dq demo --fresh")
    (folder / "summary").unlink(missing_ok=True)
    for old in (home, folder / "shop"):
        shutil.rmtree(old, ignore_errors=True)
    home.mkdir(exist_ok=True)
    (home / "dagster.yaml").write_text(_INSTANCE)
    (folder / "workspace.yaml").write_text(_WORKSPACE)


def _build(console: Console, folder: Path) -> None:
    with (
        dg.DagsterInstance.get() as instance,
        Progress(console=console, transient=True, redirect_stdout=False) as progress,
    ):
        runner = days.Runner(instance, progress)
        lines = [*days.of_flights(runner), *days.of_shop(runner, folder / "shop")]
    (folder / "summary").write_text("\n".join(lines))


def _write_status(console: Console, folder: Path) -> None:
    from dq_core.reports.page import save
    from dq_core.reports.status import Status, site

    status, page = Status.read(Stores()), folder / "status.html"
    save(site(status), page)
    console.print(f"\n{status.summary} All on one page: {page.as_uri()}", markup=False, soft_wrap=True)


def _serve(console: Console, port: int, folder: Path) -> None:
    workspace, log = folder / "workspace.yaml", folder / "server.log"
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
        console.print(
            f"\nThe flights: http://{_HOST}:{port}/assets/flights?view=checks&checkDetail=row_anomalies"
            f"\nThe shop: http://{_HOST}:{port}/locations/shop/jobs/load\nPress Ctrl-C to stop.",
            soft_wrap=True,
        )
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
