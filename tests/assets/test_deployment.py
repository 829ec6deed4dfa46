"""Steps in processes of their own, as in production."""

from pathlib import Path

import dagster as dg
import mlflow
import pytest
from dagster._core.test_utils import instance_for_test

import dq_assets
import dq_core
from tests.assets.project import DAYS, SIZE, SMALL_MODEL, Project, day, orders, postgres_instance, table_asset

ROOT = str(Path(__file__).parents[2])


def shop_definitions():
    good = table_asset(
        {day(2): orders(rows=1200, wrong_unit=True), day(1): orders(rows=1200)}, partitions_def=DAYS
    )
    bad = table_asset({None: orders(rows=1200)}, "refunds")
    return dg.Definitions.merge(
        dg.Definitions([good, bad], executor=dg.multiprocess_executor.configured({"max_concurrent": 2})),
        dq_assets.build_monitor(good, metrics=[SIZE], **SMALL_MODEL),
        dq_assets.build_monitor(bad, metrics=[SIZE], columns=["price", "no_such_column"]),
    )


def job_of(assets):
    job = dg.Definitions(jobs=[dg.define_asset_job("launched", assets)])
    return dg.Definitions.merge(shop_definitions(), job).resolve_job_def("launched")


def launch(instance, assets, tags=None):
    job = dg.build_reconstructable_job(__name__, "job_of", (assets,), reconstructor_working_directory=ROOT)
    with dg.execute_job(job, instance, tags=tags) as result:
        return result


def test_two_models_train_in_parallel_and_one_fails(with_mlflow):
    with instance_for_test() as instance:
        shop = Project(shop_definitions(), instance)
        shop.materialize(day(1))
        shop.run(["refunds"])
        result = launch(instance, ["orders_model", "refunds_model"])

    assert result.get_failed_step_keys() == {"refunds_model"}
    client = mlflow.MlflowClient(dq_core.Stores().mlflow_uri)
    runs = client.search_runs([experiment.experiment_id for experiment in client.search_experiments()])
    champion = dq_core.Stores().registry.champion("orders")
    assert sorted((run.info.status, run.info.run_id == champion.run_id) for run in runs) == [
        ("FAILED", False),
        ("FINISHED", True),
    ]


@pytest.fixture
def postgres():
    with postgres_instance() as instance:
        yield instance


def test_a_monitors_life_on_postgres_under_the_multiprocess_executor(postgres):
    shop, alerts = Project(shop_definitions(), postgres), []
    shop.materialize(day(1))
    shop.retrain()
    result = launch(postgres, ["orders"], tags={"dagster/partition": day(2)})

    assert result.success
    assert shop.badge("row_anomalies") == {day(1): True, day(2): False}
    dq_assets.build_alert_sensor(alerts.append).evaluate_tick(dg.build_sensor_context(instance=postgres))
    assert [alert.check_name for alert in alerts if alert.run_id == result.run_id] == ["row_anomalies"]

    shop.review("accept")
    assert shop.badge("row_anomalies")[day(2)]
    assert shop.cause() == "review"
