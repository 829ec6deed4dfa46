"""What every engine must do beyond Deequ's recorded cases. ``as_frame`` turns Arrow into its frame."""

import math
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import dq_core as dq
from dq_core.engines import to_arrow, wrap
from dq_core.engines.offenders import Repeated, Unmatched
from dq_core.metrics.analyzers.base import Aggregation
from dq_core.metrics.shapes.counts import RepeatedRows, Shape
from dq_core.metrics.shapes.record import RECORD, decoded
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


NEW_YORK = ZoneInfo("America/New_York")


def events():
    """Every six hours over the change to summer time, and a row without a time."""
    times = [datetime(2026, 3, 6, tzinfo=UTC) + timedelta(hours=6 * step) for step in range(16)]
    clocks = [time.astimezone(NEW_YORK).replace(tzinfo=None) for time in times]
    columns = {
        "zoned": pa.array([*times, None], pa.timestamp("us", "UTC")),
        "naive": [*clocks, None],
        "day": [*(clock.date() for clock in clocks), None],
        "text": [*map(str, clocks), None],
        "id": [*range(16), 99],
        "half": [*(step / 2 for step in range(16)), math.nan],
    }
    return pa.table(columns)


def assert_kinds_are_known(as_frame):
    kinds = ["zoned timestamp", "timestamp", "date", "text", "integer", "float"]
    assert list(wrap(as_frame(events())).column_kinds().values()) == kinds


def assert_ranges_are_half_open(as_frame):
    def ids(frame):
        return tuple(metric.value for metric in dq.measure(frame, [dq.Minimum("id"), dq.Maximum("id")]))

    frame = wrap(as_frame(events()))
    start, stop = (datetime(2026, 3, day, tzinfo=NEW_YORK) for day in (7, 9))
    for column in ("zoned", "naive", "day", "text"):
        assert ids(frame.between(column, start, stop)) == (5, 12), column
    assert ids(frame.between("zoned", date(2026, 3, 7), datetime(2026, 3, 8))) == (4, 7)
    assert ids(frame.between("day", datetime(2026, 3, 6, 1), None)) == (5, 15)
    assert ids(frame.between("half", 6.5, None)) == (13, 15)
    later = wrap(frame.between("id", 3, None))
    assert ids(later.between("id", None, 5)) == (3, 4)
    assert later.count() == 14


def assert_overview_counts_periods(as_frame):
    frame, first = wrap(as_frame(events())), datetime(2026, 3, 5, 19, tzinfo=NEW_YORK)
    for column in ("zoned", "naive"):
        found = frame.overview(column, "day", NEW_YORK.key, since=date(2026, 3, 7), until=date(2026, 3, 9))
        assert (found.rows, found.undated, found.oldest) == (17, 1, first)
        assert found.newest == datetime(2026, 3, 8, 20, tzinfo=NEW_YORK)
        assert found.counts == {datetime(2026, 3, day, tzinfo=NEW_YORK): 4 for day in (7, 8)}
    mondays = [datetime(2026, 3, day, tzinfo=UTC) for day in (2, 9)]
    assert frame.overview("day", "week").counts == dict(zip(mondays, [13, 3], strict=True))
    nothing = wrap(frame.between("id", 100, None)).overview("naive")
    assert (nothing.rows, nothing.newest, nothing.counts) == (0, None, {})


def assert_offenders_are_counted(as_frame):
    rows = {"id": [1, 2, 2, 3, 3, 3, None, None], "customer": [7.0, 7, 8, 9, 9, None, 7, 7], "at": range(8)}
    orders, customers = wrap(as_frame(pa.table(rows))), pa.table({"id": [7, 7, None]})
    offences = [
        Repeated(["id"]),
        Repeated(["id", "customer"]),
        Repeated(["id"], row_keys=["at"]),
        Repeated(["at"]),
        Unmatched(["customer"], wrap(as_frame(customers)).sql, ["id"], row_keys=["at"]),
        Unmatched(["customer"], wrap(customers).sql, ["id"], row_keys=["at"]),
    ]
    found = orders.offenders(offences, examples=1)
    assert [(each.rows, each.distinct, each.examples) for each in found] == [
        (5, 2, (({"id": 3}, 3),)),
        (2, 1, (({"id": 3, "customer": 9}, 2),)),
        (5, 2, (({"id": 3, "at": 3}, 3),)),
        (0, 0, ()),
        *[(3, 2, (({"customer": 9, "at": 3}, 2),))] * 2,
    ]


def assert_rules_count_what_they_flag(as_frame):
    rules = [
        dq.IsNotNull("half"),
        dq.IsInRange("half", 1, 6.5),
        dq.IsInRange("id", max_limit=3, filter="half < 5"),
        dq.IsInRange("zoned", "2026-03-07", datetime(2026, 3, 8, 1, tzinfo=NEW_YORK)),
        dq.IsInRange("day", min_limit=date(2026, 3, 7)),
        dq.IsInList("id", [1, 2.0, 2.5]),
        dq.IsInList("text", ["2026-03-05 19:00:00", "it's"]),
        dq.SqlExpression("half < 7"),
        dq.SqlExpression("id % 2 = 0", negate=True),
    ]
    flagged = [
        len(events()) - to_arrow(dq.apply_checks(events(), [each]))["_errors"].null_count for each in rules
    ]
    assert all(flagged)
    assert [found.rows for found in dq.count_offenders(as_frame(events()), rules)] == flagged


def assert_conditions_are_lenient(as_frame):
    """Whatever Spark's ANSI mode or a database would raise, there is one answer: null."""
    frame = as_frame(pa.table({"a": [4, 3, 5], "b": [2, 2, 0], "s": ["7", "x", "2.5"]}))
    expected = {"a / b > 1": 2, "a % b = 1": 1, "CAST(s AS INT) > 1": 1, "CAST(s AS DATE) IS NULL": 3}
    expected |= {"double(s) > 1": 2, "CAST(a / 2 AS INT) = 2": 2, "s RLIKE '5'": 1}
    metrics = dq.measure(frame, [dq.Size(where=where) for where in expected])
    assert [metric.error or metric.value for metric in metrics] == list(expected.values())


def assert_nan_is_missing(as_frame):
    frame = as_frame(pa.table({"x": [1.0, math.nan, None, 3.0]}))
    asked = dq.Completeness("x"), dq.Mean("x"), dq.Maximum("x"), dq.CountDistinct("x"), dq.Size(where="x > 0")
    assert [metric.error or metric.value for metric in dq.measure(frame, asked)] == [0.5, 2, 3, 2, 2]


def shipments(rows=120):
    """Three days, with a column for each kind of statistic that a shape has."""
    rng = np.random.default_rng(0)
    times = [datetime(2026, 3, 1, tzinfo=UTC) + timedelta(minutes=36 * row) for row in range(rows)]
    weight = rng.normal(2, 3, rows).round(2)
    columns = {
        "id": np.arange(rows) + 2**60,
        "at": pa.array(times, pa.timestamp("us", "UTC")),
        "packed": [time.replace(tzinfo=None) - timedelta(hours=5) for time in times],
        "due": [time.date() + timedelta(days=3) for time in times],
        "weight": np.where(rng.random(rows) < 0.1, np.nan, weight),
        "price": pa.array([Decimal(f"{3 * each:.2f}") for each in weight], pa.decimal128(12, 2)),
        "items": pa.array(rng.integers(-1, 5, rows), mask=rng.random(rows) < 0.1),
        "city": rng.choice(["Oslo", "oslo ", "", "N/A", "KÃ¶ln", "<b>Rome</b>", None], rows),
        "is_gift": rng.random(rows) < 0.3,
    }
    return pa.table(columns).take([*range(rows), *range(6)])


def assert_shapes_are_the_local_ones(as_frame):
    def shapes(frame):
        repository, checks, key = dq.InMemoryRepository(), [dq.SuggestedChecks()], dq.ResultKey("2026-03-04")
        dq.fill_history(frame, checks, date_column="at", repository=repository)
        dq.verify(frame, checks, repository=repository, key=key)
        stored = repository.shapes(key.tags_text, None).sort_by(
            [(name, "ascending") for name in ("dataset_date", "instance")]
        )
        return decoded(stored["shape"].drop_null().to_pylist())

    rows = shipments()
    frame = as_frame(rows[::-1])  # engines keep no order
    there, here = shapes(frame), shapes(rows)
    assert len(here) == 4 * (rows.num_columns + 1)
    for name in RECORD.names:
        np.testing.assert_allclose(
            there[name], here[name], rtol=1e-6 if name == "bands" else 1e-9, err_msg=name
        )
    # Only a batch that is too large for its sample asks for these.
    exact = [
        Shape("id", is_key=True),
        RepeatedRows(rows.column_names),
        RepeatedRows(["id"], ("weight", 0, 4)),
    ]
    for found, expected in zip(dq.measure(frame, exact), dq.measure(rows, exact), strict=True):
        assert (found.error or found.values) == pytest.approx(expected.values)


def assert_each_period_matches_pandas(as_frame):
    for every in ("hour", "day", "week", "month"):
        assert_periods_match_pandas(as_frame, every)


CONTRACT = [
    assert_groups_match_their_rows,
    assert_awkward_names_work,
    assert_freshness_ignores_zones,
    assert_each_period_matches_pandas,
    assert_nan_is_missing,
    assert_kinds_are_known,
    assert_ranges_are_half_open,
    assert_overview_counts_periods,
    assert_offenders_are_counted,
    assert_rules_count_what_they_flag,
    assert_conditions_are_lenient,
    assert_shapes_are_the_local_ones,
]
