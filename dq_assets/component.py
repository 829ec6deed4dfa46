"""A monitor in YAML, for projects that ``dg`` manages."""

import dagster as dg

from dq_assets.factories.definitions import build_monitor
from dq_assets.monitor import Asset
from dq_assets.options import Options
from dq_core.errors import ConfigError


class MonitorComponent(dg.Component, Options, dg.Resolvable):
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
                options = {name: getattr(self, name) for name in Options.model_fields}
                return build_monitor(asset, key=self.asset, **options)
        raise ConfigError(
            f"{self.defined_in} defines no asset {self.asset.to_user_string()}. Check defined_in."
        )
