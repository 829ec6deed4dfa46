"""A column of a rare type is read, or left out by name. It never stops a check."""

from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import dq_core

ROWS = 1_200
SIZES = np.random.default_rng(0).normal(size=ROWS)
CODES = np.arange(ROWS) % 5
WORDS = [f"word {code}" for code in CODES]
TYPE_IDS, MEMBERS = pa.array(CODES % 2, pa.int8()), [pa.array(CODES), pa.array(WORDS)]


def beside_sizes(odd):
    return pa.table({"size": SIZES, "odd": odd})


READ = {
    "Int128": lambda: pl.DataFrame({"size": SIZES, "odd": pl.Series(CODES).cast(pl.Int128)}),
    "lazy Int128": lambda: READ["Int128"]().lazy(),
    "infinite dates": lambda: duckdb.sql(
        "SELECT sin(i) AS size, if(i % 100 = 0, DATE 'infinity', DATE '2024-01-01' + (i % 50)::INT) AS odd "
        f"FROM range({ROWS}) t(i)"
    ),
    "decimal256": lambda: beside_sizes(
        pa.array([Decimal(int(one)) / 4 for one in CODES], pa.decimal256(60, 2))
    ),
    "run-end": lambda: beside_sizes(pc.run_end_encode(pa.array(WORDS))),
    "float16": lambda: beside_sizes(SIZES.astype("float16")),
    "lone surrogate": lambda: pd.DataFrame(
        {"size": SIZES, "odd": pd.Series(["a\ud800", *WORDS[1:]], dtype=object)}
    ),
    "subnormal": lambda: beside_sizes(CODES * 5e-324),
}
LEFT_OUT = {
    "sparse union": lambda: beside_sizes(pa.UnionArray.from_sparse(TYPE_IDS, MEMBERS)),
    "dense union": lambda: beside_sizes(
        pa.UnionArray.from_dense(TYPE_IDS, pa.array(range(ROWS), pa.int32()), MEMBERS)
    ),
    "binary_view": lambda: beside_sizes(pa.array([word.encode() for word in WORDS], pa.binary_view())),
    "list of views": lambda: beside_sizes(pa.array([[word] for word in WORDS], pa.list_(pa.string_view()))),
}


@pytest.mark.parametrize("kind", READ | LEFT_OUT)
def test_training_checking_and_measuring(kind):
    frame = (READ | LEFT_OUT)[kind]()
    model = dq_core.train(frame, trees=3, max_rows=1_100, batch_ids=np.arange(ROWS) // 100)
    assert list(model.left_out) == ["odd"] * (kind in LEFT_OUT)
    verdict, drift = model.check_and_drift(frame)
    assert verdict.passed
    assert not drift.drifted
    assert type(model.score(frame)) is type(frame)
    (metric,) = dq_core.measure(frame, [dq_core.Completeness("odd")])
    assert metric.value == 1


def test_neighbouring_subnormal_floats_are_known_again():
    frame = beside_sizes((1 + np.arange(ROWS) % 8) * 5e-324)
    assert dq_core.train(frame, trees=3).check(frame).passed
