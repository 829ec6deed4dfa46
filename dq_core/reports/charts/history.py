"""A metric over time, with the range that was expected of each point and the anomalies marked."""

import math
from decimal import Decimal
from itertools import groupby

import numpy as np
import pandas as pd

from dq_core.errors import DataError
from dq_core.reports.templating import render

from .chart import CHARACTER, NARROWEST, Chart, label
from .series import Series

_MOST_POINTS = 200
_SIDE = 1000  # of the square in which lines are drawn, before it is stretched to the plot
_PLOT, _AXIS = 110, 32  # pixels
_TICKS = 3
_SECONDS = ((2 * 86_400, 86_400, " d"), (2 * 3600, 3600, " h"), (120, 60, " min"), (0, 1, " s"))


def backtest_chart(points: pd.DataFrame, title: str = "") -> Chart:
    """Draw what ``backtest`` returns, or a verdict's ``history``.

    >>> import dq_core
    >>> days = pd.date_range("2024-01-01", periods=3)
    >>> points = dq_core.backtest(days, [10, 11, 30], dq_core.SimpleThresholdStrategy(5, 20))
    >>> backtest_chart(points, "Size").caption
    '2024-01-03: 30; expected 5 to 20'
    """
    return history_chart(Series.of(points, title))


def history_chart(series: Series) -> Chart:
    """Its caption tells of the newest anomaly, or else of the newest point."""
    if not series.is_drawable:
        raise DataError("There is no value to draw.")
    series = _thinned(series)
    x, scale = _positions(series.times), _Scale(series)
    y, edges = scale.heights(series.values), [0, *((x[1:] + x[:-1]) // 2).tolist(), _SIDE]
    readings = [series.reading(at) for at in range(len(series))]
    marked = np.flatnonzero(series.is_marked).tolist()
    told = max([at for at in marked if series.verdicts[at] == "failed"], default=len(series) - 1)
    marks = {"failed": "anomaly", "accepted": "accepted"}
    dots = [
        (x[at] / 10, np.nan_to_num(y[at], nan=_SIDE) / 10, marks.get(series.verdicts[at], "value"))
        for at in sorted({*marked, told, *_lone(y)})
    ]
    ticks = scale.ticks()
    left = round(100 * (max(len(text) for _, text in ticks) + 1.5) * CHARACTER / NARROWEST)
    frame = {"left": left, "height": _PLOT, "side": _SIDE}
    band = _band(edges, series, scale)
    drawing = render(
        "charts/history.svg",
        line=_line(x, y),
        band=band,
        dots=dots,
        ticks=ticks,
        dates=_dates(x, series),
        **frame,
    )
    key = [("range", "expected range")] * bool(band)
    key += [(mark, mark) for verdict, mark in marks.items() if series.count(verdict)]
    stripes = render("charts/readings.svg", stripes=zip(edges, edges[1:], readings, strict=False), **frame)
    return Chart(label(series.title, 80), readings[told], drawing, _PLOT + _AXIS, tuple(key), stripes)


def _thinned(series: Series) -> Series:
    """Evenly spaced points of a long series, and every anomaly."""
    if len(series) <= _MOST_POINTS:
        return series
    kept = series.is_marked
    known = np.flatnonzero(np.isfinite(series.values))
    kept[known[np.linspace(0, len(known) - 1, _MOST_POINTS).round().astype(int)]] = True
    return series[kept]


def _positions(times: np.ndarray) -> np.ndarray:
    seconds = (times - times[0]) / np.timedelta64(1, "s")
    margin = seconds[-1] / max(len(seconds) - 1, 1) / 2 or 1
    return (_SIDE * (seconds + margin) / (seconds[-1] + 2 * margin)).round().astype(int)


def _dates(x: np.ndarray, series: Series) -> list[tuple[float, str, str]]:
    """Under the ends and, where there is room, the middle: each with its place and its anchor."""
    dates, middle = series.dates, int(np.abs(x - _SIDE / 2).argmin())
    if len(x) == 1:
        return [(50, "middle", dates[0])]
    if len(dates[0]) > len("2024-01-31"):
        is_one_day = dates[0][:10] == dates[-1][:10]
        dates = [each[11:] if is_one_day else each[:10] for each in dates]
    has_room = abs(x[middle] - _SIDE / 2) < _SIDE / 20
    return [
        (0, "start", dates[0]),
        *[(x[middle] / 10, "middle", dates[middle])] * int(has_room),
        (100, "end", dates[-1]),
    ]


def _line(x: np.ndarray, y: np.ndarray) -> str:
    """Broken where a value is missing."""
    stretches = groupby(zip(x.tolist(), y.tolist(), strict=True), lambda point: not math.isnan(point[1]))
    return "".join(
        "M" + " ".join(f"{across} {down:.0f}" for across, down in points)
        for known, points in stretches
        if known
    )


def _lone(y: np.ndarray) -> list[int]:
    """The points that no line reaches."""
    missing = np.isnan([np.nan, *y, np.nan])
    return np.flatnonzero(missing[:-2] & ~missing[1:-1] & missing[2:]).tolist()


def _band(edges: list[int], series: Series, scale: "_Scale") -> str:
    """Each point's own range, reaching half way to its neighbours. An open side reaches the frame."""
    tops = np.nan_to_num(scale.heights(series.upper), nan=0).astype(int).tolist()
    bottoms = np.nan_to_num(scale.heights(series.lower), nan=_SIDE).astype(int).tolist()
    judged = (~(np.isnan(series.lower) & np.isnan(series.upper))).tolist()
    outlines = []
    for is_judged, stretch in groupby(range(len(series)), judged.__getitem__):
        if is_judged:
            points = list(stretch)
            there = "".join(f"V{tops[at]}H{edges[at + 1]}" for at in points)
            back = "".join(f"V{bottoms[at]}H{edges[at]}" for at in reversed(points))
            outlines.append(f"M{edges[points[0]]} {tops[points[0]]}{there}{back}Z")
    return "".join(outlines)


class _Scale:
    """Round ticks at any magnitude. What lies beyond them is drawn at the edge."""

    def __init__(self, series: Series) -> None:
        shown = series.values[np.isfinite(series.values)].tolist()
        for bound, quantile in ((series.lower, 0.2), (series.upper, 0.8)):
            if len(known := bound[np.isfinite(bound)]):  # a few wide early bands must not flatten the rest
                shown += [known[-1], np.sort(known)[round(quantile * (len(known) - 1))]]
        low, high = Decimal(min(shown)), Decimal(max(shown))
        self._unit, self._suffix = Decimal(1), ""
        if series.unit == "share":
            self._unit, self._suffix = Decimal("0.01"), "%"
        elif series.unit == "seconds":
            size, self._suffix = next(each[1:] for each in _SECONDS if max(-low, high) >= each[0])
            self._unit = Decimal(size)
        low, high = low / self._unit, high / self._unit
        if high - low <= max(-low, high) / 10**9:
            is_all = series.unit == "share" and high == 100
            low, high = low - abs(low) / 10, high if is_all else (high + abs(high) / 10 or Decimal(1))
        least = (high - low) / _TICKS
        steps = (Decimal(each).scaleb(least.adjusted()) for each in (1, 2, 5, 10))
        step = next(each for each in steps if each >= least * Decimal("0.8"))
        self._ticks = [step * at for at in range(math.floor(low / step), math.ceil(high / step) + 1)]

    def heights(self, values: np.ndarray) -> np.ndarray:
        """From the top. In quarters, as the span of two floats may overflow."""
        low, high = (float(each * self._unit / 4) for each in (self._ticks[0], self._ticks[-1]))
        with np.errstate(all="ignore"):
            return (_SIDE * ((high - values / 4) / (high - low or 1)).clip(0, 1)).round()

    def ticks(self) -> list[tuple[float, str]]:
        """Each with its percentage from the top."""
        last = len(self._ticks) - 1
        return [(round(100 - 100 * at / last, 1), self._written(tick)) for at, tick in enumerate(self._ticks)]

    def _written(self, tick: Decimal) -> str:
        is_plain = not tick or -6 <= tick.adjusted() < 12
        return format(tick.normalize(), ",f" if is_plain else "e") + self._suffix
