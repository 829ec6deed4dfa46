"""Each series beside its band: which changes are large enough to matter, and in which direction."""

from dataclasses import dataclass

import numpy as np

from dq_core.metrics.shapes import materiality
from dq_core.metrics.shapes.bands import (
    FEW_ROWS,
    WARM_UP,
    Band,
    Budget,
    level_band,
    quantile,
    share_band,
    within_reach,
)
from dq_core.metrics.shapes.links import LINKED_ROWS
from dq_core.metrics.shapes.record import LEVELS, Facet, Measure
from dq_core.metrics.shapes.series import TALLIED, Series, series_of

DEFECTS = ("missing", "negative", "infinite", "blank", "padded", "garbled", "placeholder", "markup")
# Nature moves a column's mix, and seldom brings these. So the mix gets wider bands, and these narrower.
TELLTALES = ("infinite", "blank", "garbled", "placeholder", "markup")
MIX_WIDTH, TELLTALE_WIDTH = 1.3, 0.7
TOGETHER = 3, 0.06  # the rows, and their share
GROSS = 3  # a factor


@dataclass(frozen=True)
class Setting:
    """What is known of a batch beside its records.

    Attributes:
        seasons: Of each batch, today's last: the day of the week, or the hour. All 0 if there are none.
        spacing: Seconds between batches.
        is_settled: False while the history is too short for anything but a gross change to count.
    """

    seasons: np.ndarray
    spacing: float
    sensitivity: float = 1.0
    looseness: float = 1.0
    is_settled: bool = True


@dataclass(frozen=True)
class Judged:
    """``excess`` is the distance from the expected value in widths of the band; over 1 is a failure."""

    series: Series
    band: Band
    points: np.ndarray
    excess: np.ndarray
    is_gross: np.ndarray
    is_judged: np.ndarray


@np.errstate(all="ignore")
def judge(records: np.ndarray, usable: np.ndarray, setting: Setting) -> Judged:
    """Both have a row for each batch, today's last, and a column for each of the table's."""
    series = series_of(records, usable)
    is_rows = series.place == records.shape[1] - 1
    series = series[~is_rows | series.named("copies", "repeats", "new")]
    past, today = series.values[:-1], series.values[-1]
    points = np.count_nonzero(past == past, axis=0)
    varies = np.fmax.reduce(past, initial=-np.inf) > np.fmin.reduce(past, initial=np.inf)
    is_level = series.named(*LEVELS, "mix")
    budget = Budget(int(varies.sum()) + records.shape[1], setting.sensitivity, setting.looseness)
    band = Band(*np.full((3, len(series)), np.nan))
    # Most shares are of what has never happened, and has not today. They pass, so they need no band.
    is_idle = (np.fmax.reduce(series.values) == 0) & ~series.named("missing")
    band.expected[is_idle & ~is_level] = 0
    for chosen, find in ((is_level & (points > 0), _levels), (~is_level & ~is_idle & (points > 0), _shares)):
        if chosen.any():
            for whole, part in zip(band, find(series[chosen], records, usable, setting, budget), strict=True):
                whole[chosen] = part
    band = _weighted(band, series, varies)

    change = today - band.expected
    excess = np.nan_to_num(
        change / (np.where(change > 0, band.upper, band.lower) - band.expected), posinf=1e9
    )
    # A few large values move a mean. It counts where the middle agrees, or has no past yet.
    is_middle, middles = series.named("middle") & (points >= WARM_UP), np.full(records.shape[1], np.inf)
    middles[series.place[is_middle]] = excess[is_middle]
    excess = np.abs(np.where(series.named("mean"), np.minimum(excess, middles[series.place]), excess))

    is_gross = _is_gross(series, band.expected, is_level, records["measure"][-1, series.place])
    batches = usable[:-1].sum(axis=0)[series.place]
    is_judged = (
        (batches >= WARM_UP)
        & (points >= np.where(series.named(*TALLIED, "late"), WARM_UP - 2, WARM_UP))
        & setting.is_settled
    )
    is_blatant = series.named("missing") & (today == 1) | series.named("middle", "mean") & (excess > GROSS)
    excess = np.maximum(excess, _together(series, band, is_judged))
    excess[~(is_judged | (is_blatant & is_gross & (points >= 3)))] = 0
    return Judged(series, band, points, excess, is_gross, is_judged)


def _weighted(band: Band, series: Series, varies: np.ndarray) -> Band:
    """Spend the budget where a fault is likelier than chance."""
    expected, lower, upper = band
    is_mix = series.named("usual", "commonest", "mix") | (
        series.named("largest new", "largest rare") & (series.facet == Facet.VALUE)
    )
    is_mix &= varies
    # A value that is gone, or that fills the column, still fails if it did.
    least = np.maximum(expected - MIX_WIDTH * (expected - lower), np.minimum(lower, lower / 2))
    most = np.minimum(expected + MIX_WIDTH * (upper - expected), np.maximum(upper, (upper + 1) / 2))
    lower, upper = np.where(is_mix, least, lower), np.where(is_mix, most, upper)

    is_telltale = series.named(*TELLTALES) | series.named("new") & (series.facet > Facet.VALUE)
    seen = np.fmax.reduce(series.values[:-1], initial=0) + FEW_ROWS[0] / series.sizes[-1]
    narrowed = np.minimum(upper, np.maximum(expected + TELLTALE_WIDTH * (upper - expected), seen))
    return Band(expected, lower, np.where(is_telltale, narrowed, upper))


def _together(series: Series, band: Band, is_judged: np.ndarray) -> np.ndarray:
    """In a small batch, several things that never happened count together, though each has a row or two.

    One odd row may show in many columns, and one odd value in many statistics. Those count once.
    """
    today, found = series.values[-1], np.zeros(len(series))
    is_first = (
        series.named(*DEFECTS, "new") & is_judged & (np.fmax.reduce(series.values[:-1], initial=0) == 0)
    )
    rows = np.rint(today * series.sizes[-1])
    is_first = np.flatnonzero(is_first & (rows > 0) & (band.upper * series.sizes[-1] < 2 * TOGETHER[0]))
    by_column = {
        series.place[each]: each
        for each in sorted(is_first, key=lambda each: (rows[each], -series.code[each]))
    }
    by_kind = {series.code[each]: each for each in sorted(by_column.values(), key=rows.__getitem__)}
    kinds = list(by_kind.values())
    if len(kinds) > 1 and rows[kinds].sum() >= TOGETHER[0] and today[kinds].sum() >= TOGETHER[1]:
        found[list(by_column.values())] = 1 + today[list(by_column.values())]
    return found


def _is_gross(series: Series, expected: np.ndarray, is_level: np.ndarray, measure: np.ndarray) -> np.ndarray:
    today = series.values[-1]

    def apart(one: np.ndarray, other: np.ndarray) -> np.ndarray:
        # A little under the factor, which noise would otherwise hide every other day.
        return (one * other < 0) | (
            np.maximum(abs(one), abs(other)) > 0.9 * GROSS * np.minimum(abs(one), abs(other))
        )

    is_late = is_level & (measure == Measure.OFFSET)  # a feed that stands still is never normal
    return apart(today, expected) | (~is_level & apart(1 - today, 1 - expected)) | is_late


def _shares(
    series: Series, records: np.ndarray, usable: np.ndarray, setting: Setting, budget: Budget
) -> Band:
    band = share_band(series.values[:-1], series.sizes, setting.seasons, budget)
    # One large group of related rows can fill a batch with its value, but not with defects.
    held = within_reach(band, series.values[:-1], series.sizes, budget)
    band = Band(*np.where(series.named(*DEFECTS, "zero") | (series.facet == Facet.FORM), held, band))
    return _widened(band, materiality.of_shares(series, band.expected, records), setting)


def _levels(
    series: Series, records: np.ndarray, usable: np.ndarray, setting: Setting, budget: Budget
) -> Band:
    """On the scale of asinh(value / unit): a logarithm far from zero, and plain near it."""
    past, rows, extent = series.values[:-1], series.sizes[-1], materiality.Extent(series, records, usable)
    typical, least = quantile(past), np.fmin.reduce(past)
    is_link, is_variety = series.named("link", "mix"), series.named("variety")
    is_offset = (records["measure"][-1, series.place] == Measure.OFFSET) & ~is_variety
    is_positive = (least > 0) & ~is_offset & ~is_link
    unit = np.select(
        [is_link, is_positive, is_offset],
        [10, 1e-3 * least, np.fmax(extent.deviation, setting.spacing)],
        np.maximum(extent.deviation, 1e-3 * np.abs(typical)).clip(1e-300),
    )
    noise = series.named("middle", "mean") * extent.deviation / np.sqrt(rows) / np.hypot(typical, unit) / 2
    noise = np.where(is_link, 0.4 / np.sqrt(rows.clip(max=LINKED_ROWS)) / unit, noise.clip(max=0.3))
    scaled = level_band(np.arcsinh(past / unit), series.sizes, setting.seasons, noise, budget)
    expected, lower, upper = (unit * np.sinh(each.clip(-700, 700)) for each in scaled)
    # Degrees have no true zero, so a fall towards zero is no larger than a rise, unless it is gross.
    plain = np.maximum(
        expected * (1 - (scaled.expected - scaled.lower)), np.minimum(lower, expected / (GROSS + 1))
    )
    band = Band(expected, np.where(is_positive & ~is_variety, plain, lower), upper)
    return _widened(band, materiality.of_levels(series, expected, records, extent, setting.spacing), setting)


def _widened(band: Band, changes: materiality.Changes, setting: Setting) -> Band:
    fall, rise = (each / setting.sensitivity for each in changes)
    return Band(
        band.expected,
        np.minimum(band.lower, band.expected - fall),
        np.maximum(band.upper, band.expected + rise),
    )
