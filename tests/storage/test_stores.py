import pickle
from pathlib import Path

import pytest

from dq_core import ConfigError, Stores


def test_home_is_dq_home_then_dagster_home_then_here(monkeypatch, tmp_path, dq_home):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DAGSTER_HOME", str(tmp_path / "dagster"))
    assert Stores().home == str(dq_home)
    monkeypatch.delenv("DQ_HOME")
    assert Stores().metrics_table == str(tmp_path / "dagster/dq/metrics")
    monkeypatch.delenv("DAGSTER_HOME")
    assert Stores().mlflow_uri == f"sqlite:///{tmp_path}/.dq/mlflow.db"


def test_a_setting_beats_its_variable(monkeypatch):
    monkeypatch.setenv("DQ_METRICS_TABLE", "s3://bucket/metrics/")
    assert Stores().metrics_table == "s3://bucket/metrics"
    assert Stores(metrics_table="file:///data/my%20metrics").metrics_table == "/data/my metrics"


def test_a_three_part_table_name_is_under_home(dq_home):
    assert Stores(registry_table="main.dq.models").registry_table == f"{dq_home}/main.dq.models"


def test_reading_empty_stores_creates_nothing(dq_home):
    stores = pickle.loads(pickle.dumps(Stores()))
    assert stores.registry.champion("orders") is None
    stores.registry.sync()
    assert stores.registry.names() == []
    assert not stores.results.read("orders").batches
    assert not dq_home.exists()


def test_a_remote_home_has_no_mlflow_until_one_is_named(monkeypatch):
    assert Stores("s3://bucket/dq").mlflow_uri == "none"
    monkeypatch.setenv("DQ_MLFLOW_URI", "http://127.0.0.1:5000")
    assert Stores("s3://bucket/dq").mlflow_uri == "http://127.0.0.1:5000"


@pytest.mark.parametrize(
    "uri", ["databricks", "databricks://profile", "databricks-uc", "uc:http://127.0.0.1"]
)
def test_databricks_is_refused_by_name(uri):
    with pytest.raises(ConfigError, match="Databricks' MLflow and Unity Catalog are not supported"):
        Stores(mlflow_uri=uri)


def test_secrets_are_not_shown(monkeypatch):
    stores = Stores(mlflow_uri="postgresql://me:hunter2@127.0.0.1/db", storage_options={"key": "hunter2"})
    assert "hunter2" not in repr(stores)
    monkeypatch.setenv("DQ_STORAGE_OPTIONS", "key=hunter2")
    with pytest.raises(ConfigError, match="JSON object") as refusal:
        Stores()
    assert "hunter2" not in str(refusal.value)


def test_the_results_table_follows_a_batch_log_that_was_placed(dq_home, monkeypatch):
    assert Stores().results_table == f"{dq_home}/results"
    assert Stores(batches_table="s3://bucket/log").results_table == "s3://bucket/log_results"
    monkeypatch.setenv("DQ_RESULTS_TABLE", "main.dq.results")
    assert Stores(batches_table="s3://bucket/log").results_table == f"{dq_home}/main.dq.results"


@pytest.mark.parametrize("setting", ["home", "metrics_table", "models_location"])
@pytest.mark.parametrize("location", ["dbfs:/mnt/dq", "dbfs:///mnt/dq", Path("s3://bucket/dq")])
def test_an_address_is_never_taken_for_a_relative_folder(setting, location):
    with pytest.raises(ConfigError, match="s3://"):
        Stores(**{setting: location})
