"""The status page as an asset."""

import os
from collections.abc import Sequence
from typing import Any

import dagster as dg

from dq_assets.monitor import as_key
from dq_assets.resource import DEFAULT_RESOURCE, DQResource
from dq_core.errors import ConfigError

_MOST_LISTED = 50


def build_status_asset(
    path: str | os.PathLike[str] | None = None,
    *,
    key: dg.AssetKey | str | Sequence[str] = "dq_status",
    resource: DQResource | str = DEFAULT_RESOURCE,
    dagster_url: str | None = None,
    group_name: str | None = None,
    automation_condition: dg.AutomationCondition | None = None,
) -> dg.AssetsDefinition:
    """An asset that writes the page of ``dq status --report``, and lists the open incidents in its metadata.

    Args:
        path: A file, or a URL such as ``s3://bucket/status.html``. By default, ``status.html`` in the home.
        resource: The monitors' stores, or the key of that resource.
        dagster_url: Where people reach Dagster's UI, for links. By default, ``$DQ_DAGSTER_URL``.

    >>> dg.materialize([build_status_asset()]).success
    True
    """
    if path is not None and not os.fspath(path).lower().endswith((".html", ".htm")):
        raise ConfigError(f"path is {os.fspath(path)!r}. Name a file that ends in .html.")

    @dg.asset(
        key=as_key(key),
        description="The health of every monitored table, with its incidents, as one page.",
        metadata={"dq": False},  # it is no table
        group_name=group_name,
        automation_condition=automation_condition,
        required_resource_keys={resource} if isinstance(resource, str) else None,
    )
    def status(context: dg.AssetExecutionContext) -> dg.MaterializeResult:
        from dq_core.monitor.links import DagsterLinks
        from dq_core.reports.page import save
        from dq_core.reports.status import Status, site

        if isinstance(resource, str):
            stores = getattr(context.resources, resource).stores()
        else:
            stores = resource.process_config_and_initialize().stores()  # which reads each EnvVar
        found, location = Status.read(stores), os.fspath(path or f"{stores.home}/status.html")
        save(site(found, dagster_url), location, stores.storage_options)
        metadata: dict[str, Any] = {
            "page": dg.MetadataValue.path(location),
            "summary": found.summary,
            "tables": len(found.tables),
            "open_incidents": len(found.open_incidents),
        }
        for each in found.open_incidents[:_MOST_LISTED]:
            link = DagsterLinks().check(each.table, each.check_name)
            if each.review_job:  # else it is not from Dagster
                metadata[f"{each.table} since {each.first_batch} ({each.id})"] = dg.MetadataValue.url(link)
        return dg.MaterializeResult(metadata=metadata)

    return status
