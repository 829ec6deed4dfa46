"""The released home opens whole, and gives the answers that the release gave."""

import json
import shutil
from dataclasses import asdict
from datetime import datetime
from importlib import metadata

import pandas as pd
import pytest
from packaging.version import Version

import dq_core
from tests.released_home.home import ANSWERS, answer, unpack
from tests.storage.samples import client, in_mlflow, in_table, model

VERSIONS = answer("versions")
LAGGING = "sales/eu.orders"

opens_its_mlflow = pytest.mark.skipif(
    Version(metadata.version("mlflow-skinny")) < Version("3.19"), reason="The release needed MLflow 3.19."
)


@pytest.fixture
def stores(tmp_path):
    return unpack(tmp_path / "moved")


def as_released(registry):
    found = [asdict(version) for name in registry.names() for version in registry.versions(name)]
    fields = [{field: version[field] for field in VERSIONS[0]} for version in found]
    return json.loads(json.dumps(fields, default=datetime.isoformat))


def test_the_table_alone_has_every_version(stores):
    assert as_released(stores.registry)[:-2] == VERSIONS[:-2]
    assert stores.registry.champion(LAGGING).version == 1


@opens_its_mlflow
@pytest.mark.parametrize("table", ["kept", "lost"])
def test_after_a_sync_every_version_is_there_and_the_same_ones_are_champions(stores, table):
    if table == "lost":
        shutil.rmtree(stores.registry_table)
    stores.registry.sync()
    *others, moved_to = as_released(stores.registry)
    assert others == VERSIONS[:-1]
    assert moved_to["promoted_at"] > VERSIONS[-2]["promoted_at"]  # taking the alias over is a promotion
    assert moved_to | {"promoted_at": None} == VERSIONS[-1]
    assert stores.registry.rollback(LAGGING).version == 1


def test_its_versions_are_never_pruned_since_their_pins_are_unknown(stores):
    registry = dq_core.Stores(stores.home, "none").registry
    for _ in range(7):
        registry.save("orders", model())
    assert [each.version for each in registry.prune("orders")] == [6]


def test_every_model_scores_as_it_did(stores):
    frame = pd.read_parquet(ANSWERS / "frame.parquet")
    scores = pd.read_parquet(ANSWERS / "scores.parquet").groupby(["model", "version"])
    assert len(scores) == len(VERSIONS)
    columns = ["dq_score", "dq_severity", "dq_is_anomaly", "dq_column"]
    for (name, version), expected in scores:
        scored = stores.registry.load(name, version).score(frame)
        pd.testing.assert_frame_equal(
            scored[columns], expected[columns].reset_index(drop=True), check_dtype=False
        )


def test_the_history_is_whole(stores):
    expected = pd.read_parquet(ANSWERS / "history.parquet")
    found = stores.repository.load(details=True)[expected.columns]
    pd.testing.assert_frame_equal(found.fillna(pd.NA), expected.fillna(pd.NA), check_dtype=False)


@opens_its_mlflow
def test_mlflow_keeps_its_runs_and_the_registry_carries_on(stores):
    assert stores.registry.save("orders", model()).version == 6
    assert [stores.registry.rollback("orders").version for _ in range(3)] == [5, 2, 1]
    assert in_table(stores, "orders") == in_mlflow(stores, "orders") == [(n, n == 1) for n in range(1, 7)]
    for version in VERSIONS:
        assert client(stores).get_run(version["run_id"]).data.metrics == pytest.approx(version["figures"])
