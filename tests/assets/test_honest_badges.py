"""Ways in which a badge could be green although the data is wrong, each through real Dagster storage."""

import shutil

import dagster as dg
import pytest
from dagster._core.test_utils import instance_for_test

import dq_core
from dq_assets.cli import main
from dq_assets.monitoring.results import ACCEPT, DETAILS
from tests.assets.project import DAYS, SIZE, day, orders, results_of, succeeded, table_asset, values_of


@pytest.fixture
def instance():
    with instance_for_test() as instance:
        yield instance


def red_days(shop, first, last):
    """Checks the days in one run."""
    for number in range(first, last + 1):
        shop.instance.report_runless_asset_event(dg.AssetMaterialization(shop.key, partition=day(number)))
    succeeded(shop.run(checks=["metrics"], partition=day(first), through=day(last)))
    return [number for number in range(first, last + 1) if not shop.badge("metrics")[day(number)]]


def loading(project, rows_of, **options):
    def loader(partition_key):
        return rows_of(DAYS.get_partition_keys().index(partition_key) + 1)

    return project(table_asset({}, partitions_def=DAYS), **{"loader": loader, "metrics": "auto", **options})


@pytest.mark.parametrize(
    ("good_days", "broken"),
    [(14, orders().head(0)), (9, orders(wrong_unit=True)), (1, orders().head(0))],
    ids=["a dead feed", "cents for good", "empty while warming up"],
)
def test_a_gross_change_stays_red_until_a_person_accepts_it(project, good_days, broken):
    shop = loading(project, lambda number: orders(number) if number <= good_days else broken, row_check=False)
    last = good_days + 12
    assert red_days(shop, 1, last) == list(range(good_days + 1, last + 1))

    shop.review("accept_change")
    assert all(shop.badge("metrics").values())
    assert red_days(shop, last + 1, last + 2) == []


def test_an_empty_batch_fails_in_a_new_dynamic_partition(project, instance):
    instance.add_dynamic_partitions("files", ["a", "b"])
    files = dg.DynamicPartitionsDefinition(name="files")
    shop = project(table_asset({"b": orders().head(0)}, partitions_def=files), metrics="auto")
    assert [shop.materialize(name)["metrics"].passed for name in "ab"] == [True, False]


def test_a_home_that_is_new_in_each_run_fails_until_it_is_mended(project, monkeypatch, tmp_path):
    shop = project(table_asset({}, partitions_def=DAYS))
    shop.materialize(day(1))
    for number in (2, 3):
        monkeypatch.setenv("DQ_HOME", str(tmp_path / f"container {number}"))
        results = shop.run([shop.key], partition=day(number)).get_asset_check_evaluations()
        assert results and all(not each.passed and "DQ_HOME" in each.description for each in results)

    shop.review("adopt")
    assert all(each.passed for each in shop.materialize(day(4)).values())


def test_an_older_copy_of_the_home_is_noticed(project, dq_home, tmp_path):
    shop = project(table_asset({}, partitions_def=DAYS))
    shop.materialize(day(1))
    shutil.copytree(dq_home, tmp_path / "image")
    shop.materialize(day(2))
    shutil.rmtree(dq_home)
    shutil.copytree(tmp_path / "image", dq_home)
    assert not shop.run([shop.key], partition=day(3)).success


def test_a_registry_lost_after_dq_train_fails_both(project, tmp_path, dq_home, capsys):
    orders(rows=1200).to_csv(file := tmp_path / "good.csv", index=False)

    def dq(*words):
        with pytest.raises(SystemExit) as done:
            main([*words, str(file), "--name", "orders"])
        return done.value.code

    assert dq("train", "--trees", "10") == 0
    shutil.rmtree(dq_home / "registry")

    results = project(table_asset({})).run(["orders"]).get_asset_check_evaluations()
    assert "no longer has a champion" in next(each for each in results if not each.passed).description
    assert dq("check") == 2 and "no longer has a champion" in capsys.readouterr().err


def test_an_accepted_day_is_judged_afresh(project):
    tables = {day(9): orders(wrong_unit=True)}
    shop = loading(project, lambda number: tables.get(day(number), orders(number)), row_check=False)
    assert red_days(shop, 1, 9) == [9]
    shop.review("accept", note="a real order")

    again = shop.materialize(day(9))["metrics"]
    assert again.passed and "accepted earlier" in again.description
    assert "total" in again.description and "a real order" in again.description
    tables[day(9)] = orders("others", wrong_unit=True)
    assert not shop.materialize(day(9))["metrics"].passed


def test_a_level_that_the_user_wrote_holds(project):
    def check(name, **level):
        return dq_core.MetricCheck(
            dq_core.Size(), dq_core.SimpleThresholdStrategy(upper_bound=1), name=name, **level
        )

    warned = project(
        table_asset({}), severity="warn", metrics=[check("plain"), check("grave", level="error")]
    )
    severities = {name: each.severity.value for name, each in warned.materialize().items() if not each.passed}
    assert severities == {"plain": "WARN", "grave": "ERROR"}

    blocking = project(table_asset({}), blocking=True, metrics=[check("mild", level="warning")])
    assert results_of(blocking.run(["orders"]))["mild"].severity == dg.AssetCheckSeverity.WARN


def test_a_loader_that_times_out_fails_a_warning_but_not_the_run(project):
    def load():
        raise TimeoutError("the warehouse is slow")

    results = project(table_asset({}), severity="warn", loader=load).materialize()
    assert results and all(
        not each.passed and "TimeoutError" in each.description for each in results.values()
    )


def test_a_newly_excluded_column_is_silent_at_once_and_a_cause_to_train(project):
    tables = {
        day(number): orders(number, 1200).assign(score=number % 2 + orders(-number, 1200).price)
        for number in (1, 2)
    }
    tables[day(2)]["score"] *= 1000
    asset = table_asset(tables, partitions_def=DAYS)
    before = project(asset, metrics=[SIZE])
    before.materialize(day(1))
    before.retrain()
    assert "score" in before.materialize(day(2))["row_anomalies"].description

    after = project(asset, metrics=[SIZE], exclude_columns=["score"])
    result = after.materialize(day(2))["row_anomalies"]
    assert result.passed and values_of(result)["model_version"] == 1
    model = after.retrain()
    assert (model["cause"], model["champion"]) == ("options", True) and "score" not in model["columns"]


def test_a_description_is_a_few_plain_sentences(project):
    shop = loading(project, lambda number: orders(number, wrong_unit=number == 9))
    red_days(shop, 1, 8)
    shop.train()
    for result in shop.materialize(day(9)).values():
        assert len(result.description) < 1_000 and not {"\n", "|", "]"} & set(result.description)
        assert result.passed or {DETAILS, ACCEPT} <= set(result.metadata)
