"""The forest's SHAP values, as the object that shap's plots take."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dq_core.engines.local import one_batch
from dq_core.engines.protocol import Frame
from dq_core.errors import LimitError, import_extra
from dq_core.rows.evidence.forest import Forest
from dq_core.rows.fields.number import Number
from dq_core.rows.groups import groups
from dq_core.rows.scoring.batch import Detectors

MAX_ROWS = 1_000_000


def explain(detectors: Detectors, source: Frame, inputs: Sequence[str]) -> Any:
    shap, schema = import_extra("shap", "shap"), detectors.schema
    if (rows := source.count()) > MAX_ROWS:
        raise LimitError(f"explain takes at most {MAX_ROWS:,} rows, not {rows:,}. Pass the rows of interest.")
    batch = one_batch(source.sample(inputs, rows, seed=0))
    values = schema.read(batch)
    by_field, base = np.zeros_like(values), np.zeros(len(batch))
    for segment, places in groups(detectors.segments.of_rows(batch)):
        forest = detectors.members[segment].part(Forest)
        by_field[:, places] = (
            forest.field_shap(forest.profile.prepare(values[:, places]).inputs) / -forest.trees
        )
        base[places] = forest.members.expected_value / -forest.trees

    first_fields = [schema.first_fields[name] for name in schema.required]
    data = values[first_fields].T
    display = data.astype(object)
    for place, field in enumerate(schema.fields[index] for index in first_fields):
        if type(field) is not Number:
            display[:, place] = batch[field.column].to_pylist()
    return shap.Explanation(
        values=schema.by_column(by_field)[schema.column_of_field[first_fields]].T,
        base_values=base,
        data=data,
        display_data=display,
        feature_names=list(schema.required),
    )
