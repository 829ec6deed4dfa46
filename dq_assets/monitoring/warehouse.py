"""From the ``warehouse`` option, or dbt's profile, to something that ``sql_table`` takes."""

import os
import time
from pathlib import Path
from typing import Any

import dagster as dg

from dq_assets import dbt, internals
from dq_assets.location import Location
from dq_assets.monitor import MONITOR_TAG
from dq_core.errors import ConfigError

_SETTLE_SECONDS = 1.5  # from the end of a step until the executor has started the next
_POLL_SECONDS = 0.5


def open_warehouse(location: Location, context: internals.StepContext) -> Any:
    given = location.options.warehouse
    if given is None:
        from dq_assets.monitoring.dbt_profile import database_of

        resource = location.dbt_resource and getattr(context.resources, location.dbt_resource)
        given = database_of(resource if hasattr(resource, "project_dir") else dbt.project(location.metadata))
    elif location.warehouse_key:
        given = _of_resource(getattr(context.resources, location.warehouse_key))
    elif isinstance(given, dg.EnvVar):
        variable = given.env_var_name
        if not (given := os.environ.get(variable)):
            raise ConfigError(f"The environment variable {variable} is not set. Give it the warehouse's URL.")
    if _is_duckdb_file(given):
        _wait_for_writers(context)
    return given


def _of_resource(resource: Any) -> Any:
    database = getattr(resource, "database", None)
    # Its own connection is for writing, and would lock out the other checks.
    if "DuckDB" in str(type(resource).__mro__) and isinstance(database, str) and Path(database).is_file():
        return Path(database)
    if hasattr(resource, "get_connection"):
        return resource.get_connection
    return getattr(resource, "get_client", resource)


def _is_duckdb_file(database: Any) -> bool:
    if isinstance(database, str):
        return database.startswith("duckdb:") or "://" not in database
    return isinstance(database, os.PathLike)


def _wait_for_writers(context: internals.StepContext) -> None:
    """A process that reads a DuckDB file fails one that opens it to write, and by default dbt gives up."""
    told = False
    while ends := internals.step_processes(context, without_tag=MONITOR_TAG):
        running = [step for step, end in ends.items() if end is None]
        if not running and time.time() - max(filter(None, ends.values())) > _SETTLE_SECONDS:
            return
        if running and not told:
            context.log.info(f"Waiting for the step {running[0]}, which may write to the DuckDB file.")
            told = True
        time.sleep(_POLL_SECONDS)
