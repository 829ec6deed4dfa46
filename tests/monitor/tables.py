"""A table of orders as it stands at any moment."""

from datetime import datetime, timedelta
from functools import cache

import numpy as np
import pandas as pd

FIRST = datetime(2024, 1, 1)  # a Monday


def at(day, hour=0.0):
    return FIRST + timedelta(day, hours=hour)


@cache
def of_day(day, rows=200):
    random = np.random.default_rng(day)
    count = random.poisson(rows)
    price, quantity = random.uniform(5, 50, count).round(2), random.uniform(1, 9, count).round(1)
    seconds = np.sort(random.integers(0, 86_400, count))
    return pd.DataFrame(
        {
            "id": np.arange(count) + day * 2 * rows,
            "created_at": (pd.Timestamp(at(day)) + pd.to_timedelta(seconds, "s")).as_unit("us"),
            "shop": random.choice(["north", "south", "west"], count),
            "price": price,
            "quantity": quantity,
            "total": (price * quantity).round(2),
        }
    )


def table(days, changed=None):
    """The rows of the first so many days, or of those listed. ``changed`` has a function for some days."""
    days = range(days) if isinstance(days, int) else days
    return pd.concat([(changed or {}).get(day, _same)(of_day(day)) for day in days], ignore_index=True)


def in_cents(rows):
    return rows.assign(total=rows["total"] * 100)


def partial(rows):
    return rows[rows["id"] % 5 < 2]


def _same(rows):
    return rows
