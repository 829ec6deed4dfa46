import pyarrow as pa
import pytest

from tests.engines import databases


@pytest.fixture(autouse=True)
def no_mlflow(monkeypatch):
    monkeypatch.setenv("DQ_MLFLOW_URI", "none")


@pytest.fixture(params=["frame", "duckdb", "postgres"])
def stored(request, tmp_path):
    """Turns a pandas frame into a table of each kind."""
    if request.param == "frame":
        yield lambda rows: rows
    elif request.param == "duckdb":
        yield _loader(databases.DuckDB(tmp_path / "shop.duckdb"))
    else:
        with databases.postgres() as server:
            yield _loader(server)


def _loader(database):
    return lambda rows, **options: database.load(pa.Table.from_pandas(rows, preserve_index=False), **options)
