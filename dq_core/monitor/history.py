"""The metric history together with the decisions, which the results table keeps."""

import json
from collections.abc import Mapping

import pandas as pd

from dq_core.metrics.keys import ResultKey
from dq_core.monitor.reviews import metric_decisions
from dq_core.storage.stores import Stores


def metric_history(stores: Stores, tags: Mapping[str, str]) -> pd.DataFrame:
    """Like ``repository.load(details=True)``, with the reviews as ``feedback``."""
    points = stores.repository.load(tags=tags, details=True)
    names = {json.loads(text).get("dataset") for text in points["tags"].unique()} - {None}
    decisions: dict[ResultKey, str | None] = {}
    for name in names:
        decisions |= metric_decisions(name, stores.results.read(name, batches=None))
    for (time, text), rows in points.groupby(["dataset_date", "tags"]).groups.items() if decisions else ():
        if (key := ResultKey(time, json.loads(text))) in decisions:
            points.loc[rows, "feedback"] = (decisions[key] or "").removesuffix("_change")
    return points
