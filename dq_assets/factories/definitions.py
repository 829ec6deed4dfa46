"""A whole monitor."""

from typing import Unpack

import dagster as dg

from dq_assets.factories.checks import build_checks
from dq_assets.factories.model import build_model_asset
from dq_assets.factories.review import build_review_job
from dq_assets.factories.row_assets import build_row_assets
from dq_assets.factories.sensor import build_retraining_sensor
from dq_assets.monitor import Asset, Monitor
from dq_assets.options import Keywords


def build_monitor(asset: Asset | Monitor, **options: Unpack[Keywords]) -> dg.Definitions:
    """Checks, a model asset, a retraining sensor and a review job for an asset.

    Args:
        asset: The asset to watch. Each asset of a multi-asset gets a monitor, unless ``key`` names one.
        **options: ``key``, and any field of :class:`Options`. By default a failure has the severity
            ERROR and does not block.

    Returns:
        Definitions to merge with those that hold the asset.
    """
    if (
        isinstance(asset, dg.AssetsDefinition)
        and len(asset.keys) > 1
        and not {"key", "name"} & options.keys()
    ):
        return dg.Definitions.merge(
            *(build_monitor(asset, **options | {"key": key}) for key in sorted(asset.keys))
        )
    monitor = Monitor.of(asset, options)
    modelled = monitor.options.row_check
    assets = [build_model_asset(monitor)] if modelled else []
    if monitor.options.row_assets:
        assets.append(build_row_assets(monitor))
    return dg.Definitions(
        assets=assets,
        asset_checks=[build_checks(monitor)],
        sensors=[build_retraining_sensor(monitor)],
        jobs=[build_review_job(monitor)],
        resources=monitor.resources,
    )
