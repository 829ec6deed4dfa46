"""Plain checks that suit a table, as a list to start from."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dq_core.columns import cells
from dq_core.columns.inference import column_roles
from dq_core.columns.roles import Role
from dq_core.engines import wrap
from dq_core.errors import DataError
from dq_core.metrics.analyzers.base import Analyzer
from dq_core.metrics.analyzers.counts import Completeness, Size
from dq_core.metrics.analyzers.frequencies import ApproxCountDistinct, Histogram, Uniqueness
from dq_core.metrics.analyzers.statistics import Mean
from dq_core.metrics.checks import MetricCheck, SuggestedChecks
from dq_core.metrics.strategies.auto import AutoStrategy

PROFILED_ROWS = 5_000
MOST_CATEGORIES = 20

# Dozens of metrics have dozens of chances of a false alarm, so each gets a wider band and a floor:
# a factor on the sensitivity, then the least absolute and relative change that is flagged.
_SETTINGS: dict[type, tuple[float, float, float]] = {
    Size: (0.85, 0, 0.1),
    Completeness: (0.75, 0.04, 0),
    Mean: (0.7, 0, 0.05),
    Histogram: (0.75, 0.1, 0),
    ApproxCountDistinct: (0.75, 0, 0.2),
    Uniqueness: (0.75, 0, 0.01),
}


def suggest_checks(frame: Any, **options: Any) -> list[MetricCheck]:
    """A few plain checks for each column, to read and edit. The options are :class:`SuggestedChecks`' own.

    >>> [check.name for check in suggest_checks(pa.table({"price": [9.5, 3.2, 4.0]}))]
    ['Size', 'Completeness_price', 'Mean_price']
    """
    if frame is None:
        raise DataError("Suggested checks need a table.")
    suggested, table = SuggestedChecks(**options), wrap(frame)
    columns = list(filter(suggested.watches, dict.fromkeys([*table.columns, *(suggested.columns or ())])))
    shown = [name for name in columns if name in table.columns and name not in suggested.redact]
    sample = table.sample(shown, PROFILED_ROWS, 0) if shown else pa.table({})
    roles, checks = column_roles(sample), [plain_check(Size(), suggested)]
    for name in columns:
        checks.append(plain_check(Completeness(name), suggested))
        if name in roles:
            checks += _for_column(name, cells.decoded(sample[name].combine_chunks()), roles[name], suggested)
    return checks


def plain_check(analyzer: Analyzer, suggested: SuggestedChecks, least: float = 0) -> MetricCheck:
    factor, absolute, relative = _SETTINGS[type(analyzer)]
    times = suggested.sensitivity
    strategy = AutoStrategy(
        times * factor, "both", max(absolute, least) / times, relative / times, calendar=suggested.calendar
    )
    # Completeness already reports a column without values.
    return MetricCheck(analyzer, strategy, level=suggested.level, required=False)


def _for_column(name: str, column: pa.Array, role: Role, suggested: SuggestedChecks) -> Iterator[MetricCheck]:
    if role in (Role.EMPTY, Role.OTHER, Role.CLOCK, Role.CALENDAR_PART):
        return
    counts = pc.value_counts(cells.read_text(name, column).drop_null()).field("counts").to_numpy()
    rows = counts.sum()
    if len(counts) == 1:  # the partition's key or a constant; neither has a distribution to follow
        return
    if role == Role.AMOUNT:
        if cells.is_number(column.type):
            numbers = cells.read_numbers(name, column)
            low, high = np.quantile(numbers[np.isfinite(numbers)], [0.25, 0.75])
            yield plain_check(Mean(name), suggested, float(high - low) / 25)  # for a mean near zero
    elif len(counts) == rows >= 20 and role in (Role.SURROGATE_KEY, Role.IDENTIFIER):
        yield plain_check(Uniqueness(name), suggested)
    else:
        # Many values seen just once mean that there are many more to come.
        is_closed = len(counts) <= min(MOST_CATEGORIES, rows / 5) and (counts == 1).sum() <= max(
            1, rows / 100
        )
        is_shown = is_closed and role in (Role.CATEGORY, Role.FLAG)
        yield plain_check(
            Histogram(name, 2 * MOST_CATEGORIES) if is_shown else ApproxCountDistinct(name), suggested
        )
