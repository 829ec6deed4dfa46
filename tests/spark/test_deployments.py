"""Spark as it is deployed. A process can hold one kind of session, so the others get their own."""

import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
from pyspark.errors import PythonException

HERE = Path(__file__).parent


def run_tests(mode, tmp_path, *arguments):
    # SPARK_TESTING makes Spark pick free ports and keep its workers' folders out of the install.
    environment = os.environ | {"DQ_TEST_SPARK": mode, "SPARK_TESTING": "1"}
    command = [sys.executable, "-m", "pytest", "-xq", "--disable-warnings", f"--basetemp={tmp_path}/t"]
    command += arguments
    result = subprocess.run(command, env=environment, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout[-8_000:]
    assert "skipped" not in result.stdout


def test_spark_connect(tmp_path):
    chosen = "(test_rows.py or test_streaming.py or on_connect) and not not_on_connect"
    run_tests(
        "connect",
        tmp_path,
        *(HERE / f"test_{name}.py" for name in ("analyzers", "rows", "streaming")),
        HERE / "on_connect.py",
        "-k",
        chosen,
    )


def test_two_read_only_executors_of_which_one_is_killed(tmp_path):
    run_tests("cluster", tmp_path, HERE / "on_cluster.py")


def test_a_worker_without_the_package_says_so(spark, model, spark_orders, tmp_path, monkeypatch):
    # This Python has the libraries, but does not read the .pth file that points at the checkout.
    python = tmp_path / "python"
    libraries = sysconfig.get_path("purelib")
    python.write_text(f'#!/bin/sh\nPYTHONPATH="{libraries}" exec "{sys.executable}" -S -P "$@"\n')
    python.chmod(0o755)
    monkeypatch.setattr(spark.sparkContext, "pythonExec", str(python))
    with pytest.raises(PythonException, match=r"no module 'dq_core'. Install .* dagster-dq on every worker"):
        model.score(spark_orders).collect()
