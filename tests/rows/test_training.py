import numpy as np
import pandas as pd
import pytest

import dq_core

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
QUICK = {"trees": 5, "ensemble_size": 1}


def test_the_same_seed_gives_the_same_model(orders):
    first, again, other = (dq_core.train(orders(1_500), seed=seed, **QUICK).to_bytes() for seed in (1, 1, 2))
    assert first == again != other


def test_columns_can_be_chosen_or_excluded(orders):
    table = orders(1_000)
    assert dq_core.train(table, ["price", "order_id"], **QUICK).columns == ("price", "order_id")
    model = dq_core.train(table, exclude_columns="price", **QUICK)
    assert "price" not in model.columns
    assert len(model.score(table.drop(columns="price"))) == 1_000


def test_discovery_says_what_it_left_out_and_stores_none_of_it(orders):
    rng = np.random.default_rng(0)
    table = orders(2_000).assign(
        ticket=rng.permutation(2_000) + 50_000,
        email=[f"user{one}@example.com" for one in rng.integers(30, size=2_000)],
        comment=[f"please leave parcel {one} at the door" for one in range(2_000)],
        nothing=None,
        tags=[["a"]] * 2_000,
        day=lambda rows: rows["placed"].dt.day,
        date_key=lambda rows: rows["placed"].dt.strftime("%Y%m%d").astype(int),
        dq_score=0.5,
    )
    model = dq_core.train(table, **QUICK)
    assert model.left_out == {
        "order_id": "identifier",
        "ticket": "identifier (a counter)",
        "email": "identifier",
        "comment": "free text",
        "nothing": "always null",
        "tags": "has the type list<item: string>",
        "day": "restates placed",
        "date_key": "a time written as a number",
    }
    assert model.key_columns == ("order_id",)
    assert not {"email", "comment"} & {name for name, kind in model.column_types.items() if kind.labels}
    table.loc[0, "day"] = table["day"][0] % 28 + 1
    assert model.score(table)["dq_reason"][0].endswith("expected it to agree with placed")


def test_columns_that_restate_the_partition(orders):
    batch = np.arange(1_200) // 100
    table = orders(1_200).assign(
        load=batch * 7, file=[f"f{one}" for one in batch], site=np.take(["n", "s"], batch % 2)
    )
    left_out = dq_core.train(table, batch_ids=batch, **QUICK).left_out
    assert [name for name, why in left_out.items() if why == "restates the partition"] == ["load", "file"]


def test_summer_time_does_not_disturb_utc_timestamps():
    def departures(start):
        local = pd.Timestamp(start) + pd.to_timedelta(np.arange(3_000) % 20, "D")
        hour = np.random.default_rng(0).integers(6, 22, 3_000)
        at = (local + pd.to_timedelta(hour, "h")).tz_localize("America/New_York").tz_convert("UTC")
        return pd.DataFrame({"at": at, "hour": hour, "scheduled": hour * 100 + np.arange(3_000) % 60})

    model = dq_core.train(departures("2026-02-01"), **QUICK)
    assert model.score(departures("2026-04-01"))["dq_is_anomaly"].mean() < 0.03


def test_numbers_and_dates_that_arrive_as_text(orders):
    table = orders(1_000).astype({"price": str, "placed": str})
    model = dq_core.train(table, **QUICK)
    table.loc[0, "price"], table.loc[1, "placed"] = "n/a", "yesterday"
    assert model.score(table)["dq_reason"][:2].tolist() == [
        'price is "n/a"; expected a number',
        'placed is "yesterday"; expected a time',
    ]


def test_renumbered_labels_do_not_look_like_wrong_measurements():
    rng = np.random.default_rng(0)
    route, numbers = rng.integers(600, size=6_000), rng.permutation(3_000)[:600]
    table = pd.DataFrame(
        {"flight": numbers[route], "dest": [f"d{one % 30}" for one in route], "x": rng.normal(size=6_000)}
    )
    model = dq_core.train(table, **QUICK)
    assert model.roles["flight"] == "label"
    assert model.score(table.assign(flight=rng.permutation(numbers)[route]))["dq_is_anomaly"].mean() < 0.02
    assert model.score(table.assign(flight=-999))["dq_is_anomaly"].all()


@pytest.mark.parametrize(
    ("rows", "options", "used"),
    [
        (20_000, {}, 20_000),
        (200_000, {}, 60_000),
        (200_000, {"sample_fraction": 0.2}, 40_000),
        (20_000, {"max_rows": 5_000}, 5_000),
    ],
)
def test_large_tables_are_sampled(rows, options, used):
    table = pd.DataFrame({"x": np.random.default_rng(0).normal(size=rows)})
    assert dq_core.train(table, **options, **QUICK).training_rows == used


def test_few_rows_warn_and_too_few_fail(orders):
    with pytest.warns(dq_core.SmallSampleWarning, match="only 999 rows"):
        dq_core.train(orders(999), **QUICK)
    for rows in (0, 49):
        with pytest.raises(dq_core.NotEnoughDataError, match=f"{rows} rows are too few"):
            dq_core.train(orders(60)[:rows])


def test_names_that_are_not_text():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(1_000, 3)))
    model = dq_core.train(table, exclude_columns=[2], **QUICK)
    table.loc[0, 1] = 1e3
    scored = model.score(table)
    assert (list(scored.columns[:3]), scored["dq_column"][0]) == ([0, 1, 2], "1")


@pytest.mark.parametrize("detector", ["auto", "isolation_forest"])
@pytest.mark.parametrize("column", ["region", "placed", "gift", "discount"])
def test_a_table_of_one_column(orders, detector, column):
    table = orders(1_000)[[column]]
    assert dq_core.train(table, detector=detector, **QUICK).check(table).passed


def test_a_million_categories():
    table = pd.DataFrame({"user": np.arange(1_000_000).astype(str), "x": np.arange(1_000_000) % 977 / 7})
    assert dq_core.train(table, max_rows=50_000, **QUICK).left_out == {"user": "identifier"}
    assert len(dq_core.train(table, ["user", "x"], max_rows=50_000, **QUICK).to_bytes()) < 1_000_000


def test_segments_are_named_and_small_ones_survive_sampling():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"region": "US", "tier": ["gold"] * 120 + ["basic"] * 200_000, "x": rng.normal(size=200_120)}
    )
    table.loc[:119, "x"] += 50
    model = dq_core.train(table, segment_by=["region", "tier"], **QUICK)
    assert model.segment_names("orders") == [
        "orders__seg_region=US_tier=basic",
        "orders__seg_region=US_tier=gold",
    ]
    scored = model.score(pd.DataFrame({"region": "US", "tier": ["gold", "basic"], "x": 50.0}))
    assert scored["dq_is_anomaly"].tolist() == [False, True]


def test_only_the_forest_discovers_a_segment_column(model, forest, orders):
    assert (model.segment_by, forest.segment_by) == ((), ("product",))
    assert dq_core.train(orders(2_000), segment_by=[], detector="isolation_forest", **QUICK).segments == ()


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"detector": "magic"}, dq_core.ConfigError, "auto, isolation_forest"),
        ({"trees": 0}, dq_core.ConfigError, "trees is 0"),
        ({"sample_fraction": 30}, dq_core.ConfigError, "sample_fraction is 30"),
        ({"columns": []}, dq_core.ConfigError, "columns is empty"),
        ({"columns": ["prize"]}, dq_core.DataError, "Did you mean 'price'"),
        ({"segment_by": ["zone"]}, dq_core.DataError, "segment_by names 'zone'"),
        ({"batch_ids": [1, 2]}, dq_core.ConfigError, "2 labels for 1,000 rows"),
    ],
)
def test_bad_options(orders, options, error, message):
    with pytest.raises(error, match=message):
        dq_core.train(orders(1_000), **options)


def test_nothing_to_learn_from():
    with pytest.raises(dq_core.DataError, match=r"No column is left.*note: always null"):
        dq_core.train(pd.DataFrame({"note": [None] * 1_000}))


def test_limits():
    with pytest.raises(dq_core.LimitError, match="2,001 columns"):
        dq_core.train(pd.DataFrame(np.zeros((2, 2_001))))
    with pytest.raises(dq_core.LimitError, match="501 segments"):
        dq_core.train(pd.DataFrame({"shop": np.arange(50_100) % 501, "x": 1.0}), segment_by="shop", **QUICK)
