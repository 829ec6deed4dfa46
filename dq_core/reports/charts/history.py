"""A metric over time, with the range that was expected of each point and the anomalies marked."""

import math
import xml.etree.ElementTree as ET
from decimal import Decimal
from itertools import groupby
from typing import Any

import leather
import numpy as np
import pandas as pd

from dq_core.errors import DataError

from .chart import BLUE, RED, Chart, label

_MOST_POINTS = 400
_MOST_DOTS = 40
_BAND = f"{BLUE}48"
_DAY = pd.Timedelta(days=1)


def backtest_chart(points: pd.DataFrame, title: str = "") -> Chart:
    """Draw what ``backtest`` returns, or a verdict's ``history``."""
    points = _thinned(points.sort_values("time", ignore_index=True))
    values, lower, upper = (
        points[name].to_numpy(float, na_value=np.nan) for name in ("value", "lower", "upper")
    )
    if not np.isfinite(values).any():
        raise DataError("There is no value to draw.")
    times = pd.DatetimeIndex(points["time"])
    x = (times - times[0]).total_seconds().tolist()
    y = _ValueScale(values, lower, upper)
    judged = ~(np.isnan(lower) & np.isnan(upper))
    bounds = zip(np.nan_to_num(lower, nan=-np.inf), np.nan_to_num(upper, nan=np.inf), strict=True)
    line = [(at, None if math.isnan(value) else value) for at, value in zip(x, values.tolist(), strict=True)]
    anomalies = [point for point, status in zip(line, points["status"], strict=True) if status == "anomaly"]

    title = label(title, 80)
    plot = leather.Chart(title)
    plot.set_x_scale(_TimeScale(x, times))
    plot.set_y_scale(y)
    if judged.any():
        band = [(at, 0, each if known else None) for at, each, known in zip(x, bounds, judged, strict=True)]
        plot.add_series(leather.Series(band, name="expected range"), _Band())
    plot.add_series(leather.Series(line, name="value"), _Values(BLUE, width=1.6))
    if any(value is not None for _, value in anomalies):
        plot.add_dots(anomalies, name="anomaly", fill_color=RED, radius=4.5)
    return Chart.draw(plot, title, height=200)


def _thinned(points: pd.DataFrame) -> pd.DataFrame:
    """One point from each stretch of a long series: an anomaly if it has one, else its last."""
    if len(points) <= _MOST_POINTS:
        return points
    stretch = points.index * _MOST_POINTS // len(points)
    priority = pd.Series(points.index + len(points) * (points["status"] == "anomaly"))
    return points.loc[priority.groupby(stretch).idxmax()]


class _ValueScale(leather.Scale):
    """Round ticks at any magnitude. What lies beyond them, such as an open bound, is drawn at the edge."""

    def __init__(self, values: np.ndarray, lower: np.ndarray, upper: np.ndarray) -> None:
        shown = [values[np.isfinite(values)]]
        for bound, quantile in ((lower, 0.2), (upper, 0.8)):
            if len(known := bound[np.isfinite(bound)]):  # a few wide early bands must not flatten the rest
                shown.append(np.array([known[-1], np.quantile(known, quantile, method="nearest")]))
        low, high = min(map(np.min, shown)), max(map(np.max, shown))
        self._unit = 10.0 ** max(math.floor(math.log10(max(-low, high) or 1)), -300)
        low, high = float(low / self._unit), float(high / self._unit)
        if high - low < 1e-7:
            low, high = low * 0.9 if low >= 0 else low * 1.1, (high * 1.1 if high >= 0 else high * 0.9) or 1
        self._ticks = [float(tick) / 1e6 for tick in leather.Linear(low * 1e6, high * 1e6).ticks()]

    def contains(self, value: float) -> bool:
        return True

    def project(self, value: float, start: float, end: float) -> float:
        low, high = self._ticks[0], self._ticks[-1]
        return start + (end - start) * min(max((float(value) / self._unit - low) / (high - low), 0), 1)

    def ticks(self) -> list[float]:
        return [tick * self._unit for tick in self._ticks]

    def format_tick(self, value: float, *_: int) -> str:
        rounded = Decimal(f"{value:.12g}")
        return f"{rounded:,f}" if 1e-6 <= self._unit < 1e12 else f"{rounded.normalize():e}" if value else "0"


class _TimeScale(leather.Scale):
    """Seconds from the first point. Ticks fall on points, and the newest always has one."""

    def __init__(self, seconds: list[float], times: pd.DatetimeIndex) -> None:
        self._times = dict(zip(seconds, times, strict=True))
        self._span = seconds[-1]
        self._padding = self._span / max(len(seconds) - 1, 1) / 2 or 1
        span = times[-1] - times[0]
        by_day = span > 7 * _DAY or (times == times.normalize()).all()
        self._format = "%Y-%m-%d" if by_day else "%m-%d %H:%M" if span > _DAY / 96 else "%H:%M:%S"

    def contains(self, value: float) -> bool:
        return True

    def project(self, value: float, start: float, end: float) -> float:
        return start + (end - start) * (value + self._padding) / (self._span + 2 * self._padding)

    def ticks(self) -> list[float]:
        ticks = [self._span]
        for seconds in reversed(self._times):
            if ticks[-1] - seconds > self._span / 5.5:
                ticks.append(seconds)
        return ticks

    def format_tick(self, value: float, *_: int) -> str:
        return self._times[value].strftime(self._format)


class _Values(leather.Line):
    """A line, with dots while they are few enough to tell apart."""

    def to_svg(self, width: float, height: float, x: Any, y: Any, series: Any, palette: Any) -> ET.Element:
        line = super().to_svg(width, height, x, y, series, palette)
        if len(series.values(0)) <= _MOST_DOTS:
            line.append(leather.Dots(BLUE, 2.2).to_svg(width, height, x, y, series, palette))
        return line


class _Band(leather.Shape):
    """Each point's own range, reaching half way to its neighbours. Rows are (x, 0, bounds or None)."""

    _fill_color = _BAND

    def validate_series(self, series: leather.Series) -> None:
        pass

    def to_svg(self, width: float, height: float, x: Any, y: Any, series: Any, palette: Any) -> ET.Element:
        centres = np.array([x.project(point.x, 0, width) for point in series.data()])
        edges = [0, *(centres[1:] + centres[:-1]) / 2, width]
        steps = [(edges[point.i : point.i + 2], point.row[2]) for point in series.data()]
        band = ET.Element("g", fill=_BAND)
        for judged, stretch in groupby(steps, key=lambda step: step[1] is not None):
            if judged:
                corners = [(edge, bounds) for sides, bounds in stretch for edge in sides]
                outline = [(edge, high) for edge, (_, high) in corners]
                outline += [(edge, low) for edge, (low, _) in reversed(corners)]
                path = " ".join(f"{edge:.1f},{y.project(value, height, 0):.0f}" for edge, value in outline)
                ET.SubElement(band, "polygon", points=path)
        return band
