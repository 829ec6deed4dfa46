"""Bar charts: the columns to blame, and a column's training shares against a batch's."""

import xml.etree.ElementTree as ET
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import leather

from dq_core.rows.results import ColumnDrift

from .chart import BLUE, GREY, RED, Chart, label

_MOST_BARS = 12


def blame_chart(flagged_rows_by_column: Mapping[str, int]) -> Chart:
    title = "Flagged rows by the column to blame"
    columns, counts = zip(*list(flagged_rows_by_column.items())[:_MOST_BARS], strict=True)
    plot = _bar_plot(title, columns, max(*counts, 4), lambda count: f"{count:,.0f}" if count % 1 == 0 else "")
    plot.add_series(_series(counts), leather.Bars(RED))
    return Chart.draw(plot, title, height=44 + 20 * len(counts))


def drift_chart(drift: ColumnDrift) -> Chart:
    title = label(f"{drift.column}: share of rows", 80)
    bins, training, batch = drift.bins, drift.training_shares, drift.batch_shares
    by_change = sorted(range(len(bins)), key=lambda index: -abs(batch[index] - training[index]))
    shown = sorted(by_change[:_MOST_BARS])
    largest = max(*training, *batch, 0.04)
    plot = _bar_plot(title, [bins[index] for index in shown], largest, lambda share: f"{share * 100:g}%")
    plot.add_series(_series([training[index] for index in shown], "training"), _HalfBars(GREY, half=0))
    plot.add_series(_series([batch[index] for index in shown], "this batch"), _HalfBars(BLUE, half=1))
    return Chart.draw(plot, title, height=62 + 22 * len(shown))


def _bar_plot(
    title: str, names: Sequence[str], largest: float, show: Callable[[float], str]
) -> leather.Chart:
    # Bars go by position, because two names may be alike once they are shortened.
    plot = leather.Chart(title)
    plot.set_y_scale(leather.Ordinal([str(position) for position in reversed(range(len(names)))]))
    plot.add_y_axis(tick_formatter=lambda position, *_: label(names[int(position)], 28))
    plot.add_x_scale(0, float(largest))
    plot.add_x_axis(tick_formatter=lambda value, *_: show(float(value)))
    return plot


def _series(values: Sequence[float], name: str | None = None) -> leather.Series:
    return leather.Series([(float(value), str(position)) for position, value in enumerate(values)], name=name)


class _HalfBars(leather.Bars):
    """Bars in the upper or the lower half of their row, so that two series sit side by side."""

    def __init__(self, colour: str, half: int) -> None:
        super().__init__(colour)
        self._half = half

    def to_svg(self, *layout: Any) -> ET.Element:
        bars = super().to_svg(*layout)
        for bar in bars:
            height = float(bar.get("height")) * 0.42
            bar.set("y", str(float(bar.get("y")) + height * (0.2 + self._half)))
            bar.set("height", str(height))
        return bars
