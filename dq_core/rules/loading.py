"""Rules from YAML or dictionaries, in the shape that DQX uses."""

import inspect
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import yaml

from dq_core.errors import ConfigError
from dq_core.rules.anomalies import HasNoRowAnomalies
from dq_core.rules.plain import IsInList, IsInRange, IsNotNull, SqlExpression
from dq_core.rules.rule import Rule

Checks = str | os.PathLike[str] | Iterable[Rule | Mapping[str, Any]]

DQX_THRESHOLD = 95.0
_RULES: dict[str, type[Rule]] = {
    rule.function: rule for rule in (HasNoRowAnomalies, IsNotNull, IsInRange, IsInList, SqlExpression)
}


def load_checks(checks: Checks) -> list[Rule]:
    """The rules of a YAML or JSON file, or of a list of rules and dictionaries."""
    entries = _read(Path(checks)) if isinstance(checks, str | os.PathLike) else checks
    if isinstance(entries, str | Mapping) or not isinstance(entries, Iterable):
        raise ConfigError(f"Expected a list of checks, but found {entries!r:.80}.")
    rules = []
    for number, entry in enumerate(entries, 1):
        try:
            rules += [entry] if isinstance(entry, Rule) else _rules(entry)
        except ConfigError as error:
            raise ConfigError(f"Check {number}: {error}") from None
    if not rules:
        raise ConfigError("The list of checks is empty. Give at least one.")
    return rules


def _read(path: Path) -> Any:
    try:
        return yaml.safe_load(path.read_bytes())
    except (OSError, yaml.YAMLError) as error:
        raise ConfigError(f"Cannot read the checks in {path}: {' '.join(str(error).split())}") from error


def _rules(entry: Any) -> list[Rule]:
    options = _mapping(entry, "it", ["check", "criticality", "name", "filter", "user_metadata"], ["check"])
    check = _mapping(
        options.pop("check"), "check", ["function", "arguments", "for_each_column"], ["function"]
    )
    if (rule := _RULES.get(str(check["function"]))) is None:
        raise ConfigError(f"There is no function {check['function']!r}. Choose from: {', '.join(_RULES)}.")
    parameters = {name: p for name, p in inspect.signature(rule).parameters.items() if name != "model"}
    required = [name for name, parameter in parameters.items() if parameter.default is parameter.empty]
    defaults = {"threshold": DQX_THRESHOLD} if rule is HasNoRowAnomalies else {}
    arguments = defaults | options | _mapping(check.get("arguments", {}), "arguments", list(parameters))
    variants = [arguments]
    if "for_each_column" in check:
        if not isinstance(columns := check["for_each_column"], list) or not columns:
            raise ConfigError(f"for_each_column is {columns!r}. Give a list of columns.")
        variants = [arguments | {"column": column} for column in columns]
    return [rule(**_mapping(variant, "arguments", list(parameters), required)) for variant in variants]


def _mapping(given: Any, what: str, known: list[str], required: Iterable[str] = ()) -> dict[str, Any]:
    """A misspelt key is an error, as it would otherwise loosen a rule unseen. Null means left out."""
    if not isinstance(given, Mapping):
        raise ConfigError(f"{what} is {given!r:.80}. Give a mapping with keys from: {', '.join(known)}.")
    if unknown := [key for key in given if key not in known]:
        raise ConfigError(f"{what} has the unknown key {unknown[0]!r}. Choose from: {', '.join(known)}.")
    present = {key: value for key, value in given.items() if value is not None}
    if missing := [key for key in required if key not in present]:
        raise ConfigError(f"{what} lacks {missing[0]!r}. Add it.")
    return present
