"""The sensor turns ``freshness`` red when a load does not come."""

from datetime import UTC, datetime, timedelta

import dagster as dg
import pytest
import time_machine

from tests.assets.project import DAYS, day, results_of, table_asset

MONDAY = datetime(2024, 1, 8, 6, tzinfo=UTC)


@pytest.fixture
def clock():
    with time_machine.travel(MONDAY) as clock:
        yield clock


@pytest.fixture
def loaded(project, clock):
    """A table that was loaded each morning from Monday to Thursday."""

    def build(partitions):
        shop = project(table_asset({}, partitions_def=partitions), row_check=False)
        for number in range(4):
            clock.move_to(MONDAY + timedelta(days=number))
            assert shop.materialize(partitions and day(7 + number))["freshness"].passed
        return shop

    return build


@pytest.mark.parametrize("partitions", [None, DAYS])
def test_it_is_red_from_a_missed_load_until_the_next(loaded, clock, partitions):
    shop = loaded(partitions)
    clock.shift(timedelta(hours=24))
    shop.skip()
    assert shop.badge("freshness") == {None: True}

    clock.shift(timedelta(hours=12))
    shop.skip(), shop.skip()
    check = dg.AssetCheckKey(shop.key, "freshness")
    late, before = shop.instance.event_log_storage.get_asset_check_execution_history(check, limit=2)
    assert (late.evaluation.passed, before.evaluation.passed) == (False, True)
    assert "No load has come for 36 hours" in late.evaluation.description
    assert all(shop.badge("size").values())

    shop.materialize(partitions and day(11))
    shop.skip()
    assert shop.badge("freshness") == {None: True}


def test_checking_again_is_no_load(loaded, clock):
    shop = loaded(None)
    clock.shift(timedelta(hours=36))
    shop.skip()
    results_of(shop.run(checks=["freshness"]))
    shop.skip()

    assert shop.badge("freshness") == {None: False}


def test_a_backfill_gives_each_partition_its_results_and_the_table_one_for_freshness(project):
    asset = table_asset({}, partitions_def=DAYS)
    shop = project(asset, row_check=False, metrics="auto")
    for number in (1, 2, 3):
        dg.materialize([asset], instance=shop.instance, partition_key=day(number))
    shop.run(checks=["metrics", "freshness"], partition=day(1), through=day(3))

    assert shop.badge("metrics") == {day(number): True for number in (1, 2, 3)}
    assert shop.badge("freshness") == {None: True}
