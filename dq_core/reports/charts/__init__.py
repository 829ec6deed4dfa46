"""SVG charts that read on a light and on a dark page.

Widths are percentages and text has a fixed size, so a chart narrows on a phone while its labels do not.
"""

from .bars import blame_chart, drift_chart
from .chart import Chart
from .history import backtest_chart, history_chart
from .series import Series

__all__ = ["Chart", "Series", "backtest_chart", "blame_chart", "drift_chart", "history_chart"]
