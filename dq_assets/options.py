"""A monitor's options, the same in Python and in YAML."""

import pkgutil
import re
from collections.abc import Mapping
from dataclasses import fields
from typing import Any, Literal, Self

import dagster as dg
from pydantic import ValidationError, field_validator, model_validator

import dq_core
from dq_assets import internals
from dq_assets.resource import DQResource
from dq_core.errors import ConfigError
from dq_core.rows import settings
from dq_core.storage.batches import ROW_CHECK

DRIFT_CHECK = "drift"
MOST_BATCHES = 500  # that one training loads

_RANGES = {
    "model_version": (1, float("inf")),
    "window": (1, MOST_BATCHES),
    "min_rows": (settings.MIN_ROWS, float("inf")),
    "max_age_days": (0, 36_500),
    "cooldown_minutes": (0, 10**7),
    "sensor_seconds": (1, 10**7),
    "max_false_alarms": (0, 1),
    "min_recall": (0, 1),
}


class Options(dg.Model):
    """Every option of a monitor. ``docs/dagster-options.md`` describes each."""

    name: str | None = None
    loader: Any = None
    resource: Any = None
    mlflow_resource: str | None = None

    row_check: bool = True
    drift_check: bool = False
    metrics: Any = "auto"
    separate_series: bool = True
    severity: Literal["error", "warn"] = "error"
    blocking: bool = False
    threshold: float = settings.DEFAULT_THRESHOLD
    tolerated_share: float | None = None
    drift_threshold: float = settings.DEFAULT_DRIFT_THRESHOLD
    model_version: int | None = None
    key_columns: list[str] | None = None
    redact: list[str] | None = None
    row_assets: list[Literal["scored", "valid", "quarantined"]] | None = None

    columns: list[str] | None = None
    exclude_columns: list[str] | None = None
    segment_by: list[str] | None = None
    detector: str = settings.TrainingSettings.detector
    seed: int = settings.TrainingSettings.seed
    ensemble_size: int = settings.TrainingSettings.ensemble_size
    trees: int = settings.TrainingSettings.trees
    sample_fraction: float = settings.TrainingSettings.sample_fraction
    max_rows: int = settings.TrainingSettings.max_rows

    window: int | None = None
    min_rows: int = settings.ADVISED_ROWS
    retrain_on_drift: bool = True
    max_age_days: float | None = 7
    cron: str | None = None
    cron_timezone: str = "UTC"
    cooldown_minutes: float = 60
    sensor_seconds: int = 30
    max_false_alarms: float | None = None
    min_recall: float | None = None

    @staticmethod
    def checked(options: Mapping[str, Any]) -> "Options":
        try:
            return Options(**options)
        except ValidationError as error:
            raise ConfigError(" ".join(map(_explain, error.errors()))) from None

    @property
    def training(self) -> dict[str, Any]:
        """The options that ``dq_core.train`` takes."""
        return {field.name: getattr(self, field.name) for field in fields(settings.TrainingSettings)}

    @property
    def named_columns(self) -> list[str]:
        """The columns that training cannot do without."""
        return [*(self.columns or ()), *(self.segment_by or ())]

    def metric_checks(self) -> list[Any]:
        """A ``MetricCheck`` or ``SuggestedChecks`` for each badge."""
        given = self.metrics or []
        return [
            self._metric_check(entry) for entry in (given if isinstance(given, list | tuple) else [given])
        ]

    def _metric_check(self, entry: Any) -> Any:
        if entry == "auto":
            return dq_core.SuggestedChecks(
                columns=self.columns, exclude_columns=self.exclude_columns or (), redact=self.redact or ()
            )
        if isinstance(entry, Mapping):
            from dq_core.metrics.catalog import check_from_dict

            return check_from_dict(entry)
        if not isinstance(entry, dq_core.MetricCheck | dq_core.SuggestedChecks):
            raise ConfigError(
                f'metrics holds {entry!r}. Give "auto", MetricCheck objects or their YAML form.'
            )
        return entry

    @field_validator("key_columns", "redact", "columns", "exclude_columns", "segment_by", mode="before")
    @classmethod
    def _one_or_many(cls, names: Any) -> Any:
        return [names] if isinstance(names, str) else names

    @field_validator("severity", mode="before")
    @classmethod
    def _severity(cls, severity: Any) -> Any:
        return str(getattr(severity, "value", severity)).lower()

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
    def _consistent(self) -> Self:
        settings.TrainingSettings(**self.training)
        settings.check_threshold(self.threshold)
        settings.check_tolerated_share(self.tolerated_share)
        settings.check_drift_threshold(self.drift_threshold)
        for option, (least, most) in _RANGES.items():
            if (value := getattr(self, option)) is not None and not least <= value <= most:
                raise ConfigError(f"{option} is {value!r}. Give a number from {least} to {most}.")
        if self.cron is not None:
            internals.check_cron(self.cron, self.cron_timezone)
        if self.blocking and self.severity == "warn":
            raise ConfigError('A warning never blocks. Leave out blocking=True or severity="warn".')
        if not self.row_check and (self.drift_check or self.row_assets):
            raise ConfigError("drift_check and row_assets need the model that row_check=False leaves out.")
        self._check_names()
        return self

    def _check_names(self) -> None:
        names = [check.name for check in self.metric_checks()]
        if not names and not self.row_check:
            raise ConfigError("With row_check=False and no metrics, there is nothing to check.")
        for name in names:
            if not re.fullmatch(r"[A-Za-z0-9_.]+", name):
                raise ConfigError(f"A check is named {name!r}. Dagster takes letters, digits, _ and . only.")
            if [*names, ROW_CHECK, DRIFT_CHECK].count(name) > 1:
                raise ConfigError(f"Two checks are named {name!r}. Give one of them another name=.")


def _explain(problem: Any) -> str:
    if problem["type"] == "value_error":
        return str(problem["ctx"]["error"])
    option = problem["loc"][0]
    if problem["type"] == "extra_forbidden":
        return f"There is no option {option!r}. The options are: {', '.join(Options.model_fields)}."
    return f"{option} is {problem['input']!r}. {problem['msg']}."
