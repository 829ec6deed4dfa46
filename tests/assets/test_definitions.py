import re
import subprocess
import sys
from pathlib import Path

import dagster as dg
import pytest

import dq_assets
import dq_core
from tests.assets.project import DAYS, SIZE, SMALL_MODEL, Project, day, orders, table_asset, values_of

ROOT = Path(__file__).parents[2]


def test_monitors_merge_whatever_their_resources(tmp_path):
    assets = [table_asset({}, name, partitions_def=DAYS if name == "a" else None) for name in "abcde"]
    resources = [None, None, dq_assets.DQResource(home=str(tmp_path)), {"home": str(tmp_path)}, "shared"]
    defs = dg.Definitions.merge(
        dg.Definitions(assets=assets, resources={"shared": dq_assets.DQResource()}),
        *(
            dq_assets.build_monitor(asset, resource=each)
            for asset, each in zip(assets, resources, strict=True)
        ),
    )

    dg.Definitions.validate_loadable(defs)
    assert sorted(sensor.name for sensor in defs.sensors) == [f"{name}_retraining" for name in "abcde"]


def test_the_resource_says_where_history_goes(project, tmp_path, dq_home):
    project(table_asset({}), resource=dq_assets.DQResource(home=str(tmp_path / "shared"))).materialize()

    assert list(dq_core.Stores(tmp_path / "shared").repository.load()["value"]) == [600]
    assert not dq_home.exists()


def test_the_factories_work_apart(instance):
    asset = table_asset({None: orders(rows=1200)}, key_prefix="my-shop")
    monitor = dq_assets.Monitor(asset, name="orders", **SMALL_MODEL)
    defs = dg.Definitions(
        assets=[asset, dq_assets.build_model_asset(monitor)],
        asset_checks=[dq_assets.build_row_check(monitor), dq_assets.build_metric_checks(monitor)],
        sensors=[dq_assets.build_retraining_sensor(monitor)],
        resources={"dq": dq_assets.DQResource()},
    )
    shop = Project(defs, instance)
    shop.key = asset.key

    assert set(shop.materialize()) == {"row_anomalies", "metrics"}
    assert shop.cause() == "first model"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"treshold": 99}, "no option 'treshold'"),
        ({"threshold": 0.99}, "percentile"),
        ({"threshold": "high"}, "threshold is 'high'"),
        ({"detector": "forest"}, "isolation_forest"),
        ({"window": 0}, "window is 0"),
        ({"cooldown_minutes": float("nan")}, "cooldown_minutes is nan"),
        ({"cron": "daily"}, "five fields"),
        ({"cron": "0 3 * * *", "cron_timezone": "Mars"}, "cron_timezone"),
        ({"severity": "fatal"}, "severity"),
        ({"severity": dg.AssetCheckSeverity.WARN, "blocking": True}, "never blocks"),
        ({"metrics": [dq_core.Size()]}, "MetricCheck"),
        ({"metrics": [SIZE, SIZE]}, "Two checks are named 'size'"),
        ({"metrics": [dq_core.MetricCheck(dq_core.Size(), name="row count")]}, "letters, digits"),
        ({"metrics": [], "row_check": False}, "nothing to check"),
        ({"row_assets": ["clean"]}, "row_assets"),
        ({"loader": "nowhere.load"}, "cannot be imported"),
        ({"resource": 3}, "DQResource"),
        ({"key": "order"}, "one of: orders"),
    ],
)
def test_bad_options_fail_when_definitions_load(options, message):
    with pytest.raises(dq_core.ConfigError, match=message):
        dq_assets.build_monitor(table_asset({}), **options)


def test_a_blocking_check_on_the_table_that_its_model_trains_from(project):
    tables = {day(1): orders(1, 1200), day(2): orders(2, 1200), day(3): orders(3, 1200, wrong_unit=True)}

    @dg.asset(partitions_def=DAYS, deps=["orders"])
    def report() -> None: ...

    shop = project(table_asset(tables, partitions_def=DAYS), beside=[report], blocking=True)
    dg.Definitions.validate_loadable(shop.defs)
    runs = [shop.run(["orders", "orders_model", "report"], partition=day(number)) for number in (1, 2, 3)]

    assert [run.success for run in runs] == [True, True, False]
    assert [bool(run.asset_materializations_for_node("report")) for run in runs] == [True, True, False]
    assert shop.badge("size")[day(3)]
    assert not any(
        "emitted no result" in entry.user_message for entry in shop.instance.all_logs(runs[0].run_id)
    )


def test_a_warning_and_a_drift_badge(project):
    tables = {None: orders(1, 1200)}
    shop = project(table_asset(tables), severity="warn", drift_check=True)
    shop.materialize()
    shop.retrain()
    tables[None] = orders(2, 1200, wrong_unit=True)
    results = shop.materialize()

    assert [results[name].passed for name in ("row_anomalies", "drift", "size")] == [False, False, True]
    assert {result.severity for result in results.values()} == {dg.AssetCheckSeverity.WARN}
    assert "total" in values_of(results["drift"])["summary"]


def test_redacted_values_are_in_no_result_and_no_store(project, dq_home):
    tables = {None: orders(1, 1200)}
    shop = project(table_asset(tables), metrics="auto", redact="shop")
    shop.materialize()
    shop.retrain()
    tables[None] = orders(2, 1200).assign(shop="the-secret")
    results = shop.materialize()

    assert not results["row_anomalies"].passed
    assert all(len(result.description.encode()) < 100_000 for result in results.values())
    assert "secret" not in repr(results) + shop.stores.repository.load(details=True).to_csv()


def test_building_definitions_loads_nothing_heavy():
    code = """
import sys, dagster as dg, dq_assets, dq_core
asset = dg.asset(name="orders", partitions_def=dg.DailyPartitionsDefinition("2024-01-01"))(lambda: 1)
metrics = ["auto", dq_core.MetricCheck(dq_core.Size(), dq_core.AutoStrategy())]
monitor = dq_assets.build_monitor(asset, metrics=metrics, row_assets=["valid"], cron="0 3 * * *")
dg.Definitions.validate_loadable(dg.Definitions.merge(dg.Definitions([asset]), monitor))
print(*sys.modules)
"""
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    heavy = "numpy pandas pyarrow duckdb deltalake mlflow sklearn scipy shap numba pyspark matplotlib"
    assert not set(heavy.split()) & set(loaded.stdout.split())
    assert loaded.stderr == ""


def test_one_module_reaches_into_dagster():
    private = re.compile(r"dagster(_shared|\._|\.components)|get_step_execution_context|asset_layer")
    modules = [path.name for path in (ROOT / "dq_assets").rglob("*.py") if private.search(path.read_text())]
    assert modules == ["internals.py"]


def test_every_option_is_documented():
    page = (ROOT / "docs" / "options.md").read_text()
    assert [name for name in dq_assets.Options.model_fields if f"`{name}`" not in page] == []
