"""What the model asset's page says. Dagster shows the metadata of its latest materialization."""

from typing import Any

import dagster as dg

from dq_assets import internals
from dq_assets.monitor import Monitor
from dq_core.monitor.training import Trained
from dq_core.storage.registry import ModelRegistry, ModelVersion
from dq_core.storage.registry.lifecycle import earlier_champions


def describe(
    monitor: Monitor, registry: ModelRegistry, version: ModelVersion, summary: str
) -> dict[str, Any]:
    """``summary`` says what has just happened to ``version``, which need not be the one in use."""
    return {
        **_in_use(monitor, registry.versions(monitor.name)),
        "summary": summary,
        "version": version.version,
        "champion": version.is_champion,
        "uri": version.uri,
        "cause": version.tags.get("cause", "trained elsewhere"),
        "detector": version.detector,
        "columns": ", ".join(version.columns),
        "training_rows": int(version.training_rows),
        **{name: round(float(value), 4) for name, value in version.figures.items()},
    }


def training_details(trained: Trained) -> dict[str, Any]:
    oldest, newest = trained.batches[0].label, trained.batches[-1].label
    details: dict[str, Any] = {"batches": f"{len(trained.batches)}, from {oldest} to {newest}"}
    if trained.model.segments:
        details["segments"] = f"{len(trained.model.segments)}, by {', '.join(trained.model.segment_by)}"
    for kind, left_out in (("column", trained.model.left_out), ("batch", trained.left_out)):
        if left_out:
            rows = [dg.TableRecord({kind: name, "why": why}) for name, why in list(left_out.items())[:100]]
            schema = dg.TableSchema([dg.TableColumn(kind), dg.TableColumn("why")])
            details[f"left_out_by_{kind}"] = dg.MetadataValue.table(rows, schema)
    return details


def correction(
    monitor: Monitor, registry: ModelRegistry, instance: dg.DagsterInstance
) -> dg.AssetMaterialization | None:
    """If another version is in use than the page says, as after a rollback by the command or in MLflow."""
    latest = internals.latest_materialization(instance, monitor.model_key, "")
    told = latest.asset_materialization.metadata if latest and latest.asset_materialization else {}
    shown = told["version_in_use"].value if "version_in_use" in told else None
    pinned = monitor.options.model_version
    if pinned and pinned == shown:
        return None
    version = _used(monitor, registry.versions(monitor.name)) if pinned else registry.champion(monitor.name)
    if version is None or version.version == shown:
        return None
    summary = f"Version {version.version} was not chosen by the latest run of this asset."
    return dg.AssetMaterialization(monitor.model_key, metadata=describe(monitor, registry, version, summary))


def _used(monitor: Monitor, versions: list[ModelVersion]) -> ModelVersion | None:
    pinned = monitor.options.model_version
    return next((each for each in versions if (each.version == pinned if pinned else each.is_champion)), None)


def _in_use(monitor: Monitor, versions: list[ModelVersion]) -> dict[str, Any]:
    if (used := _used(monitor, versions)) is None:
        return {"in_use": "No version is in use yet, so rows are not scored."}
    pinned, reason = monitor.options.model_version, used.tags.get("reason", "")
    why = f'for the reason "{reason}"' if reason else "outside this monitor."
    told: dict[str, Any] = {
        "in_use": f"Version {used.version} is in use{', pinned by model_version' if pinned else ''}, "
        f"trained on {used.created_at:%Y-%m-%d} from {used.training_rows:,} rows, {why}",
        "version_in_use": used.version,
    }
    if not pinned and (earlier := earlier_champions(versions)):
        told["in_use"] += f" A rollback returns to version {earlier[0].version}."
        told["roll_back"] = dg.MetadataValue.url(monitor.review_link(action="rollback"))
    return told
