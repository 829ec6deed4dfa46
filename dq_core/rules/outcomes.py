"""From an Arrow batch to its ``_errors``, ``_warnings`` and ``_dq_info``."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from dq_core.columns import cells
from dq_core.rules.anomalies import ANOMALY, HasNoRowAnomalies
from dq_core.rules.plain import ColumnRule, SqlExpression
from dq_core.rules.rule import Rule

if TYPE_CHECKING:
    from dq_core.rows.scorer import Scorer

FAILURE = pa.struct(
    {
        "name": pa.string(),
        "message": pa.string(),
        "columns": pa.list_(pa.string()),
        "filter": pa.string(),
        "function": pa.string(),
        "user_metadata": pa.map_(pa.string(), pa.string()),
    }
)
INFO = pa.struct({"anomaly": ANOMALY})
RESULTS = pa.schema(
    {"_errors": pa.list_(FAILURE), "_warnings": pa.list_(FAILURE), "_dq_info": pa.list_(INFO)}
)


@dataclass(frozen=True)
class Failures:
    rows: np.ndarray
    entries: pa.StructArray


@dataclass(frozen=True)
class BoundRule:
    """A rule with all that it needs, fit to be sent to other machines."""

    rule: Rule
    number: int
    scorer: "Scorer | None" = None

    @property
    def columns(self) -> tuple[str, ...]:
        if self.scorer:
            return self.scorer.inputs
        return (self.rule.column,) if isinstance(self.rule, ColumnRule) else ()

    @property
    def conditions(self) -> dict[str, str]:
        """The SQL that the frame's engine must evaluate, by the column that it arrives in."""
        expression = self.rule.expression if isinstance(self.rule, SqlExpression) else None
        if expression and self.rule.scope:  # The filter may be what keeps the expression from raising.
            expression = f"CASE WHEN ({self.rule.scope}\n) THEN ({expression}\n) END"
        named = {self._scope_column: self.rule.scope, self._expression_column: expression}
        return {name: sql for name, sql in named.items() if sql}

    def apply(self, batch: pa.RecordBatch) -> tuple[Failures, pa.StructArray | None]:
        """The failures and, for a model, every row's ``anomaly``."""
        rule, rows, outside = self.rule, np.arange(len(batch)), None
        if rule.scope:
            inside = batch[self._scope_column].fill_null(False).to_numpy(zero_copy_only=False)
            batch, rows, outside = batch.filter(inside), rows[inside], ~inside
        if isinstance(rule, ColumnRule):
            return self._failures(rows, rule.messages(cells.decoded(batch[rule.column]))), None
        if isinstance(rule, SqlExpression):
            return self._failures(rows, rule.messages(batch[self._expression_column])), None
        assert isinstance(rule, HasNoRowAnomalies) and self.scorer
        scored = self.scorer(batch)
        failures = self._failures(rows, rule.messages(scored), blamed=scored["dq_column"])
        if outside is not None:
            scored = scored.take(pa.array(np.cumsum(~outside) - 1, mask=outside))
        return failures, rule.info(scored)

    def _failures(self, rows: np.ndarray, messages: pa.Array, blamed: pa.Array | None = None) -> Failures:
        failed = messages.is_valid()
        constants = {
            "name": self.rule.title,
            "columns": self.columns,
            "filter": self.rule.scope,
            "function": self.rule.function,
            "user_metadata": [(str(key), str(value)) for key, value in self.rule.user_metadata.items()],
        }
        copies = pa.array([constants], FAILURE).take(np.zeros(failed.true_count, int))
        fields = dict(zip(FAILURE.names, copies.flatten(), strict=True))
        fields["message"] = messages.filter(failed).cast(pa.string())
        if blamed is not None and blamed.null_count < len(blamed):
            fields["columns"] = _lists(np.ones(failed.true_count, int), blamed.filter(failed))
        entries = pa.StructArray.from_arrays(list(fields.values()), fields=list(FAILURE))
        return Failures(rows[failed.to_numpy(zero_copy_only=False)], entries)

    @property
    def _scope_column(self) -> str:
        return f"__dq_scope_{self.number}"

    @property
    def _expression_column(self) -> str:
        return f"__dq_expression_{self.number}"


def outcomes(rules: Sequence[BoundRule], batch: pa.RecordBatch) -> pa.RecordBatch:
    failures: dict[str, list[Failures]] = {"error": [], "warn": []}
    anomalies = []
    for bound in rules:
        failed, anomaly = bound.apply(batch)
        failures[bound.rule.criticality].append(failed)
        if anomaly is not None:
            anomalies.append(anomaly)
    rows = len(batch)
    by_row = np.arange(rows * len(anomalies)).reshape(len(anomalies), rows).T.ravel()
    entries = pa.chunked_array(anomalies, ANOMALY).combine_chunks().take(by_row)
    info = _lists(np.full(rows, len(anomalies)), pa.StructArray.from_arrays([entries], fields=list(INFO)))
    return pa.record_batch([*(_by_row(found, rows) for found in failures.values()), info], schema=RESULTS)


def _by_row(failures: list[Failures], rows: int) -> pa.ListArray:
    """Each row's failures in the order of the rules; null if it has none."""
    owners = np.concatenate([np.empty(0, int), *(found.rows for found in failures)])
    entries = pa.chunked_array([found.entries for found in failures], FAILURE).combine_chunks()
    sizes = np.bincount(owners, minlength=rows)
    return _lists(sizes, entries.take(np.argsort(owners, kind="stable")), mask=pa.array(sizes == 0))


def _lists(sizes: np.ndarray, items: pa.Array, mask: pa.Array | None = None) -> pa.ListArray:
    return pa.ListArray.from_arrays(pa.array(np.append(0, sizes.cumsum()), pa.int32()), items, mask=mask)
