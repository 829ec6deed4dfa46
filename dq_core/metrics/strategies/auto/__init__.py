"""The strategy that needs no tuning. ``docs/metrics-strategies.md`` states its model."""

from dq_core.metrics.strategies.auto.strategy import AutoStrategy

__all__ = ["AutoStrategy"]
