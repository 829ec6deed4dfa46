"""Monitors in YAML, for projects that ``dg`` manages."""

from typing import Any

import dagster as dg
from pydantic import ConfigDict

from dq_assets.factories.definitions import build_monitor, build_monitors
from dq_assets.monitor import Asset, as_names
from dq_assets.options import Options
from dq_core.errors import ConfigError


class _Component(dg.Component, Options, dg.Resolvable):
    # Dagster walks a component's class, which a deferred build would change under it.
    model_config = ConfigDict(defer_build=False)

    def _written(self) -> dict[str, Any]:
        """Defaults are left out, as they would hide the options in an asset's metadata."""
        return {name: getattr(self, name) for name in self.model_fields_set & Options.model_fields.keys()}


class MonitorComponent(_Component):
    """Watches an asset for anomalous rows and metrics. It takes the options of ``build_monitor``.

    ``asset`` is the asset's key, and ``defined_in`` the file or folder that defines it, from ``defs/``.
    """

    asset: dg.ResolvedAssetKey
    defined_in: str

    def build_defs(self, context: dg.ComponentLoadContext) -> dg.Definitions:
        # YAML gives only a key. The partitions, type and IO manager are in the asset's definition.
        for asset in context.build_defs(self.defined_in).assets or ():
            keys = asset.keys if isinstance(asset, dg.AssetsDefinition) else [getattr(asset, "key", None)]
            if self.asset in keys and isinstance(asset, Asset):
                return build_monitor(asset, key=self.asset, **self._written())
        raise ConfigError(
            f"{self.defined_in} defines no asset {self.asset.to_user_string()}. Check defined_in."
        )


class MonitorsComponent(_Component):
    """Watches every table. It takes the arguments of ``build_monitors``.

    ``defined_in`` lists the files or folders that define the assets, from ``defs/``.
    """

    defined_in: str | list[str]
    selection: str | list[str] | None = None
    overrides: dict[str, Any] | None = None

    def build_defs(self, context: dg.ComponentLoadContext) -> dg.Definitions:
        defined = dg.Definitions.merge(*map(context.build_defs, as_names(self.defined_in)))
        return build_monitors(defined, self.selection, self.overrides, **self._written())
