"""The rule that a model has learned."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dq_core.rows.settings import DEFAULT_THRESHOLD, check_drift_threshold, check_threshold
from dq_core.rules.rule import Rule, require
from dq_core.storage.stores import Stores

if TYPE_CHECKING:
    from dq_core.rows.model import RowModel

ANOMALY = pa.struct(
    {
        "check_name": pa.string(),
        "score": pa.float64(),
        "severity_percentile": pa.float64(),
        "is_anomaly": pa.bool_(),
        "threshold": pa.float64(),
        "model": pa.string(),
        "segment": pa.string(),
        "contributions": pa.map_(pa.string(), pa.float64()),
        "confidence_std": pa.float64(),
    }
)
_SCORED_AS = {
    "score": "dq_score",
    "severity_percentile": "dq_severity",
    "is_anomaly": "dq_is_anomaly",
    "segment": "dq_segment",
    "contributions": "dq_contributions",
    "confidence_std": "dq_confidence_std",
}


class DriftWarning(UserWarning):
    """A frame no longer looks like the rows that a rule's model was trained on."""


@dataclass(frozen=True)
class HasNoRowAnomalies(Rule):
    """Fails the rows that a model flags.

    Args:
        model_name: The model's name in the registry, such as ``catalog.schema.orders``.
        registry_table: In place of the stores' own.
        threshold: The severity percentile from which a row is flagged.
        drift_threshold: If given, warn when the frame has drifted this far. That reads it at once.
        enable_contributions: Say which columns are to blame, and why.
        enable_confidence_std: Give the standard deviation of the forests' scores.
        row_filter: A Spark SQL condition; other rows are not scored.
        model_version: In place of the champion.
        model: A model at hand, in place of the registry's.
    """

    function = "has_no_row_anomalies"

    model_name: str
    registry_table: str | None = None
    threshold: float = DEFAULT_THRESHOLD
    drift_threshold: float | None = None
    enable_contributions: bool = True
    enable_confidence_std: bool = False
    row_filter: str | None = None
    model_version: int | None = None
    model: "RowModel | None" = None

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self, "model_name", str, "a model's name")
        require(self, "row_filter", str | None, "a Spark SQL condition")
        require(self, "model_version", int | None, "a whole number")
        for option in ("enable_contributions", "enable_confidence_std"):
            require(self, option, bool, "true or false")
        check_threshold(self.threshold)
        if self.drift_threshold is not None:
            check_drift_threshold(self.drift_threshold)

    @property
    def subject(self) -> str:
        return self.model_name

    @property
    def scope(self) -> str | None:
        if self.filter and self.row_filter:
            return f"({self.filter}\n) AND ({self.row_filter}\n)"
        return self.filter or self.row_filter

    def load(self, stores: Stores | None) -> "RowModel":
        if self.model is not None:
            return self.model
        stores = stores or Stores()
        if self.registry_table:
            stores = replace(stores, registry_table=self.registry_table)
        return stores.registry.load(self.model_name, self.model_version)

    def messages(self, scored: pa.RecordBatch) -> pa.Array:
        reasons = scored["dq_reason"].fill_null(f"The row is an anomaly at threshold {self.threshold:g}")
        return pc.if_else(scored["dq_is_anomaly"], reasons, None)

    def info(self, scored: pa.RecordBatch) -> pa.StructArray:
        constants = {"check_name": self.title, "threshold": float(self.threshold), "model": self.model_name}
        copies = pa.array([constants], ANOMALY).take(np.zeros(len(scored), int))
        fields = [
            scored[_SCORED_AS[name]] if _SCORED_AS.get(name) in scored.column_names else copies.field(name)
            for name in ANOMALY.names
        ]
        return pa.StructArray.from_arrays(fields, fields=list(ANOMALY))
