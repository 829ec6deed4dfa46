"""The analyzers give the same answers on Spark, in ANSI mode. Each statement is a job, so few are run."""

import pytest

import dq_core as dq
from tests.engines import contract
from tests.metrics import recorded
from tests.spark.frames import to_spark

TESTED_BELOW = [
    contract.assert_awkward_names_work,
    contract.assert_freshness_ignores_zones,
    contract.assert_each_period_matches_pandas,
]


@pytest.fixture
def as_frame(spark):
    # On 500 rows, generating code takes longer than running it.
    settings = {"spark.sql.codegen.wholeStage": "false", "spark.sql.codegen.factoryMode": "NO_CODEGEN"}
    for name, value in settings.items():
        spark.conf.set(name, value)
    yield lambda table: to_spark(spark, table).coalesce(1)
    for name in settings:
        spark.conf.unset(name)


@pytest.fixture
def tokyo(spark):
    spark.conf.set("spark.sql.session.timeZone", "Asia/Tokyo")
    yield
    spark.conf.set("spark.sql.session.timeZone", "UTC")


def test_recorded_cases(as_frame):
    measured = recorded.measure_all(as_frame)
    for case in recorded.CASES:
        recorded.assert_as_recorded(case, measured[case["id"]], distinct_error=0.12)  # Spark's own sketch


@pytest.mark.parametrize("clause", [each for each in contract.CONTRACT if each not in TESTED_BELOW])
def test_contract(as_frame, clause):
    clause(as_frame)


def test_awkward_names_also_on_connect(as_frame):
    contract.assert_awkward_names_work(as_frame)


def test_times_ignore_the_sessions_zone_also_on_connect(as_frame, tokyo):
    contract.assert_freshness_ignores_zones(as_frame)
    contract.assert_periods_match_pandas(as_frame, "month")


def test_a_broken_analyzer_stands_alone_and_the_frame_stays_cached_also_on_connect(as_frame):
    frame = as_frame(recorded.table()).cache()
    asked = [
        dq.Size(where="absent > 0"),
        dq.Size(where="to_number(region, '99') > 0"),
        dq.Size(),
        dq.Histogram("flag"),
    ]
    unknown, failing, size, flags = dq.measure(frame, asked)
    assert "absent" in unknown.error
    assert "INVALID_FORMAT" in failing.error
    assert not any(region in failing.error for region in recorded.table()["region"].drop_null().to_pylist())
    assert (size.value, flags.values["Histogram.abs.true"]) == (500, 131)
    assert frame.storageLevel.useMemory
    frame.unpersist()
