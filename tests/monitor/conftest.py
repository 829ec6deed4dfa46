import pytest


@pytest.fixture(autouse=True)
def no_mlflow(monkeypatch):
    monkeypatch.setenv("DQ_MLFLOW_URI", "none")
