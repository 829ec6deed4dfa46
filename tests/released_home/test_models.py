"""The released home opens whole, and gives the answers that the release gave."""

import json
from dataclasses import asdict
from datetime import datetime

import pandas as pd
import pytest

from tests.released_home.home import ANSWERS, answer, unpack
from tests.storage.samples import client, in_mlflow, in_table, model

VERSIONS = answer("versions")


@pytest.fixture
def stores(tmp_path):
    return unpack(tmp_path / "moved")


def test_every_version_is_there_and_the_same_ones_are_champions(stores):
    registry = stores.registry
    found = [asdict(version) for name in registry.names() for version in registry.versions(name)]
    as_released = [{field: version[field] for field in VERSIONS[0]} for version in found]
    assert json.loads(json.dumps(as_released, default=datetime.isoformat)) == VERSIONS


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


def test_mlflow_keeps_its_runs_and_the_registry_carries_on(stores):
    assert stores.registry.save("orders", model()).version == 6
    assert [stores.registry.rollback("orders").version for _ in range(3)] == [5, 2, 1]
    assert in_table(stores, "orders") == in_mlflow(stores, "orders") == [(n, n == 1) for n in range(1, 7)]
    for version in VERSIONS:
        assert client(stores).get_run(version["run_id"]).data.metrics == pytest.approx(version["figures"])
