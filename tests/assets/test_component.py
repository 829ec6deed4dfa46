import os
import subprocess
import sys
from pathlib import Path

import dagster as dg
import pytest

FILES = {
    "pyproject.toml": """
[project]
name = "shop"
version = "1"

[tool.dg]
directory_type = "project"

[tool.dg.project]
root_module = "shop"
""",
    "settings/dg.toml": "[cli.telemetry]\nenabled = false\n",
    "shop/__init__.py": "",
    "shop/defs/__init__.py": "",
    "shop/definitions.py": """
from pathlib import Path
import dagster as dg

defs = dg.load_from_defs_folder(path_within_project=Path(__file__).parent)
""",
    "shop/defs/tables.py": """
import dagster as dg

@dg.asset(key_prefix="sales", partitions_def=dg.DailyPartitionsDefinition("2024-01-01"))
def orders() -> None: ...

def load(partition_key):
    import pandas as pd
    return pd.DataFrame({"price": [1.0, 2.0, 9.0]})
""",
    "shop/defs/orders_monitor/defs.yaml": """
type: dq_assets.MonitorComponent
attributes:
  asset: sales/orders
  defined_in: tables.py
  loader: shop.defs.tables.load
  blocking: true
  max_age_days: 14
  key_columns: [price]
  metrics:
    - auto
    - analyzer: Maximum
      column: price
      name: top_price
      strategy: {strategy: SimpleThresholdStrategy, upper_bound: 5}
""",
}


@pytest.fixture
def dg_command(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    environment = os.environ | {
        "DG_CLI_CONFIG": str(tmp_path / "settings/dg.toml"),
        "PYTHONPATH": str(tmp_path),
    }

    def run(*arguments):
        command = [Path(sys.executable).with_name("dg"), *arguments]
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        return done.returncode, done.stdout + done.stderr

    return run


def test_dg_lists_checks_and_launches_the_component(dg_command, tmp_path):
    assert "dq_assets.MonitorComponent" in dg_command("list", "components", "--json")[1]
    status, output = dg_command("check", "defs")
    assert status == 0, output

    status, output = dg_command("launch", "--assets", "sales/orders", "--partition", "2024-01-02")
    assert status != 0
    assert "sales/orders: top_price" in output

    monitor = tmp_path / "shop/defs/orders_monitor/defs.yaml"
    monitor.write_text(monitor.read_text().replace("blocking", "bloking"))
    status, output = dg_command("check", "yaml")
    assert status != 0 and "bloking" in output


def test_one_component_watches_every_table(dg_command, tmp_path, monkeypatch):
    (tmp_path / "shop/defs/orders_monitor/defs.yaml").write_text("""
type: dq_assets.MonitorsComponent
attributes:
  defined_in: [tables.py]
  loader: shop.defs.tables.load
  row_check: false
  overrides:
    sales/orders: {key_check: false}
""")
    monkeypatch.syspath_prepend(tmp_path)

    defs = dg.load_from_defs_folder(path_within_project=tmp_path / "shop")

    assert {key.name for key in defs.resolve_asset_graph().asset_check_keys} == {
        "schema",
        "freshness",
        "metrics",
    }
    assert [sensor.name for sensor in defs.sensors] == ["dq_retraining"]
