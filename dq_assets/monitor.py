"""An asset with the options for watching it: what every factory builds from."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self, Unpack

import dagster as dg

from dq_assets import dbt, internals
from dq_assets.location import Described, Location
from dq_assets.options import Keywords, OptionKeywords, Options
from dq_assets.partitions import Partitioning
from dq_assets.personal import personal_columns
from dq_assets.resource import DEFAULT_RESOURCE, DQResource
from dq_core.errors import ConfigError
from dq_core.monitor.checks import badges
from dq_core.monitor.links import DagsterLinks
from dq_core.monitor.loads import FRESHNESS_CHECK
from dq_core.storage.stores import Stores

Asset = dg.AssetsDefinition | dg.AssetSpec | dg.SourceAsset

MONITOR_TAG = "dq/monitor"
CAUSE_TAG = "dq/cause"
REASON_TAG = "dq/reason"


class Monitor:
    """Share one of these between factories, so that they agree.

    Args:
        asset: The asset to watch. It gives the partitions, the type and the IO manager.
        key: Which asset of a multi-asset.
        **options: Any field of :class:`Options`. They come before those in the asset's metadata.

    Attributes:
        upstream: The nearest ancestors that have a monitor, as far as they are known.
        referenced: Where the rows are of each asset that ``references`` names.
        prefix: Names the sensor and the review job, which the monitors of one call share.
        presumed: Nobody asked for it, and only a run can show whether the asset is a table.
    """

    def __init__(
        self,
        asset: Asset,
        *,
        key: dg.AssetKey | str | Sequence[str] | None = None,
        **options: Unpack[OptionKeywords],
    ):
        if not isinstance(asset, Asset):
            raise ConfigError(f"Expected an asset or an AssetSpec but got {asset!r}. Pass the asset itself.")
        definition = internals.as_assets_definition(asset)
        described = Described(definition, _choose_key(definition, key))
        checked = Options.checked(merged_options(described.options, options))
        self._set_up(described, Location(described, checked))
        self.find_references(self._beside)

    @classmethod
    def at(cls, described: Described, location: Location) -> Self:
        monitor = cls.__new__(cls)
        monitor._set_up(described, location)
        return monitor

    def _set_up(self, described: Described, location: Location) -> None:
        self.asset, self.key, self.spec = described.asset, described.key, described.spec
        self.location, self.options = location, location.options
        if tagged := personal_columns(described.metadata):
            self.options.personal_columns = [*(self.options.personal_columns or ()), *tagged]
        if self.options.time_column is None and self.spec.partitions_def is None:
            self.options.time_column = dbt.time_column(described.metadata)
        self.name = self.prefix = self.options.name or "__".join(self.key.path)
        self.partitioning = Partitioning(self.spec.partitions_def, self.options.separate_series)
        self.upstream = [dep.asset_key for dep in self.spec.deps]
        self.badges = badges(self.options)
        self.model_key = self.sibling("model")
        self.presumed = False
        self.referenced: dict[dg.AssetKey, Location] = {}
        self._given = shared_resources(self.name, self.options)
        location.require_loadable()

    @classmethod
    def of(cls, asset: "Asset | Monitor", options: Keywords) -> "Monitor":
        if not isinstance(asset, Monitor):
            return cls(asset, **options)
        if options:
            raise ConfigError(f"Give {', '.join(options)} to the Monitor, so that all its parts agree.")
        return asset

    def find_references(self, locate: Callable[[Any], Location]) -> None:
        """``locate`` is given each asset, or asset's key, that ``references`` names."""
        by_key = {}
        for reference in self.options.reference_list():
            table = reference.table
            if isinstance(table, str | dg.AssetKey | Asset):
                location = locate(table)
                location.require_whole()
                self._given |= shared_resources("__".join(location.key.path), location.options)
                self.referenced[table := location.key] = location
            by_key[reference.columns] = table, reference.other_columns
        self.options.references = by_key or None

    def _beside(self, other: Any) -> Location:
        """With no definitions to search, another asset is read as this one is."""
        key = as_key(other)
        if not (isinstance(other, Asset) or key in self.asset.keys):
            raise ConfigError(
                f"references names {key.to_user_string()}. Give the asset itself, or use build_monitors."
            )
        described = Described(
            internals.as_assets_definition(other) if isinstance(other, Asset) else self.asset, key
        )
        shared = {"warehouse": self.options.warehouse, "query_seconds": self.options.query_seconds}
        if self.options.loader and "asset_key" in self.location.loader_parameters:
            shared["loader"] = self.options.loader
        return Location(described, Options.checked(merged_options(shared, described.options)))

    def named(self, suffix: str) -> str:
        """A name for one of the monitor's own ops."""
        return _identifier(self.name, suffix)

    def shared(self, suffix: str) -> str:
        """A name for the sensor, the review job or its op."""
        return _identifier(self.prefix, suffix)

    def review_link(self, **config: Any) -> str:
        """The review job's launchpad in Dagster's UI, ready to launch with this config."""
        return DagsterLinks().review(self.shared("review"), monitor=self.name, **config)

    def sibling(self, suffix: str) -> dg.AssetKey:
        """The key of an asset that the monitor adds."""
        return dg.AssetKey([*self.key.path[:-1], f"{self.key.path[-1]}_{suffix}"])

    def check_spec(self, name: str) -> dg.AssetCheckSpec:
        # No check depends on the model asset: were it blocking, the definitions would hold a cycle.
        # For the same reason, only a step that blocks nothing waits for the tables that it refers to.
        awaited = [] if self.options.blocking else sorted(self.referenced.keys() - {self.key})
        return internals.check_spec(
            name,
            asset=self.key,
            description=self.badges[name].question,
            blocking=self.options.blocking and self.badges[name].level == "error",
            additional_deps=awaited,
            # A load that does not come has no partition.
            partitions_def=None if name == FRESHNESS_CHECK else self.partitioning.definition,
        )

    @property
    def window(self) -> int:
        return self.options.window or self.partitioning.default_window

    @property
    def resource_key(self) -> str:
        return self.options.resource or "dq"

    @property
    def resources(self) -> dict[str, Any]:
        """Those to add to the definitions."""
        return self._given if self.options.resource else {"dq": DEFAULT_RESOURCE, **self._given}

    def step_arguments(self, *resources: str | None) -> dict[str, Any]:
        """Decorator arguments for a step that reads the asset's rows and the stores."""
        read = [self.location, *self.referenced.values()]
        keys = {key for each in read for key in each.resource_keys}
        own = {key: value for each in read for key, value in each.asset.resource_defs.items() if key in keys}
        return {
            "required_resource_keys": {self.resource_key, *keys, *filter(None, resources)},
            "resource_defs": own or None,
            # Steps that build tables start first, so that one of ours can wait for them to end.
            "op_tags": {MONITOR_TAG: self.name, "dagster/priority": "-1"},
        }

    def stores(self, context: Any) -> Stores:
        resource = getattr(context.resources, self.resource_key)
        if not isinstance(resource, DQResource):
            raise ConfigError(f"The resource {self.resource_key!r} is not a DQResource.")
        mlflow = self.options.mlflow_resource
        return resource.stores(mlflow and internals.resource_setting(context, mlflow, "mlflow_tracking_uri"))


def merged_options(*layers: Any) -> dict[str, Any]:
    """Later ones come first, but nothing that an earlier one hides is shown again."""
    merged: dict[str, Any] = {}
    for layer in layers:
        if not (layer is None or isinstance(layer, bool | Mapping)):
            raise ConfigError(f"The options are {layer!r}. Give a mapping, or false for no monitor.")
        layer = dict(layer) if isinstance(layer, Mapping) else {}
        for hiding in {"redact", "personal_columns"} & merged.keys() & layer.keys():
            layer[hiding] = [*as_names(merged[hiding]), *as_names(layer[hiding])]
        merged |= layer
    return merged


def as_names(given: Any) -> list[str]:
    return [given] if isinstance(given, str) else list(given or ())


def as_key(key: Asset | dg.AssetKey | str | Sequence[str]) -> dg.AssetKey:
    if isinstance(key, dg.AssetsDefinition) and len(key.keys) > 1:
        raise ConfigError("A multi-asset is several tables. Give the key of one of them.")
    if isinstance(key, Asset):
        return key.key
    return (
        key if isinstance(key, dg.AssetKey) else dg.AssetKey(key.split("/") if isinstance(key, str) else key)
    )


def shared_resources(prefix: str, options: Options) -> dict[str, Any]:
    """Gives a key to each resource among the options, and leaves that key in its place."""
    resources = {}
    for option, suffix in (("resource", "dq"), ("warehouse", "warehouse")):
        if isinstance(given := getattr(options, option), dg.ConfigurableResource | dg.ResourceDefinition):
            resources[key := _identifier(prefix, suffix)] = given
            setattr(options, option, key)
    return resources


def _identifier(name: str, suffix: str) -> str:
    return re.sub(r"[^A-Za-z0-9_]", "_", f"{name}_{suffix}")


def _choose_key(asset: dg.AssetsDefinition, key: dg.AssetKey | str | Sequence[str] | None) -> dg.AssetKey:
    if key is None and len(asset.keys) == 1:
        return asset.key
    if key is None or as_key(key) not in asset.keys:
        keys = ", ".join(sorted(key.to_user_string() for key in asset.keys))
        raise ConfigError(f"Say which asset to watch, with key= one of: {keys}.")
    return as_key(key)
