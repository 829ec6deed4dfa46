"""The commands together, and how each of them ends."""

import io
import os
import sys
import warnings
from collections.abc import Sequence
from typing import NoReturn

import click

from dq_core.errors import DQError

from . import console
from .accept import accept, adopt
from .backtest import backtest
from .check import check
from .history import history, import_deequ
from .incidents import acknowledge, mute, replay
from .models import models, train
from .scoring import score
from .status import status

ERROR, INTERRUPTED = 2, 130


@click.group(context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(package_name="dagster-dq")
def dq() -> None:
    """Find the rows and the batches that are unlike your good data, without writing a rule.

    \b
      dq train january.csv --name orders
      dq check today.csv --name orders --report today.html

    Exits with 0 for a pass, 1 for anomalies and 2 for an error.
    """


@click.command()
@click.option("--ui/--no-ui", default=True, help="Serve Dagster's UI after the summary.")
@click.option("--port", type=click.IntRange(1, 65535), default=3000, help="The UI's port on 127.0.0.1.")
@click.option("--fresh", is_flag=True, help="Delete the last demo, with its reviews, and run it again.")
def demo(ui: bool, port: int, fresh: bool) -> None:
    """Monitor real flights and a dbt project in Dagster."""
    from dq_assets.demo.launcher import run

    run(ui=ui, port=port, fresh=fresh)


for command in (
    train,
    score,
    check,
    status,
    accept,
    acknowledge,
    mute,
    adopt,
    replay,
    history,
    backtest,
    models,
    import_deequ,
    demo,
):
    dq.add_command(command)


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    with warnings.catch_warnings():
        for meant_for_developers in (DeprecationWarning, PendingDeprecationWarning, FutureWarning):
            warnings.simplefilter("ignore", meant_for_developers)
        warnings.showwarning = lambda message, *_, **__: console.note(str(message))
        sys.exit(_run(list(sys.argv[1:] if arguments is None else arguments)))


def _run(arguments: list[str]) -> int:
    # Not through click's own main, which ends with 1 ("anomalies") on Ctrl-C or a closed pipe.
    try:
        with dq.make_context("dq", arguments or ["--help"]) as context, console.failure_page(context):
            return dq.invoke(context) or console.PASSED
    except click.exceptions.Exit as done:
        return done.exit_code
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except click.UsageError as error:
        console.error(f"{error.format_message()} See {error.ctx.command_path if error.ctx else 'dq'} --help.")
    except SystemExit:
        raise
    except BaseException as error:  # a panic in a Rust library is no Exception
        if os.environ.get("DQ_DEBUG"):
            raise
        expected = isinstance(error, DQError | OSError)
        console.error(str(error) if expected else f"{error!r}. Set DQ_DEBUG=1 to see where.")
    return ERROR
