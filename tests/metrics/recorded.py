"""Deequ's recorded answers for the analyzers, and how ours are compared with them on any engine."""

import json
import math
from functools import cache
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import dq_core as dq

FOLDER = Path(__file__).parent / "deequ"
ALL_CASES = json.loads((FOLDER / "analyzers.json").read_text(encoding="utf-8"))["cases"]
CASES = [case for case in ALL_CASES if case.get("error") != "bad_parameter"]
MESSAGES = {"missing_column": "no column", "wrong_type": "has the type", "not_one_value": "exactly one row"}


@cache
def table():
    return pq.read_table(FOLDER / "analyzers_input.parquet")


def analyzer(case, **options):
    return getattr(dq, case["analyzer"])(**case["params"], where=case["where"], **options)


def measure_all(as_frame):
    """Every case's metric by its id, from two calls."""
    found = {}
    for empty, rows in ((False, table()), (True, table().slice(0, 0))):
        cases = [case for case in CASES if case.get("empty_table", False) == empty]
        metrics = dq.measure(as_frame(rows), map(analyzer, cases))
        found |= {case["id"]: metric for case, metric in zip(cases, metrics, strict=True)}
    return found


def reads_nan(case):
    return "score" in json.dumps(case["params"])


@cache
def with_null_for_nan():
    """We count NaN as missing, and Deequ does not. Those cases must give what nulls give."""
    score = table()["score"]
    cleaned = pc.if_else(pc.is_nan(score), pa.scalar(None, score.type), score)
    return table().set_column(table().column_names.index("score"), "score", cleaned)


def assert_as_recorded(case, metric, distinct_error=0.015):
    better = case.get("defect", {}).get("better")
    assert (metric.entity, metric.instance, metric.name) == (case["entity"], case["instance"], case["name"])
    if case.get("error") in MESSAGES:
        assert metric.value is None
        assert MESSAGES[case["error"]] in metric.error
        return
    assert metric.error is None
    if "values" in case:
        assert metric.values == _approx(_better_values(case, better), case)
    elif better == "no_value" or (better is None and "error" in case):
        assert metric.value is None
    elif "acceptable" in case:
        assert case["acceptable"][0] <= metric.value <= case["acceptable"][1]
    elif case["analyzer"] == "ApproxCountDistinct":
        assert metric.value == pytest.approx(case["exact"], rel=distinct_error)
    elif reads_nan(case):
        assert metric.value == _approx(dq.measure(with_null_for_nan(), [analyzer(case)])[0].value, case)
    else:
        assert metric.value == _approx(float(case["value"] if better is None else better), case)


def _approx(expected, case):
    tolerance = 0.03 if case["analyzer"] == "ApproxQuantiles" else case.get("rel_tol", 1e-9)
    return pytest.approx(expected, rel=tolerance, abs=1e-12, nan_ok=True)


def _better_values(case, better):
    values = {name: float(value) for name, value in (case["values"] | (better or {})).items()}
    if case["analyzer"] == "DataType":  # the shares follow from the corrected counts
        counts = {name: count for name, count in values.items() if ".abs." in name}
        total = sum(counts.values()) or math.nan
        values |= {name.replace(".abs.", ".ratio."): count / total for name, count in counts.items()}
    return values
