"""A table as scored, valid and quarantined rows."""

from typing import Any

import narwhals as nw
import pyarrow as pa

import dq_core
from dq_assets.options import Options
from dq_core.frames import wrap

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


def split(frames: list[Any], model: "dq_core.RowModel | None", options: Options) -> dict[str, Any]:
    frame = frames[0] if len(frames) == 1 else nw.concat(map(nw.from_native, frames)).to_native()
    table = wrap(frame)
    scorer = model.scorer(threshold=options.threshold, available=table.columns) if model else None

    def score(batch: pa.RecordBatch) -> pa.RecordBatch:
        if scorer:
            return scorer(batch).select(_ADDED.names).cast(_ADDED)
        unscored = {field.name: pa.nulls(len(batch), field.type) for field in _ADDED}
        return pa.record_batch(unscored | {"dq_is_anomaly": pa.repeat(False, len(batch))})

    scored = nw.from_native(table.extend(scorer.inputs if scorer else table.columns[:1], score, _ADDED))
    if scored.implementation.is_pandas():  # an object column of nulls has no type that a database can keep
        scored = nw.from_native(scored.to_native().astype({"dq_column": "string", "dq_reason": "string"}))
    return {
        "scored": scored.to_native(),
        "valid": scored.filter(~nw.col("dq_is_anomaly")).drop(_ADDED.names).to_native(),
        "quarantined": scored.filter(nw.col("dq_is_anomaly")).to_native(),
    }
