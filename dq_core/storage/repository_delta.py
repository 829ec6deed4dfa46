"""The history of metrics in a Delta table."""

import os
from collections.abc import Mapping, Sequence

import pyarrow as pa

from dq_core.metrics.records import FORMAT_VERSION, SCHEMA
from dq_core.storage.delta import Condition, DeltaLog, all_of, among, where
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
        return self._log.delete(_condition(selection))


def _condition(selection: Selection) -> Condition | None:
    conditions = [where("kind", "<>", kind) for kind in selection.without]
    if selection.after is not None:
        conditions.append(where("dataset_date", ">=", selection.after))
    if selection.before is not None:
        conditions.append(where("dataset_date", "<=", selection.before))
    if selection.tags is not None:  # tags are JSON, so the empty text matches nothing
        conditions.append(among("tags", selection.tags or [""]))
    return all_of(conditions) if conditions else None
