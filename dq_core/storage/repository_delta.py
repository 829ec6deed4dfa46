"""The history of metrics in a Delta table."""

import os
from collections.abc import Mapping, Sequence

import pyarrow as pa

from dq_core.metrics.records import FORMAT_VERSION, SCHEMA
from dq_core.storage.delta import DeltaLog, literal
from dq_core.storage.repository import MetricsRepository, Selection


class DeltaRepository(MetricsRepository):
    """Safe for many processes at once. The table is created by the first write, and compacts itself.

    Args:
        location: A folder, or a URI such as ``s3://bucket/metrics``.
        storage_options: For delta-rs, such as an endpoint and keys.
    """

    def __init__(
        self, location: str | os.PathLike[str], storage_options: Mapping[str, str] | None = None
    ) -> None:
        self._log = DeltaLog(location, SCHEMA, storage_options, format_version=FORMAT_VERSION, key=["tags"])
        self.location = self._log.location

    def _read(self, selection: Selection, columns: Sequence[str], ordered: bool = True) -> pa.Table:
        return self._log.read(_condition(selection), columns, ordered=ordered)

    def _append(self, rows: pa.Table) -> None:
        self._log.append(rows)

    def _delete(self, selection: Selection) -> int:
        return self._log.delete(_condition(selection) or "true")


def _condition(selection: Selection) -> str | None:
    conditions = [
        f"dataset_date {comparison} {literal(bound)}"
        for comparison, bound in ((">=", selection.after), ("<=", selection.before))
        if bound is not None
    ]
    if selection.tags is not None:  # tags are JSON, so the empty text matches nothing
        conditions.append(f"tags IN ({', '.join(map(literal, selection.tags or ['']))})")
    conditions += [f"kind <> {literal(kind)}" for kind in selection.without]
    return " AND ".join(conditions) or None
