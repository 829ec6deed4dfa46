"""What every repository does."""

import json
import math
from collections import Counter
from datetime import UTC, date, datetime, timedelta, timezone

import numpy as np
import pandas as pd
import pytest

import dq_core as dq
from tests.metrics import recorded
from tests.metrics.batches import WITHIN_A_FIFTH, day, groups, judge


def save(repository, values, first=0, **tags):
    for number, value in enumerate(values, first):
        repository.save(day(number, **tags), dq.measure(None, [dq.ExternalMetric("m", value)]))


def test_a_time_can_be_given_in_many_ways():
    noon = datetime(2026, 1, 5, 12, tzinfo=timezone(timedelta(hours=12)))
    times = [
        date(2026, 1, 5),
        "2026-01-05",
        noon,
        pd.Timestamp("2026-01-05"),
        np.datetime64("2026-01-05"),
        1767571200000,
    ]
    assert {dq.ResultKey(time, {"a": 1}) for time in times} == {
        dq.ResultKey(datetime(2026, 1, 5, tzinfo=UTC), {"a": "1"})
    }


def test_an_empty_repository_loads_as_an_empty_table(repository):
    assert list(repository.load()) == ["entity", "instance", "name", "value", "dataset_date"]
    assert (repository.keys(), repository.accept(day(0)), repository.prune(day(0).time)) == ([], 0, 0)


def test_loading_by_analyzer_tags_and_dates(repository):
    awkward = 'it\'s \\ "b"'
    save(repository, [1, 2, 3], dataset="a", name="x")
    save(repository, [4], dataset=awkward)
    repository.save(
        day(1, dataset="a", name="x"), dq.measure(groups(u=5), [dq.Size(group_by="g", where="true")])
    )
    assert repository.load([dq.ExternalMetric("m")], tags={"dataset": "a"})["value"].tolist() == [1, 2, 3]
    assert repository.load(tags={"dataset": awkward})["dataset"].tolist() == [awkward]
    assert repository.load(tags={"dataset": "none"}).empty
    one_day = repository.load(after=day(1).time, before=day(1).time)
    assert one_day[["name", "value", "group", "name_2"]].to_numpy().tolist() == [
        ["m", 2, "", "x"],
        ["Size (where: true)", 5, "g=u", "x"],
    ]


def test_a_rerun_replaces_all_of_a_metrics_groups_and_no_other_metric(repository):
    repository.save(day(0), dq.measure(groups(a=1, b=2), [dq.Size(), dq.Size(group_by="g")]))
    repository.save(day(0), dq.measure(groups(a=4), [dq.Size(group_by="g")]))
    assert sorted(repository.load()[["group", "value"]].to_numpy().tolist()) == [["", 3], ["g=a", 4]]


def test_the_verdict_is_stored_beside_the_value(repository):
    save(repository, [100])
    verdict = judge(repository, 1, 10, WITHIN_A_FIFTH)
    stored = repository.load(details=True).iloc[-1]
    assert stored[["status", "lower", "upper", "message"]].tolist() == ["anomaly", 80, 120, verdict.message]


def test_an_excluded_point_is_in_no_baseline_until_it_is_run_again_with_another_value(repository):
    save(repository, [100, 10])
    assert repository.exclude(day(1)) == 1
    save(repository, [10], first=1)
    assert judge(repository, 2, 100, WITHIN_A_FIFTH).expected == 100
    save(repository, [11], first=1)
    assert judge(repository, 2, 100, WITHIN_A_FIFTH).expected == 11


def test_an_accepted_point_passes_and_so_does_its_level(repository):
    save(repository, [100] * 10)
    assert not judge(repository, 10, 300).passed
    repository.accept(day(10), dq.ExternalMetric("m"))
    assert repository.load(details=True)["feedback"].iloc[-1] == "accept"
    assert judge(repository, 10, 300).accepted
    assert [judge(repository, 11, value).passed for value in (301, 100, 200)] == [True, True, False]
    assert not judge(repository, 10, 900).passed


def test_a_restart_drops_earlier_points_from_that_date_on_until_it_is_cleared(repository):
    save(repository, [100] * 4)
    save(repository, [100] * 4, dataset="other")
    repository.restart(day(3))
    assert [judge(repository, number, 100).history_length for number in (2, 3, 4)] == [2, 0, 1]
    assert judge(repository, 4, 100, dataset="other").history_length == 4
    repository.clear_feedback(day(3))
    assert judge(repository, 4, 100).history_length == 4


def test_pruning(repository):
    save(repository, [1, 2, 3], dataset="a")
    save(repository, [4], dataset="b")
    assert repository.prune(day(2).time, tags={"dataset": "a"}) == 2
    assert repository.load()["value"].tolist() == [4, 3]


def test_importing_gives_every_number_that_deequ_held(repository):
    def described(time, entity, instance, name, value):
        name = name.partition(" (where")[0] if "Exact" not in name else "Exact"
        return time, entity, instance, name, "NaN" if math.isnan(value) else value

    for _ in range(2):
        summary = repository.import_deequ(recorded.FOLDER / "deequ_repository.json")
    held = json.loads((recorded.FOLDER / "deequ_repository_rows.json").read_text(encoding="utf-8"))["rows"]
    assert Counter(
        described(row.dataset_date.timestamp() * 1000, row.entity, row.instance, row.name, row.value)
        for row in repository.load().itertuples()
    ) == Counter(
        described(row["dataset_date"], row["entity"], row["instance"], row["name"], float(row["value"]))
        for row in held
    )
    assert (summary.values, summary.ambiguous) == (len(held), ("Uniqueness(ref) at 2026-03-08 00:00",))


def test_checks_continue_an_imported_history(repository):
    repository.import_deequ(recorded.FOLDER / "deequ_repository.json")
    checks = [
        dq.MetricCheck(dq.Mean("price", where="region = 'north'")),
        dq.MetricCheck(dq.Uniqueness("ref")),
    ]

    def lengths(tags):
        result = dq.verify(
            recorded.table(), checks, repository=repository, key=dq.ResultKey("2026-04-01", tags)
        )
        return [each.history_length for each in result.verdicts]

    assert lengths({"dataset": "orders", "Region-Code": "eu"}) == [6, 6]
    assert lengths({"dataset": "bestellungen-ü", "name": "a=b, <c>"}) == [0, 0]


@pytest.mark.parametrize("text", ["", "{}x", '[{"resultKey": 1}]'])
def test_a_file_that_is_not_deequs_is_refused(repository, tmp_path, text):
    (tmp_path / "file.json").write_text(text)
    with pytest.raises(dq.DataError, match="not a file of Deequ's"):
        repository.import_deequ(tmp_path / "file.json")
