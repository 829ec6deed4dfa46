"""Small inputs on which tools in this field go wrong."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

import dq_core

pytestmark = pytest.mark.filterwarnings("ignore::dq_core.errors.SmallSampleWarning", "error::RuntimeWarning")


def train(frame, **options):
    return dq_core.train(pd.DataFrame(frame), trees=20, **options)


def flags(model, frame):
    return model.score(pd.DataFrame(frame))["dq_is_anomaly"].tolist()


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_one_column_of_ten_in_the_wrong_unit(rng):
    table = pd.DataFrame(rng.normal(50, 5, (2_000, 10))).add_prefix("c")
    rows = pd.DataFrame([table.median()] * 2)
    rows["c4"] = [50_000, table["c4"].max()]
    scored = train(table).score(rows)
    assert (scored["dq_is_anomaly"][0], scored["dq_column"][0]) == (True, "c4")
    assert scored["dq_score"][0] > scored["dq_score"][1]


@pytest.mark.parametrize("seed", range(4))
def test_values_in_range_that_contradict_each_other(seed):
    model = train({"x": range(1, 101), "y": range(1, 101)}, seed=seed)
    assert flags(model, {"x": [40, 100], "y": [60, 100]}) == [True, False]


@pytest.mark.parametrize("segment_by", [None, ["group"]])
def test_a_value_that_is_wrong_only_for_its_group(rng, segment_by):
    levels, group = np.linspace(100, 2_000, 90), np.arange(90 * 110) % 90
    table = {"group": [f"g{one}" for one in group], "value": levels[group] * rng.normal(1, 0.05, len(group))}
    model = dq_core.train(pd.DataFrame(table), segment_by=segment_by, trees=2, ensemble_size=1)
    scored = model.score(pd.DataFrame({"group": "g70", "value": [levels[70] * 0.2, levels[70]]}))
    assert scored["dq_is_anomaly"].tolist() == [True, False]


def test_among_many_linked_flags_a_rare_combination_ranks_high(rng):
    def rows(count, share):
        return pd.DataFrame(np.repeat(rng.random((count, 15)) < share, 3, axis=1)).add_prefix("flag")

    model = train(rows(1_000, 0.1))
    usual, rare = (model.score(rows(200, share))["dq_score"] for share in (0.1, 0.4))
    assert rare.median() > usual.quantile(0.9)


def test_a_category_of_another_segment_is_new_only_to_this_one():
    table = {"shop": ["north", "south"] * 300, "item": ["ice", "tea"] * 300}
    scored = train(table, segment_by=["shop"]).score(pd.DataFrame({"shop": "north", "item": ["tea", "gin"]}))
    assert scored["dq_reason"].tolist() == [
        'item is "tea", which is new to this segment; expected "ice"',
        'item is "gin", which is new; expected "ice"',
    ]


def test_a_new_category_but_not_a_small_one(rng):
    kinds = rng.choice(list("abcde"), 2_000, p=[0.4, 0.3, 0.15, 0.1, 0.05])
    scored = train({"kind": kinds, "x": rng.normal(size=2_000)}).score(
        pd.DataFrame({"kind": ["f", "e"], "x": 0.0})
    )
    assert scored["dq_is_anomaly"].tolist() == [True, False]
    assert scored["dq_reason"][0].startswith('kind is "f", which is new')


def test_a_misspelt_category_where_new_ones_are_ordinary(rng):
    table = {"city": [f"city{one}" for one in rng.zipf(1.6, 4_000) % 500], "x": rng.normal(size=4_000)}
    rows = {"city": ["city777", "CITY1", "city1 ", "?"], "x": 0.0}
    assert flags(train(table), rows) == [False, True, True, True]


@pytest.mark.parametrize("detector", ["auto", "isolation_forest"])
def test_unseen_null_and_tiny_segments_go_to_the_global_model(rng, detector):
    table = {"shop": ["big"] * 500 + ["also"] * 500 + ["tiny"] * 20, "x": rng.normal(size=1_020)}
    model = train(table, segment_by=["shop"], detector=detector)
    scored = model.score(pd.DataFrame({"shop": ["big", "tiny", "unseen", None], "x": 0.0}))
    assert scored["dq_segment"].tolist() == ["shop=big", "global", "global", "global"]
    assert scored["dq_score"].between(0, 1).all()


def test_constant_training_rows():
    assert flags(train({"a": [1] * 200, "b": [1] * 200}), {"a": [1, 1e6], "b": [1, 1]}) == [False, True]


def test_the_first_null_but_not_a_usual_one(rng):
    table = {
        "full": rng.normal(size=2_000),
        "gappy": np.where(rng.random(2_000) < 0.2, np.nan, 1 + rng.random(2_000)),
    }
    scored = train(table).score(pd.DataFrame({"full": [None, 0.0], "gappy": [1.5, None]}))
    assert scored["dq_is_anomaly"].tolist() == [True, False]
    assert scored["dq_reason"][0] == "full is null; it never was in training"


@pytest.mark.parametrize("in_training", [False, True])
def test_infinite_and_huge_values(rng, in_training):
    clean = pd.DataFrame(rng.normal(size=(1_000, 3))).add_prefix("c")
    dirty = clean.copy()
    dirty.loc[10, "c0"], dirty.loc[20, "c1"] = np.inf, 1e300
    scored = train(dirty if in_training else clean).score(dirty)
    assert scored.loc[[10, 20], "dq_column"].tolist() == ["c0", "c1"]
    assert scored["dq_score"].between(0, 1, inclusive="left").all()
    assert scored["dq_is_anomaly"].sum() < 20


@pytest.mark.parametrize("detector", ["auto", "isolation_forest"])
def test_a_trend_goes_on(rng, detector):
    day = np.repeat(np.arange(395), 10)
    table = pd.DataFrame({"date": pd.Timestamp("2025-01-01") + pd.to_timedelta(day, "D")})
    table["v"] = 100 + day + rng.normal(0, 5, len(day))
    model, next_month = train(table[day < 365], detector=detector), table[day >= 365]
    assert model.check(next_month).passed
    assert not model.drift(next_month).drifted
    assert model.drift(next_month.assign(v=next_month["v"] - 200)).drifted_columns == ("v",)
    if detector == "auto":
        assert not model.check(next_month.assign(v=next_month["v"] - 200)).passed


@pytest.mark.parametrize("detector", ["auto", "isolation_forest"])
@pytest.mark.parametrize("with_timestamp", [True, False])
def test_february_after_january(rng, detector, with_timestamp):
    def month(start):
        times = pd.Timestamp(start) + pd.to_timedelta(rng.integers(28 * 86_400, size=2_000), "s")
        table = pd.DataFrame(
            {"year": times.year, "month": times.month, "x": rng.normal(size=2_000), "one": 1}
        )
        return table.assign(at=times) if with_timestamp else table

    model, february = train(month("2026-01-01"), detector=detector), month("2026-02-01")
    assert set(model.left_out) == {"year", "month"}
    assert np.mean(flags(model, february)) < 0.02
    assert not model.drift(february).drifted
    assert all(flags(model, february.assign(month=13))) == (detector == "auto")


def test_identifiers_are_left_out_and_all_else_kept(rng):
    useful = pd.DataFrame(rng.normal(size=(1_000, 38))).add_prefix("m")
    useful["amount_paid"], useful["humid"] = rng.integers(10**6, size=1_000), rng.uniform(20, 90, 1_000)
    table = useful.assign(
        order_id=[f"{one:x}" for one in rng.integers(2**60, size=1_000)], order_no=range(1_000)
    )
    model = train(table)
    assert set(model.left_out) == {"order_id", "order_no"}
    assert model.columns == tuple(useful)


@pytest.mark.parametrize("detector", ["auto", "isolation_forest"])
def test_awkward_names_categories_decimals_and_zones(rng, detector):
    table = pd.DataFrame(
        {
            "a.b": rng.normal(size=1_000),
            "a b": rng.choice(["US", "us", "a.com"], 1_000),
            "größe": [Decimal(int(one)) / 100 for one in rng.integers(100, 900, 1_000)],
            "at": pd.date_range("2026-01-01", periods=1_000, freq="h", tz="Europe/Berlin"),
        }
    )
    model = train(table, detector=detector)
    assert set(model.columns) == set(table)
    in_tokyo = table.assign(at=table["at"].dt.tz_convert("Asia/Tokyo"))
    assert model.score(in_tokyo)["dq_score"].equals(model.score(table)["dq_score"])
    assert np.mean(flags(model, table)) < 0.02


@pytest.mark.parametrize("threshold", [95, 99])
def test_severity_is_a_percentile_of_good_rows(either, orders, threshold):
    share = either.score(orders(10_000, seed=5), threshold, contributions=False)["dq_is_anomaly"].mean()
    assert share == pytest.approx(1 - threshold / 100, rel=0.45)


def test_a_model_retrained_with_segments_replaces_the_old_one(orders):
    registry = dq_core.Stores().registry
    registry.save("orders", train(orders(600)))
    assert registry.load("orders").segments == ()
    registry.save("orders", train(orders(600), segment_by=["region"]))
    assert "region=US" in registry.load("orders").segments


@pytest.mark.parametrize(
    "change", [lambda x: x + x.std(), lambda x: x * 0 + x.mean()], ids=["shift", "collapse"]
)
@pytest.mark.parametrize("shape", ["normal", "lognormal", "uniform"])
def test_drift_names_the_column(rng, change, shape):
    table = pd.DataFrame({name: getattr(rng, shape)(size=2_500) for name in "abc"})
    model, batch = train(table[:2_000]), table[2_000:]
    assert not model.drift(batch).drifted
    assert model.drift(batch.assign(b=change(batch["b"]))).drifted_columns == ("b",)


@pytest.mark.parametrize("column", ["placed", "shipped"])
def test_a_placeholder_date_is_blamed_and_not_the_date_beside_it(orders, rng, column):
    table = orders(1_200)
    table["shipped"] = table["placed"] + pd.to_timedelta(rng.uniform(1, 3, len(table)), "D")
    scored = train(table).score(table[:20].assign(**{column: pd.Timestamp(0)}))
    assert set(scored["dq_column"]) == {column}
