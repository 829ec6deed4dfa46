"""Results go to standard output; notes, progress and errors to standard error."""

import dataclasses
import json
import math
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, date, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from dq_core.reports import Report

PASSED, ANOMALIES = 0, 1

_LONG_WORK_SECONDS = 5
_PROMISED = "dq.page"


def note(message: str) -> None:
    _one_line(f"Note: {message}")


def error(message: str) -> None:
    _one_line(f"Error: {message}")


@contextmanager
def progress(work: str) -> Iterator[None]:
    """A spinner and a clock on a terminal. In a log, one line, if the work turns out to be long."""
    if not sys.stderr.isatty():
        timer = threading.Timer(_LONG_WORK_SECONDS, _one_line, [f"{work}..."])
        timer.start()
        try:
            yield
        finally:
            timer.cancel()
        return
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as display:
        display.add_task(work, total=None)
        yield


def show(report: "Report") -> None:
    click.echo(report.terminal(), nl=False)


def show_json(data: object) -> None:
    click.echo(json.dumps(_plain(data), indent=2))


def promise_page(context: click.Context, path: Path) -> None:
    """From here on, ``failure_page`` sees to it that the page is written."""
    context.meta[_PROMISED] = context, path


def save_page(report: "Report", title: str, path: Path | None) -> None:
    if path:
        save_html(report.html(title), path)


def save_html(html: str, path: Path) -> None:
    from dq_core.reports.page import save

    click.get_current_context().meta.pop(_PROMISED, None)
    save(html, path)


@contextmanager
def failure_page(root: click.Context) -> Iterator[None]:
    """No error, wrong option or Ctrl-C may leave an earlier page that says "passed"."""
    try:
        yield
    except click.exceptions.Exit:  # --help
        raise
    except BaseException as cause:
        if _PROMISED in root.meta:
            from dq_core.reports import Banner, Report, Text

            context, path = root.meta[_PROMISED]
            name, file = context.params.get("name"), context.params.get("file")
            subject = (
                f"{name}: {Path(file).name}"
                if isinstance(name, str) and isinstance(file, str)
                else context.command_path
            )
            why = cause.format_message() if isinstance(cause, click.UsageError) else str(cause) or repr(cause)
            banner = Banner(subject, "failed", [("Date", f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC")])
            with suppress(OSError):  # the first error is the one to tell
                save_page(
                    Report(banner, Text(f"It could not run, so nothing was judged. {why}")), subject, path
                )
        raise


def _one_line(message: str) -> None:
    click.echo("".join(c if c.isprintable() else " " for c in message), err=True)


def _plain(value: Any) -> Any:
    """As JSON can hold it: NaN and infinity become null."""
    if dataclasses.is_dataclass(value):
        return {field.name: _plain(getattr(value, field.name)) for field in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value.isoformat() if isinstance(value, date) else value
