"""``dq check`` on whole tables."""

import pandas as pd
import pyarrow as pa
import pytest

from tests.engines.databases import DuckDB
from tests.monitor.tables import partial, table


@pytest.fixture(autouse=True)
def no_mlflow(monkeypatch):
    monkeypatch.setenv("DQ_MLFLOW_URI", "none")


def test_a_file_is_sliced_only_by_a_time_column_that_is_named(dq):
    table(31, {30: partial}).to_csv("all.csv", index=False)
    assert dq("check all.csv --name whole --time 2024-01-31").code == 0
    sliced = dq("check all.csv --name sliced --time 2024-01-31 --time-column created_at --json")
    assert sliced.code == 1 and "created_at 2024-01-31: Size is" in sliced.json["summary"]


def test_a_table_in_a_database_is_sliced_and_its_keys_are_counted(dq, tmp_path):
    rows = table(31)
    DuckDB(tmp_path / "shop.duckdb").load(pa.table(pd.concat([rows, rows[:2]], ignore_index=True)), "orders")
    line = "check orders --database duckdb:///shop.duckdb --name orders --time 2024-01-31 --json"
    found = dq(f"{line} --unique shop,id").json
    checks = {each["name"]: each for each in found["checks"]}
    assert not found["passed"] and checks["keys"]["causes"][0]["rows"] == 4
    assert checks["metrics"]["status"] == "passed" and "30 earlier days" in checks["metrics"]["summary"]
