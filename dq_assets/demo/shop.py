"""A made-up shop's raw tables, a day at a time, and the faults that can be planted in a day's load."""

from collections.abc import Sequence
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from dq_core.errors import ConfigError

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd


class Fault(NamedTuple):
    table: str
    description: str
    sql: str


TABLES = ("customers", "products", "orders", "payments", "shipments")
FAULTS = {
    "partial_load": Fault(
        "payments",
        "only 40% of the day's rows arrive",
        "DELETE FROM payments WHERE paid_at >= {day} AND id % 5 >= 2",
    ),
    "duplicate_keys": Fault(
        "customers",
        "three old accounts are loaded again",
        "INSERT INTO customers FROM customers WHERE id IN (7, 70, 700)",
    ),
    "orphaned_keys": Fault(
        "orders",
        "a few orders name products that do not exist",
        "UPDATE orders SET product_id = product_id + 100000 WHERE ordered_at >= {day} AND id % 100 = 0",
    ),
    "unit_change": Fault(
        "products",
        "the rows that were updated have their weight in grams",
        "UPDATE products SET weight = weight * 1000 WHERE updated_at >= {day}",
    ),
    "retyped_column": Fault(
        "shipments", "postage becomes text", "ALTER TABLE shipments ALTER postage TYPE VARCHAR"
    ),
}

FIRST_LOAD_DAYS = 60
_DAYS_BEHIND = 3  # of the first load, so that further days can be loaded without waiting for them
_PRODUCTS, _UPDATES_A_DAY, _CUSTOMERS_A_DAY, _ORDERS_A_DAY = 12_000, 100, 120, 400
_BY_WEEKDAY = (1.1, 1.05, 1.0, 1.0, 1.05, 0.85, 0.9)
_CENTS = {"books": 1_500, "garden": 4_000, "kitchen": 3_000, "toys": 2_000}
_POSTAGE = {"courier": 7.5, "locker": 2.9, "post": 4.2}


def load_next_day(database: Path, faults: Sequence[str] = ()) -> date:
    """Write the schema ``raw`` anew, with one more day, which has the ``faults``. Earlier ones are repaired.

    The first load brings two months. Days follow until yesterday, which is then loaded again.
    """
    import duckdb
    from tenacity import Retrying, retry_if_exception_type, stop_after_delay, wait_fixed

    if unknown := set(faults) - set(FAULTS):
        raise ConfigError(f"There is no fault {min(unknown)!r}. Choose from: {', '.join(FAULTS)}.")
    today = datetime.now(UTC).date()
    while_read = Retrying(
        retry=retry_if_exception_type(duckdb.IOException),
        wait=wait_fixed(0.2),
        stop=stop_after_delay(60),
        reraise=True,
    )
    with while_read(duckdb.connect, database) as connection:
        connection.execute("CREATE SCHEMA IF NOT EXISTS raw; USE raw; BEGIN")
        try:
            [(first, last)] = connection.sql("SELECT min(ordered_at), max(ordered_at) FROM orders").fetchall()
            first, last = first.date(), min(last.date() + timedelta(1), today - timedelta(1))
        except duckdb.CatalogException:
            last = today - timedelta(_DAYS_BEHIND)
            first = last - timedelta(FIRST_LOAD_DAYS - 1)
        for name, rows in tables(first, last).items():
            connection.register("generated", rows)
            connection.execute(f"CREATE OR REPLACE TABLE {name} AS FROM generated")
        for fault in faults:
            connection.execute(FAULTS[fault].sql.format(day=f"DATE '{last}'"))
        connection.commit()
    return last


def tables(first: date, last: date) -> dict[str, "pd.DataFrame"]:
    """As they stand at the end of the ``last`` day. A day's rows do not depend on which that is."""
    import numpy as np
    import pandas as pd

    products = _products(np.random.default_rng(0), first)
    days: dict[str, list[pd.DataFrame]] = {name: [] for name in TABLES if name != "products"}
    for number, day in enumerate(pd.date_range(first, last), 1):
        random, busy = np.random.default_rng(number), _BY_WEEKDAY[day.weekday()]
        updated = random.choice(_PRODUCTS, random.poisson(_UPDATES_A_DAY), replace=False)
        products.loc[updated, "stock"] = random.integers(0, 200, len(updated))
        products.loc[updated, "updated_at"] = _times(random, day, len(updated))
        known, ordered = (sum(map(len, days[name])) for name in ("customers", "orders"))
        customers = _customers(random, day, known, random.poisson(_CUSTOMERS_A_DAY * busy))
        orders = _orders(random, day, ordered, random.poisson(_ORDERS_A_DAY * busy), products)
        orders.insert(1, "customer_id", random.integers(1, known + len(customers), len(orders)))
        days["customers"].append(customers)
        days["orders"].append(orders)
        days["payments"].append(_payments(random, orders))
        days["shipments"].append(_shipments(random, orders))
    return {"products": products} | {name: pd.concat(rows, ignore_index=True) for name, rows in days.items()}


def _times(random: "np.random.Generator", day: "pd.Timestamp", count: int) -> "np.ndarray":
    """Ascending, and early enough for payment and shipment to follow on the same day."""
    seconds = (random.beta(4, 3, count) * 21 * 3_600).astype("timedelta64[s]")
    seconds.sort()
    return (day.to_datetime64() + seconds).astype("datetime64[us]")


def _products(random: "np.random.Generator", opening: date) -> "pd.DataFrame":
    import pandas as pd

    category = pd.Series(random.choice(list(_CENTS), _PRODUCTS))
    before = pd.to_timedelta(random.exponential(_PRODUCTS / _UPDATES_A_DAY, _PRODUCTS), "D").ceil("s")
    return pd.DataFrame(
        {
            "id": range(1, _PRODUCTS + 1),
            "category": category,
            "price_cents": (category.map(_CENTS) * random.lognormal(0, 0.3, _PRODUCTS)).astype(int),
            "weight": random.lognormal(0, 0.5, _PRODUCTS).round(2),
            "stock": random.integers(0, 200, _PRODUCTS),
            "updated_at": (pd.Timestamp(opening) - before).as_unit("us"),
        }
    )


def _customers(random: "np.random.Generator", day: "pd.Timestamp", known: int, count: int) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame(
        {
            "id": range(known + 1, known + count + 1),
            "email": [f"{number:x}@example.com" for number in random.integers(2**44, 2**48, count)],
            "country": random.choice(["DE", "FR", "NL", "AT"], count, p=[0.45, 0.25, 0.2, 0.1]),
            "plan": random.choice(["basic", "plus"], count, p=[0.8, 0.2]),
            "signed_up_at": _times(random, day, count),
        }
    )


def _orders(
    random: "np.random.Generator", day: "pd.Timestamp", known: int, count: int, products: "pd.DataFrame"
) -> "pd.DataFrame":
    import pandas as pd

    bought, quantity = products.iloc[random.integers(0, _PRODUCTS, count)], random.binomial(4, 0.2, count) + 1
    return pd.DataFrame(
        {
            "id": range(known + 1, known + count + 1),
            "product_id": bought["id"].to_numpy(),
            "channel": random.choice(["web", "app", "phone"], count, p=[0.55, 0.35, 0.1]),
            "quantity": quantity,
            "total_cents": bought["price_cents"].to_numpy() * quantity,
            "ordered_at": _times(random, day, count),
        }
    )


def _payments(random: "np.random.Generator", orders: "pd.DataFrame") -> "pd.DataFrame":
    return orders[["id"]].assign(
        order_id=orders["id"],
        method=random.choice(["card", "invoice", "wallet"], len(orders), p=[0.5, 0.2, 0.3]),
        amount_cents=orders["total_cents"],
        paid_at=orders["ordered_at"] + random.integers(5, 600, len(orders)).astype("timedelta64[s]"),
    )


def _shipments(random: "np.random.Generator", orders: "pd.DataFrame") -> "pd.DataFrame":
    carrier = random.choice(list(_POSTAGE), len(orders), p=[0.2, 0.3, 0.5])
    return orders[["id"]].assign(
        order_id=orders["id"],
        carrier=carrier,
        postage=(random.lognormal(0, 0.1, len(orders)) * [_POSTAGE[name] for name in carrier]).round(2),
        shipped_at=orders["ordered_at"] + random.integers(1_800, 9_000, len(orders)).astype("timedelta64[s]"),
    )
