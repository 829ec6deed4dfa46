"""The forest's SHAP values, as the object that shap's plots take."""

from typing import Any

import numpy as np

from dq_core import engines
from dq_core.engines.local import one_batch
from dq_core.errors import LimitError, import_extra
from dq_core.rows.groups import groups
from dq_core.rows.model import RowModel
from dq_core.rows.schema import Kind

MAX_ROWS = 1_000_000


def explain(model: RowModel, frame: Any) -> Any:
    shap = import_extra("shap", "shap")
    source, schema = engines.wrap(frame), model.schema
    if (rows := source.count()) > MAX_ROWS:
        raise LimitError(f"explain takes at most {MAX_ROWS:,} rows, not {rows:,}. Pass the rows of interest.")
    batch = one_batch(source.sample(model.inputs(source.columns), rows, seed=0))
    values = schema.read(batch)
    by_field, base = np.zeros_like(values), np.zeros(rows)
    for segment, places in groups(model.segmentation.of_rows(batch)):
        forest = model.detectors[segment].detector.forest
        by_field[:, places] = forest.field_shap(forest.profile.prepare(values[:, places]).inputs)
        base[places] = forest.bank.expected_value

    shown = [schema.columns.index(name) for name in model.columns]
    first_fields = np.searchsorted(schema.column_of_field, shown)
    data = values[first_fields].T
    display = data.astype(object)
    for place, field in enumerate(first_fields):
        if schema.fields[field].kind != Kind.NUMBER:
            display[:, place] = batch[model.columns[place]].to_pylist()
    per_tree = -1 / (model.settings.ensemble_size * model.settings.trees)
    return shap.Explanation(
        values=schema.by_column(by_field)[shown].T * per_tree,
        base_values=base * per_tree,
        data=data,
        display_data=display,
        feature_names=list(model.columns),
    )
