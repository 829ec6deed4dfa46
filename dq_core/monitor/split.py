"""A table as scored, valid and quarantined rows."""

from typing import Any

import narwhals as nw
import pandas as pd
import pyarrow as pa

from dq_core.engines import to_arrow, wrap
from dq_core.monitor.options import MonitorOptions
from dq_core.rows.model import RowModel

# Plain types, and the same with or without a model, so that a database keeps one schema.
_ADDED = pa.schema(
    {
        "dq_score": pa.float64(),
        "dq_severity": pa.float64(),
        "dq_is_anomaly": pa.bool_(),
        "dq_column": pa.string(),
        "dq_reason": pa.string(),
    }
)


def split(frames: list[Any], model: RowModel | None, options: MonitorOptions) -> dict[str, Any]:
    frame = frames[0] if len(frames) == 1 else nw.concat(map(nw.from_native, frames)).to_native()
    table = wrap(frame)
    scorer = model.scorer(threshold=options.threshold, available=table.columns) if model else None

    def score(batch: pa.RecordBatch) -> pa.RecordBatch:
        if scorer:
            return scorer(batch).select(_ADDED.names).cast(_ADDED)
        unscored = {field.name: pa.nulls(len(batch), field.type) for field in _ADDED}
        return pa.record_batch(unscored | {"dq_is_anomaly": pa.repeat(False, len(batch))})

    scored = nw.from_native(table.extend(scorer.inputs if scorer else table.columns[:1], score, _ADDED))
    parts = {
        "scored": scored,
        "valid": scored.filter(~nw.col("dq_is_anomaly")).drop(_ADDED.names),
        "quarantined": scored.filter(nw.col("dq_is_anomaly")),
    }
    tables = {kind: part.to_native() for kind, part in parts.items()}
    if not isinstance(frame, pd.DataFrame):
        return tables
    if isinstance(frames[0].index, pd.RangeIndex):  # with gaps in it, it would be stored as a column
        tables = {kind: table.reset_index(drop=True) for kind, table in tables.items()}
    return {kind: _typed(table, tables["scored"]) for kind, table in tables.items()}


def _typed(part: pd.DataFrame, whole: pd.DataFrame) -> pd.DataFrame:
    """An object column with no values has no type, and a database would create it so for good."""
    empty = [name for name, column in part.items() if column.dtype == object and column.isna().all()]
    kinds = {name: to_arrow(whole[[name]]).schema.types[0] for name in empty}
    return part.astype(
        {name: pd.ArrowDtype(pa.string() if pa.types.is_null(kind) else kind) for name, kind in kinds.items()}
    )
