"""Decisions, and stores that several deployments share, on SQLite and on Postgres."""

import json
from urllib.parse import unquote

import dagster as dg
import pytest
from dagster._core.test_utils import instance_for_test

import dq_core
from dq_assets.cli import main
from dq_assets.monitoring.results import ACCEPT, DETAILS, WITHDRAW
from tests.assets.project import DAYS, Project, day, orders, postgres_instance, table_asset, values_of

LIMIT = dq_core.MetricCheck(dq_core.Size(), dq_core.SimpleThresholdStrategy(lower_bound=100), name="size")

on_both = pytest.mark.parametrize("instance", ["sqlite", "postgres"], indirect=True)


@pytest.fixture
def instance(request):
    with (
        postgres_instance()
        if getattr(request, "param", "") == "postgres"
        else instance_for_test() as instance
    ):
        yield instance


@pytest.fixture
def tables():
    return {day(2): orders(rows=60)}


@pytest.fixture
def shop(project, tables):
    """Day 2 has failed."""
    shop = project(table_asset(tables, partitions_def=DAYS), metrics=[LIMIT])
    shop.materialize(day(1))
    shop.failure = shop.materialize(day(2))["size"]
    return shop


def dq(*words):
    with pytest.raises(SystemExit) as done:
        main(list(map(str, words)))
    return done.value.code


def launch(shop, link):
    config = json.loads(unquote(link.partition("config=")[2]))
    return shop.review(**config["ops"]["orders_decision"]["config"])


@on_both
def test_a_link_names_its_batch(shop, tables):
    tables[day(2)] = orders(rows=6)
    worse = shop.materialize(day(2))["size"]
    with pytest.raises(dq_core.ConfigError, match="written again"):
        launch(shop, values_of(shop.failure)[ACCEPT])
    assert not shop.badge("size")[day(2)]

    launch(shop, values_of(worse)[ACCEPT])
    assert shop.badge("size")[day(2)]


@on_both
def test_the_badge_follows_every_decision(shop, tables):
    def after(action):
        shop.review(action, partitions=[day(2)])
        return shop.badge("size")[day(2)]

    actions = ["accept", "accept", "exclude", "accept", "withdraw", "accept"]
    assert list(map(after, actions)) == [True, True, False, True, False, True]
    tables[day(2)] = orders(rows=50)
    assert not shop.materialize(day(2))["size"].passed
    assert after("accept")

    for words, green in ((["--withdraw"], False), ([], True), (["--exclude"], False)):
        assert dq("accept", day(2), "--name", "orders", *words) == 0
        shop.tick()
        assert shop.badge("size")[day(2)] == green


@on_both
def test_accepting_an_old_day_leaves_todays_failure_in_view(shop, tables, instance):
    tables[day(3)] = orders(rows=40)
    shop.materialize(day(3))
    shop.review("accept", partitions=[day(2)])

    latest = instance.get_latest_asset_check_evaluation_record(dg.AssetCheckKey(shop.key, "size")).evaluation
    assert (latest.partition, latest.passed) == (day(3), False)
    assert shop.badge("size") == {day(1): True, day(2): True, day(3): False}


def test_what_was_rolled_back_does_not_return_by_itself(project):
    tables = {day(number): orders(number, 1200, wrong_unit=number in (2, 3)) for number in range(1, 6)}
    shop = project(table_asset(tables, partitions_def=DAYS), cooldown_minutes=0, max_age_days=0)
    shop.materialize(day(1))
    shop.retrain()
    shop.materialize(day(2))
    shop.review("accept_change")
    assert shop.retrain()["version"] == 2
    assert shop.materialize(day(3))["row_anomalies"].passed

    shop.review("rollback")
    assert not shop.badge("row_anomalies")[day(2)]
    assert shop.materialize(day(4))["row_anomalies"].passed
    assert shop.retrain()["batches"] == f"2, from {day(1)} to {day(4)}"
    assert not shop.stores.registry.load("orders").check(tables[day(2)]).passed


def test_a_second_deployment_reads_and_changes_nothing_until_it_is_handed_the_monitor(project):
    production = project(table_asset({day(1): orders(rows=1200)}, partitions_def=DAYS))
    production.materialize(day(1))
    production.retrain()
    stores = production.stores

    def stored():
        return (
            stores.results.revision(),
            stores.repository.load().to_csv(),
            stores.registry.versions("orders"),
        )

    before = stored()
    with instance_for_test() as other:
        samples = {day(number): orders(rows=100) for number in (1, 2)}
        branch = Project.watching(table_asset(samples, partitions_def=DAYS), other)
        results = branch.materialize(day(1)) | branch.materialize(day(2))
        assert values_of(results["row_anomalies"])["model_version"] == 1 and not results["size"].passed
        assert "Another deployment owns" in branch.skip() and branch.train()["version"] == 1
        for action in ("exclude", "rollback"):
            with pytest.raises(dq_core.ReadOnlyError):
                branch.review(action, partitions=[day(1)])
        assert stored() == before

        command = results["size"].description.partition("dq adopt")[2].split()
        assert dq("adopt", *command) == 0
        branch.materialize(day(2))
    assert len(stores.results.read("orders").batches) == 2
    assert "Another deployment owns" in production.materialize(day(3))["size"].description

    script = Project.watching(table_asset({}, partitions_def=DAYS), dg.DagsterInstance.ephemeral())
    script.materialize(day(4))
    assert len(stores.results.read("orders").batches) == 3


def test_a_read_only_monitor_stores_nothing(project, dq_home):
    results = project(table_asset({}), read_only=True).materialize()
    assert "read-only" in results["size"].description and not dq_home.exists()


def test_a_file_checked_under_the_monitors_name_is_part_of_its_story(shop, tmp_path):
    orders().drop(columns="shop").to_csv(file := tmp_path / "extra.csv", index=False)
    assert dq("check", file, "--name", "orders", "--time", day(3)) == 1

    shop.review("accept")
    decided = {each.batch.label: each.decision for each in shop.stores.results.read("orders").batches}
    assert decided == {day(1): None, day(2): "accept", "extra.csv": "accept"}
    assert shop.train()["batches"] == f"2, from {day(1)} to {day(2)}"


def test_an_accepted_day_still_shows_what_failed_with_the_note_and_can_be_withdrawn(shop, instance):
    shop.review("accept", partitions=[day(2)], note="A holiday", author="on-call")
    shown = instance.get_latest_asset_check_evaluation_record(dg.AssetCheckKey(shop.key, "size")).evaluation

    assert shown.passed and all(each in shown.description for each in ("on-call", "A holiday", "Size is 60"))
    assert values_of(shown)[DETAILS] == values_of(shop.failure)[DETAILS]
    assert sorted(shown.metadata)[:2] == [DETAILS, WITHDRAW]
    launch(shop, values_of(shown)[WITHDRAW])
    assert not shop.badge("size")[day(2)]
