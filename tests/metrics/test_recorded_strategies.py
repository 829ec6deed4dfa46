import json
import math

import numpy as np
import pandas as pd
import pytest

import dq_core as dq
from dq_core.metrics.catalog import strategy_from_dict
from dq_core.metrics.strategies.holt_winters import Smoothing, fit, smooth
from tests.metrics.recorded import FOLDER

CASES = json.loads((FOLDER / "strategies.json").read_text(encoding="utf-8"))["cases"]


def refused(case):
    return case.get("invalid_params") or any(
        "invalid_params" in each["better"] for each in case.get("defects", [])
    )


def cases(chosen):
    return pytest.mark.parametrize("case", list(filter(chosen, CASES)), ids=lambda case: case["id"])


def strategy(case):
    parameters = {
        name: float(value) if value == "Infinity" else value for name, value in case["params"].items()
    }
    return strategy_from_dict({"strategy": case["strategy"], **parameters})


def series(case):
    return [None if value is None else float(value) for value in case["series"]]


def statuses(case):
    days = pd.date_range("2026-01-01", periods=len(case["series"]))
    return dq.backtest(days, series(case), strategy(case))["status"].tolist()


@cases(refused)
def test_bad_parameters_are_refused_at_once(case):
    with pytest.raises(dq.ConfigError):
        strategy(case)


@cases(lambda case: not refused(case) and case["strategy"] != "HoltWinters")
def test_verdicts_are_deequs_or_the_better_ones(case):
    # Deequ has no word for "too little history", and often calls it ok.
    allowed = [
        {"ok": {"ok", "not_evaluated"}, "missing": {"not_evaluated"}}.get(each, {each})
        for each in case["verdicts"]
    ]
    for defect in case.get("defects", []):
        allowed[defect["position"]] = set(defect["better"])
    found = statuses(case)
    assert [position for position, status in enumerate(found) if status not in allowed[position]] == []
    if "ignore_start_percentage" not in case["params"]:
        waiting = [
            value for value, status in zip(series(case), found, strict=True) if status == "not_evaluated"
        ]
        assert len(waiting) - waiting.count(None) <= max(case["params"].get("order", 0), 2)


def fits(case):
    for position, recorded in case.get("fits", {}).items():
        history = series(case)[: int(position)]
        if all(value is not None and math.isfinite(value) for value in history):
            yield history, recorded


@cases(lambda case: list(fits(case)))
def test_holt_winters_follows_deequs_recurrence_and_fits_as_well(case):
    for history, recorded in list(fits(case))[::3]:
        weights = Smoothing(recorded["alpha"], recorded["beta"], recorded["gamma"])
        squares, forecast = smooth(history, case["period"], weights)
        assert (squares, forecast) == pytest.approx(
            (recorded["sse"], recorded["forecast"]), rel=1e-6, abs=1e-9
        )
        ours, _ = smooth(history, case["period"], fit(history, case["period"]))
        assert ours <= recorded["sse"] * 1.0001 + 1e-9


def test_holt_winters_finds_what_was_planted_with_under_one_percent_false_alarms():
    clean = []
    for case in CASES:
        if "planted" in case:
            found, planted = statuses(case), case["planted"]
            assert all(found[position] == "anomaly" for position in planted), case["id"]
            assert set(found[: 2 * case["period"]]) == {"not_evaluated"}
            clean += [
                status == "anomaly"
                for position, (status, value) in enumerate(zip(found, case["series"], strict=True))
                if status != "not_evaluated" and position not in planted and value != "NaN"
            ]
    assert len(clean) > 300
    assert np.mean(clean) < 0.01
