"""A file of run configs, in the shape that DQX uses."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from dq_core.errors import ConfigError
from dq_core.rows.settings import TrainingSettings

_SETTINGS = [field.name for field in fields(TrainingSettings)]


@dataclass(frozen=True)
class RunConfig:
    location: str
    model_name: str
    settings: TrainingSettings
    registry_table: str | None = None


def read_yaml(path: Path) -> Any:
    import yaml

    try:
        return yaml.safe_load(path.read_bytes())
    except yaml.YAMLError as error:
        raise ConfigError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error


def load_run_configs(path: Path, chosen: str | None, overrides: dict[str, Any]) -> list[RunConfig]:
    """The one that is ``chosen``, or all that have an ``anomaly_config``."""
    document = read_yaml(path)
    entries = document.get("run_configs") if isinstance(document, dict) else document
    if not isinstance(entries, list) or not all(
        isinstance(each, dict) and "name" in each for each in entries
    ):
        raise ConfigError(f"{path} must hold run_configs: a list, in which each entry has a name.")
    wanted = [
        each for each in entries if (str(each["name"]) == chosen if chosen else "anomaly_config" in each)
    ]
    if not wanted:
        lacking = f"named {chosen!r}" if chosen else "with an anomaly_config"
        names = ", ".join(str(each["name"]) for each in entries) or "none"
        raise ConfigError(f"{path} has no run config {lacking}. It has: {names}.")
    return [_run_config(entry, path, overrides) for entry in wanted]


def _run_config(entry: dict[str, Any], path: Path, overrides: dict[str, Any]) -> RunConfig:
    try:
        input_config = entry.get("input_config")
        location = (
            input_config.get("location") if isinstance(input_config, dict) else entry.get("input_location")
        )
        if not isinstance(location, str):
            raise ConfigError("It has no input. Give input_config: {location: FILE}.")
        anomaly = entry.get("anomaly_config", False) or {}
        if "anomaly_config" not in entry or not isinstance(anomaly, dict):
            raise ConfigError("It has no anomaly_config. Give one, with model_name and columns.")
        known = ["model_name", "registry_table", *_SETTINGS]
        if unknown := [key for key in anomaly if key not in known]:
            raise ConfigError(f"anomaly_config has no option {unknown[0]!r}. It has: {', '.join(known)}.")
        settings = {key: value for key, value in anomaly.items() if key in _SETTINGS and value is not None}
        table = anomaly.get("registry_table")
        return RunConfig(
            location=_beside(path, location),
            model_name=str(anomaly.get("model_name") or entry["name"]),
            settings=TrainingSettings(**settings | overrides),
            registry_table=_beside(path, table) if table and "/" in table else table,
        )
    except ConfigError as error:
        raise ConfigError(f"{path}, run config {entry['name']!r}: {error}") from error


def _beside(config: Path, location: str) -> str:
    return location if "://" in location else str(config.parent / Path(location).expanduser())
