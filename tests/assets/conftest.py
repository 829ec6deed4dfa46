import signal

import dagster as dg
import pytest

from tests.assets.project import Project


@pytest.fixture(scope="session", autouse=True)
def interruptible():
    """A shell starts background jobs with Ctrl-C ignored, and the processes under test would inherit that."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def instance(tmp_path):
    home = tmp_path / "dagster"
    home.mkdir()
    with dg.DagsterInstance.ephemeral(tempdir=str(home)) as instance:
        yield instance


@pytest.fixture
def project(instance):
    """Builds a project around an asset, with the options of its monitor."""
    return lambda asset, **options: Project.watching(asset, instance, **options)


@pytest.fixture(autouse=True)
def no_mlflow(request, monkeypatch):
    """Creating its database takes seconds, so only the tests that are about it have one."""
    if "with_mlflow" not in request.fixturenames:
        monkeypatch.setenv("DQ_MLFLOW_URI", "none")


@pytest.fixture
def with_mlflow():
    """Keeps the embedded MLflow."""
