"""A monitor's options, the same in Python, in Dagster and in YAML."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from datetime import date
from typing import TYPE_CHECKING, Any, Literal, Self, TypedDict
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import BaseModel, ConfigDict, ValidationError, field_validator, model_validator

from dq_core.errors import ConfigError
from dq_core.metrics.checks import Check, SuggestedChecks
from dq_core.metrics.strategies.auto import AutoStrategy
from dq_core.monitor import constraints
from dq_core.rows import settings
from dq_core.storage.batches import ROW_CHECK, Level

if TYPE_CHECKING:
    from dq_core.rules.rule import Rule

DRIFT_CHECK = "drift"
MOST_BATCHES = 500  # that one training loads

Names = str | Sequence[str] | None

_RANGES = {
    "model_version": (1, float("inf")),
    "sensitivity": (0.1, 10),
    "window": (1, MOST_BATCHES),
    "min_rows": (settings.MIN_ROWS, float("inf")),
    "max_age_days": (0, 36_500),
    "cooldown_minutes": (0, 10**7),
    "max_false_alarms": (0, 1),
    "min_recall": (0, 1),
}


class MonitorKeywords(TypedDict, total=False):
    """The fields of :class:`MonitorOptions`, for editors and type checkers."""

    row_check: bool
    schema_check: bool
    drift_check: bool
    metrics: Literal["auto"] | Check | Sequence[Literal["auto"] | Check | Mapping[str, Any]] | None
    sensitivity: float
    calendar: str | Sequence[date | str] | None
    severity: Literal["error", "warn"]
    threshold: float
    tolerated_share: float | None
    drift_threshold: float
    model_version: int | None
    key_columns: Names
    redact: Names
    personal_columns: Names

    time_column: str | Literal[False] | None
    every: Literal["hour", "day", "week", "month"] | None
    timezone: str
    freshness_check: bool
    key_check: bool
    unique: str | Sequence[str | Sequence[str]] | None
    references: Mapping[Any, Any] | None
    rules: Any

    columns: Names
    exclude_columns: Names
    segment_by: Names
    detector: Literal["auto", "isolation_forest"]
    seed: int
    ensemble_size: int
    trees: int
    sample_fraction: float
    max_rows: int

    window: int | None
    min_rows: int
    retrain_on_drift: bool
    max_age_days: float | None
    cron: str | None
    cron_timezone: str
    cooldown_minutes: float
    max_false_alarms: float | None
    min_recall: float | None


class MonitorOptions(BaseModel):
    """Every option that is not about Dagster, with its default. ``docs/options.md`` describes each."""

    model_config = ConfigDict(extra="forbid", defer_build=True, protected_namespaces=())

    row_check: bool = True
    schema_check: bool = True
    drift_check: bool = False
    metrics: Any = "auto"
    sensitivity: float = 1.0
    calendar: Any = None
    severity: Literal["error", "warn"] = "error"
    threshold: float = settings.DEFAULT_THRESHOLD
    tolerated_share: float | None = None
    drift_threshold: float = settings.DEFAULT_DRIFT_THRESHOLD
    model_version: int | None = None
    key_columns: list[str] | None = None
    redact: list[str] | None = None
    personal_columns: list[str] | None = None

    time_column: Any = None
    every: Literal["hour", "day", "week", "month"] | None = None
    timezone: str = "UTC"
    freshness_check: bool = True
    key_check: bool = True
    unique: Any = None
    references: Any = None
    rules: Any = None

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
    max_false_alarms: float | None = None
    min_recall: float | None = None

    @classmethod
    def checked(cls, options: Mapping[str, Any]) -> Self:
        try:
            return cls(**options)
        except ValidationError as error:
            raise ConfigError(" ".join(map(cls._explain, error.errors()))) from None

    @property
    def level(self) -> Level:
        return "error" if self.severity == "error" else "warning"

    @property
    def training(self) -> dict[str, Any]:
        """The options that ``train`` takes, but for ``redact``, which depends on the rows."""
        names = {field.name for field in fields(settings.TrainingSettings)} - {"redact"}
        return {name: getattr(self, name) for name in sorted(names & type(self).model_fields.keys())}

    @property
    def named_columns(self) -> list[str]:
        """The columns that training cannot do without."""
        return [*(self.columns or ()), *(self.segment_by or ())]

    def watches(self, column: str) -> bool:
        return column not in (self.exclude_columns or ()) and (
            not self.columns or column in self.named_columns
        )

    def redacted_among(self, columns: Sequence[str]) -> tuple[str, ...]:
        """Warehouses change the case of names, so case does not count."""
        hidden = {name.lower() for name in (*(self.redact or ()), *(self.personal_columns or ()))}
        return tuple(name for name in columns if name.lower() in hidden)

    def metric_checks(self) -> list[Check]:
        """One for each badge."""
        given = self.metrics or []
        return [self._metric_check(each) for each in (given if isinstance(given, list | tuple) else [given])]

    def unique_keys(self) -> list[tuple[str, ...]]:
        return constraints.unique_keys(self.unique)

    def reference_list(self) -> list[constraints.Reference]:
        return constraints.references(self.references)

    def rule_list(self) -> "list[Rule]":
        return constraints.plain_rules(self.rules)

    def _metric_check(self, entry: Any) -> Check:
        if entry == "auto":
            return SuggestedChecks(
                columns=self.columns,
                exclude_columns=self.exclude_columns or (),
                sensitivity=self.sensitivity,
                calendar=self.calendar,
            )
        if isinstance(entry, Mapping):
            from dq_core.metrics.catalog import check_from_dict

            entry = check_from_dict(entry)
        if not isinstance(entry, Check):
            raise ConfigError(
                f'metrics holds {entry!r}. Give "auto", MetricCheck objects or their YAML form.'
            )
        # A check's own calendar holds against the monitor's.
        if isinstance(entry, SuggestedChecks):
            return replace(entry, calendar=entry.calendar or self.calendar)
        if isinstance(entry.strategy, AutoStrategy) and self.calendar and not entry.strategy.calendar:
            return replace(entry, strategy=replace(entry.strategy, calendar=self.calendar))
        return entry

    @field_validator(
        "key_columns", "redact", "personal_columns", "columns", "exclude_columns", "segment_by", mode="before"
    )
    @classmethod
    def _one_or_many(cls, names: Any) -> Any:
        return [names] if isinstance(names, str) else names

    @field_validator("severity", mode="before")
    @classmethod
    def _severity(cls, severity: Any) -> Any:
        return str(getattr(severity, "value", severity)).lower()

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
            _check_cron(self.cron)
        _check_zone("cron_timezone", self.cron_timezone)
        _check_zone("timezone", self.timezone)
        if self.time_column not in (None, False) and not (
            isinstance(self.time_column, str) and self.time_column
        ):
            raise ConfigError(
                f"time_column is {self.time_column!r}. Give a column's name, or False for none."
            )
        constrained = [self.unique_keys(), self.reference_list(), self.rule_list()]
        if self.drift_check and not self.row_check:
            raise ConfigError("drift_check needs the model that row_check=False leaves out.")
        names = [check.name for check in self.metric_checks()]
        asked_for = {"schema_check", "freshness_check", "key_check"} & self.model_fields_set
        if not (names or self.row_check or any(constrained) or asked_for):
            raise ConfigError("With row_check=False and no metrics, there is nothing to check.")
        for name in names:
            if [*names, ROW_CHECK, DRIFT_CHECK].count(name) > 1:
                raise ConfigError(f"Two checks are named {name!r}. Give one of them another name=.")
        return self

    @classmethod
    def _explain(cls, problem: Any) -> str:
        if problem["type"] == "value_error":
            return str(problem["ctx"]["error"])
        option = problem["loc"][0]
        if problem["type"] == "extra_forbidden":
            return f"There is no option {option!r}. The options are: {', '.join(cls.model_fields)}."
        return f"{option} is {problem['input']!r}. {problem['msg']}."


def _check_cron(cron: str) -> None:
    from croniter import croniter

    if not (croniter.is_valid(cron) and re.fullmatch(r"@\w+|\S+(\s+\S+){4}", cron.strip())):
        raise ConfigError(f"cron is {cron!r}. Give five fields, such as '0 3 * * 1'.")


def _check_zone(option: str, timezone: str) -> None:
    try:
        ZoneInfo(timezone)
    except (ZoneInfoNotFoundError, ValueError) as error:
        raise ConfigError(f"{option} is {timezone!r}. Give a name such as 'Europe/Berlin'.") from error
