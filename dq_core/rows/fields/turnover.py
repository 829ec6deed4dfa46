"""Values that belong to their day or batch, so that later rows are bound to bring new ones.

Held-out rows come from the same days as the others, and cannot show this.
"""

import numpy as np

from dq_core.columns.cells import SECONDS_PER_DAY

LEAST_PERIODS = 6
STRETCHES = 8
LEAST_TURNS, LEAST_IN_TURN = 3, 0.8  # values, and the share of rows whose value ends before the next begins


def periods_of(clock: np.ndarray | None, batches: np.ndarray | None) -> np.ndarray | None:
    """Each row's day, or else its batch, numbered in order; NaN where unknown. None if there are few."""
    for moments in (None if clock is None else np.floor(clock / SECONDS_PER_DAY), batches):
        if moments is not None and len(distinct := np.unique(moments[~np.isnan(moments)])) >= LEAST_PERIODS:
            return np.where(np.isnan(moments), np.nan, np.searchsorted(distinct, moments))
    return None


def novelty(codes: np.ndarray, periods: np.ndarray) -> float:
    """The usual share of rows whose category no earlier stretch of time had.

    It is a median of the later stretches, so one new category, or one bad day, counts for nothing.
    """
    known = ~np.isnan(codes) & ~np.isnan(periods)
    codes, periods = codes[known].astype(int), periods[known]
    if not len(codes):
        return 0.0
    stretches = np.searchsorted(np.unique(np.quantile(periods, np.arange(1, STRETCHES) / STRETCHES)), periods)
    first = np.full(codes.max() + 1, STRETCHES)
    np.minimum.at(first, codes, stretches)
    shares = np.bincount(stretches, first[codes] == stretches) / np.maximum(np.bincount(stretches), 1)
    later = shares[len(shares) // 2 :]
    return float(np.quantile(later, 0.5, method="lower")) if len(later) > 2 else 0.0


def value_of_each(values: np.ndarray, periods: np.ndarray) -> np.ndarray | None:
    """The one value of each period, if all its rows share it."""
    known = ~np.isnan(values) & ~np.isnan(periods)
    values = values[known]
    _, first_rows, period_of_row = np.unique(periods[known], return_index=True, return_inverse=True)
    each = values[first_rows]
    if not len(each) or len(values) < 2 * len(each) or np.mean(values == each[period_of_row]) < 0.995:
        return None
    return each


def takes_turns(values: np.ndarray, periods: np.ndarray) -> bool:
    """Whether each value holds for a while and then gives way, as a price list's version or the year does."""
    known = ~np.isnan(values) & ~np.isnan(periods)
    _, codes, counts = np.unique(values[known], return_inverse=True, return_counts=True)
    if not LEAST_TURNS <= len(counts) <= min(len(np.unique(periods[known])), len(codes) / 2):
        return False
    first, last = np.full(len(counts), np.inf), np.zeros(len(counts))
    np.minimum.at(first, codes, periods[known])
    np.maximum.at(last, codes, periods[known])
    order = np.lexsort((last, first))
    gives_way = last[order] <= np.append(first[order][1:], np.inf)
    return bool(counts[order] @ gives_way >= LEAST_IN_TURN * len(codes))


def only_advances(values: np.ndarray, periods: np.ndarray) -> bool:
    """Whether each period takes up where the last left off, as a running total does."""
    known = np.isfinite(values) & ~np.isnan(periods)
    values, periods = values[known], periods[known]
    order = np.lexsort((values, periods))
    steps = np.diff(values[order])[np.diff(periods[order]) > 0]
    return len(steps) >= LEAST_PERIODS - 1 and bool(np.all(steps > 0))
