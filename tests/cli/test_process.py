"""How the command starts and ends."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from dq_assets.cli.app import dq as commands
from tests.storage.samples import orders

# These switch MLflow's telemetry off, which must not be our reason for passing.
NOT_ON_A_USERS_MACHINE = (
    "MLFLOW_",
    "DO_NOT_TRACK",
    "PYTEST_",
    "CI",
    "GITHUB_ACTIONS",
    "GITLAB_CI",
    "JENKINS_",
)

WITH_NO_NETWORK = """
import os, socket, sys

def refuse(event, arguments):
    if event in ("socket.connect", "socket.sendto", "socket.getaddrinfo", "socket.gethostbyname"):
        os.write(2, f"{event} {arguments}".encode())
        os._exit(77)

sys.addaudithook(refuse)
from dq_assets.cli import main

for line in sys.argv[1:]:
    try:
        main(line.split())
    except SystemExit as done:
        assert done.code == 0
from mlflow.telemetry import get_telemetry_client

assert get_telemetry_client() is None
"""


def python(*arguments, **options):
    environment = {
        key: value for key, value in os.environ.items() if not key.startswith(NOT_ON_A_USERS_MACHINE)
    }
    return subprocess.run(
        [sys.executable, *arguments], env=environment, capture_output=True, text=True, **options
    )


def test_help_loads_no_heavy_library():
    result = python("-X", "importtime", "-m", "dq_assets.cli", "--help")
    loaded = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "click" in loaded
    assert not loaded & {"dagster", "numpy", "pandas", "pyarrow", "duckdb", "mlflow", "rich", "yaml"}
    assert all(name in result.stdout for name in commands.commands)


def test_training_and_checking_open_no_connection(dq):
    lines = ["train good.csv --name orders --trees 5", "check today.csv --name orders --report out.html"]
    result = python("-c", WITH_NO_NETWORK, *lines, "score today.csv --name orders -o out.jsonl")
    assert result.returncode == 0, result.stderr
    assert [line for line in result.stderr.splitlines() if not line.endswith("...")] == [
        "Note: This batch starts the monitor orders."
    ]

    # The hook does see connections: it stops this one before it is made.
    assert python("-c", WITH_NO_NETWORK, "models --mlflow-uri http://127.0.0.1:9").returncode == 77


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("frobnicate", "No such command"),
        ("score today.csv", "Missing option '--name'"),
        ("train good.csv", "Give either FILE and --name, or --config"),
        ("score absent.csv --name orders", "absent.csv: No such file"),
        ("score today.csv --name odrers", "no model named 'odrers'"),
        ("score today.csv --name orders --threshold 0.95", "Give a percentile"),
        ("score today.csv --name orders -o today.csv", "would change the input"),
        ("score today.csv --name orders -o out.xlsx", "must end in"),
        ("score narrow.csv --name orders", "price"),
        ("train narrow.csv --name tiny", "too few"),
        ("train good.csv --name orders --columns prize", "prize"),
        ("check today.csv --name orders --time yesterday", "'yesterday' is not a time"),
        ("check today.csv --name orders --report good.csv/out.html", "good.csv"),
        ("check today.csv --name orders --report today.csv", "must end in .html"),
        ("accept --name orders", "no failure to review"),
        ("history --name orders", "no history for orders"),
        ("backtest today.csv --date-column city", "city"),
        ("backtest --strategy Magic", "Magic"),
        ("import-deequ today.csv", "today.csv"),
        ("models --rollback", "Give --name"),
    ],
)
def test_an_error_is_one_line_and_exits_with_2(dq, trained, line, message):
    orders(20).drop(columns="price").to_csv("narrow.csv", index=False)
    result = dq(line)
    assert (result.code, result.out) == (2, "")
    [error] = result.err.splitlines()
    assert message in error
    assert "DQ_DEBUG" not in error


def test_a_batch_without_one_of_the_models_columns_fails_and_is_recorded(dq, trained):
    orders(20).drop(columns="price").to_csv("narrow.csv", index=False)
    result = dq("check narrow.csv --name orders")
    assert result.code == 1 and "'price'" in result.out
    assert not trained.results.read("orders").batches[-1].outcome("row_anomalies").passed


def test_a_damaged_model_never_passes(dq, trained):
    Path(trained.registry.champion("orders").source, "model.zip").write_bytes(b"damaged")
    assert dq("check today.csv --name orders").code == 2
    assert not trained.results.read("orders").batches


def test_an_empty_batch_is_scored_and_fails_on_its_size(dq, trained):
    orders(0).to_csv("empty.csv", index=False)
    assert "no rows" in dq("score empty.csv --name orders -o out.csv").out
    assert Path("out.csv").read_text().startswith("order_id,city,qty,price,total,dq_score")
    for day in range(1, 8):
        dq(f"check today.csv --name orders --time 2024-01-0{day}")
    result = dq("check empty.csv --name orders --time 2024-01-08")
    assert result.code == 1
    assert "The batch has no rows" in result.out
