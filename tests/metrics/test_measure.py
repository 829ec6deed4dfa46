from datetime import UTC, date, datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import dq_core as dq
from dq_core.engines.local.table import LocalTable
from dq_core.metrics import catalog
from dq_core.metrics.measurement import MAX_GROUPS
from tests.metrics import recorded


def values(frame, *analyzers, **options):
    return [metric.error or metric.value for metric in dq.measure(frame, analyzers, **options)]


@pytest.fixture
def statements(monkeypatch):
    seen, query = [], LocalTable.query
    monkeypatch.setattr(LocalTable, "query", lambda *given: seen.append(given[1]) or query(*given))
    return seen


def test_columns_that_differ_only_in_case_are_told_apart():
    frame = pd.DataFrame({"a": [1], "A": [2], 7: [3], "": [4]})
    assert values(frame, dq.Sum("a"), dq.Sum("A"), dq.Sum(7), dq.Sum(""), dq.Size(where="A = 2")) == [
        1,
        2,
        3,
        4,
        1,
    ]


def test_pandas_types():
    frame = pd.DataFrame(
        {
            "nullable": pd.array([1, None, 3], "Int64"),
            "category": pd.Categorical(["a", None, "abc"]),
            "mixed": ["a", 12345, None],
            "half": np.array([1, 2, np.nan], "float16"),
            "blank": np.nan,
            "nested": [[1], None, [2, 3]],
            "nanoseconds": pd.to_datetime(["2026-01-01"] * 3, utc=True).as_unit("ns"),
        },
        index=[5, 5, 1],
    )
    asked = (
        dq.Sum("nullable"),
        dq.MaxLength("category"),
        dq.MaxLength("mixed"),
        dq.Mean("half"),
        dq.MinLength("blank"),
    )
    assert values(frame, *asked, dq.Size(where="size(nested) = 2")) == [4, 3, 5, 1.5, None, 1]
    assert values(frame, dq.Freshness("nanoseconds"), now=date(2026, 1, 2)) == [86_400]


def test_analyzers_share_scans(statements):
    scalar = [
        each("price", where=where)
        for each in (dq.Mean, dq.Skewness, dq.InterquartileRange)
        for where in (None, "qty > 1")
    ]
    frequencies = [each("ref") for each in (dq.Uniqueness, dq.Distinctness, dq.Entropy)]
    assert all(isinstance(value, float) for value in values(recorded.table(), *scalar, *frequencies))
    assert len([each for each in statements if not each.endswith("LIMIT 1")]) == 2


@pytest.mark.parametrize(
    ("broken", "message"),
    [
        (dq.Size(where="qty >"), "not valid Spark SQL"),
        (dq.Size(where="true; SELECT 1"), "one Spark SQL expression"),
        (dq.Size(where="no_such_function(qty)"), "no_such_function"),
        (dq.Size(where="region > 3"), "Error"),
        (dq.PatternMatch("note", "("), "Error"),
        (dq.Size(group_by="absent"), "no column 'absent'"),
        (dq.CustomSql("SELECT max(region) FROM t"), "must give a number"),
    ],
)
def test_one_broken_analyzer_does_not_take_the_others_down(broken, message):
    size, error, largest = values(recorded.table(), dq.Size(), broken, dq.Maximum("qty"))
    assert (size, largest) == (500, 13)
    assert message in error


def test_too_many_groups_are_refused():
    frame = pa.table({"id": np.arange(MAX_GROUPS + 1)})
    assert "more than 10,000 groups" in values(frame, dq.Size(group_by="id"))[0]
    assert len(dq.measure(frame[1:], [dq.Size(group_by="id")])[0].groups) == MAX_GROUPS


def test_groups_have_distinct_names():
    (metric,) = dq.measure(pa.table({"g": [None, "NULL", "", "a, h=b"]}), [dq.Size(group_by="g")])
    assert set(metric.groups) == {"g=NULL", 'g="NULL"', 'g=""', 'g="a, h=b"'}


def test_a_histogram_keeps_the_commonest_values_and_counts_the_rest():
    (metric,) = dq.measure(
        pd.DataFrame({"x": [1, 1, 1, 2, 2, 3, None]}), [dq.Histogram("x", max_detail_bins=2)]
    )
    assert {name: value for name, value in metric.values.items() if ".ratio." not in name} == {
        "Histogram.bins": 4,
        "Histogram.abs.1": 3,
        "Histogram.abs.2": 2,
        "Histogram.tailCount": 2,
    }


def test_the_approximate_count_of_many_values_is_within_a_percent():
    assert values(pa.table({"x": np.arange(500_000)}), dq.ApproxCountDistinct("x")) == [
        pytest.approx(500_000, 0.01)
    ]


def test_identity_includes_every_parameter_and_survives_storage():
    analyzers = {recorded.analyzer(case) for case in recorded.CASES} | {
        dq.Size(group_by=["a", "b"]),
        dq.Size(group_by="a"),
    }
    assert (
        len({each.id for each in analyzers})
        == len({dq.MetricCheck(each).name for each in analyzers})
        == len(analyzers)
    )
    assert all(catalog.analyzer_from_id(each.id) == each for each in analyzers)


def test_checks_can_be_written_as_plain_data():
    described = {
        "analyzer": "Mean",
        "column": "x",
        "level": "error",
        "strategy": {"strategy": "SimpleThreshold", "upper_bound": 3},
    }
    assert catalog.check_from_dict(described) == dq.MetricCheck(
        dq.Mean("x"), dq.SimpleThresholdStrategy(upper_bound=3), level="error"
    )
    with pytest.raises(dq.ConfigError, match="no analyzer named 'Average'"):
        catalog.check_from_dict({"analyzer": "Average"})
    with pytest.raises(dq.ConfigError, match="colum"):
        catalog.check_from_dict({"analyzer": "Mean", "colum": "x"})


def test_history_is_filled_in_one_scan_with_the_verdicts_of_daily_runs(statements):
    table = recorded.table()
    checks = [dq.MetricCheck(each) for each in (dq.Size(), dq.Mean("price"), dq.Size(where="qty > 12"))]
    repository = dq.InMemoryRepository()
    filled = dq.fill_history(table, checks, date_column="day", repository=repository, tags={"dataset": "a"})
    assert len(statements) == 1
    days = [(each.key, table.filter(pc.field("day") == each.key.time.date())) for each in filled]
    daily = dq.verify_many(days, checks, repository=dq.InMemoryRepository())
    assert [each.message for each in filled] == [each.message for each in daily]
    assert repository.keys()[0] == dq.ResultKey(datetime(2026, 3, 1, tzinfo=UTC), {"dataset": "a"})
