from datetime import UTC, date, datetime
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dq_core import (
    ConfigError,
    DataError,
    IsInList,
    IsInRange,
    IsNotNull,
    SqlExpression,
    apply_checks,
    apply_checks_and_split,
    split,
)
from dq_core.engines import to_arrow

NAN = float("nan")
TOKYO = ZoneInfo("Asia/Tokyo")


def failing(frame, rule):
    errors = to_arrow(apply_checks(frame, [rule]), ["_errors"])[0]
    return [row for row, found in enumerate(errors.to_pylist()) if found]


@pytest.mark.parametrize(
    ("rule", "values", "rows"),
    [
        (IsNotNull("x"), [1.0, None, NAN], [1, 2]),
        (IsNotNull("x"), ["", None], [1]),
        (IsNotNull("x"), [None, None], [0, 1]),
        (IsInRange("x", 1, 3), [0, 1, 3, 4, None], [0, 3]),
        (IsInRange("x", max_limit=3), [-np.inf, NAN, np.inf], [2]),
        (IsInRange("x", 0.5, 1000), pa.array([0, 1, 127], pa.int8()), [0]),
        (IsInRange("x", max_limit=2**53), [2**53, 2**53 + 1], [1]),
        (IsInRange("x", max_limit=0.1), pa.array([0.1, 0.2], pa.float32()), [1]),
        (IsInRange("x", max_limit=0.1), [Decimal("0.10"), Decimal("0.11")], [1]),
        (IsInRange("x", max_limit="1e3"), [1000, 1001], [1]),
        (IsInRange("x", "b", "c"), ["a", "b", "d"], [0, 2]),
        (IsInRange("x", "2024-01-02"), [date(2024, 1, 1), date(2024, 1, 2)], [0]),
        (IsInRange("x", date(2024, 1, 2)), [datetime(2024, 1, 1, 23), datetime(2024, 1, 2)], [0]),
        (
            IsInRange("x", "2024-01-01T09:30+09:00"),
            [datetime(2024, 1, 1, h, tzinfo=UTC) for h in (0, 1)],
            [0],
        ),
        (IsInRange("x", 1, 3), [None, None], []),
        (IsInList("x", ["US", "DE"]), ["US", "us", None], [1]),
        (IsInList("x", ["US"]), pa.array(["US", "FR", None]).dictionary_encode(), [1]),
        (IsInList("x", {0, 2.0, 2.5}), [0, 1, 2, None], [1]),
        (IsInList("x", [0, 1]), [-0.0, 1.0, NAN, 1.5], [3]),
        (IsInList("x", [1.5]), [Decimal("1.50"), Decimal("1.51")], [1]),
        (IsInList("x", [True]), [True, False], [1]),
        (IsInList("x", [date(2024, 1, 1)]), [date(2024, 1, 1), date(2024, 1, 2)], [1]),
        (SqlExpression("x > 1"), [1.0, 2.0, None, NAN], [0]),
        (SqlExpression("X > 1 -- a comment", negate=True), [1.0, 2.0, None, NAN], [1]),
        (SqlExpression("x RLIKE '^a' OR `x` = \"c\""), ["ab", "b", "c"], [1]),
        (SqlExpression("1 = 2"), [1, 2], [0, 1]),
        (SqlExpression("CAST(x AS INT) > 1", filter="x <> 'n/a'"), ["1", "n/a", "2"], [0]),
        (IsInRange("x", 5, filter="x % 2 = 0"), [1, 2, None, 4, 6], [1, 3]),
        (IsNotNull("x", filter="false"), [None, 1], []),
    ],
)
def test_rules_fail_the_right_rows(kind, rule, values, rows):
    assert failing(kind(pa.table({"x": values})), rule) == rows


def test_a_limit_without_a_zone_is_on_the_columns_clock():
    frame = pa.table({"x": [datetime(2024, 1, 1, 23, tzinfo=TOKYO), datetime(2024, 1, 2, 1, tzinfo=TOKYO)]})
    assert failing(frame, IsInRange("x", "2024-01-02")) == [0]


RULES = [
    IsNotNull("a.b"),
    IsInRange("n", 0, 5, name="small", user_metadata={"team": "sales"}),
    IsInList("a.b", ["x"], criticality="warn", filter="n > 0"),
    SqlExpression("n <> 9", msg="nine"),
]


def test_failures_are_listed_in_the_order_of_the_rules():
    checked = apply_checks(pd.DataFrame({"a.b": ["x", None, "y"], "n": [1, 9, 2]}), RULES)
    assert list(checked) == ["a.b", "n", "_errors", "_warnings", "_dq_info"]
    clean, bad, doubtful = checked.to_dict("records")
    assert (clean["_errors"], clean["_warnings"], clean["_dq_info"]) == (None, None, [])
    assert [failure["message"] for failure in bad["_errors"]] == [
        "a.b is null",
        "n is 9; expected at least 0 and at most 5",
        "nine",
    ]
    assert (bad["_errors"][1]["name"], bad["_errors"][1]["user_metadata"]) == ("small", {"team": "sales"})
    assert doubtful["_errors"] is None
    assert doubtful["_warnings"] == [
        {
            "name": "is_in_list(a.b)",
            "message": "a.b is y; expected one of x",
            "columns": ["a.b"],
            "filter": "n > 0",
            "function": "is_in_list",
            "user_metadata": {},
        }
    ]


@pytest.mark.parametrize("rows", [0, 4])
def test_the_split_keeps_the_kind_and_quarantines_errors_only(kind, rows):
    frame = kind(pa.table({"a.b": ["x", None, "y", "x"], "n": [1, 2, 3, 9]}).slice(0, rows))
    valid, quarantined = apply_checks_and_split(frame, RULES)
    assert type(valid) is type(quarantined) is type(frame)
    assert to_arrow(valid).to_pydict() == {"a.b": ["x", "y"][:rows], "n": [1, 3][:rows]}
    assert to_arrow(quarantined, ["n"])[0].to_pylist() == [2, 9][:rows]


def test_arrow_string_views_are_split():
    frame = pa.table({"a.b": pa.array(["x", None], pa.string_view()), "n": [1, 2]})
    assert [part["n"].to_pylist() for part in apply_checks_and_split(frame, RULES)] == [[1], [2]]


@given(st.lists(st.tuples(st.sampled_from(["x", "y", None]), st.integers(-2, 10), st.integers(0, 2))))
def test_valid_and_quarantined_rows_together_are_the_input(rows):
    frame = pd.DataFrame(rows, columns=["a.b", "n", "label"]).set_index("label")
    frame[7] = range(len(frame))
    before = frame.copy()
    valid, quarantined = apply_checks_and_split(frame, RULES)
    assert sorted([*valid[7], *quarantined[7]]) == list(range(len(frame)))
    for part in (valid, quarantined[before.columns]):
        pd.testing.assert_frame_equal(part, before.iloc[part[7]])
    pd.testing.assert_frame_equal(frame, before)


def test_conditions_line_up_across_batches():
    frame = pd.DataFrame({"x": np.arange(150_000)})
    assert failing(frame, SqlExpression("x % 50000 <> 7")) == [7, 50_007, 100_007]


@pytest.mark.parametrize(
    ("rule", "error", "message"),
    [
        (IsNotNull("amout"), DataError, "Did you mean 'amount'"),
        (SqlExpression("missing > 1"), DataError, "no column 'missing'"),
        (SqlExpression("amount >"), ConfigError, "not valid Spark SQL"),
        (SqlExpression("amount + 1"), ConfigError, "not a condition"),
        (SqlExpression("amount < 2 * avg(amount) OVER ()"), ConfigError, "looks at other rows"),
        (IsNotNull("amount", filter="amount IN (SELECT 1)"), ConfigError, "looks at other rows"),
        (IsInRange("country", 1, 2), DataError, "does not fit column 'country'"),
        (IsInRange("amount", date(2024, 1, 1)), DataError, "does not fit column 'amount'"),
        (IsInList("amount", ["many"]), DataError, "does not fit column 'amount'"),
        (IsInList("country", [False, "SE"]), DataError, "put quotes round"),
    ],
)
def test_a_rule_that_cannot_run_is_an_error(rule, error, message):
    with pytest.raises(error, match=message):
        apply_checks(pd.DataFrame({"amount": [1], "country": ["NO"]}), [rule])


def test_earlier_results_are_never_overwritten_and_the_split_needs_them():
    frame = pd.DataFrame({"n": [None]})
    with pytest.raises(DataError, match="already has a column '_errors'"):
        apply_checks(apply_checks(frame, [IsNotNull("n")]), [IsInRange("n", 0)])
    with pytest.raises(DataError, match="apply_checks"):
        split(frame)
