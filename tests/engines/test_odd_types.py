"""A column of an odd type is read, or left out by name. It never stops the checks of the others."""

from datetime import date, datetime, timedelta
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import dq_core as dq
from dq_core.engines import wrap
from tests.metrics.conftest import ENGINES

pytestmark = pytest.mark.filterwarnings("ignore::dq_core.SmallSampleWarning", "error::RuntimeWarning")

ROWS = 300
CYCLE = np.arange(ROWS) % 7
WORDS = [f"w{each}" for each in CYCLE]
DAYS = [date(2026, 3, 1) + timedelta(days=each) for each in range(2)]


def plain(missing=False):
    amounts = np.random.default_rng(0).normal(100, 5, ROWS)
    return pa.table({"id": np.arange(ROWS), "amount": pa.array(amounts, mask=np.full(ROWS, missing))})


def arrow(rows):
    kinds = pa.array(CYCLE % 2, pa.int8())
    odd = {
        "decimal256": pa.array([Decimal(int(each)) * 10**50 for each in CYCLE], pa.decimal256(70, 2)),
        "narrow decimal256": pa.array(map(Decimal, CYCLE.tolist()), pa.decimal256(10, 2)),
        "decimal32": pa.array(map(Decimal, CYCLE.tolist()), pa.decimal32(5, 2)),
        "sparse union": pa.UnionArray.from_sparse(kinds, [pa.array(CYCLE), pa.array(WORDS)]),
        "dense union": pa.UnionArray.from_dense(
            kinds, pa.array(range(ROWS), pa.int32()), [pa.array(CYCLE), pa.array(WORDS)]
        ),
        "binary_view": pa.array(WORDS, pa.binary_view()),
        "run-end numbers": pc.run_end_encode(pa.array(np.sort(CYCLE))),
        "run-end text": pc.run_end_encode(pa.array(sorted(WORDS))),
        "float16": pa.array(CYCLE.astype(np.float16)),
        "subnormal": pa.array(np.arange(ROWS) * 5e-324),
        "dictionary of views": pa.array(WORDS, pa.string_view()).dictionary_encode(),
        "embedding": pa.FixedSizeListArray.from_arrays(pa.array(np.ones(2 * ROWS, np.float16)), 2),
        "struct of views": pa.StructArray.from_arrays([pa.array(WORDS, pa.string_view())], ["word"]),
        "list of views": pa.array([[each] for each in WORDS], pa.list_(pa.string_view())),
    }
    return pa.table(dict(zip(rows.column_names, rows.columns, strict=True)) | odd)


def pandas(rows):
    return rows.to_pandas().assign(
        surrogate=pd.Series([*WORDS[1:], "half \ud83d"], dtype=object),
        category=pd.Categorical(pd.Series([*WORDS[1:], "half \ud83d"], dtype=object)),
        wide=pd.Series([10**30 + int(each) for each in CYCLE], dtype=object),
    )


def polars(rows):
    return pl.from_arrow(rows).with_columns(
        int128=pl.Series([2**126 + int(each) for each in CYCLE], dtype=pl.Int128),
        small=pl.Series(CYCLE, dtype=pl.Int128),
        nested=pl.Series([[int(each)] for each in CYCLE], dtype=pl.List(pl.Int128)),
        objects=pl.Series([object()] * ROWS, dtype=pl.Object),
    )


INFINITE = ", ".join(
    f"CAST(CASE id % 50 WHEN 0 THEN 'infinity' WHEN 1 THEN '-infinity' ELSE '2026-02-1' || id % 7 END"
    f" AS {type_}) AS odd_{type_}"
    for type_ in ("date", "timestamp", "timestamptz")
)


def relation(rows, connection=None):
    wide = "CAST(id AS HUGEINT) << 100 AS wide, CAST(id AS UHUGEINT) AS unsigned"
    # With a week of days, this would be the time column of a table that has gone stale.
    wide += ", CAST(TIMESTAMP '2026-02-01' + to_days(id % 5) AS TIMESTAMP_NS) AS nanoseconds"
    return (
        (connection or duckdb.connect())
        .from_arrow(rows)
        .project(f"*, {INFINITE}, {wide}, union_value(n := id) AS either")
    )


def in_duckdb(rows):
    relation(rows, connection := duckdb.connect()).create("odd")
    return dq.sql_table(connection, "odd")


FRAMES = {
    "arrow": arrow,
    "pandas": pandas,
    "polars": polars,
    "polars-lazy": lambda rows: polars(rows).lazy(),
    "duckdb": relation,
    "duckdb-table": in_duckdb,
}


@pytest.fixture(params=[*FRAMES, "postgres"])
def with_odd_columns(request):
    if request.param in FRAMES:
        return FRAMES[request.param]
    server = request.getfixturevalue("postgres")

    def view(rows):
        name = server.load(rows).parts[-1].name
        tiny = "id * CAST('5e-324' AS float8) AS subnormal"
        server.run(f"CREATE VIEW odd_{name} AS SELECT *, {INFINITE}, {tiny} FROM {name}")
        return server.table(f"odd_{name}")

    return view


def test_a_monitor_passes_odd_columns_and_sees_a_fault_beside_them(with_odd_columns, tmp_path):
    monitor = dq.TableMonitor("odd", stores=dq.Stores(tmp_path, mlflow_uri="none"), trees=10)
    monitor.train_on(with_odd_columns(plain()))
    good, bad = (monitor.check(with_odd_columns(plain(day != DAYS[0])), time=day) for day in DAYS)
    assert good.passed, good.summary
    assert list(bad.columns) == ["amount"], bad.summary


def test_odd_columns_are_measured_and_pass_through_rules(with_odd_columns):
    frame = with_odd_columns(plain())
    columns = wrap(frame).columns
    metrics = dq.measure(frame, [*map(dq.Completeness, columns), dq.DuplicateRowCount()])
    assert [each.error or each.value for each in metrics] == [1] * len(columns) + [0]
    parts = dq.apply_checks_and_split(frame, [dq.SqlExpression("id >= 10")])
    assert [wrap(each).count() for each in parts] == [ROWS - 10, 10]


@pytest.mark.parametrize("engine", [*ENGINES, "duckdb_file"])
def test_times_in_nanoseconds_have_groups_periods_and_ranges(engine, duckdb_file):
    times = pa.array([datetime(2026, 3, 1)] * 2, pa.timestamp("ns"))
    frame = wrap(ENGINES.get(engine, duckdb_file.load)(pa.table({"at": times})))
    assert dq.measure(frame, [dq.Size(group_by="at")])[0].groups["at=2026-03-01 00:00:00"].value == 2
    assert list(frame.overview("at").counts.values()) == [2]
    assert wrap(frame.between("at", date.min, date.max)).count() == 2
    assert dq.count_offenders(frame, [dq.IsInRange("at", "1000-01-01", "9999-12-31")])[0].rows == 0
