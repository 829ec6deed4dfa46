"""From a frame and analyzers to metrics."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cache
from typing import Any

from dq_core.engines import wrap
from dq_core.engines.periods import Periods
from dq_core.engines.sql import SqlTable
from dq_core.errors import ConfigError, DataError
from dq_core.metrics import scans
from dq_core.metrics.analyzers.base import Aggregation, Analyzer
from dq_core.metrics.analyzers.counts import Size
from dq_core.metrics.analyzers.tables import ExternalMetric, TableAnalyzer
from dq_core.metrics.keys import Time, as_datetime, microseconds
from dq_core.metrics.plans import Sql, Value, as_text, key_name

MAX_GROUPS = 10_000
MAX_PERIODS_AND_GROUPS = 1_000_000


@dataclass(frozen=True)
class Metric:
    """What an analyzer found.

    Attributes:
        value: The number. None if it is undefined, if there is an ``error``, or if there are several.
        values: The numbers of a histogram or of several quantiles, by their flattened names.
        groups: With ``group_by``, a metric for each group, by names like ``region=north``.
        error: Why the analyzer could not run.
        rows: How many rows passed the filter.
    """

    analyzer: Analyzer
    value: float | None = None
    values: Mapping[str, float] = field(default_factory=dict)
    groups: Mapping[str, "Metric"] = field(default_factory=dict)
    error: str | None = None
    rows: int | None = None

    @property
    def entity(self) -> str:
        return self.analyzer.labels[0]

    @property
    def instance(self) -> str:
        return self.analyzer.labels[1]

    @property
    def name(self) -> str:
        return self.analyzer.labels[2]

    def numbers(self) -> dict[tuple[str, str], float | None]:
        """Every number by its group and part, either of which may be empty."""
        numbers: dict[tuple[str, str], float | None] = {}
        for group, metric in (self.groups if self.analyzer.group_by else {"": self}).items():
            numbers |= {(group, part): value for part, value in metric.values.items()}
            if not metric.values:
                numbers[group, ""] = metric.value
        return numbers


def measure(frame: Any, analyzers: Iterable[Analyzer], *, now: Time | None = None) -> list[Metric]:
    """One metric per analyzer, in order. An analyzer that cannot run gets an ``error``; the rest go on.

    Args:
        frame: A pandas, Polars, Arrow, DuckDB or Spark frame; or None, for external metrics alone.
        analyzers: All that can share a scan do.
        now: What freshness is measured against.
    """
    analyzers = checked(analyzers)
    table = None if frame is None else wrap(frame).sql
    instant = str(microseconds(datetime.now(UTC) if now is None else as_datetime(now)))
    aggregated = _aggregate(table, analyzers, [], instant) if table else {}
    return [
        aggregated[analyzer].at(()) if analyzer in aggregated else _compute(table, analyzer)
        for analyzer in analyzers
    ]


def measure_periods(
    frame: Any, analyzers: Sequence[Analyzer], periods: Periods
) -> dict[datetime, list[Metric]]:
    """The metrics of each period that has rows, oldest first, from the scans that one batch would need."""
    for analyzer in checked(analyzers):
        if not isinstance(analyzer, Aggregation):
            raise ConfigError(f"{analyzer.title} cannot be split by date. Leave it out of the filling.")
    table = wrap(frame).sql
    aggregated = _aggregate(
        table, [Size(), *analyzers], [periods.start(table)], periods.instant(table, key_name(0))
    )
    if error := aggregated[Size()].error:
        raise DataError(f"Cannot split the table by {periods.column!r}: {error}")
    starts = sorted(start for (start,) in aggregated[Size()].found if periods.is_time(start))
    return {periods.time(start): [aggregated[each].at((start,)) for each in analyzers] for start in starts}


def checked(given: Analyzer | Iterable[Analyzer]) -> list[Analyzer]:
    analyzers = [given] if isinstance(given, Analyzer) else list(given)
    for analyzer in analyzers:
        if not isinstance(analyzer, Analyzer):
            raise ConfigError(f"Expected an analyzer, such as Size() or Mean('price'), not {analyzer!r}.")
    return analyzers


@dataclass
class _Aggregated:
    """One analyzer's results: by the values of the leading keys, then by the name of the group."""

    analyzer: Analyzer
    found: dict[tuple[Any, ...], dict[str, scans.Found]] = field(default_factory=lambda: defaultdict(dict))
    without_rows: Value = None
    error: str | None = None

    def at(self, leading: tuple[Any, ...]) -> Metric:
        groups = self.found.get(leading, {})
        if self.error:
            return Metric(self.analyzer, error=self.error)
        if not self.analyzer.group_by:
            return _metric(self.analyzer, *groups.get("", (self.without_rows, 0)))
        metrics = {name: _metric(self.analyzer, *groups[name]) for name in sorted(groups)}
        return Metric(self.analyzer, groups=metrics, rows=sum(found.rows for found in groups.values()))


def _aggregate(
    table: SqlTable, analyzers: Sequence[Analyzer], leading: list[str], now: str
) -> dict[Analyzer, _Aggregated]:
    results = {each: _Aggregated(each) for each in analyzers if isinstance(each, Aggregation)}
    requests, group_name = {}, cache(_group_name)
    for analyzer, result in results.items():
        try:
            groups = map(Sql(table).category, analyzer.group_by)
            sql = Sql(table, analyzer.where, [*leading, *groups], now)
            plan = analyzer.plan(sql)
        except (ConfigError, DataError) as error:
            result.error = str(error)
            continue
        result.without_rows = plan.finish(*[None] * len(plan.aggregates))
        requests[scans.Request(plan, sql, MAX_PERIODS_AND_GROUPS if leading else MAX_GROUPS)] = result
    for request, groups_found in scans.run(list(requests)).items():
        result = requests[request]
        if isinstance(groups_found, DataError):
            result.error = str(groups_found)
            continue
        for keys, found in groups_found.items():
            name = group_name(result.analyzer.group_by, keys[len(leading) :])
            result.found[keys[: len(leading)]][name] = found
    return dict(results.items())


def _compute(table: SqlTable | None, analyzer: Analyzer) -> Metric:
    if isinstance(analyzer, ExternalMetric):
        return _metric(analyzer, analyzer.value)
    if table is None or not isinstance(analyzer, TableAnalyzer):
        return Metric(analyzer, error="There is no table to measure")
    try:
        return _metric(analyzer, analyzer.compute(table))
    except (ConfigError, DataError) as error:
        return Metric(analyzer, error=str(error))


def _metric(analyzer: Analyzer, value: Value, rows: int | None = None) -> Metric:
    if isinstance(value, Mapping):
        return Metric(analyzer, values={name: float(number) for name, number in value.items()}, rows=rows)
    return Metric(analyzer, None if value is None else float(value), rows=rows)


def _group_name(columns: Sequence[str], values: Sequence[object]) -> str:
    """Like ``region=north, tier=NULL``. Text is quoted where two groups might otherwise share a name."""

    def spelt(value: object) -> str:
        text = "NULL" if value is None else as_text(value)
        unclear = value is not None and re.search(r'^(NULL)?$|[=,"]', text)
        return json.dumps(text, ensure_ascii=False) if unclear else text

    return ", ".join(f"{column}={spelt(value)}" for column, value in zip(columns, values, strict=True))
