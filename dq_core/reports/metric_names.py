"""What a metric is called on a page, and the unit in which its numbers are written."""

from contextlib import suppress

from dq_core.errors import ConfigError
from dq_core.metrics.analyzers.base import Analyzer
from dq_core.metrics.analyzers.frequencies import Histogram
from dq_core.metrics.analyzers.statistics import Freshness
from dq_core.metrics.catalog import analyzer_from_id
from dq_core.metrics.shapes.counts import Shape
from dq_core.metrics.shapes.record import LEVELS, QUANTILES, Measure
from dq_core.reports.charts.series import Unit

_TITLES = {
    "zero": "Zeros",
    "padded": "Padded with spaces",
    "placeholder": "Placeholders for missing",
    "early": "Before the batch's period",
    "late": "After the batch's period",
    "copies": "Repeated",
    "repeats": "Repeated, among all rows",
    "commonest": "Share of the commonest value",
    "bottom": "Lowest few",
    "low": "Low",
    "top": "Highest few",
    "middle": "Typical",
    "age": "Age of the newest",
    "variety": "Variety of values",
    "link": "Link to another column",
}
_MEASURES = {Measure.LENGTH: "lengths", Measure.DIGITS: "numbers of digits", Measure.OFFSET: "times"}


def of_statistic(name: str, measure: Measure = Measure.NOTHING) -> tuple[str, Unit]:
    """One number of a column's shape."""
    title = _TITLES.get(name, name.capitalize())
    if name in QUANTILES:
        return (
            f"{title} {_MEASURES.get(measure, 'values')}",
            "seconds" if measure == Measure.OFFSET else "number",
        )
    return title, "seconds" if name == "age" else "number" if name in LEVELS else "share"


def of_metric(analyzer: Analyzer | str, part: str, title: str) -> tuple[str, Unit]:
    """``analyzer`` may be its stored id."""
    if isinstance(analyzer, str):
        with suppress(ConfigError, ValueError):  # imported from Deequ, or a plain series
            analyzer = analyzer_from_id(analyzer)
    if isinstance(analyzer, str):
        return title, "number"
    if isinstance(analyzer, Shape) and part:
        name, unit = of_statistic(part)
        return f"{analyzer.column or 'Rows'}: {name.lower()}", unit
    if isinstance(analyzer, Freshness):
        return title, "seconds"
    return title, "share" if (
        ".ratio." in part if isinstance(analyzer, Histogram) else analyzer.unit == "share"
    ) else "number"
