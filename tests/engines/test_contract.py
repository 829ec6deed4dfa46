"""Every local frame and every database gives the same answers. Spark's turn is in tests/spark."""

import math
import traceback
from collections import Counter

import duckdb
import pyarrow as pa
import pytest

import dq_core as dq
from dq_core.engines import wrap
from tests.engines.contract import CONTRACT
from tests.metrics import recorded
from tests.metrics.conftest import ENGINES


@pytest.mark.parametrize("clause", CONTRACT)
@pytest.mark.parametrize("engine", ENGINES)
def test_local_frames(engine, clause):
    clause(ENGINES[engine])


@pytest.mark.parametrize("clause", CONTRACT)
def test_databases(any_database, clause):
    clause(any_database.load)


def test_databases_give_deequs_answer_or_the_better_one(any_database):
    measured = recorded.measure_all(any_database.load)
    for case in recorded.CASES:
        if (
            case["analyzer"] == "Mean"
            and float(case.get("value") or 0) == math.inf
            and "BigQuery" in repr(any_database.table("t"))
        ):
            assert not math.isfinite(measured[case["id"]].value)  # its AVG may give NaN for infinity
            continue
        if "VARPOP is out of range" in (measured[case["id"]].error or ""):
            assert duckdb.__version__ < "2"  # which refuses the spread of infinite values
            continue
        recorded.assert_as_recorded(
            case, measured[case["id"]], getattr(any_database, "distinct_error", 0.015)
        )


def test_a_databases_sample_has_the_tables_values(any_database):
    rows = recorded.with_null_for_nan().slice(0, 200)
    whole, part = (wrap(any_database.load(rows, sample_rows=most)) for most in (200, 50))
    fetched, drawn = (each.sample(each.columns, 200, 0).to_pylist() for each in (whole, part))
    expected = Counter(tuple(row.values()) for row in rows.to_pylist())
    assert Counter(tuple(row.values()) for row in fetched) == expected
    assert Counter(tuple(row.values()) for row in drawn) <= expected
    assert (len(drawn), part.count()) == (50, 200)
    assert wrap(whole.collect()).column_kinds() == whole.column_kinds() == wrap(rows).column_kinds()


def test_a_databases_errors_are_told_apart(any_database):
    with pytest.raises(dq.TableNotFoundError, match="absent"):
        dq.measure(any_database.table("absent"), [dq.Size()])
    table = any_database.load(pa.table({"x": ["private"]}))
    broken, size = dq.measure(table, [dq.Size(where="no_such_function(x)"), dq.Size()])
    assert ("no_such_function" in broken.error.lower(), size.value) == (True, 1)
    with pytest.raises(dq.DataError) as raised:
        wrap(table).overview("x")
    assert "private" not in "".join(traceback.format_exception(raised.value))
