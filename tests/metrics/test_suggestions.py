import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import dq_core as dq
from tests.metrics.batches import day

CHECKS = [dq.SuggestedChecks()]
DAYS = 12


def orders(number, rows=400):
    random, start = np.random.default_rng(number), pd.Timestamp(day(number).time)
    return pd.DataFrame(
        {
            "order_id": number * rows + np.arange(rows),
            "placed": start + pd.to_timedelta(random.uniform(0, 24, rows), "h"),
            "day": start.day,
            "partition": str(start.date()),
            "region": random.choice(["north", "south"], rows),
            "customer": [f"c{each}" for each in random.integers(0, 300, rows)],
            "price": random.normal(50, 10, rows),
            "gift": random.random(rows) < 0.3,
        }
    )


@pytest.fixture(scope="module")
def history():
    repository = dq.InMemoryRepository()
    results = dq.verify_many(
        [(day(number), orders(number)) for number in range(DAYS)], CHECKS, repository=repository
    )
    assert all(each.passed for each in results)
    return repository


def test_suggestions_suit_each_column(as_frame):
    checks = dq.suggest_checks(as_frame(pa.table(orders(0))))
    assert [check.analyzer for check in checks if not isinstance(check.analyzer, dq.Completeness)] == [
        dq.Size(),
        dq.Uniqueness("order_id"),
        dq.Histogram("region", 40),
        dq.ApproxCountDistinct("customer"),
        dq.Mean("price"),
        dq.Histogram("gift", 40),
    ]


def test_columns_that_restate_the_date_are_skipped_even_when_they_vary():
    week = pd.concat(map(orders, range(7)))
    assert [check.name for check in dq.suggest_checks(week, columns=["day", "partition"])] == [
        "Size",
        "Completeness_day",
        "Completeness_partition",
    ]


@pytest.mark.parametrize(
    ("damage", "failure"),
    [
        (lambda rows: rows.drop(columns="price"), "Completeness(price)"),
        (lambda rows: rows.astype({"price": str}), "Mean(price)"),
        (lambda rows: rows.assign(price=None), "Completeness(price)"),
        (lambda rows: rows.assign(price=0), "Mean(price)"),
        (lambda rows: rows.assign(price=rows["price"] * 1.2), "Mean(price)"),
        (lambda rows: rows.assign(region="north"), "Share of 'south' in region"),
        (lambda rows: rows.assign(order_id=rows["order_id"] // 2), "Distinctness(order_id)"),
        (lambda rows: orders(DAYS - 1), "Freshness(placed)"),
        (lambda rows: rows[:0], "Size"),
    ],
)
def test_an_incident_is_named_although_todays_table_would_not_suggest_the_check(history, damage, failure):
    result = dq.verify(damage(orders(DAYS)), CHECKS, repository=history, key=day(DAYS), save=False)
    assert failure in [each.title for each in result.failures]


def test_a_dropped_column_fails_until_that_is_accepted():
    def passed(repository, numbers):
        batches = [
            (day(number), orders(number)[["price"] if number else ["price", "gift"]]) for number in numbers
        ]
        return [each.passed for each in dq.verify_many(batches, CHECKS, repository=repository)]

    assert passed(dq.InMemoryRepository(), range(7)) == [True, *[False] * 6]
    repository = dq.InMemoryRepository()
    assert passed(repository, [0, 1]) == [True, False]
    repository.accept(day(1))
    assert passed(repository, [1, 2]) == [True, True]


def test_redacted_columns_are_judged_without_values_and_excluded_ones_not_at_all(history):
    checks = [dq.SuggestedChecks(redact=["region", "price"], exclude_columns=["gift"])]
    assert dq.verify(orders(DAYS), checks, repository=history, key=day(DAYS), save=False).passed
    damaged = orders(DAYS).assign(region="north", price=777.0, gift=None)
    (result,) = dq.verify(damaged, checks, repository=history, key=day(DAYS), save=False).checks
    assert sorted(result.columns) == ["price", "region"]
    shown = f"{result.verdicts} {result.message} {[each.history.to_csv() for each in result.verdicts]}"
    assert not any(value in shown for value in ("north", "south", "777.0", "is 777", "gift"))


def test_a_filled_history_makes_the_first_check_useful():
    repository = dq.InMemoryRepository()
    dq.fill_history(
        pd.concat(map(orders, range(DAYS))), CHECKS, date_column="partition", repository=repository
    )
    assert dq.verify(orders(DAYS), CHECKS, repository=repository, key=day(DAYS)).passed
    result = dq.verify(orders(DAYS).assign(price=80), CHECKS, repository=repository, key=day(DAYS))
    assert [each.title for each in result.failures] == ["Mean(price)"]


def test_categories_that_keep_changing_are_no_fault():
    def loaded(number):
        table = orders(number)
        return table.assign(file=[f"part-{number}-{row % 4}" for row in range(len(table))])

    batches = [(day(number), loaded(number)) for number in range(DAYS)]
    results = dq.verify_many(batches, CHECKS, repository=dq.InMemoryRepository())
    assert all(each.passed for each in results)
