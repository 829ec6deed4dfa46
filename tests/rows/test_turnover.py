"""New values that time alone brings are no faults, and faults in such columns are still found."""

import numpy as np
import pandas as pd
import pytest

import dq_core

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
DAY = np.arange(30 * 200) // 200
PAST = DAY < 24


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    rate = (1.1 * np.exp(np.cumsum(rng.normal(0.002, 0.01, 30)))).round(4)[DAY]
    price = rng.lognormal(3, 0.5, len(DAY)).round(2)
    return pd.DataFrame(
        {
            "at": pd.Timestamp("2026-03-01") + pd.to_timedelta(DAY + rng.random(len(DAY)), "D"),
            "price": price,
            "region": rng.choice(["north", "south"], len(DAY)),
            "campaign": [f"promo{one}" for one in (DAY + rng.integers(7, size=len(DAY))) // 3],
            "file": [f"part-{day % 15}-{day // 15 * 10 + rng.integers(3)}.csv" for day in DAY],
            "shop": [f"s{one}" for one in rng.integers(40 + 2 * DAY)],
            "rate": rate,
            "euros": (price * rate).round(2),
            "run": DAY + 100,
            "balance": price.cumsum().round(2),
        }
    )


@pytest.fixture(scope="module")
def learned(table):
    return dq_core.train(table[PAST], trees=10)


@pytest.mark.parametrize("known_by", ["clock", "batch_ids"])
def test_later_days_pass(table, learned, known_by):
    if known_by == "batch_ids":
        learned = dq_core.train(table[PAST].drop(columns="at"), trees=10, batch_ids=DAY[PAST])
        assert learned.left_out["balance"] == "rises from batch to batch"
    assert learned.left_out["campaign"] == learned.left_out["file"] == "its values keep changing"
    assert "shop" in learned.columns
    assert [day for day in range(24, 30) if not learned.check(table[day == DAY]).passed] == []


@pytest.mark.parametrize(
    ("column", "value"),
    [("campaign", "N/A"), ("campaign", None), ("shop", "S1"), ("rate", 110.0), ("region", "east")],
)
def test_faults_are_still_found(table, learned, column, value):
    today = table[DAY == 26].copy()
    today.loc[today.index[:40], column] = value
    verdict = learned.check(today)
    assert (verdict.passed, next(iter(verdict.columns))) == (False, column)


def test_they_are_no_drift_and_need_not_be_present(table, learned):
    today = table[DAY == 25]
    assert not {"campaign", "file", "rate", "run"} & set(learned.drift(today).drifted_columns)
    assert learned.check(today.drop(columns=["campaign", "file"])).passed


def test_one_category_that_came_in_training_does_not_excuse_the_next(table):
    past = table[PAST][["at", "price", "region"]]
    model = dq_core.train(past.assign(region=past["region"].mask(DAY[PAST] >= 20, "west")), trees=10)
    assert not model.check(table[DAY == 26].assign(region="east")).passed


def fails_later(batches, learned_from):
    past = batches[:learned_from]
    ids = np.repeat(range(len(past)), [len(batch) for batch in past])
    model = dq_core.train(pd.concat(past), trees=10, batch_ids=ids)
    verdicts = map(model.check, batches[learned_from:])
    return model, [verdict.causes[0].example for verdict in verdicts if not verdict.passed]


@pytest.mark.parametrize("kind", ["snapshots", "overlapping extracts without a key"])
def test_rows_that_come_again_count_once(orders, kind):
    table = orders(2_400).drop(columns=["order_id", "placed"])
    batches = [table[60 * day : 60 * day + 600] for day in range(30)]
    if kind == "snapshots":
        table = table.assign(name=[f"n{one}" for one in range(len(table))], tags=[["a"]] * len(table))
        rng = np.random.default_rng(0)
        batches = [table[:rows].assign(load=rows, balance=rng.random(rows)) for rows in range(630, 1_530, 30)]
    model, failed = fails_later(batches, 14)
    assert (model.training_rows, failed) == (
        pytest.approx(1_020 if kind == "snapshots" else 1_380, rel=0.02),
        [],
    )


def test_new_measurements_of_the_same_things_all_count():
    rng = np.random.default_rng(0)

    def day(sensors):
        number = np.arange(sensors)
        return pd.DataFrame({"sensor": number * 7, "site": number % 9, "level": rng.normal(number, 1)})

    model, _ = fails_later([day(100 + one) for one in range(12)], 12)
    assert model.training_rows == sum(range(100, 112))


@pytest.mark.parametrize(
    "extra",
    [
        lambda day, rng: {"valid_to": pd.Timestamp("2099-12-31")},
        lambda day, rng: {
            "quarter": "Q4" if day < 24 else "Q1",
            "period": "Dec 2025" if day < 24 else "Jan 2026",
        },
        lambda day, rng: {"buyer": rng.integers(5_000 + 300 * day, size=300)},
        lambda day, rng: {
            "signup": pd.Timestamp("2025-12-08") + pd.to_timedelta(rng.integers(-60, day, 300), "D")
        },
    ],
    ids=["a far date that stands still", "labels of the calendar", "a range that fills up", "a growing gap"],
)
def test_the_passing_of_time_is_no_fault(orders, extra):
    start, rng = pd.Timestamp("2025-12-08"), np.random.default_rng(0)
    batches = [
        orders(300, day, start + pd.Timedelta(days=day), 1).assign(**extra(day, rng)) for day in range(36)
    ]
    assert fails_later(batches, 24)[1] == []


def test_a_value_that_gives_way_in_the_middle_of_a_day_is_no_fault(table):
    version = (np.arange(len(table)) + 70) // 900
    rows = table[["at", "price", "region"]].assign(
        fee=np.array([7, 9, 4, 8, 6, 5, 40])[version], rebate=np.where(np.arange(len(table)) % 500, 0, DAY)
    )
    model = dq_core.train(rows[PAST], trees=10)
    assert model.left_out == {"fee": "its values keep changing"}
    assert model.check(rows[DAY == 28]).passed
    assert not model.check(rows[DAY == 28].assign(fee=None)).passed


def test_one_day_shows_which_codes_come_back(table):
    rows = table[["at", "price"]].sort_values("at")
    rows["invoice_no"] = [f"A{one}" for one in np.arange(len(rows)) // 10]
    rows["shop_id"] = [f"S{one}" for one in np.arange(len(rows)) % 5]
    model = dq_core.train(rows[DAY < 3], trees=10)
    assert list(model.left_out) == ["invoice_no"]
    assert model.check(rows[DAY == 3]).passed
