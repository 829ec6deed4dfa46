import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import dq_core

KINDS = {
    "pandas": lambda table: table.to_pandas(),
    "arrow": lambda table: table,
    "arrow batch": lambda table: pa.record_batch([c.combine_chunks() for c in table], schema=table.schema),
    "polars": pl.DataFrame,
    "polars lazy": pl.LazyFrame,
    "duckdb": duckdb.from_arrow,
}


@pytest.fixture(params=KINDS)
def kind(request):
    """Turns an Arrow table into each kind of local frame."""
    return KINDS[request.param]


@pytest.fixture(scope="session")
def orders():
    rng = np.random.default_rng(0)
    quantity = rng.integers(1, 50, 3000)
    region = rng.choice(["north", "south"], 3000)
    return pd.DataFrame(
        {"region": region, "quantity": quantity, "total": quantity * rng.normal(10, 0.3, 3000)}
    )


@pytest.fixture(scope="session")
def model(orders):
    return dq_core.train(orders, segment_by=["region"], trees=10)
