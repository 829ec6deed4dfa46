import logging
import os
import shutil

import mlflow
import pandas as pd
import pytest

import dq_core
from dq_core import ConfigError, ModelNotFoundError
from tests.storage.samples import client, in_mlflow, in_table, model, modules_after_loading, orders

AWKWARD_NAMES = ["main.sales.orders", "a/b", "a%2Fb", "a:b@c?d#e", 'it\'s "größe"', " ..", "A/B"]


def test_a_saved_model_is_the_champion_and_scores_alike(stores):
    saved = stores.registry.save("orders", model(), figures={"recall": 0.9}, tags={"window": 30})

    assert stores.registry.champion("orders") == saved
    assert (saved.version, saved.columns, saved.training_rows) == (1, model().columns, 1000)
    assert saved.figures == {**model().validation, "recall": 0.9}
    assert saved.tags == {"window": "30"}
    batch = orders(200, seed=1)
    pd.testing.assert_frame_equal(stores.registry.load("orders").score(batch), model().score(batch))
    assert in_table(stores, "orders") == in_mlflow(stores, "orders") == [(1, True)]
    assert client(stores).get_run(saved.run_id).data.metrics["recall"] == 0.9


def test_a_version_can_be_held_back_pinned_and_promoted(stores):
    registry = stores.registry
    registry.save("orders", model(0))
    registry.save("orders", model(1), promote=False)
    assert registry.load("orders").settings.seed == 0
    assert registry.load("orders", 2).settings.seed == 1
    assert in_table(stores, "orders") == [(1, True), (2, False)]

    assert registry.promote("orders", 2).is_champion
    assert registry.load("orders").settings.seed == 1
    assert in_table(stores, "orders") == in_mlflow(stores, "orders") == [(1, False), (2, True)]


def test_retraining_with_segments_replaces_the_champion(stores):
    stores.registry.save("orders", model())
    assert stores.registry.load("orders").segments == ()
    stores.registry.save("orders", dq_core.train(orders(), columns=["qty"], segment_by=["city"], trees=5))
    assert len(stores.registry.load("orders").segments) == 3


def test_rollback_passes_over_rejected_and_rolled_back_versions(stores):
    registry = stores.registry
    registry.save("orders", model())
    registry.save("orders", model(), promote=False)
    registry.save("orders", model())
    assert registry.rollback("orders").version == 1
    registry.save("orders", model())
    assert registry.rollback("orders").version == 1
    with pytest.raises(ModelNotFoundError, match="no champion before version 1"):
        registry.rollback("orders")
    assert in_table(stores, "orders") == [(1, True), (2, False), (3, False), (4, False)]


def test_a_rollback_is_dated_until_the_version_is_promoted_again(stores):
    registry = stores.registry
    registry.save("orders", model())
    second = registry.save("orders", model())
    registry.rollback("orders")
    assert [each.rolled_back_at is None for each in registry.versions("orders")] == [True, False]
    assert registry.version("orders", 2).rolled_back_at > second.promoted_at
    assert registry.promote("orders", 2).rolled_back_at is None


def test_champions_gives_each_models_champion(stores):
    saved = {name: stores.registry.save(name, model()) for name in "ab"}
    stores.registry.save("b", model(), promote=False)
    stores.registry.save("c", model(), promote=False)
    assert stores.registry.champions() == saved


def test_what_is_missing_is_named(stores):
    stores.registry.save("orders", model(), promote=False)
    with pytest.raises(ModelNotFoundError, match=r"no model named 'odrers'.* It has 'orders'"):
        stores.registry.load("odrers")
    with pytest.raises(ModelNotFoundError, match="no champion"):
        stores.registry.load("orders")
    with pytest.raises(ModelNotFoundError, match="no version 7"):
        stores.registry.promote("orders", 7)


def test_any_name_works_and_none_is_taken_for_another(stores):
    saved = [stores.registry.save(name, model()) for name in AWKWARD_NAMES]
    assert [each.version for each in saved] == [1] * len(AWKWARD_NAMES)
    assert stores.registry.names() == sorted(AWKWARD_NAMES)
    with pytest.raises(ConfigError, match="1 to 256 characters"):
        stores.registry.save("x" * 300, model())


def test_long_column_names_do_not_overflow_mlflows_tags(stores):
    wide = dq_core.train(orders().add_suffix("x" * 40_000), trees=5, ensemble_size=1)
    assert len(stores.registry.save("wide", wide).columns) == len(wide.columns)
    assert stores.registry.load("wide").columns == wide.columns


def test_the_champion_of_another_kind_of_model_is_left_alone(stores):
    client(stores).create_registered_model("churn")
    client(stores).create_model_version("churn", stores.home)
    client(stores).set_registered_model_alias("churn", "champion", "1")

    with pytest.raises(ConfigError, match="another kind of model"):
        stores.registry.save("churn", model())
    assert in_mlflow(stores, "churn") == [(1, True)]
    assert stores.registry.names() == []


def test_home_can_be_moved(stores, tmp_path):
    stores.registry.save("orders", model(0))
    moved = dq_core.Stores(shutil.move(stores.home, tmp_path / "new größe #1 (100%)")).registry
    assert moved.load("orders").settings.seed == 0
    assert moved.save("orders", model(1)).version == 2
    assert not os.path.lexists(stores.home)


def test_nested_runs_have_their_own_status(stores):
    tracking = client(stores)
    parent = tracking.create_run(tracking.create_experiment("theirs")).info
    registry = stores.registry
    with registry.training_run("good", parent_run_id=parent.run_id) as good:
        with (
            pytest.raises(ZeroDivisionError),
            registry.training_run("bad", parent_run_id=parent.run_id) as bad,
        ):
            raise ZeroDivisionError
        registry.save("good", model(), run_id=good)

    runs = [tracking.get_run(each) for each in (good, bad, parent.run_id)]
    assert [run.info.status for run in runs] == ["FINISHED", "FAILED", "RUNNING"]
    assert {run.info.experiment_id for run in runs} == {parent.experiment_id}
    assert [run.data.tags["mlflow.parentRunId"] for run in runs[:2]] == [parent.run_id] * 2


def test_saving_is_silent_and_changes_no_global_state(dq_home, tmp_path, monkeypatch, capfd):
    def state():
        level = logging.getLogger("mlflow").level
        return (
            dict(os.environ),
            mlflow.get_tracking_uri(),
            mlflow.get_registry_uri(),
            mlflow.active_run(),
            level,
        )

    monkeypatch.chdir(tmp_path)
    trained = model()  # importing scikit-learn sets variables
    before = state()
    dq_core.Stores().registry.save("orders", trained)
    assert state() == before
    assert capfd.readouterr() == ("", "")
    assert list(tmp_path.iterdir()) == [dq_home]


def test_mlflow_loads_the_champion_as_a_pyfunc_without_pickle(stores, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", stores.mlflow_uri)
    monkeypatch.setenv("MLFLOW_ALLOW_PICKLE_DESERIALIZATION", "false")
    stores.registry.save("main.sales.orders", model())
    batch = orders(50, seed=1)
    loaded = mlflow.pyfunc.load_model("models:/main.sales.orders@champion")
    pd.testing.assert_frame_equal(loaded.predict(batch), model().score(batch))
    params = {"threshold": 50, "contributions": False, "confidence_std": True}
    pd.testing.assert_frame_equal(loaded.predict(batch, params), model().score(batch, **params))


def test_loading_the_champion_does_not_import_mlflow(stores):
    stores.registry.save("orders", model())
    assert modules_after_loading(stores) & {"mlflow", "sqlalchemy", "sklearn", "deltalake"} == {"deltalake"}
