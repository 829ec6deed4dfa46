"""What pruning deletes, and what it never does."""

import shutil
from pathlib import Path

import pytest

import dq_core
from dq_core import ModelNotFoundError
from dq_core.storage.registry.files import ModelFiles
from tests.storage.samples import client, in_mlflow, in_table, model, orders


@pytest.fixture
def registry():
    return dq_core.Stores(mlflow_uri="none").registry


def fill(registry, count, name="orders", seed=0, **options):
    return [registry.save(name, model(seed), **options) for _ in range(count)]


def numbers(versions):
    return [each.version for each in versions]


def test_the_champion_and_five_rollbacks_outlast_any_number_of_rejected_models(registry):
    fill(registry, 8)
    fill(registry, 7, promote=False)

    assert numbers(registry.prune("orders")) == [1, 2, 9, 10]
    assert registry.prune("orders") == []
    assert [registry.rollback("orders").version for _ in range(5)] == [7, 6, 5, 4, 3]
    assert registry.prune("orders") == []  # what was rolled back stays
    assert registry.save("orders", model()).version == 16


def test_a_monitor_prunes_after_training_and_keeps_the_version_that_it_is_pinned_to(registry):
    fill(registry, 1)
    fill(registry, 8, promote=False)
    stores = dq_core.Stores(mlflow_uri="none")
    monitor = dq_core.TableMonitor("orders", stores=stores, model_version=3, trees=5, ensemble_size=1)
    assert monitor.check(orders(seed=1), time="2024-01-01").passed
    assert monitor.train().version.version == 10
    assert numbers(registry.versions("orders")) == [1, 3, 6, 7, 8, 9, 10]


def test_a_file_that_cannot_be_deleted_stays_with_a_warning(registry, monkeypatch, caplog):
    def refuse(path):
        raise PermissionError(path)

    fill(registry, 1, seed=1, promote=False)
    fill(registry, 5)
    monkeypatch.setattr(shutil, "rmtree", refuse)
    assert numbers(registry.prune("orders")) == [1]
    assert "Cannot delete a model" in caplog.text


def test_a_pin_is_remembered_by_those_who_were_not_told(registry):
    fill(registry, 10, promote=False)
    registry.load("orders", 1)
    registry.pin("orders", 2)
    assert numbers(registry.prune("orders", keep=[3])) == [4, 5]
    assert registry.prune("orders") == []

    registry.pin("orders", 3, False)
    assert numbers(registry.prune("orders")) == [3]


def test_a_pruned_version_says_so_even_to_a_reader_who_had_found_it(registry):
    (found,) = fill(registry, 1, seed=1)
    fill(registry, 6)
    registry.prune("orders")

    assert not Path(found.source).exists()
    for use in (lambda: registry.read(found), lambda: registry.promote("orders", 1)):
        with pytest.raises(ModelNotFoundError, match="no version 1: it was pruned on"):
            use()


def test_a_file_that_another_model_shares_stays(registry):
    fill(registry, 1, "twin", seed=1)
    fill(registry, 1, seed=1)
    fill(registry, 6)
    assert numbers(registry.prune("orders")) == [1]
    assert registry.load("twin").settings.seed == 1


@pytest.mark.parametrize("interrupted", ["delete", "write"])
def test_a_file_that_is_saved_again_while_it_is_pruned_stays(registry, monkeypatch, interrupted):
    fill(registry, 1, seed=1)
    fill(registry, 6)
    steps = {"delete": lambda: registry.prune("orders"), "write": lambda: registry.save("twin", model(1))}
    first, other = steps.pop(interrupted), steps.popitem()[1]
    original = getattr(ModelFiles, interrupted)

    def at_the_worst_moment(*arguments):
        monkeypatch.setattr(ModelFiles, interrupted, original)
        for step in [other, lambda: original(*arguments)][:: 1 if interrupted == "delete" else -1]:
            step()

    monkeypatch.setattr(ModelFiles, interrupted, at_the_worst_moment)
    first()
    assert numbers(registry.versions("orders"))[0] == 2
    assert registry.load("twin").settings.seed == 1


def test_mlflow_loses_the_pruned_versions_and_its_aliases_pin(stores):
    fill(stores.registry, 8)
    client(stores).set_registered_model_alias("orders", "audit", "1")
    assert numbers(stores.registry.prune("orders")) == [2]
    assert in_mlflow(stores, "orders") == in_table(stores, "orders")
