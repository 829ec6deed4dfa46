import numpy as np
import pandas as pd
import pytest

import dq_core


def make_orders(rows, seed=0, start="2026-01-01", days=60):
    """Orders whose total is price times quantity, and whose price and currency follow from others."""
    rng = np.random.default_rng(seed)
    product = rng.integers(12, size=rows)
    region = rng.choice(["US", "EU", "APAC"], rows, p=[0.5, 0.3, 0.2])
    price = ((product + 1) * 9 * rng.lognormal(0, 0.04, rows)).round(2)
    quantity = rng.integers(1, 30, rows)
    return pd.DataFrame(
        {
            "order_id": np.arange(rows) + 1_000_000 * (seed + 1),
            "placed": pd.Timestamp(start) + pd.to_timedelta(rng.integers(days * 86_400, size=rows), "s"),
            "region": region,
            "currency": pd.Series(region).map({"US": "USD", "EU": "EUR", "APAC": "SGD"}),
            "product": [f"p{number}" for number in product],
            "price": price,
            "quantity": quantity,
            "total": (price * quantity).round(2),
            "gift": rng.random(rows) < 0.2,
            "discount": np.where(rng.random(rows) < 0.3, np.nan, rng.uniform(0, 0.3, rows)),
        }
    )


@pytest.fixture(scope="session")
def orders():
    return make_orders


@pytest.fixture(scope="session")
def model():
    return dq_core.train(make_orders(6_000), trees=30)


@pytest.fixture(scope="session")
def forest():
    return dq_core.train(make_orders(6_000), detector="isolation_forest", trees=30)


@pytest.fixture(params=["model", "forest"])
def either(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def today():
    return make_orders(1_000, seed=1, start="2026-03-05", days=1)


@pytest.fixture
def damaged(today):
    today.loc[3, "price"] *= 100
    today.loc[5, "currency"] = "BTC"
    today.loc[8, "quantity"] = np.nan
    return today
