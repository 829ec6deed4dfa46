import base64
import gzip
import re
from html import unescape

import numpy as np
import pandas as pd
import pytest

import dq_core
from dq_core.storage.batches import Batch, Provenance

DAYS = pd.date_range("2024-01-01", periods=12, tz="Asia/Tokyo")
MARKUP = '<img src=x onerror="document.title=1"></script>'


def pages(html):
    """Each table's page in a status site."""
    packed = re.findall(r'data-table="([^"]*)">([^<]*)<', html)
    return {unescape(name): gzip.decompress(base64.b64decode(page)).decode() for name, page in packed}


def sales(seed, rows=300):
    random = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "price": random.normal(50, 5, rows).round(2),
            "salary": random.normal(73_500, 20, rows).round(),
            MARKUP: random.choice(["north", "south"], rows),
        }
    )


@pytest.fixture(scope="package")
def company(tmp_path_factory):
    """Prices are wrong on the last two days, in staging and downstream. Day 9 of staging was accepted."""
    stores = dq_core.Stores(tmp_path_factory.mktemp("company"), mlflow_uri="none")
    for asset, upstream in (("staging", ()), ("marts/sales", ("staging",))):
        provenance = Provenance(upstream, ("team:finance",), review_job="dq_review")
        for number, day in enumerate(DAYS, 1):
            redact = ["salary"] * (number == len(DAYS))  # only since today
            name = asset.replace("/", "__")
            monitor = dq_core.TableMonitor(name, stores=stores, row_check=False, redact=redact)
            rows = sales(number, 1500 if (asset, number) == ("staging", 9) else 300)
            batch = Batch(day.to_pydatetime(), f"{day:%Y-%m-%d}", asset=asset, provenance=provenance)
            monitor.check(rows.assign(price=rows["price"] * (100 if number > 10 else 1)), time=batch)
            if len(rows) > 300:
                monitor.accept(batch, note=f"A sale {MARKUP}", author="on-call")
    for day in DAYS[:2]:
        dq_core.TableMonitor(f"new {MARKUP}{'x' * 80}", stores=stores).check(sales(day.day), time=day)
    return stores
