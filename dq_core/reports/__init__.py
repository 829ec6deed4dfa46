"""Verdicts as text, tables and charts: for a terminal, for Dagster's UI, and as pages."""

from .blocks import Banner, Code, Heading, Mark, Table, Text
from .history import backtest, batches, metric_history
from .markdown import escape
from .report import Report
from .rows import Origin, drift, rows
from .verdicts import batch, details, metrics

__all__ = [
    "Banner",
    "Code",
    "Heading",
    "Mark",
    "Origin",
    "Report",
    "Table",
    "Text",
    "backtest",
    "batch",
    "batches",
    "details",
    "drift",
    "escape",
    "metric_history",
    "metrics",
    "rows",
]
