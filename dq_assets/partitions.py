"""What an asset's partitions mean to a monitor: a batch's time, its series and its group."""

import math
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property

import dagster as dg

from dq_assets import internals
from dq_core.monitor.options import MOST_BATCHES
from dq_core.monitor.source import DEFAULT_WINDOW


@dataclass(frozen=True)
class Partitioning:
    definition: dg.PartitionsDefinition | None
    separate_series: bool | None

    @cached_property
    def _dimensions(self) -> dict[str, dg.PartitionsDefinition]:
        return internals.dimensions(self.definition) if self.definition else {}

    @cached_property
    def _clock(self) -> tuple[str, dg.TimeWindowPartitionsDefinition] | None:
        for name, dimension in self._dimensions.items():
            if isinstance(dimension, dg.TimeWindowPartitionsDefinition):
                return name, dimension
        return None

    @cached_property
    def _series(self) -> list[str]:
        if self.separate_series:
            return [name for name in self._dimensions if name != self.clock]
        return self._groups  # a file that is written once would never gather a history of its own

    @cached_property
    def _groups(self) -> list[str]:
        others = [
            name for name in self._dimensions if name != self.clock and self.separate_series is not False
        ]
        # With no clock, dynamic partitions are arrivals, such as files, and follow one another.
        return [name for name in others if self.timed or self._is_static(name)]

    @property
    def clock(self) -> str | None:
        """The name of the dimension that is time."""
        return self._clock[0] if self._clock else None

    @property
    def timed(self) -> bool:
        return self._clock is not None

    @cached_property
    def group_count(self) -> int | None:
        """None if more groups can appear."""
        if not all(map(self._is_static, self._groups)):
            return None
        return math.prod(len(self._dimensions[name].get_partition_keys()) for name in self._groups)

    def time_window(self, partition: str) -> dg.TimeWindow | None:
        if self._clock is None:
            return None
        name, clock = self._clock
        return internals.time_window(clock, self.keys(partition)[name])

    def start(self, partition: str) -> datetime | None:
        window = self.time_window(partition)
        return window.start if window else None

    def series(self, partition: str) -> dict[str, str]:
        """The tags that keep this partition's metric history apart."""
        keys = self.keys(partition)
        # "dataset" is the tag that names the monitor.
        return {"dataset_partition" if name == "dataset" else name: keys[name] for name in self._series}

    def group(self, partition: str) -> str:
        keys = self.keys(partition)
        return "|".join(keys[name] for name in self._groups)

    def ungrouped(self, partition: str) -> str:
        """The rest of the key."""
        return "|".join(key for name, key in self.keys(partition).items() if name not in self._groups)

    @cached_property
    def default_window(self) -> int:
        """30 batches of each group, or a whole week of shorter partitions."""
        if self._clock is None:
            return DEFAULT_WINDOW
        first = self._clock[1].get_first_partition_key()
        if first is None:
            return DEFAULT_WINDOW
        start, end = internals.time_window(self._clock[1], first)
        return min(max(DEFAULT_WINDOW, round(timedelta(weeks=1) / (end - start))), MOST_BATCHES)

    @cached_property
    def most_batches(self) -> int | None:
        """How many batches can exist at once; None if there is no end to them."""
        if not all(map(self._is_static, self._dimensions)):
            return None
        return math.prod(len(dimension.get_partition_keys()) for dimension in self._dimensions.values())

    def keys(self, partition: str) -> dict[str, str]:
        key = internals.typed_key(self.definition, partition)
        if isinstance(key, dg.MultiPartitionKey):
            return dict(key.keys_by_dimension)
        return dict.fromkeys(self._dimensions, partition)

    def _is_static(self, name: str) -> bool:
        return isinstance(self._dimensions[name], dg.StaticPartitionsDefinition)
