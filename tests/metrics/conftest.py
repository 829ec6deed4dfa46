import duckdb
import pandas as pd
import polars as pl
import pytest

import dq_core as dq

ENGINES = {
    "arrow": lambda table: table,
    "pandas": lambda table: table.to_pandas(),
    "pandas-arrow": lambda table: table.to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.from_arrow,
    "polars-lazy": lambda table: pl.from_arrow(table).lazy(),
    "duckdb": lambda table: duckdb.connect().from_arrow(table),
}


@pytest.fixture(scope="module", params=ENGINES)
def as_frame(request):
    """Turns an Arrow table into each kind of local frame."""
    return ENGINES[request.param]


@pytest.fixture(params=["memory", "delta"])
def repository(request, tmp_path):
    return dq.InMemoryRepository() if request.param == "memory" else dq.DeltaRepository(tmp_path / "metrics")
