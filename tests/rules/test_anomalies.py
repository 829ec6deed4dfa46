import warnings

import pandas as pd
import pyarrow as pa
import pytest

from dq_core import (
    DataError,
    DriftWarning,
    HasNoRowAnomalies,
    ModelNotFoundError,
    Stores,
    apply_checks,
)
from dq_core.engines import to_arrow

TODAY = pd.DataFrame({"region": ["north", "south", "north"], "quantity": [20] * 3, "total": [200, 2e5, 2e5]})

YAML = """
- criticality: error
  check:
    function: has_no_row_anomalies
    arguments:
      model_name: main.sales.orders
      registry_table: main.dq.registry
      enable_confidence_std: true
- criticality: warn
  check:
    function: is_in_range
    arguments: {column: total, min_limit: 0, max_limit: 1000}
"""


def test_a_dqx_file_scores_with_the_registrys_model_at_threshold_95(model, tmp_path):
    (tmp_path / "checks.yml").write_text(YAML)
    with pytest.raises(ModelNotFoundError, match=r"main\.sales\.orders"):
        apply_checks(TODAY, tmp_path / "checks.yml")
    Stores(registry_table="main.dq.registry").registry.save("main.sales.orders", model)
    row = apply_checks(TODAY, tmp_path / "checks.yml").iloc[1]
    scored = model.score(TODAY, 95, confidence_std=True).iloc[1]
    assert row["_dq_info"] == [
        {
            "anomaly": {
                "check_name": "has_no_row_anomalies(main.sales.orders)",
                "score": scored.dq_score,
                "severity_percentile": scored.dq_severity,
                "is_anomaly": True,
                "threshold": 95,
                "model": "main.sales.orders",
                "segment": "region=south",
                "contributions": scored.dq_contributions,
                "confidence_std": scored.dq_confidence_std,
            }
        }
    ]
    assert [(error["message"], error["columns"]) for error in row["_errors"]] == [
        (scored.dq_reason, ["total"])
    ]
    assert [warning["function"] for warning in row["_warnings"]] == ["is_in_range"]


def test_each_model_rule_has_its_own_entry_and_filtered_rows_are_not_scored(model, kind):
    rules = [
        HasNoRowAnomalies("orders", model=model, name="north", row_filter="region = 'north'", filter="true"),
        HasNoRowAnomalies("orders", model=model, name="all", criticality="warn", enable_contributions=False),
        HasNoRowAnomalies("orders", model=model, name="none", row_filter="quantity < 0"),
    ]
    checked = apply_checks(kind(pa.table(TODAY)), rules)
    rows = checked.to_dict("records") if isinstance(checked, pd.DataFrame) else to_arrow(checked).to_pylist()
    entries = [[entry["anomaly"] for entry in row["_dq_info"]] for row in rows]
    assert [entry["check_name"] for entry in entries[1]] == ["north", "all", "none"]
    flags = [[entry["is_anomaly"] for entry in row] for row in entries]
    assert flags == [[False, False, None], [None, True, None], [True, True, None]]
    assert [(bool(row["_errors"]), bool(row["_warnings"])) for row in rows] == [(0, 0), (0, 1), (1, 1)]
    plain = entries[2][1]
    assert (plain["threshold"], plain["contributions"], plain["confidence_std"]) == (99.5, None, None)


def test_drift_warns_for_the_rows_in_scope_only(model, orders, kind):
    moved = orders.assign(total=orders.total.where(orders.index < 1000, orders.total * 3), row=orders.index)
    frame = kind(pa.table(moved))
    with pytest.warns(DriftWarning, match="total"):
        apply_checks(frame, [HasNoRowAnomalies("orders", model=model, drift_threshold=3)])
    with warnings.catch_warnings(action="error", category=DriftWarning):
        apply_checks(
            frame, [HasNoRowAnomalies("m", model=model, drift_threshold=3, row_filter="`row` < 1000")]
        )


def test_a_missing_column_is_named(model):
    with pytest.raises(DataError, match="'total'"):
        apply_checks(TODAY.drop(columns="total"), [HasNoRowAnomalies("orders", model=model)])
