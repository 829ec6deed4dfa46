"""SVG charts that read on a light and on a dark page.

They are drawn with leather, which loads and draws in a fortieth of matplotlib's time: every check
step is a new process.
"""

from .bars import blame_chart, drift_chart
from .chart import Chart
from .history import backtest_chart

__all__ = ["Chart", "backtest_chart", "blame_chart", "drift_chart"]
