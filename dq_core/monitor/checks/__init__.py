"""A file for each badge. They are light to import, because Dagster's definitions list them."""

from dq_core.monitor.checks.constraints import ReferenceBadge, RuleBadge
from dq_core.monitor.checks.freshness import FreshnessBadge
from dq_core.monitor.checks.keys import KeyBadge
from dq_core.monitor.checks.metrics import MetricBadge
from dq_core.monitor.checks.protocol import Badge
from dq_core.monitor.checks.rows import DriftBadge, RowBadge
from dq_core.monitor.checks.schema import SchemaBadge
from dq_core.monitor.options import MonitorOptions

__all__ = ["Badge", "DriftBadge", "FreshnessBadge", "MetricBadge", "RowBadge", "SchemaBadge", "badges"]


def badges(options: MonitorOptions) -> dict[str, Badge]:
    """Those that the options ask for, by name. The surest to name the column at fault come first."""
    found: list[Badge] = [SchemaBadge(options.level)] if options.schema_check else []
    if options.key_check or options.unique_keys():
        found.append(KeyBadge(options.level))
    if options.references:
        found.append(ReferenceBadge(options.level))
    if options.rules:
        found.append(RuleBadge(options.level))
    if options.freshness_check:
        found.append(FreshnessBadge(options.level))
    found += [MetricBadge.of(check, options.level) for check in options.metric_checks()]
    if options.row_check:
        found.append(RowBadge(options.level))
    if options.drift_check:
        found.append(DriftBadge())
    # A user's own check keeps its name, should a default badge have the same.
    return {badge.name: badge for badge in found}
