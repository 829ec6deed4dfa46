"""The table says which version is in use, and MLflow is kept in step."""

import random
import shutil
from contextlib import suppress
from pathlib import Path

import mlflow
import pytest
import sqlalchemy
from alembic import command
from alembic.script import ScriptDirectory
from mlflow.store.db import utils as mlflow_db

import dq_core
from dq_core import ConfigError, ModelNotFoundError
from tests.storage.samples import client, in_mlflow, in_table, model, modules_after_loading, new_stores


@pytest.fixture
def cut_off(stores):
    """The same registry as MLflow sees it in an outage: written, and never heard of."""
    return dq_core.Stores(stores.home, mlflow_uri="none").registry


def test_a_moved_alias_is_taken_over_by_load_and_can_be_rolled_back(stores):
    registry = stores.registry
    registry.save("orders", model(0))
    registry.save("orders", model(1), promote=False)
    client(stores).set_registered_model_alias("orders", "champion", "2")

    assert registry.champion("orders").version == 1
    assert registry.load("orders").settings.seed == 1
    assert in_table(stores, "orders") == [(1, False), (2, True)]
    assert registry.rollback("orders").version == 1
    assert in_mlflow(stores, "orders") == [(1, True), (2, False)]


def test_checks_never_import_mlflow_even_when_it_has_changed(stores):
    stores.registry.save("orders", model())
    client(stores).set_registered_model_alias("orders", "staging", "1")
    calls = "registry.names(), registry.champions(), registry.versions(name), registry.version(name)"
    assert "mlflow" not in modules_after_loading(stores, calls)


def test_without_mlflow_nothing_imports_or_creates_it(dq_home):
    stores = dq_core.Stores(mlflow_uri="none")
    saved = stores.registry.save("orders", model())
    assert (saved.run_id, saved.uri) == ("", "")
    assert "mlflow" not in modules_after_loading(stores, "registry.save(name, registry.load(name))")
    assert {path.name for path in dq_home.iterdir()} == {"models", "registry"}


def test_what_mlflow_missed_is_caught_up_and_not_taken_for_a_moved_alias(stores, cut_off):
    stores.registry.save("orders", model(0))
    cut_off.save("orders", model(1), figures={"recall": 0.5}, tags={"cause": "age"})
    cut_off.save("orders", model(0))
    cut_off.rollback("orders")
    stores.registry.sync()

    assert in_mlflow(stores, "orders") == in_table(stores, "orders") == [(1, False), (2, True), (3, False)]
    late = client(stores).get_model_version("orders", "2")
    assert (late.tags["cause"], stores.registry.champion("orders").uri) == ("age", "models:/orders/2")
    assert client(stores).get_run(late.run_id).data.metrics["recall"] == 0.5


def test_a_promotion_that_mlflow_missed_beats_an_alias_moved_meanwhile(stores, cut_off):
    for _ in range(3):
        stores.registry.save("orders", model())
    cut_off.promote("orders", 1)
    client(stores).set_registered_model_alias("orders", "champion", "2")
    stores.registry.sync()
    assert in_mlflow(stores, "orders") == in_table(stores, "orders") == [(1, True), (2, False), (3, False)]


def test_deleting_in_mlflow_takes_no_model_away(stores):
    for seed in (0, 1):
        stores.registry.save("orders", model(seed))
    for version in "12":
        client(stores).delete_model_version("orders", version)

    assert stores.registry.load("orders").settings.seed == 1
    alias = client(stores).get_model_version_by_alias("orders", "champion")
    assert alias.tags["dq.version"] == "2"
    assert stores.registry.champion("orders").uri == f"models:/orders/{alias.version}"
    assert stores.registry.rollback("orders").version == 1


def test_another_mlflow_is_filled_from_the_table(stores, tmp_path):
    stores.registry.save("orders", model())
    other = new_stores(
        tmp_path / "other", registry_table=stores.registry_table, models_location=stores.models_location
    )
    other.registry.sync()
    assert in_mlflow(other, "orders") == in_table(stores, "orders") == [(1, True)]


def test_tables_that_share_an_mlflow_share_its_champion(stores):
    """A run config may name a registry table of its own, and the other commands then use the default."""
    own = dq_core.Stores(stores.home, registry_table="main.dq.models").registry
    for seed in (0, 1):
        own.save("orders", model(seed))
        assert stores.registry.load("orders").settings.seed == seed
    stores.registry.rollback("orders")
    assert own.load("orders").settings.seed == 0
    assert own.version("orders", 2).rolled_back_at


def test_names_that_mlflow_refuses_do_not_keep_a_version_out_of_it(stores):
    saved = stores.registry.save("orders", model(), figures={"recall (%)": 1}, tags={"why?": "age"})
    assert in_mlflow(stores, "orders") == [(1, True)]
    assert (saved.figures["recall (%)"], saved.tags) == (1, {"why?": "age"})


@pytest.mark.parametrize("seed", range(2))
def test_any_run_of_changes_and_outages_ends_as_it_would_without_mlflow(stores, cut_off, tmp_path, seed):
    choose = random.Random(seed).choice
    plain = dq_core.Stores(tmp_path / "plain", mlflow_uri="none").registry
    changes = [
        lambda registry: registry.save("orders", model()),
        lambda registry: registry.save("orders", model(), promote=False),
        lambda registry: registry.rollback("orders"),
        lambda registry: registry.promote("orders", 2),
        lambda registry: registry.prune("orders"),
    ]
    for change in [changes[0], *(choose([*changes, *changes[:2]]) for _ in range(16))]:
        for registry in (plain, choose([stores.registry, cut_off])):
            with suppress(ModelNotFoundError):
                change(registry)
    stores.registry.sync()
    expected = [(each.version, each.is_champion) for each in plain.versions("orders")]
    assert in_table(stores, "orders") == in_mlflow(stores, "orders") == expected


@pytest.fixture(scope="module")
def older_database(tmp_path_factory):
    """As the MLflow release before the last migration left it."""
    path = tmp_path_factory.mktemp("older") / "mlflow.db"
    uri = f"sqlite:///{path}"
    mlflow_db.InitialBase.metadata.create_all(sqlalchemy.create_engine(uri))
    config = mlflow_db._get_alembic_config(uri)
    command.upgrade(config, ScriptDirectory.from_config(config).get_revision("head").down_revision)
    return path


def test_anothers_older_database_is_refused_and_left_as_it_is(older_database, tmp_path):
    theirs = Path(shutil.copy(older_database, tmp_path))
    registry = dq_core.Stores(mlflow_uri=f"sqlite:///{theirs}").registry
    with pytest.raises(ConfigError, match=rf"older MLflow than {mlflow.__version__}.*mlflow db upgrade"):
        registry.save("orders", model())
    registry.sync()
    assert theirs.read_bytes() == older_database.read_bytes()


def test_our_own_older_database_is_migrated(older_database, dq_home):
    dq_home.mkdir()
    shutil.copy(older_database, dq_home)
    stores = dq_core.Stores()
    stores.registry.save("orders", model())
    assert in_mlflow(stores, "orders") == [(1, True)]
