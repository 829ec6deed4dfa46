"""What ordinary batches do after training: they grow, change their types, and bring clusters of odd rows."""

import numpy as np
import pandas as pd
import pytest

import dq_core

START = pd.Timestamp("2024-01-01")


def loads(level, days):
    rng, day = np.random.default_rng(days.start), np.repeat(days, 15)
    load = level(day) * rng.normal(1, 0.03, len(day))
    return pd.DataFrame(
        {"at": START + pd.to_timedelta(day, "D"), "load": load, "heat": rng.normal(20, 2, len(day))}
    )


@pytest.mark.parametrize("days", [340, 365])
@pytest.mark.parametrize(
    "level", [lambda day: 100 + 10 * day, lambda day: 100 * 1.01**day], ids=["linear", "compound"]
)
def test_steady_growth_goes_on(level, days):
    model = dq_core.train(loads(level, range(days)), trees=10)
    later = loads(level, range(days, days + 30))
    verdict = model.check(later)
    assert verdict.passed
    assert verdict.flagged_share < 0.05
    assert not model.check(later.assign(load=later.load * 3)).passed


def test_a_float_with_few_values_may_come_back_as_float32():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"rate": rng.choice([0.05, 0.07, 0.19, 0.21], 3_000), "weight": rng.normal(20, 3, 3_000)}
    )
    model, today = dq_core.train(table[:2_000], trees=10), table[2_000:]
    verdict, drift = model.check_and_drift(today.astype({"rate": "float32"}))
    assert (verdict.flagged, drift.drifted) == (model.check(today).flagged, False)
    assert not model.check(today.assign(rate=0.08)).passed


def order_lines(day, odd_rows):
    """One invoice of ``odd_rows`` lines comes from a country that no other day has."""
    rng = np.random.default_rng(day)
    country = rng.choice(["UK", "FR", "DE"], 200)
    country[:odd_rows] = chr(65 + day // 26) + chr(88 - day % 26)
    at = START + pd.Timedelta(days=day)
    return pd.DataFrame({"at": at, "country": country, "price": rng.uniform(1, 9, 200).round(2)})


@pytest.mark.parametrize("known_by", ["timestamp", "batch_ids"])
def test_clusters_that_ordinary_batches_had_are_allowed_again(known_by):
    def learned(odd_rows):
        table = pd.concat([order_lines(day, odd_rows * (day % 8 == 0)) for day in range(24)])
        if known_by == "timestamp":
            return dq_core.train(table, trees=10)
        return dq_core.train(table.drop(columns="at"), trees=10, batch_ids=table["at"])

    today, used_to_clusters = order_lines(30, 20), learned(20)
    assert not learned(0).check(today).passed
    assert used_to_clusters.check(today).passed
    assert not used_to_clusters.check(order_lines(30, 150)).passed
    assert not used_to_clusters.check(today.assign(price=today.price.mask(today.index >= 180))).passed


def test_segments_learn_from_the_same_rows_as_the_global_detector(orders):
    table = orders(1_500).drop(columns="placed")
    snapshots = [table[:rows] for rows in range(600, 1_501, 100)]
    ids = np.repeat(range(len(snapshots)), [len(one) for one in snapshots])
    model = dq_core.train(pd.concat(snapshots), segment_by=["region"], trees=5, batch_ids=ids)
    overall, *segments = (detector.profile.rows for detector in model.detectors.members)
    assert overall == sum(segments) == len(table)


def test_a_spreadsheets_serial_dates_are_read_as_dates():
    rng = np.random.default_rng(0)
    january = pd.DataFrame(
        {"order_date": rng.integers(45_292, 45_323, 1_000), "total": rng.normal(50, 5, 1_000)}
    )
    model = dq_core.train(january, trees=5)
    assert model.check(january.assign(order_date=january.order_date + 60)).flagged_share < 0.02
    assert not model.check(january.assign(order_date=0)).passed


@pytest.mark.parametrize("tolerated_share", [None, 0.5])
def test_severe_counts_only_the_rows_far_beyond_training(model, today, tolerated_share):
    today.loc[:6, "price"] *= 1_000
    verdict = model.check(today, 80, tolerated_share=tolerated_share)
    assert verdict.flagged > 100
    assert verdict.severe == 7 == sum(verdict.severe_by_cause.values())
