from itertools import groupby
from operator import itemgetter

import pytest

import dq_core as dq
from tests.metrics import recorded

BY_ANALYZER = {name: list(cases) for name, cases in groupby(recorded.CASES, itemgetter("analyzer"))}


@pytest.fixture(scope="module")
def measured(as_frame):
    return recorded.measure_all(as_frame)


@pytest.mark.parametrize("name", BY_ANALYZER)
def test_every_engine_gives_deequs_answer_or_the_better_one(measured, name):
    for case in BY_ANALYZER[name]:
        recorded.assert_as_recorded(case, measured[case["id"]])


@pytest.mark.parametrize("case", [case for case in recorded.ALL_CASES if case not in recorded.CASES])
def test_a_bad_parameter_is_refused_at_once(case):
    with pytest.raises(dq.ConfigError, match="between 0 and 1"):
        recorded.analyzer(case)
