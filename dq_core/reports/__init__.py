"""Verdicts as text, tables and charts: Markdown for Dagster's UI, and a page for ``dq --report``."""

from .blocks import Code, Heading, Table, Text
from .markdown import escape
from .report import Report
from .verdicts import backtest, batch, details, drift, metrics, rows

__all__ = [
    "Code",
    "Heading",
    "Report",
    "Table",
    "Text",
    "backtest",
    "batch",
    "details",
    "drift",
    "escape",
    "metrics",
    "rows",
]
