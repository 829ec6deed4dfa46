"""Analyzers, strategies and checks from plain data, such as YAML or a stored id."""

import json
from collections.abc import Mapping
from dataclasses import fields
from functools import lru_cache
from types import ModuleType
from typing import Any

from dq_core.errors import ConfigError
from dq_core.metrics.analyzers import counts, frequencies, statistics, tables
from dq_core.metrics.analyzers.base import Analyzer
from dq_core.metrics.checks import MetricCheck
from dq_core.metrics.strategies import holt_winters, limits, normal
from dq_core.metrics.strategies.auto import strategy as auto
from dq_core.metrics.strategies.protocol import Strategy


def _defined_in(base: type, *modules: ModuleType) -> dict[str, Any]:
    return {
        name: found
        for module in modules
        for name, found in vars(module).items()
        if isinstance(found, type) and found.__module__ == module.__name__ and issubclass(found, base)
        if not name.startswith("_") and found is not tables.TableAnalyzer
    }


ANALYZERS = _defined_in(Analyzer, counts, frequencies, statistics, tables)
STRATEGIES = _defined_in(Strategy, auto, holt_winters, limits, normal)


def analyzer_from_dict(described: Mapping[str, Any]) -> Analyzer:
    """From ``{"analyzer": "Mean", "column": "price"}``."""
    return _build("analyzer", ANALYZERS, described)


@lru_cache(4096)
def analyzer_from_id(analyzer_id: str) -> Analyzer:
    return analyzer_from_dict(json.loads(analyzer_id))


def strategy_from_dict(described: Mapping[str, Any] | str) -> Strategy:
    """From ``{"strategy": "AutoStrategy", "sensitivity": 2}``, or a name. "Strategy" may be left off."""
    short = {name.removesuffix("Strategy"): strategy for name, strategy in STRATEGIES.items()}
    return _build(
        "strategy", short | STRATEGIES, {"strategy": described} if isinstance(described, str) else described
    )


def check_from_dict(described: Mapping[str, Any]) -> MetricCheck:
    """From an analyzer's description, with a ``strategy`` and the check's own options beside it."""
    own = {field.name for field in fields(MetricCheck)} - {"analyzer"}
    options = {name: value for name, value in described.items() if name in own}
    if "strategy" in options:
        options["strategy"] = strategy_from_dict(options["strategy"])
    return MetricCheck(
        analyzer_from_dict({name: described[name] for name in described.keys() - own}), **options
    )


def _build(what: str, known: Mapping[str, Any], described: Mapping[str, Any]) -> Any:
    parameters = dict(described)
    name = parameters.pop(what, None)
    if name not in known:
        raise ConfigError(f"There is no {what} named {name!r}. Choose from: {', '.join(sorted(known))}.")
    try:
        return known[name](**parameters)
    except TypeError as error:
        options = ", ".join(field.name for field in fields(known[name]))
        raise ConfigError(f"{name} takes {options}: {error}.") from error
