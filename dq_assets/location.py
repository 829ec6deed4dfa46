"""Where an asset's rows are: behind a loader, in a warehouse table, or with its IO manager."""

import inspect
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import dagster as dg

from dq_assets import dbt, internals
from dq_assets.options import Options
from dq_core.errors import ConfigError

LOADER_ARGUMENTS = frozenset({"asset_key", "context", "partition_key", "time_window"})
PROFILE_ADAPTERS = ("duckdb", "postgres", "snowflake", "databricks", "bigquery")

_FRAME_PACKAGES = {"pandas", "polars", "pyarrow", "duckdb", "_duckdb", "pyspark", "dq_core"}


@dataclass(frozen=True, eq=False)
class Described:
    """An asset, and what is known of it. If it is a source of ``models``, their manifest adds to that."""

    asset: dg.AssetsDefinition
    key: dg.AssetKey
    models: dg.AssetsDefinition | None = None
    source_metadata: Mapping[str, Any] | None = None

    @cached_property
    def spec(self) -> dg.AssetSpec:
        return self.asset.get_asset_spec(self.key)

    @cached_property
    def metadata(self) -> Mapping[str, Any]:
        given = {**(self.source_metadata or {}), **self.spec.metadata}
        return {
            name: value.value if isinstance(value, dg.TextMetadataValue | dg.JsonMetadataValue) else value
            for name, value in given.items()
        }

    @property
    def options(self) -> Any:
        """What the asset's metadata or dbt's ``meta`` holds under ``dq``."""
        own, of_dbt = self.metadata.get("dq"), dbt.meta(self.metadata).get("dq")
        if isinstance(own, Mapping) and isinstance(of_dbt, Mapping):
            return {**of_dbt, **own}
        return of_dbt if own is None else own


class Location:
    """A loader comes first, then a named table in a warehouse, and then the IO manager."""

    def __init__(self, described: Described, options: Options) -> None:
        self.asset, self.key, self.metadata = described.asset, described.key, described.metadata
        self.partitions = described.spec.partitions_def
        self.options = options
        self.io_manager_key = internals.io_manager_key(self.asset, self.key)
        self.named_table: str | None = (
            options.table
            or dbt.node(self.metadata).get("relation_name")
            or self.metadata.get("dagster/table_name")
        )
        self._models = (described.models or self.asset) if dbt.node(self.metadata) else None

    @cached_property
    def table(self) -> str | None:
        """The name to query, if the rows are read that way. Row assets need every row in a frame."""
        framed = self.io_manager_key and (self.options.row_assets or not self._has_warehouse)
        return None if self.options.loader or framed else self.named_table

    @cached_property
    def dbt_resource(self) -> str | None:
        """The resource whose profile leads to the warehouse."""
        return dbt.resource_key(self._models) if self._models and self.options.warehouse is None else None

    @property
    def partition_expr(self) -> str | Mapping[str, str] | None:
        given = self.options.partition_expr or self.metadata.get("partition_expr")
        return given or dbt.meta(self.metadata).get("partition_expr")

    @cached_property
    def slices(self) -> dict[str, str | None]:
        """The column or expression that holds each dimension of the partitions."""
        given, found = self.partition_expr, {}
        dimensions = internals.dimensions(self.partitions) if self.partitions else {}
        for name, dimension in dimensions.items():
            named = given.get(name) if isinstance(given, Mapping) else given if len(dimensions) == 1 else None
            if not named and isinstance(dimension, dg.TimeWindowPartitionsDefinition):
                named = self.options.time_column or dbt.time_column(self.metadata)
            found[name] = named if isinstance(named, str) else None
        return found

    @property
    def why_no_table(self) -> str | None:
        """If its definition shows that it is none."""
        if self.options.table:
            return None
        declared = internals.frame_type(self.asset, self.key)
        if self.io_manager_key and not self.named_table and not _may_be_frame(declared):
            return f"It returns {getattr(declared, '__name__', declared)}, which is no table."
        if not (self.io_manager_key or self.named_table or self.options.loader):
            return "It stores nothing through an IO manager, and names no table."
        return None

    @property
    def is_known_table(self) -> bool:
        declared = internals.frame_type(self.asset, self.key)
        return bool(self.options.loader or self.named_table) or declared is not Any

    def require_loadable(self) -> None:
        """A batch at a time."""
        self._require_reachable()
        if self.table and None in self.slices.values():
            raise ConfigError(
                f"{self.key.to_user_string()} is partitioned, but nothing says which rows of {self.table} a "
                "partition holds. Give it partition_expr= (for several dimensions, one for each) or "
                "time_column=."
            )

    def require_whole(self) -> None:
        """All partitions at once."""
        self._require_reachable()
        if self.partitions and not (self.options.loader or self._has_warehouse):
            raise ConfigError(
                f"references needs all of {self.key.to_user_string()}, which is partitioned. Pass "
                "warehouse=, or a loader= that returns every partition when partition_key is None."
            )

    def _require_reachable(self) -> None:
        name = self.key.to_user_string()
        if not (self.options.loader or self.table or self.io_manager_key):
            raise ConfigError(
                f"{name} stores nothing through an IO manager, so its rows cannot be loaded. Give its "
                "table= and a warehouse=, or pass loader=, a function that returns them."
            )
        if self.table and not self._has_warehouse:
            raise ConfigError(
                f"{name} is the table {self.table}, but nothing says where. Pass warehouse=, a resource or "
                "a URL, or loader=."
                + (
                    f" A dbt profile is enough for {', '.join(PROFILE_ADAPTERS)}, if the models have a "
                    "DbtCliResource or a DbtProject."
                    if self._models
                    else ""
                )
            )

    @cached_property
    def loader_parameters(self) -> list[str]:
        parameters = inspect.signature(self.options.loader).parameters.values()
        return [
            parameter.name
            for parameter in parameters
            if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
            and (parameter.default is parameter.empty or parameter.name in LOADER_ARGUMENTS)
        ]

    @property
    def warehouse_key(self) -> str | None:
        given = self.options.warehouse
        return given if type(given) is str and re.fullmatch(r"\w+", given) else None

    @property
    def resource_keys(self) -> set[str]:
        """Those that a step needs to read the rows."""
        if self.options.loader:
            return set(self.loader_parameters) - LOADER_ARGUMENTS
        return set(
            filter(None, [self.warehouse_key, self.dbt_resource if self.table else self.io_manager_key])
        )

    @property
    def _has_warehouse(self) -> bool:
        profile = self.dbt_resource or dbt.project(self.metadata)
        return self.options.warehouse is not None or bool(
            profile and dbt.adapter(self.metadata) in PROFILE_ADAPTERS
        )


def _may_be_frame(declared: Any) -> bool:
    if declared in (Any, object):
        return True
    if members := [each for each in getattr(declared, "__args__", ()) if "Union" in str(type(declared))]:
        return any(map(_may_be_frame, members))
    kinds = getattr(getattr(declared, "__origin__", declared), "__mro__", ())
    return any(kind.__module__.partition(".")[0] in _FRAME_PACKAGES for kind in kinds) and not any(
        kind.__name__ == "Series" for kind in kinds
    )
