"""Whole monitors: for one asset, or for every table of a project."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Unpack

import dagster as dg

from dq_assets.factories.checks import build_checks
from dq_assets.factories.model import build_model_asset
from dq_assets.factories.review import review_job
from dq_assets.factories.row_assets import build_row_assets
from dq_assets.factories.sensor import retraining_sensor
from dq_assets.monitor import Asset, Monitor, as_names, shared_resources
from dq_assets.options import Keywords, OptionKeywords, Options
from dq_assets.selection import Overrides, Selection, choose, warn_of_unblocked
from dq_core.errors import ConfigError


def build_monitors(
    definitions_or_assets: dg.Definitions | Asset | Iterable[Asset],
    selection: Selection | None = None,
    overrides: Overrides | None = None,
    **options: Unpack[OptionKeywords],
) -> dg.Definitions:
    """Checks and a model asset for every table, with one sensor and one review job in all.

    Args:
        definitions_or_assets: Assets that are no tables are skipped. The result's metadata says why.
        selection: By default, every asset.
        overrides: Options by asset key, or False for no monitor. They come before those under ``dq`` in
            the asset's metadata or dbt's ``meta``, which come before ``options``.
        **options: Any field of :class:`Options`, for every table. ``name`` names the sensor and the job.

    Returns:
        Definitions to merge with those that hold the assets.

    >>> orders = dg.AssetSpec("orders", metadata={"dagster/table_name": "shop.orders"})
    >>> monitors = build_monitors([orders, dg.AssetSpec("dashboard")], warehouse="duckdb:///shop.duckdb")
    >>> [sensor.name for sensor in monitors.sensors], list(monitors.metadata["dq/skipped"].value)
    (['dq_retraining'], ['dashboard'])
    """
    common: dict[str, Any] = dict(options)
    prefix = common.pop("name", None) or "dq"
    if "table" in common:
        raise ConfigError(
            "table= names one asset's table. Give it in overrides=, or in the asset's metadata."
        )
    own = getattr(definitions_or_assets, "resources", None) or {}
    if "dq" in own and not common.get("resource"):
        common["resource"] = "dq"
    checked = Options.checked(common)
    resources = shared_resources(prefix, checked)
    common |= {name: getattr(checked, name) for name in ("resource", "warehouse", "loader")}
    # Not every table has these columns, which redact= would take for a misspelling.
    common["personal_columns"] = [*as_names(common.pop("redact", None)), *(checked.personal_columns or ())]

    chosen = choose(definitions_or_assets, selection, overrides or {}, common)
    for monitor in chosen.monitors:
        monitor.prefix = prefix
    skipped = {key.to_user_string(): reason for key, reason in chosen.skipped.items()}
    return _definitions(chosen.monitors, resources, skipped)


def build_monitor(asset: Asset | Monitor, **options: Unpack[Keywords]) -> dg.Definitions:
    """Checks, a model asset, a retraining sensor and a review job for an asset.

    Args:
        asset: The asset to watch. Each asset of a multi-asset gets a monitor, unless ``key`` names one.
        **options: ``key``, and any field of :class:`Options`. By default a failure has the severity
            ERROR and does not block.

    Returns:
        Definitions to merge with those that hold the asset.

    >>> orders = dg.AssetSpec("orders").with_io_manager_key("io_manager")
    >>> [job.name for job in build_monitor(orders, blocking=True).jobs]
    ['orders_review']
    """
    if (
        isinstance(asset, dg.AssetsDefinition)
        and len(asset.keys) > 1
        and not {"key", "name"} & options.keys()
    ):
        return dg.Definitions.merge(
            *(build_monitor(asset, **options | {"key": key}) for key in sorted(asset.keys))
        )
    return _definitions([Monitor.of(asset, options)], {}, {})


def _definitions(
    monitors: Sequence[Monitor], resources: Mapping[str, Any], skipped: Mapping[str, str]
) -> dg.Definitions:
    warn_of_unblocked(monitors)
    return dg.Definitions(
        assets=[
            *(build_model_asset(each) for each in monitors if each.options.row_check),
            *(build_row_assets(each) for each in monitors if each.options.row_assets),
        ],
        asset_checks=[build_checks(each) for each in monitors],
        sensors=[retraining_sensor(monitors, skipped)],
        jobs=[review_job(monitors)],
        resources={**resources, **{key: value for each in monitors for key, value in each.resources.items()}},
        metadata={f"{monitors[0].prefix}/skipped": dg.MetadataValue.json(dict(skipped))} if skipped else None,
    )
