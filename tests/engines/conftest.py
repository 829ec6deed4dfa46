import os

import pytest

from dq_core.engines.database.connections import Database
from tests.engines import databases, warehouses

pytest.register_assert_rewrite("tests.engines.contract", "tests.metrics.recorded")

# They need an environment of their own: see .ci/warehouses.
WAREHOUSES = os.environ.get("DQ_TEST_WAREHOUSES", "").split()


@pytest.fixture(scope="session")
def postgres():
    with databases.postgres() as server:
        yield server


@pytest.fixture(scope="session")
def duckdb_file(tmp_path_factory):
    return databases.DuckDB(tmp_path_factory.mktemp("duckdb") / "shop.duckdb")


@pytest.fixture(scope="session", params=["postgres", "duckdb_file"])
def database(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session", params=["postgres", "duckdb_file", *WAREHOUSES])
def any_database(request):
    if request.param in WAREHOUSES:
        with getattr(warehouses, request.param)() as stand_in:
            yield stand_in
    else:
        yield request.getfixturevalue(request.param)


@pytest.fixture
def statements(monkeypatch):
    """What was sent to any database."""
    sent, run = [], Database.run
    monkeypatch.setattr(Database, "run", lambda *given, **more: sent.append(given[2]) or run(*given, **more))
    return sent
