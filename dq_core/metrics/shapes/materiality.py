"""The least change that matters in each series, however many rows stand behind it.

Nature moves a table's mix: which values are common, and how large amounts are. Faults break what has always
held. So a mix must move far, and what never happened needs only a few rows.
"""

import numpy as np

from dq_core.metrics.redaction import STEP
from dq_core.metrics.shapes.bands import quantile
from dq_core.metrics.shapes.record import AT, QUANTILES, Facet, Holds, Measure
from dq_core.metrics.shapes.series import Series
from dq_core.metrics.shapes.values import WHOLE_FORM

DEFECT_POINTS = 0.04
MIX_POINTS = 0.1
LEAST_MIX_POINTS = 0.025  # of a small share that has not always been the same
MIX_DISTANCE = 0.2  # the share of rows that must have changed their value
CLUSTER_POINTS = 0.15  # what one group of related rows may bring to a column whose values are open
CLUSTER_GROWTH = 8  # over the largest such group so far
DAY_PART_POINTS = 0.15  # more than summer time moves
KEEPS_TO = 0.2  # a column with more of its rows repeated, or outside the window, has no such rule
PERIODS = 0.3, 0.75  # by which the newest time must move, and the others
STRONG_LINK = 0.35
LEAST_ROWS = 5  # behind a level

Changes = tuple[np.ndarray, np.ndarray]  # the least fall and the least rise; infinite where none counts


def of_shares(series: Series, expected: np.ndarray, records: np.ndarray) -> Changes:
    past, today, facet = series.values[:-1], records[-1], series.facet
    measure, is_rows = today["measure"][series.place], series.place == len(today) - 1
    is_odd = series.named("new", "largest new", "largest rare")
    is_mix = is_odd | series.named("usual", "commonest", "copies", "repeats")
    fall = np.minimum(np.where(is_mix, MIX_POINTS, DEFECT_POINTS), 0.9 * np.minimum(expected, 1 - expected))
    fall = np.maximum(
        fall, LEAST_MIX_POINTS * (is_mix & ~is_rows & (np.fmax.reduce(past) > np.fmin.reduce(past)))
    )

    def by_column(name: str, numbers: np.ndarray) -> np.ndarray:
        chosen, found = series.named(name) & (facet == Facet.VALUE), np.zeros(len(today))
        found[series.place[chosen]] = np.nan_to_num(numbers[chosen])
        return found[series.place]

    # A new value brings its length, pattern and characters with it, but no decimals to whole numbers.
    is_whole = (today["holds"] == Holds.NUMBERS) & (records["is_whole"][:-1].mean(axis=0) > 0.9)
    is_brought = ~(is_odd & is_whole[series.place] & (series.key > WHOLE_FORM))
    fall = np.where(
        (facet > Facet.VALUE) & ~is_rows & is_brought,
        np.fmax(fall, 1.5 * by_column("largest new", quantile(past, 0.8))),
        fall,
    )
    highest = np.fmax.reduce(past)
    largest = np.fmax(by_column("largest rare", highest), by_column("largest new", highest))
    # A group of rows with one amount, of a size seen before, is as round as that amount happens to be.
    group = np.fmin(today["values"][series.place, AT["commonest"]], 2 * largest)
    fall += np.where((facet == Facet.FORM) & (measure == Measure.AMOUNT) & is_brought, group, 0)
    rise = fall.copy()
    is_open = (by_column("new", np.fmax.reduce(past)) > 0) | (measure == Measure.AMOUNT)
    is_open |= today["counts"][series.place, Facet.VALUE, -1] > 0  # a value may only be new to the commonest
    is_free = (facet == Facet.VALUE) | ((facet != Facet.FORM) & ~_is_uniform(series, expected))
    cluster = np.clip(CLUSTER_GROWTH * np.fmax(highest, largest), DEFECT_POINTS, CLUSTER_POINTS)
    rise = np.where(is_odd & is_open & is_free & ~is_rows, np.maximum(rise, cluster), rise)
    rise = np.where(series.named("usual") & (expected < 0.5), np.maximum(rise, CLUSTER_POINTS), rise)
    is_day_part = (today["holds"][series.place] == Holds.TIMES) & (facet == Facet.PATTERN)
    fall[is_day_part] = rise[is_day_part] = DAY_PART_POINTS

    rise[series.named("early", "late") & (expected > 0)] = DAY_PART_POINTS
    rise[series.named("early", "late", "copies", "repeats") & (expected > KEEPS_TO) & ~is_rows] = np.inf
    rise[series.named("new") & is_rows] = np.inf
    # A counter within a text gains a digit now and then, and so do the names of files.
    lengths = records["values"][:, series.place, AT["high"]]
    grown = lengths[-1] - quantile(lengths[:-1])
    is_longer = (facet == Facet.LENGTH) & (by_column("new", expected) > 0.5) & (grown > 0) & (grown <= 1)
    fall[is_longer] = rise[is_longer] = np.inf
    is_key = (facet == Facet.VALUE) & (expected > 1 - KEEPS_TO) & (measure != Measure.AMOUNT)
    is_key &= ~(today["values"][series.place, AT["copies"]] > KEEPS_TO)
    falls = series.named("missing", "zero", "negative", "blank", "padded", "placeholder", "usual")
    fall[~(falls | series.named("new") & (is_rows | is_key))] = np.inf
    return fall, rise


def _is_uniform(series: Series, expected: np.ndarray) -> np.ndarray:
    """Whether nearly all rows have one key of the series' tally, as codes of one width do."""
    tally = series.place * len(Facet) + series.facet
    return np.isin(
        tally, tally[series.named("usual") & (expected > 0.9) & (series.facet > Facet.VALUE)]
    ) & ~np.isin(series.place, series.place[series.named("commonest") & (expected > 0.5)])


class Extent:
    """Where the values of each series' column used to lie."""

    def __init__(self, series: Series, records: np.ndarray, usable: np.ndarray) -> None:
        alike = usable[:-1] & (records["measure"][:-1] == records["measure"][-1])
        found = records["values"][:-1, :, AT[QUANTILES[0]] : AT[QUANTILES[-1]] + 1]
        found = np.where(alike[..., None], found, np.nan)
        typical = quantile(found.reshape(len(found), -1)).reshape(-1, len(QUANTILES))[series.place].T
        self.typical = dict(zip(QUANTILES, typical, strict=True))
        self.least = np.fmin.reduce(found[..., 0])[series.place]
        self.most = np.fmax.reduce(found[..., -1])[series.place]
        _, low, lower, _, upper, high, _ = typical
        self.deviation = np.nan_to_num(np.maximum((upper - lower) / 2.56, (high - low) / 3.92))
        self.step = np.where((records["is_whole"][:-1] > 0) | ~alike, 1.0, 0.0).min(axis=0)[series.place]


def of_levels(
    series: Series, expected: np.ndarray, records: np.ndarray, extent: Extent, spacing: float
) -> Changes:
    measure, size = records["measure"][-1, series.place], np.abs(expected)
    deviation, step, typical = extent.deviation, extent.step, extent.typical
    is_amount = measure == Measure.AMOUNT
    is_centre, is_age = series.named("middle", "mean"), series.named("age")
    change = np.maximum(
        np.minimum(0.25 * deviation, 0.05 * np.maximum(size, deviation)), 0.01 * size * (deviation == 0)
    )
    change = np.where(is_centre, np.maximum(change, 0.75 * step), np.maximum(deviation, 2.01 * step))
    change = np.where(measure == Measure.LENGTH, np.maximum(change, size / 4), change)
    change = np.where(measure == Measure.DIGITS, 1.01, change)  # a counter gains a digit now and then
    change = np.where(
        measure == Measure.OFFSET, np.fmax(change, spacing * np.where(is_age, *PERIODS)), change
    )
    is_coarse = records["is_coarse"][:, series.place].any(axis=0)
    change = np.maximum(change, size * np.where(is_coarse, 2.5 * STEP, 1e-6))
    fall, rise = change.copy(), change.copy()
    # A middle near zero is no scale for its own changes. Delays and balances move with the weather.
    is_near_zero = is_centre & is_amount & (size < deviation / 2) & (typical["lower"] <= 0)
    rise = np.where(is_near_zero, np.maximum(rise, deviation), rise)
    fall = np.where(is_near_zero & (typical["lower"] < 0), rise, fall)

    # A quantile jumps across a gap between values, so it must pass its neighbours' usual places.
    width = np.fmax(extent.most - extent.least, 0) * (measure != Measure.DIGITS)
    for name, below, above in (
        ("bottom", extent.least - 2 * width, np.inf),
        ("low", extent.least - width / 2, np.inf),
        ("lower", np.fmin(extent.least, expected) - deviation / 4, typical["upper"]),
        ("upper", typical["lower"], extent.most + deviation / 4),
        ("high", -np.inf, extent.most + width / 2),
        ("top", -np.inf, extent.most + 2 * width),
    ):
        chosen = series.named(name)
        fall[chosen], rise[chosen] = (
            np.fmax(fall, expected - below)[chosen],
            np.fmax(rise, above - expected)[chosen],
        )
    is_short = (measure == Measure.DIGITS) & series.named("bottom", "low")  # any key may be an early one
    fall[is_short] = np.fmax(fall, expected - extent.least + 1.01)[is_short]
    is_length = (measure == Measure.LENGTH) & ~is_centre
    fall[is_length | is_age] = np.inf
    is_typical_length = (measure == Measure.LENGTH) & is_centre  # it jumps where only some rows have prose
    rise[is_typical_length] = np.maximum(rise, deviation / 2)[is_typical_length]
    rise[is_length] = np.maximum(rise, 2 * extent.most)[is_length]
    is_flat = (size == 0) & (width == 0) & is_amount  # the share of zeros tells

    is_link, is_variety = series.named("link"), series.named("variety")
    fall[is_link] = np.where(expected > STRONG_LINK, expected / 4, np.inf)[is_link]
    # Where hardly any two rows meet, the variety is a guess.
    fall[is_variety] = np.where(expected < 2 * series.sizes[-1], expected * 2 / 3, np.inf)[is_variety]
    rise[is_link | is_variety] = np.inf
    is_mix = series.named("mix")
    fall[is_mix], rise[is_mix] = np.inf, MIX_DISTANCE
    is_mute = (is_flat & series.named(*QUANTILES, "mean")) | (
        series.sizes[-1] < LEAST_ROWS
    ) & ~is_centre & ~is_age
    fall[is_mute] = rise[is_mute] = np.inf
    return fall, rise
