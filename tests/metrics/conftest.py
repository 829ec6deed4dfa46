import duckdb
import pandas as pd
import polars as pl
import pytest
import scipy.optimize  # noqa: F401  (loads the BLAS that is limited below)
from threadpoolctl import threadpool_limits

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


@pytest.fixture(scope="module", autouse=True)
def one_blas_thread():
    """On a busy machine, idle BLAS threads make the optimiser ten times slower."""
    with threadpool_limits(1, "blas"):
        yield
