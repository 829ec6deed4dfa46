"""A monitor's options in Dagster: those of ``dq_core.TableMonitor``, and a few more."""

import os
import pkgutil
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, Self

import dagster as dg
from pydantic import Field, field_validator, model_validator

from dq_assets.resource import DQResource
from dq_core.errors import ConfigError
from dq_core.monitor.options import MonitorKeywords, MonitorOptions

RowAsset = Literal["scored", "valid", "quarantined"]


class OptionKeywords(MonitorKeywords, total=False):
    """The fields of :class:`Options`, for editors and type checkers."""

    name: str | None
    loader: Callable[..., Any] | str | None
    warehouse: Any
    table: str | None
    partition_expr: str | Mapping[str, str] | None
    sample_rows: int
    query_seconds: float
    resource: DQResource | Mapping[str, Any] | str | None
    mlflow_resource: str | None
    separate_series: bool | None
    blocking: bool
    read_only: bool
    row_assets: Sequence[RowAsset] | None
    sensor_seconds: int


class Keywords(OptionKeywords, total=False):
    """What the factories take. ``key`` says which asset of a multi-asset."""

    key: dg.AssetKey | str | Sequence[str] | None


class Options(MonitorOptions, dg.Model):
    """Every option of a monitor. ``docs/options.md`` describes each."""

    name: str | None = None
    loader: Any = None
    warehouse: Any = Field(default=None, repr=False)
    table: str | None = None
    partition_expr: str | dict[str, str] | None = None
    sample_rows: int = Field(default=50_000, gt=0)
    query_seconds: float = Field(default=600, gt=0, le=86_400)
    resource: Any = None
    mlflow_resource: str | None = None
    separate_series: bool | None = None
    blocking: bool = False
    read_only: bool = False
    row_assets: list[RowAsset] | None = None
    sensor_seconds: int = 30

    @field_validator("loader")
    @classmethod
    def _loader(cls, loader: Any) -> Any:
        try:
            function = pkgutil.resolve_name(loader) if isinstance(loader, str) else loader
        except (ImportError, AttributeError) as error:
            raise ConfigError(f"The loader {loader!r} cannot be imported: {error}.") from error
        if function is not None and not callable(function):
            raise ConfigError(f"loader is {loader!r}. Give a function, or its dotted name.")
        return function

    @field_validator("warehouse")
    @classmethod
    def _warehouse(cls, warehouse: Any) -> Any:
        ways = ("get_connection", "get_client", "raw_connection", "render_as_string", "cursor", "__call__")
        known = isinstance(warehouse, str | os.PathLike | dg.ResourceDefinition)
        if warehouse == "" or not (
            warehouse is None or known or any(hasattr(warehouse, way) for way in ways)
        ):
            raise ConfigError(
                f"warehouse is {'empty' if known else 'a ' + type(warehouse).__name__}. Give a URL, an "
                "EnvVar that holds one, a resource with get_connection(), or the key of such a resource."
            )
        return warehouse

    @field_validator("resource")
    @classmethod
    def _resource(cls, resource: Any) -> Any:
        if isinstance(resource, Mapping) and set(resource) <= set(DQResource.model_fields):
            return DQResource(**resource)
        if resource is not None and not isinstance(resource, DQResource | str):
            raise ConfigError(
                "resource is not a DQResource, its settings, or the key of one in your resources."
            )
        return resource

    @model_validator(mode="after")
    def _fits_dagster(self) -> Self:
        checks = self.metric_checks()
        if self.sensor_seconds < 1:
            raise ConfigError(f"sensor_seconds is {self.sensor_seconds}. Give at least 1.")
        errors = any(check.level_given and check.level == "error" for check in checks)
        if self.blocking and self.severity == "warn" and not errors:
            raise ConfigError('A warning never blocks. Leave out blocking=True or severity="warn".')
        if self.row_assets and not self.row_check:
            raise ConfigError("row_assets need the model that row_check=False leaves out.")
        for name in (check.name for check in checks):
            if not re.fullmatch(r"[A-Za-z0-9_.]+", name):
                raise ConfigError(f"A check is named {name!r}. Dagster takes letters, digits, _ and . only.")
        return self
