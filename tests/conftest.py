import os

import pytest
from hypothesis import settings

os.environ.update(DAGSTER_DISABLE_TELEMETRY="1", MLFLOW_DISABLE_TELEMETRY="true", DO_NOT_TRACK="1")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def dq_home(tmp_path, monkeypatch):
    """No test writes to the checkout or to the stores of the person running it."""
    home = tmp_path / "dq-home"
    monkeypatch.setenv("DQ_HOME", str(home))
    return home
