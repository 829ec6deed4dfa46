"""What every engine must do beyond Deequ's recorded cases. ``as_frame`` turns Arrow into its frame."""

from datetime import UTC, date, datetime

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import dq_core as dq
from dq_core.metrics.analyzers.base import Aggregation
from tests.metrics import recorded


def assert_groups_match_their_rows(as_frame):
    """One filtered case of each analyzer, grouped by a column with nulls."""
    cases = {}
    for case in recorded.CASES:
        if case["analyzer"] not in cases and issubclass(getattr(dq, case["analyzer"]), Aggregation):
            cases[case["analyzer"]] = case | {"where": "qty > 0"}
    table = recorded.table()
    grouped = dq.measure(
        as_frame(table), [recorded.analyzer(case, group_by="flag") for case in cases.values()]
    )
    flag = pc.field("flag")
    for name, condition in {"flag=true": flag, "flag=false": ~flag, "flag=NULL": flag.is_null()}.items():
        alone = dq.measure(table.filter(condition), map(recorded.analyzer, cases.values()))
        for together, expected in zip(grouped, alone, strict=True):
            assert together.error is None
            assert len(together.groups) == 3
            found, tolerance = together.groups[name], 0.1 if "Approx" in expected.name else 1e-9
            assert found.rows == expected.rows
            assert (found.values or found.value) == pytest.approx(
                expected.values or expected.value, rel=tolerance
            )


def assert_awkward_names_work(as_frame):
    names = ["a.b", "a b", "größe", 'q"`uote', "{x}", "size", "n", "t"]
    text = ["O'Neil", "a\\b", "${env:HOME}{0}", "50%"]
    frame = as_frame(pa.table({name: [1, 2, 3, 3] for name in names} | {"text": text}))
    expected = {dq.Sum(name): 9 for name in names} | {
        dq.CountDistinct(["size", "n"]): 3,
        dq.Size(where="`a.b` > 1 AND `a b` < 3 -- just the second"): 1,
        dq.Size(where="text = \"O'Neil\" OR text LIKE '%\\\\%'"): 2,
        dq.PatternMatch("text", r"'|\\|\$\{env:HOME}"): 0.75,
        dq.CustomSql("WITH big AS (SELECT n FROM t WHERE n > 1) SELECT sum(n) FROM big;", where="n < 3"): 2,
    }
    assert [metric.error or metric.value for metric in dq.measure(frame, expected)] == list(expected.values())


def assert_freshness_ignores_zones(as_frame):
    noon = datetime(2026, 3, 1, 12, tzinfo=UTC)
    columns = {
        "zoned": pa.array([noon, None], pa.timestamp("us", "Asia/Tokyo")),
        "naive": pa.array([noon.replace(tzinfo=None), datetime(1960, 1, 1)]),
        "day": pa.array([date(2026, 3, 1), None]),
    }
    metrics = dq.measure(as_frame(pa.table(columns)), map(dq.Freshness, columns), now="2026-03-01T13:00")
    assert [metric.error or metric.value for metric in metrics] == [3600, 3600, 13 * 3600]


def assert_periods_match_pandas(as_frame, every):
    zone = "America/New_York"
    times = pd.Series(pd.date_range("2026-02-20", "2026-03-12", freq="17h", tz="UTC").as_unit("us"))
    filled = dq.fill_history(
        as_frame(pa.table({"at": times})),
        [dq.MetricCheck(each, dq.SimpleThresholdStrategy(0)) for each in (dq.Size(), dq.Freshness("at"))],
        date_column="at",
        repository=dq.InMemoryRepository(),
        every=every,
        timezone=zone,
    )
    periods = (
        times.dt.tz_convert(zone)
        .dt.tz_localize(None)
        .dt.to_period({"hour": "h"}.get(every, every[0].upper()))
    )
    assert [(each.key.time, *(metric.value for metric in each.metrics)) for each in filled] == [
        (start, len(within), (start - within.max()).total_seconds())
        for start, within in times.groupby(periods.dt.start_time.dt.tz_localize(zone))
    ]
