import sys

import mlflow
import pytest
from dagster_mlflow import mlflow_tracking

from tests.assets import servers
from tests.assets.project import orders, table_asset, values_of


@pytest.fixture
def server(tmp_path, monkeypatch):
    port = servers.free_port()
    command = [
        sys.executable,
        "-m",
        "mlflow",
        "server",
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
        "--workers",
        "1",
    ]
    monkeypatch.setenv("MLFLOW_SERVER_ENABLE_JOB_EXECUTION", "false")
    for variable in ("MLFLOW_TRACKING_URI", "MLFLOW_EXPERIMENT_ID"):  # dagster-mlflow sets them for good
        monkeypatch.setenv(variable, "")
        monkeypatch.delenv(variable)
    with servers.serving(
        [*command, "--backend-store-uri", "sqlite:///server.db"], port, tmp_path / "server.log"
    ):
        yield f"http://127.0.0.1:{port}"
        mlflow.end_run()
        mlflow.set_tracking_uri(None)


def test_training_nests_under_the_resources_run_on_its_server(project, server, dq_home):
    tracking = mlflow_tracking.configured({"experiment_name": "shop", "mlflow_tracking_uri": server})
    asset = table_asset({None: orders(rows=1200)})
    shop = project(asset, resources={"mlflow": tracking}, mlflow_resource="mlflow")
    shop.materialize()
    shop.retrain()
    parent = mlflow.active_run().info.run_id
    mlflow.end_run()

    client = mlflow.MlflowClient(server)
    run = client.get_run(client.get_model_version_by_alias("orders", "champion").run_id)
    assert (run.data.tags["mlflow.parentRunId"], run.info.status) == (parent, "FINISHED")
    assert (
        mlflow.pyfunc.load_model("models:/orders@champion")
        .predict(orders(wrong_unit=True))["dq_is_anomaly"]
        .all()
    )

    assert values_of(shop.materialize()["row_anomalies"])["model_version"] == 1
    assert "Version 1 is up to date" in shop.skip()
    shop.review("rollback", version=1)
    assert len(client.search_runs([run.info.experiment_id])) == 2
    assert not (dq_home / "mlflow.db").exists()
