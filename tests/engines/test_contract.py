"""Every local frame and every database gives the same answers. Spark's turn is in tests/spark."""

import pytest

from tests.engines.contract import CONTRACT
from tests.metrics import recorded
from tests.metrics.conftest import ENGINES


@pytest.mark.parametrize("clause", CONTRACT)
@pytest.mark.parametrize("engine", ENGINES)
def test_local_frames(engine, clause):
    clause(ENGINES[engine])


@pytest.mark.parametrize("clause", CONTRACT)
def test_databases(database, clause):
    clause(database.load)


def test_databases_give_deequs_answer_or_the_better_one(database):
    measured = recorded.measure_all(database.load)
    for case in recorded.CASES:
        recorded.assert_as_recorded(case, measured[case["id"]])
