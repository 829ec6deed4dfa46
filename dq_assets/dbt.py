"""What dagster-dbt leaves in an asset's metadata. Neither it nor dbt is imported."""

from collections.abc import Iterable, Mapping
from typing import Any

import dagster as dg

from dq_assets import internals

Metadata = Mapping[str, Any]


def manifest(metadata: Metadata) -> Mapping[str, Any]:
    return getattr(metadata.get("dagster_dbt/manifest"), "manifest", None) or {}


def node(metadata: Metadata) -> Mapping[str, Any]:
    """The asset's entry in dbt's manifest, if it has one."""
    found, unique_id = manifest(metadata), metadata.get("dagster_dbt/unique_id")
    return found.get("nodes", {}).get(unique_id) or found.get("sources", {}).get(unique_id) or {}


def meta(metadata: Metadata) -> Mapping[str, Any]:
    entry = node(metadata)
    return {**(entry.get("meta") or {}), **((entry.get("config") or {}).get("meta") or {})}


def time_column(metadata: Metadata) -> str | None:
    """The column that the model names as its ``event_time``."""
    return (node(metadata).get("config") or {}).get("event_time")


def adapter(metadata: Metadata) -> str:
    return manifest(metadata).get("metadata", {}).get("adapter_type") or ""


def project(metadata: Metadata) -> Any:
    """Its ``DbtProject``, if the assets were given one."""
    return metadata.get("dagster_dbt/project")


def resource_key(asset: dg.AssetsDefinition) -> str | None:
    """That of the ``DbtCliResource`` that runs these models."""
    required = asset.required_resource_keys
    for name, annotation in internals.annotations(asset).items():
        if name in required and "DbtCliResource" in str(getattr(annotation, "__mro__", annotation)):
            return name
    return "dbt" if "dbt" in required else None


def sources(assets: Iterable[dg.AssetsDefinition]) -> dict[dg.AssetKey, tuple[dg.AssetsDefinition, Metadata]]:
    """Each dbt source, with the models that read it. Another asset may build it under the same key."""
    found = {}
    for asset in assets:
        metadata = next((spec.metadata for spec in asset.specs), {})
        if translator := metadata.get("dagster_dbt/dagster_dbt_translator"):
            for unique_id in manifest(metadata).get("sources", {}):
                spec = translator.get_asset_spec(manifest(metadata), unique_id, project(metadata))
                found[spec.key] = asset, spec.metadata
    return found
