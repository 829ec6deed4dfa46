"""The monitored asset's batches, as a step finds them."""

from contextlib import AbstractContextManager
from datetime import UTC, datetime
from typing import Any

import dagster as dg

from dq_assets import internals
from dq_assets.monitor import Monitor
from dq_assets.monitoring.reader import Reader
from dq_core.errors import DataError
from dq_core.monitor.options import MOST_BATCHES
from dq_core.monitor.source import Source
from dq_core.monitor.table_monitor import TableMonitor
from dq_core.storage.batches import Batch, Provenance


class AssetSource(Source):
    """Partitions are named by their keys; an unpartitioned asset has the one partition ``""``."""

    def __init__(self, monitor: Monitor, context: internals.StepContext) -> None:
        self._monitor = monitor
        self._context = context
        self._partitioning = monitor.partitioning
        self._reader = Reader(monitor.location, context)
        self._materializations: dict[str, dg.EventLogRecord | None] = {}

    def of_run(self) -> list[str]:
        """The run's partitions, oldest first, or the latest one if the run names none."""
        definition = self._partitioning.definition
        if definition is None:
            return [""]
        named = internals.run_partitions(self._context, definition)
        if named:
            return sorted(named, key=lambda partition: self._partitioning.start(partition) or 0)
        latest = self._recent_partitions(1)[-1:]
        if not latest and internals.is_external(self._monitor.asset):
            latest = list(definition.get_partition_keys(dynamic_partitions_store=self._context.instance)[-1:])
        if not latest:
            raise DataError(
                f"No partition of {self._monitor.key.to_user_string()} has been materialized yet."
            )
        return latest

    @property
    def window(self) -> int:
        return self._partitioning.default_window

    @property
    def most_batches(self) -> int | None:
        return self._partitioning.most_batches

    def holds(self, batch: Batch) -> bool:
        partitioned = self._partitioning.definition is not None
        return batch.asset == self._monitor.key.to_user_string() and bool(batch.partition) == partitioned

    def training_label(self, batch: Batch, groups: int) -> str:
        # A group's column stays once every group is known.
        known = self._partitioning.group_count == groups
        return self._partitioning.ungrouped(batch.partition) if known else batch.partition

    def recent(self, count: int) -> list[Batch]:
        return [self.batch(partition) for partition in self._recent_partitions(count)]

    def _recent_partitions(self, count: int) -> list[str]:
        """The latest materialized partitions, oldest first. Those of one time count as one."""
        definition, instance = self._partitioning.definition, self._context.instance
        if definition is None:
            return [""] if self.materialization("") or internals.is_external(self._monitor.asset) else []
        if self._partitioning.timed:
            newest_first = self._by_time(internals.materialized_partitions(instance, self._monitor.key))
        else:
            records = instance.fetch_materializations(self._monitor.key, limit=MOST_BATCHES).records
            newest_first = list({key: key for record in records if (key := record.partition_key)}.items())
        chosen: list[str] = []
        steps: set[Any] = set()
        for step, key in newest_first[:MOST_BATCHES]:
            if step not in steps and len(steps) == count:
                break
            if internals.has_partition(definition, key, instance):
                steps.add(step)
                chosen.append(key)
        return chosen[::-1]

    def materialization(self, partition: str, *, again: bool = False) -> dg.EventLogRecord | None:
        if again or partition not in self._materializations:
            self._materializations[partition] = internals.latest_materialization(
                self._context.instance, self._monitor.key, partition
            )
        return self._materializations[partition]

    def written(self, partition: str) -> datetime | None:
        """When the data last changed. None if it can change without Dagster knowing."""
        record = None if internals.is_external(self._monitor.asset) else self.materialization(partition)
        return datetime.fromtimestamp(record.timestamp, UTC) if record else None

    def batch(self, partition: str) -> Batch:
        written = self.written(partition) or datetime.now(UTC)
        return Batch(
            time=self._partitioning.start(partition) or written,
            partition=str(partition),
            series=self._partitioning.series(partition),
            group=self._partitioning.group(partition),
            asset=self._monitor.key.to_user_string(),
            written=written.timestamp(),
            id=f"{partition}@{written.isoformat()}",
            provenance=self._provenance(partition),
        )

    def _provenance(self, partition: str) -> Provenance:
        monitor, record = self._monitor, self.materialization(partition)
        tags = record.asset_materialization.tags if record and record.asset_materialization else None
        # Without a version of the user's, Dagster puts the run's id there.
        version = monitor.spec.code_version and (tags or {}).get(
            "dagster/code_version", monitor.spec.code_version
        )
        return Provenance(
            upstream=tuple(sorted(key.to_user_string() for key in monitor.upstream)),
            owners=tuple(monitor.spec.owners),
            code_version=version or "",
            backfill=internals.is_backfill(self._context.run),
            review_job=monitor.shared("review"),
        )

    def reports_changes(self, batch: Batch) -> bool:
        return self.written(batch.partition) is not None

    def overwritten(self, batch: Batch) -> bool:
        """Whether its partition has been materialized again."""
        self.materialization(batch.partition, again=True)
        return self.written(batch.partition) is not None and self.batch(batch.partition).id != batch.id

    def load(self, batch: Batch) -> AbstractContextManager[Any]:
        return self._reader.load(batch.partition, self.materialization(batch.partition))

    def reference(self, table: Any) -> AbstractContextManager[Any]:
        if not isinstance(table, dg.AssetKey):
            return super().reference(table)
        location = self._monitor.referenced[table]
        latest = internals.latest_materialization(self._context.instance, location.key, "")
        return Reader(location, self._context).load("", latest)

    def why_no_table(self, batch: Batch, table: TableMonitor) -> str | None:
        """For an asset that does not say what it returns. Once it has been a table, it must stay one."""
        if table.stores.results.read(table.name, 1).batches:
            return None
        return self._reader.why_no_table(batch.partition, self.materialization(batch.partition))

    def _by_time(self, partitions: set[str]) -> list[tuple[Any, str]]:
        starts = []
        for partition in partitions:
            try:
                starts.append((self._partitioning.start(partition), partition))
            except Exception:  # a key from before the asset's partitions were changed
                continue
        return sorted(starts, reverse=True)
