import pickle
import re

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dq_core
from dq_core.engines import local

ADDED = ["dq_score", "dq_severity", "dq_is_anomaly", "dq_column", "dq_reason", "dq_contributions"]


def outcome(scored):
    table = dq_core.engines.to_arrow(scored, ADDED[:5])
    return [table[name].to_pylist() for name in ADDED[:5]]


def test_each_fault_is_blamed_on_its_column_with_a_reason(model, damaged):
    scored = model.score(damaged)
    assert list(scored.columns) == [*damaged.columns, *ADDED]
    assert scored.loc[[3, 5, 8], "dq_column"].tolist() == ["price", "currency", "quantity"]
    low, high = re.fullmatch(
        r"price is [\d,.]+; expected ([\d.]+)(?: to ([\d.]+))? for this .+", scored["dq_reason"][3]
    ).groups()
    assert float(low) - 0.5 <= damaged["price"][3] / 100 <= float(high or low) + 0.5
    currency = {"US": "USD", "EU": "EUR", "APAC": "SGD"}[damaged["region"][5]]
    assert f'expected "{currency}" for this region' in scored["dq_reason"][5]


def test_contributions_are_percentages_led_by_the_blamed_column(either, damaged):
    scored = either.score(damaged, threshold=95)
    flagged = scored[scored["dq_is_anomaly"]]
    assert len(flagged) > 10
    for column, shares in zip(flagged["dq_column"], flagged["dq_contributions"], strict=True):
        assert sum(shares.values()) == pytest.approx(100)
        assert max(shares, key=shares.get) == column
    assert scored.loc[~scored["dq_is_anomaly"], ADDED[3:]].isna().all(axis=None)


def test_a_broken_product_is_found_though_every_value_is_in_range(model, today):
    row = today["total"].between(300, 900).idxmax()
    today.loc[row, "total"] = round(today["total"][row] * 1.2, 2)
    assert model.score(today)["dq_is_anomaly"][row]


def test_worse_values_rank_higher_without_ties(model, today):
    rows = today.iloc[[0] * 5].assign(price=[1e3, 1e6, 1e20, 1e100, 1e300])
    assert (np.diff(model.score(rows)["dq_score"]) > 0).all()


def test_a_fraction_among_whole_numbers_and_a_new_code():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"status": rng.choice([200, 404, 500], 2_000), "count": rng.integers(0, 300, 2_000)})
    scored = dq_core.train(table, trees=20).score(
        pd.DataFrame({"status": [302, 200, 200], "count": [7, 1.25, 7]})
    )
    assert scored["dq_reason"][0] == "status is 302, which is new; expected 200, 404 or 500"
    assert scored["dq_reason"][1] == "count is 1.25; expected a whole number"
    assert not scored["dq_is_anomaly"][2]


def test_placeholder_dates_and_a_wrong_order_of_events(orders):
    def shipped(table):
        return table.assign(shipped=table["placed"] + pd.to_timedelta(1 + table["quantity"] % 4, "D"))

    model = dq_core.train(shipped(orders(3_000)), trees=20)
    rows = shipped(orders(200, seed=2, start="2027-06-01"))
    rows.loc[0, ["placed", "shipped"]] = [pd.Timestamp("1970-01-01"), pd.Timestamp("1970-01-03")]
    rows.loc[1, "shipped"] = rows["placed"][1] - pd.Timedelta(days=9)
    scored = model.score(rows)
    assert "1970-01-0" in scored["dq_reason"][0]
    assert "9 days after" in scored["dq_reason"][1]
    assert scored["dq_is_anomaly"].sum() < 8


def test_a_little_dirt_in_training_does_not_become_normal(orders, today):
    table = orders(6_000)
    table.loc[::250, "price"] *= 1_000
    table.loc[7::250, "quantity"] = -999
    today.loc[0, "price"] *= 1_000
    today.loc[1, "quantity"] = -999
    scored = dq_core.train(table, trees=20).score(today)
    assert scored["dq_column"][:2].tolist() == ["price", "quantity"]
    assert scored["dq_is_anomaly"].mean() < 0.02


KINDS = {
    "nullable": lambda table: table.convert_dtypes(),
    "arrow dtypes": lambda table: table.convert_dtypes(dtype_backend="pyarrow"),
    "categorical": lambda table: table.astype({"region": "category", "currency": "category"}),
    "repeated index": lambda table: table.set_axis(["same"] * len(table)),
    "multi-index": lambda table: table.set_index(["region", "product"], drop=False),
    "numbers as text": lambda table: table.astype({"price": str, "gift": str, "placed": str}),
    "polars": pl.from_pandas,
    "polars categorical": lambda table: pl.from_pandas(table).cast({"region": pl.Categorical}),
    "polars lazy": lambda table: pl.from_pandas(table).lazy(),
    "arrow": pa.Table.from_pandas,
    "arrow batch": pa.RecordBatch.from_pandas,
    "duckdb": duckdb.from_df,
}


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_frame_gives_the_same_answers(either, damaged, kind):
    frame = KINDS[kind](damaged)
    scored = either.score(frame)
    assert type(scored) is type(frame)
    assert outcome(scored) == outcome(either.score(damaged))
    assert either.check(frame) == either.check(damaged)
    assert either.drift(frame) == either.drift(damaged)
    if isinstance(frame, pd.DataFrame):
        pd.testing.assert_frame_equal(scored[frame.columns], frame)
        pd.testing.assert_frame_equal(frame, KINDS[kind](damaged))


@pytest.mark.parametrize("kind", ["polars", "polars lazy", "arrow", "duckdb"])
def test_every_kind_of_frame_trains_the_same_model(orders, kind):
    table, options = orders(1_500), {"trees": 5, "max_rows": 1_000, "segment_by": ["region"]}
    expected = dq_core.train(table, **options).score(table)
    assert outcome(dq_core.train(KINDS[kind](table), **options).score(table)) == outcome(expected)


@pytest.mark.parametrize("detector", ["model", "forest"])
def test_scores_depend_on_neither_order_nor_chunking_nor_storage(request, damaged, monkeypatch, detector):
    model = request.getfixturevalue(detector)
    expected, reloaded = model.score(damaged, 90), pickle.loads(pickle.dumps(model))

    @given(st.lists(st.integers(0, 40), min_size=1, max_size=12), st.integers(1, 12))
    def check(rows, chunk):
        monkeypatch.setattr(local, "BATCH_ROWS", chunk)
        assert outcome(reloaded.score(damaged.iloc[rows], 90)) == outcome(expected.iloc[rows])

    check()


@pytest.mark.parametrize("kind", ["nullable", "polars", "arrow"])
def test_an_empty_batch(either, today, kind):
    empty = KINDS[kind](today)[:0]
    assert outcome(either.score(empty)) == [[]] * 5
    assert either.check(empty).summary == "The batch has no rows to score."
    assert not either.drift(empty).drifted
    assert either.preview(empty)["rows"].sum() == 0


def test_changing_the_result_leaves_the_input_alone(model, today):
    before, scored = today.copy(), model.score(today)
    scored.loc[:, ["price", "dq_score"]] = 0.0
    pd.testing.assert_frame_equal(today, before)


def test_scoring_a_scored_frame_replaces_our_columns(model, damaged):
    scored = model.score(damaged)
    pd.testing.assert_frame_equal(model.score(scored), scored)


def test_a_missing_column_is_named(model, today):
    with pytest.raises(dq_core.DataError, match=r"'price'.*Did you mean 'Price'"):
        model.score(today.rename(columns={"price": "Price"}))


def test_a_left_out_column_may_be_absent_but_not_null(model, today):
    assert outcome(model.score(today.drop(columns="order_id"))) == outcome(model.score(today))
    today.loc[4, "order_id"] = None
    assert model.score(today)["dq_reason"][4] == "order_id is null; it never was in training"
    today.loc[4, "order_id"] = -1
    assert model.score(today)["dq_reason"][4] == "order_id is not a whole number from 0"


@pytest.mark.parametrize(
    ("column", "values"),
    [
        ("price", "cheap"),
        ("price", pd.Timestamp("2026-01-01")),
        ("placed", 5),
        ("placed", "soon"),
        ("region", [[1]] * 1_000),
    ],
)
def test_a_type_that_cannot_be_read_is_named(model, today, column, values):
    with pytest.raises(dq_core.DataError, match=f"Column '{column}'"):
        model.score(today.assign(**{column: values}))


@pytest.mark.parametrize("column", ["price", "region", "placed", "gift"])
def test_a_column_that_is_all_null_today(model, today, column):
    verdict = model.check(today.assign(**{column: None}))
    assert not verdict.passed
    assert (verdict.causes[0].column, verdict.causes[0].kind) == (column, "null")
    assert verdict.causes[0].rows > 950


def test_mixed_objects_and_very_long_text(model, today):
    today["region"] = today["region"].astype(object)
    today.loc[0, "region"], today.loc[1, "region"] = 7.0, "x" * 1_000_000
    reasons = model.score(today)["dq_reason"]
    assert reasons[0].startswith('region is "7", which is new')
    assert len(reasons[1]) < 200


def test_duplicate_names_are_refused(model, today):
    with pytest.raises(dq_core.DataError, match="More than one column is named 'price'"):
        model.score(pd.concat([today, today[["price"]]], axis=1))


def test_something_that_is_not_a_frame(model):
    with pytest.raises(dq_core.DataError, match="got a list"):
        model.score([1, 2])


def test_sums_are_learned_exactly_even_where_a_small_part_hides_behind_large_ones():
    rng = np.random.default_rng(0)
    price, shipping, cost, profit = (rng.uniform(1, most, 3_100).round(2) for most in (99, 60, 100_000, 200))
    quantity = rng.integers(1, 30, 3_100)
    table = pd.DataFrame({"price": price, "quantity": quantity, "shipping": shipping, "cost": cost})
    table = table.assign(total=price * quantity + shipping, profit=profit, revenue=cost + profit)
    model, today = dq_core.train(table[:3_000], trees=10), table[3_000:]
    assert model.score(today.assign(total=today.total + 1)).dq_is_anomaly.all()
    scored = model.score(today.assign(profit=(today.profit + 100) % 199 + 1))
    assert (scored.dq_column == "profit").mean() > 0.9
