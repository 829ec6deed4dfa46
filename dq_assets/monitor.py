"""An asset with the options for watching it: what every factory builds from."""

import inspect
import re
from collections.abc import Sequence
from typing import Any, Unpack

import dagster as dg

from dq_assets import internals
from dq_assets.options import Keywords, OptionKeywords, Options
from dq_assets.partitions import Partitioning
from dq_assets.personal import personal_columns
from dq_assets.resource import DEFAULT_RESOURCE, DQResource
from dq_core.errors import ConfigError
from dq_core.monitor.checks import badges
from dq_core.storage.stores import Stores

Asset = dg.AssetsDefinition | dg.AssetSpec | dg.SourceAsset

_LOADER_ARGUMENTS = {"context", "partition_key", "time_window"}


class Monitor:
    """Share one of these between factories, so that they agree.

    Args:
        asset: The asset to watch. It gives the partitions, the type and the IO manager.
        key: Which asset of a multi-asset.
        **options: Any field of :class:`Options`.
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
        self.asset = internals.as_assets_definition(asset)
        self.key = _choose_key(self.asset, key)
        self.spec = self.asset.get_asset_spec(self.key)
        self.options = Options.checked(options)
        if tagged := personal_columns(self.spec.metadata):
            self.options.personal_columns = [*(self.options.personal_columns or ()), *tagged]
        self.name = self.options.name or "__".join(self.key.path)
        self.partitioning = Partitioning(self.spec.partitions_def, self.options.separate_series)
        self.upstream = [dep.asset_key for dep in self.spec.deps]
        self.badges = badges(self.options)
        self.io_manager_key = internals.io_manager_key(self.asset, self.key)
        if self.io_manager_key is None and self.options.loader is None:
            raise ConfigError(
                f"{self.key.to_user_string()} stores nothing through an IO manager, so its rows cannot be "
                "loaded. Pass loader=, a function that returns them."
            )

    @classmethod
    def of(cls, asset: "Asset | Monitor", options: Keywords) -> "Monitor":
        if not isinstance(asset, Monitor):
            return cls(asset, **options)
        if options:
            raise ConfigError(f"Give {', '.join(options)} to the Monitor, so that all its parts agree.")
        return asset

    def named(self, suffix: str) -> str:
        """A name for one of the monitor's ops, jobs or sensors."""
        return re.sub(r"[^A-Za-z0-9_]", "_", f"{self.name}_{suffix}")

    def sibling(self, suffix: str) -> dg.AssetKey:
        """The key of an asset that the monitor adds."""
        return dg.AssetKey([*self.key.path[:-1], f"{self.key.path[-1]}_{suffix}"])

    def check_spec(self, name: str) -> dg.AssetCheckSpec:
        # No check depends on the model asset: were it blocking, the definitions would hold a cycle.
        return internals.check_spec(
            name,
            asset=self.key,
            description=self.badges[name].question,
            blocking=self.options.blocking and self.badges[name].level == "error",
            partitions_def=self.partitioning.definition,
        )

    @property
    def window(self) -> int:
        return self.options.window or self.partitioning.default_window

    @property
    def resource_key(self) -> str:
        given = self.options.resource
        return "dq" if given is None else given if isinstance(given, str) else self.named("dq")

    @property
    def resources(self) -> dict[str, DQResource]:
        """The resource to add to the definitions, unless the user's own hold it."""
        given = self.options.resource
        return {} if isinstance(given, str) else {self.resource_key: given or DEFAULT_RESOURCE}

    @property
    def loader_parameters(self) -> list[str]:
        parameters = inspect.signature(self.options.loader).parameters.values()
        return [
            parameter.name
            for parameter in parameters
            if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
            and (parameter.default is parameter.empty or parameter.name in _LOADER_ARGUMENTS)
        ]

    def step_resources(self, *also: str | None) -> dict[str, Any]:
        """Decorator arguments for a step that reads the asset's rows and the stores."""
        if self.options.loader:
            keys = set(self.loader_parameters) - _LOADER_ARGUMENTS
        else:
            keys = {str(self.io_manager_key)}
        own = {key: resource for key, resource in self.asset.resource_defs.items() if key in keys}
        return {
            "required_resource_keys": {self.resource_key, *keys, *filter(None, also)},
            "resource_defs": own or None,
        }

    def stores(self, context: Any) -> Stores:
        resource = getattr(context.resources, self.resource_key)
        if not isinstance(resource, DQResource):
            raise ConfigError(f"The resource {self.resource_key!r} is not a DQResource.")
        mlflow = self.options.mlflow_resource
        return resource.stores(mlflow and internals.resource_setting(context, mlflow, "mlflow_tracking_uri"))


def _choose_key(asset: dg.AssetsDefinition, key: dg.AssetKey | str | Sequence[str] | None) -> dg.AssetKey:
    if key is None and len(asset.keys) == 1:
        return asset.key
    if key is not None and not isinstance(key, dg.AssetKey):
        key = dg.AssetKey(key.split("/") if isinstance(key, str) else key)
    if key is None or key not in asset.keys:
        keys = ", ".join(sorted(key.to_user_string() for key in asset.keys))
        raise ConfigError(f"Say which asset to watch, with key= one of: {keys}.")
    return key
