"""The suggested checks: what fails, what passes, and what is stored."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dq_core as dq
from dq_core.metrics.shapes import baseline as baselines
from dq_core.metrics.shapes import log
from dq_core.metrics.shapes.bands import Budget, level_band, share_band
from dq_core.metrics.shapes.materiality import DEFECT_POINTS
from dq_core.metrics.shapes.record import PRIVATE_BITS, Facet, blank
from dq_core.metrics.shapes.series import series_of
from dq_core.metrics.shapes.tallies import Tally
from tests.metrics.batches import day

CHECKS = [dq.SuggestedChecks()]
DAYS = 20
WORDS = ["late", "parcel", "thanks", "wrong", "size", "again", "refund", "lovely", "broken", "the", "was"]


def orders(number, rows=400):
    random, start = np.random.default_rng(number), pd.Timestamp(day(number).time)
    price = random.lognormal(3, 0.5, rows).round(2)
    return pd.DataFrame(
        {
            "order_id": number * rows + np.arange(rows),
            "placed": start + pd.to_timedelta(random.integers(8 * 3600, 22 * 3600, rows), "s"),
            "region": random.choice(["North", "South", "West"], rows),
            "email": [f"person{each}@example.com" for each in random.integers(10**6, 10**7, rows)],
            "remark": [" ".join(random.choice(WORDS, random.integers(6, 14))) for _ in range(rows)],
            "price": price,
            "tax": (price / 5).round(2),
        }
    )


def filled(batches, repository=None):
    repository = repository or dq.InMemoryRepository()
    results = dq.verify_many(
        [(day(n), each) for n, each in enumerate(batches)], CHECKS, repository=repository
    )
    return repository, [each.checks[0] for each in results]


def judged(repository, rows, number=DAYS):
    return dq.verify(rows, CHECKS, repository=repository, key=day(number), save=False).checks[0]


def some(column, value, count=20):
    def damage(rows):
        old = rows[column]
        return rows.assign(**{column: old.mask(rows.index < count, value(old) if callable(value) else value)})

    return damage


@pytest.fixture(scope="module")
def history():
    repository, results = filled(map(orders, range(DAYS)))
    assert all(each.passed for each in results)
    return repository


@pytest.mark.parametrize(
    ("damage", "column", "said"),
    [
        (some("price", None), "price", "5% of price is missing; usually none."),
        (some("price", -1), "price", "5% of price is negative"),
        (some("price", lambda old: old * 100), "price", "values of price are about"),
        (some("price", np.floor, 400), "price", "of the values of price"),
        (some("price", lambda old: old * 1.00837, 400), "price", "are not rounded"),
        (some("order_id", lambda old: old + 0.5), "order_id", "have one decimal"),
        (some("remark", lambda old: old.str.replace("a", "?")), "remark", "5% of the values of remark"),
        (some("region", "#N/A"), "region", "stands for a missing value"),
        (some("region", lambda old: old + " "), "region", "spaces or line breaks"),
        (some("remark", lambda old: old + " â€¦"), "remark", "wrong encoding"),
        (some("remark", lambda old: "<p>" + old), "remark", "markup"),
        (some("remark", "please log in to see this", 40), "remark", "remark"),
        (some("placed", lambda old: old - pd.Timedelta(days=3)), "placed", "before the batch's period"),
        (some("placed", lambda old: old + pd.Timedelta(days=365)), "placed", "after the batch's period"),
        (some("placed", lambda old: old - pd.Timedelta(hours=7), 400), "placed", "placed"),
        (lambda rows: rows[rows["region"] != "West"], "region", "is gone"),
        (lambda rows: rows.assign(tax=rows["tax"].to_numpy()[::-1]), None, "no longer goes with"),
        (lambda rows: pd.concat([rows, rows[:20]]), None, "copies of other rows"),
        (lambda rows: orders(DAYS - 1), None, "same data as an earlier one"),
    ],
)
def test_a_fault_is_one_cause_in_plain_words(history, damage, column, said):
    result = judged(history, damage(orders(DAYS)))
    assert not result.passed and said in result.causes[0].sentence
    assert column is None or result.columns == (column,)


def test_columns_that_go_null_together_are_one_sentence(history):
    (cause,) = judged(history, some("tax", None)(some("price", None)(orders(DAYS)))).causes
    assert sorted(cause.columns) == ["price", "tax"] and cause.rows == 20


def test_a_broken_link_is_told_once_and_a_size_in_whole_rows(history):
    rows = orders(DAYS)
    assert len(judged(history, rows.assign(tax=rows["tax"].to_numpy()[::-1])).causes) == 1
    assert judged(history, rows[:200]).message == "Size is 200 rows; expected 360 to 440."


def test_an_hour_that_no_clock_has_fails():
    def visits(number):
        return orders(number)["placed"].dt.hour.to_frame("hour")

    repository, _ = filled(map(visits, range(DAYS)))
    assert "calendar's range" in judged(repository, some("hour", 25, 8)(visits(DAYS))).message


def test_a_storm_passes_where_the_typical_delay_is_near_zero_and_an_offset_fails():
    def delays(number, scale=20):
        return pa.table({"delay": (np.random.default_rng(number).gamma(0.5, scale, 900) - 7).round()})

    repository, _ = filled(delays(number, 18 + number % 5) for number in range(DAYS))
    shifted = delays(DAYS).to_pandas()
    assert [judged(repository, shifted + each).passed for each in (0, 60, -60)] == [True, False, False]
    assert "middle" not in [each.kind for each in judged(repository, delays(DAYS, 40)).causes]


def test_the_order_of_rows_and_columns_and_the_width_of_numbers_are_no_change(history):
    rows = orders(DAYS).astype({"order_id": "int32", "price": "float32"}).iloc[::-1, ::-1]
    assert judged(history, rows).passed


def test_nothing_stored_or_said_holds_a_rows_value(history):
    rows = some("remark", "my passport is X123", 200)(some("email", "ann@example.org", 200)(orders(DAYS)))
    result = judged(history, rows)
    assert set(result.columns) == {"email", "remark"}
    repository, _ = filled([*map(orders, range(8)), rows])
    stored = repr(repository._rows.to_pydict()) + result.message + repr(result.verdicts)
    secrets = [*rows["email"], *rows["remark"], *orders(0)["email"], *orders(0)["remark"]]
    assert "North" in stored and not any(each in stored for each in secrets)
    shapes = b"".join(filter(None, repository._rows["shape"].to_pylist()))
    assert not any(np.float64(each).tobytes() in shapes for each in rows["price"].agg(["min", "max"]))


def test_batches_of_twenty_rows_pass_and_show_two_slips():
    repository, results = filled(orders(number, 20) for number in range(40))
    assert sum(not each.passed for each in results) <= 1
    assert judged(repository, some("remark", None, 2)(orders(40, 20)), 40).columns == ("remark",)


def test_a_large_batch_passes_a_trifle_and_fails_on_a_few_nulls_that_no_sample_holds():
    def amounts(number):
        return np.random.default_rng(number).lognormal(3, 0.5, 300_000).round(2)

    repository, _ = filled(pa.table({"price": amounts(number)}) for number in range(10))
    assert judged(repository, pa.table({"price": (amounts(10) * 1.01).round(2)}), 10).passed
    nulls = pa.array(amounts(10), mask=np.arange(300_000) < 10)
    assert judged(repository, pa.table({"price": nulls}), 10).columns == ("price",)


def test_a_share_that_jumps_about_still_fails_far_beyond_its_past():
    def prices(number, missing):
        return some("price", None, missing)(orders(number)[["price"]])

    repository, _ = filled(prices(n, [0, 1, 0, 3, 0, 0, 9, 1, 0, 14][n % 10]) for n in range(30))
    assert [judged(repository, prices(30, missing), 30).passed for missing in (18, 160)] == [True, False]


@pytest.mark.parametrize(
    "gross",
    [lambda rows: rows[:0], some("price", None, 400), some("price", 9.5, 400), lambda rows: rows * 100],
    ids=["no rows", "all null", "one value", "in cents"],
)
def test_a_gross_change_fails_for_longer_than_the_window_and_until_it_is_accepted(gross, monkeypatch):
    for module in (baselines, log):
        monkeypatch.setattr(module, "WINDOW", 16)
    repository, results = filled(
        (gross if number >= 14 else lambda rows: rows)(orders(number, 100)[["price"]]) for number in range(44)
    )
    assert [each.passed for each in results] == [True] * 14 + [False] * 30
    repository.accept(day(43))
    assert judged(repository, gross(orders(44, 100)[["price"]]), 44).passed


def test_a_moderate_change_that_lasts_is_reported_as_a_new_level():
    _, results = filled(
        (orders(number)[["price"]] * (1.5 if number >= 14 else 1)).round(2) for number in range(21)
    )
    assert [each.passed for each in results[14:]] == [False] * 5 + [True] * 2
    assert "new level" in results[19].message


def test_an_empty_batch_fails_from_the_first_unless_a_good_one_was_empty():
    assert not any(each.passed for each in filled([orders(0)[:0]] * 3)[1])
    repository, _ = filled([orders(0), orders(1)[:0], orders(2)])
    repository.accept(day(1))
    assert judged(repository, orders(3)[:0], 3).passed


def test_a_ledger_that_nets_to_zero_may_be_off_by_a_cent():
    def ledger(number, cents=0):
        amounts = np.random.default_rng(number).lognormal(4, 1, 200).round(2)
        return pa.table({"amount": np.r_[amounts[0] + cents / 100, amounts[1:], -amounts]})

    assert judged(filled(map(ledger, range(DAYS)))[0], ledger(DAYS, cents=1)).passed


def test_a_column_that_is_private_in_some_batches_keeps_its_known_values():
    records = blank(12, 2)
    records["sampled"], records["rows"] = 30, 30
    records["keys"][:, 0, Facet.VALUE, :3] = [0xAAAA_0001, 0xBBBB_0002, 0xCCCC_0003]
    records["counts"][:, 0, Facet.VALUE, :3] = 10
    records["keys"][-1] &= PRIVATE_BITS
    with np.errstate(all="ignore"):
        series = series_of(records, np.ones(records.shape, bool))
    assert series.values[-1, series.named("new")].tolist() == [0]


@pytest.mark.parametrize("size", [20, 1_000, 10_000_000])
@pytest.mark.parametrize("clustering", [1e9, 50])
def test_the_budget_holds_for_shares_of_any_batch_size(size, clustering):
    """100 batches of 50 shares each; the budget is one batch."""
    random = np.random.default_rng(0)
    rates = random.choice([0.01, 0.1, 0.5], 5_000)
    shares = (
        random.binomial(size, random.beta(rates * clustering, (1 - rates) * clustering, (41, 5_000))) / size
    )
    with np.errstate(all="ignore"):
        band = share_band(shares[:-1], np.full(shares.shape, float(size)), np.zeros(41), Budget(50))
    is_material = np.abs(shares[-1] - band.expected) > DEFECT_POINTS
    assert np.count_nonzero(is_material & ((shares[-1] < band.lower) | (shares[-1] > band.upper))) <= 3
    assert np.median(band.upper[rates == 0.1]) < 0.7


def test_the_budget_holds_for_levels():
    levels = np.random.default_rng(0).normal(size=(41, 5_000))
    band = level_band(levels[:-1], np.ones(levels.shape), np.zeros(41), np.zeros(5_000), Budget(50))
    assert np.count_nonzero((levels[-1] < band.lower) | (levels[-1] > band.upper)) <= 3
    assert np.median(band.upper) < 7


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 40)), min_size=1))
def test_a_tally_of_many_batches_is_that_of_each(pairs):
    batch, codes = np.array(pairs).T
    keys, counts = (tally := Tally(batch, codes, 3)).commonest(tally.codes)
    for number in range(3):
        own = zip(*np.unique(codes[batch == number], return_counts=True), strict=True)
        found = [each for each in zip(keys[number], counts[number], strict=True) if each[1]]
        assert found == sorted(own, key=lambda each: (-each[1], each[0]))[: keys.shape[1]]
