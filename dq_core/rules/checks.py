"""Applying rules to a frame, and splitting it into valid and quarantined rows."""

import warnings
from functools import partial
from typing import Any

from dq_core import engines
from dq_core.columns.names import require_columns
from dq_core.engines.protocol import Frame
from dq_core.errors import DataError
from dq_core.rules.anomalies import DriftWarning, HasNoRowAnomalies
from dq_core.rules.loading import Checks, load_checks
from dq_core.rules.outcomes import RESULTS, BoundRule, outcomes
from dq_core.rules.rule import Rule
from dq_core.storage.stores import Stores


def apply_checks(frame: Any, checks: Checks, *, stores: Stores | None = None) -> Any:
    """The same kind of frame, in the same order, with ``_errors``, ``_warnings`` and ``_dq_info``.

    Args:
        frame: A pandas, Polars, Arrow, DuckDB or Spark frame. A lazy one stays lazy.
        checks: Rules, dictionaries in DQX's shape, or the path of a YAML file of those.
        stores: Where models are loaded from; by default ``Stores()``.
    """
    source = engines.wrap(frame)
    present = source.columns
    if taken := [name for name in present if name.lower() in RESULTS.names]:
        raise DataError(f"The frame already has a column {taken[0]!r}. Drop or rename it first.")
    rules = [_bind(rule, number, source, stores) for number, rule in enumerate(load_checks(checks))]
    for bound in rules:
        require_columns(bound.columns, present, f"{bound.rule.title} names")
    columns = list(dict.fromkeys(name for bound in rules for name in bound.columns))
    conditions = {name: sql for bound in rules for name, sql in bound.conditions.items()}
    return source.extend(columns, partial(outcomes, rules), RESULTS, conditions)


def split(checked: Any) -> tuple[Any, Any]:
    """The valid and the quarantined rows of what ``apply_checks`` returned. Each row is in exactly one.

    Rows with errors are quarantined, and keep the results. The others have the input's columns only.
    """
    source = engines.wrap(checked)
    require_columns(RESULTS.names, source.columns, "split needs apply_checks's")
    return source.split_by_null("_errors", RESULTS.names)


def apply_checks_and_split(frame: Any, checks: Checks, *, stores: Stores | None = None) -> tuple[Any, Any]:
    """``split(apply_checks(frame, checks))``"""
    return split(apply_checks(frame, checks, stores=stores))


def _bind(rule: Rule, number: int, frame: Frame, stores: Stores | None) -> BoundRule:
    if not isinstance(rule, HasNoRowAnomalies):
        return BoundRule(rule, number)
    model = rule.load(stores)
    scorer = model.scorer(
        rule.threshold,
        rule.enable_contributions,
        confidence_std=rule.enable_confidence_std,
        available=frame.columns,
    )
    if rule.drift_threshold is not None:
        if frame.streaming:
            message = "drift is not measured on a stream. Call model.drift on each micro-batch."
        else:
            report = model.drift(frame.where(rule.scope) if rule.scope else frame, rule.drift_threshold)
            message = report.summary if report.drifted else ""
        if message:
            warnings.warn(f"{rule.title}: {message}", DriftWarning, stacklevel=4)
    return BoundRule(rule, number, scorer)
