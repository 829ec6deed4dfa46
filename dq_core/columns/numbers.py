"""The role of a column of numbers."""

import numpy as np

from dq_core.columns.names import Name
from dq_core.columns.roles import Role

FEW_VALUES = 20  # a code with no more is a category
MANY_VALUES = 200
NEARLY_ALL = 0.97  # leaves room for a few faulty values
LEAST_TO_TELL = 40  # distinct values, before their spacing says anything
DENSE = 10  # a sampled counter still holds one in so many of the numbers in its range
LONG_NUMBER = 1e8  # nine digits
SERIAL_DATES = (25_569, 73_051)  # 1970 to 2100, in a spreadsheet's days since 1899-12-30
EPOCH_SECONDS = (9e8, 4e9)  # 1998 to 2096


def number_role(name: Name, values: np.ndarray) -> Role:
    """``values`` are finite, and in the table's order."""
    if is_written_time(name, values):
        return Role.CALENDAR_PART
    if np.any(values != np.rint(values)):
        return Role.AMOUNT
    if (limits := name.calendar_range) and _nearly_all((values >= limits[0]) & (values <= limits[1])):
        return Role.CALENDAR_PART
    distinct = np.unique(values)
    if distinct[0] >= 0 and distinct[-1] <= 1:
        return Role.FLAG
    is_long = np.median(distinct) >= 1_000
    if name.is_personal and (is_long or name.is_code):
        return Role.IDENTIFIER
    if name.is_label and (is_long or len(distinct) > FEW_VALUES or len(distinct) > len(values) / 2):
        return Role.LABEL
    if is_counter(values, distinct, named=name.is_key):
        return Role.SURROGATE_KEY
    if name.is_of_people or _is_issued(values, distinct):
        return Role.IDENTIFIER
    repeats = len(distinct) <= len(values) / 2
    if name.is_id:
        return Role.CATEGORY if repeats and len(distinct) <= FEW_VALUES else Role.IDENTIFIER
    if name.is_code and (is_long or len(distinct) > FEW_VALUES):
        return Role.LABEL if repeats else Role.IDENTIFIER
    return Role.CATEGORY if name.last == "code" else Role.AMOUNT


def is_written_time(name: Name, values: np.ndarray) -> bool:
    """Dates such as 20240131, a spreadsheet's serial dates, or the ticks since 1970."""
    if _nearly_all((values >= 1990_01_01) & (values <= 2100_12_31)):
        return _nearly_all((values % 100 <= 31) & (values // 100 % 100 <= 12))
    if not name.is_time:
        return False
    ranges = [np.multiply(EPOCH_SECONDS, unit) for unit in (1, 1e3, 1e6, 1e9)]
    return is_serial_date(name, values) or any(_nearly_all((values >= a) & (values <= b)) for a, b in ranges)


def is_serial_date(name: Name, values: np.ndarray) -> bool:
    """``time`` alone is too often a duration, and ``year_to_date`` an amount."""
    is_named = name.is_time and name.last != "time" and name.words[-2:] != ("to", "date")
    return is_named and _nearly_all((values >= SERIAL_DATES[0]) & (values <= SERIAL_DATES[1]))


def is_counter(values: np.ndarray, distinct: np.ndarray, *, named: bool) -> bool:
    """Whether whole numbers were handed out one after another, one to a row. ``named``: as a key."""
    if len(distinct) < 2 or len(distinct) < (0.9 if named else NEARLY_ALL) * len(values):
        return False
    steps, gap = np.diff(values), np.median(np.diff(distinct))
    if named:
        return bool(gap <= DENSE or _nearly_all(steps >= 0))
    if len(distinct) < LEAST_TO_TELL:
        return len(distinct) >= 10 and bool(np.all(steps == 1))
    # So many measurements in so small a range would have met by chance.
    repeats_by_chance = len(values) ** 2 / (2 * np.ptp(distinct))
    never_meet = repeats_by_chance > 10 + 10 * (len(values) - len(distinct))
    in_order = len(distinct) > MANY_VALUES and _nearly_all(steps >= 0)
    return bool(never_meet or (in_order and _is_even(distinct)))


def _is_issued(values: np.ndarray, distinct: np.ndarray) -> bool:
    """Long random numbers, or a counter that stays on each number for some rows, as invoices' do."""
    if len(distinct) < LEAST_TO_TELL or not _is_even(distinct):
        return False
    if len(distinct) == len(values):
        return bool(distinct[0] >= LONG_NUMBER)
    return bool(np.mean(np.diff(values) >= 0) > 0.99 and np.mean(np.diff(distinct) == 1) > 0.8)


def _is_even(distinct: np.ndarray) -> bool:
    places = (distinct - distinct[0]) / np.ptp(distinct)
    return bool(np.abs(places - np.linspace(0, 1, len(distinct))).max() < 0.1)


def _nearly_all(mask: np.ndarray) -> bool:
    return bool(np.count_nonzero(mask) >= NEARLY_ALL * len(mask))


def names_things(values: np.ndarray, amounts: list[np.ndarray], categories: list[np.ndarray]) -> bool:
    """Whether whole numbers name things, as flight numbers do, and do not measure them.

    Rows with the same number then have much in common, and rows with nearby numbers do not.
    """
    finite = np.isfinite(values)
    if np.any(values[finite] != np.rint(values[finite])):
        return False
    distinct = np.unique(values[finite])
    if not MANY_VALUES < len(distinct) < finite.sum() / 2 or np.ptp(distinct) > 30 * len(distinct):
        return False
    order = np.flatnonzero(finite)[np.argsort(values[finite], kind="stable")]
    same = np.diff(values[order]) == 0
    agreements = (other[order[1:]] == other[order[:-1]] for other in [*amounts, *categories])
    if not any(agree[same].mean() > max(0.5, 2 * agree[~same].mean()) for agree in agreements):
        return False
    ranks = np.arange(len(order))
    if any(explained(ranks_of(other[order]), ranks * 20 // len(order)) > 0.5 for other in amounts):
        return False
    return not any(explained(ranks, codes[order]) > 0.9 for codes in categories)


def explained(values: np.ndarray, groups: np.ndarray) -> float:
    """The share of the variance that lies between the groups."""
    means = np.bincount(groups, values) / np.maximum(np.bincount(groups), 1)
    return float(np.var(means[groups]) / max(np.var(values), 1e-300))


def ranks_of(values: np.ndarray) -> np.ndarray:
    return np.searchsorted(np.sort(values), values)
