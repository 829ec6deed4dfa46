"""The range in which each of many series is expected, from its own past and one budget of false alarms.

Arrays have a row for each earlier batch and a column for each series. NaN is a point that does not count.
"""

from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

WARM_UP, WINDOW = 7, 60  # the fewest batches that make a baseline, and the most
BUDGET = 0.01  # the share of ordinary batches that may fail
ROWS_PART = 0.2  # of the budget, for the shares of rows that a model flags
MOST_FREEDOM = 14  # real series have heavier tails than a normal one, however long they are
LEAST_FREEDOM = 5
MARGIN = 0.5  # beyond the furthest earlier value, as a share of its distance
RETURN = 1.25
FEW_ROWS = 1.5, 0.05, 2.2  # more rows must be unusual than this share of a batch, kept between these two
SELDOM = 0.8  # most things that never happened never will, so they may spend more than their even share
# However a share has jumped about, it is unusual so far beyond all its values: in points, and in their range.
FURTHEST = 0.12, 0.75
CLEARLY_BETTER = 0.6  # the errors of a trend or a season, over those of the median


class Band(NamedTuple):
    expected: np.ndarray
    lower: np.ndarray
    upper: np.ndarray


@dataclass(frozen=True)
class Budget:
    """The false alarms that a batch may have, shared out among its series."""

    series: int
    sensitivity: float = 1.0
    looseness: float = 1.0  # widens what varies between batches, and leaves what never does
    part: float = 1 - ROWS_PART

    @property
    def deviations(self) -> float:
        """How far a normal variable may stray."""
        chance = BUDGET * self.part * self.sensitivity**4 / max(self.series, 1)
        return NormalDist().inv_cdf(1 - min(chance, 0.1) / 2)

    def deviations_from(self, points: np.ndarray) -> np.ndarray:
        """The same for Student's t, as the spread is only estimated. Wallace's approximation (1959)."""
        freedom = np.clip(points - 1, LEAST_FREEDOM, MOST_FREEDOM)
        squared = freedom * np.expm1(self.deviations**2 * (freedom - 1.5) / (freedom - 1) ** 2)
        return self.looseness * np.sqrt(squared)

    @property
    def reach(self) -> float:
        return self.looseness * (1 + MARGIN / self.sensitivity)


def quantile(values: np.ndarray, share: float = 0.5) -> np.ndarray:
    """Of each column. NumPy's own takes a hundred times as long where there are NaN."""
    ordered = values.T.copy()
    ordered.sort()
    place = (np.count_nonzero(values == values, axis=0) - 1).clip(0) * share
    series, below = np.arange(len(ordered)), place.astype(int)
    low, high = ordered[series, below], ordered[series, np.ceil(place).astype(int)]
    return low + (place - below) * (high - low)


def level_band(
    past: np.ndarray, sizes: np.ndarray, seasons: np.ndarray, noise: np.ndarray, budget: Budget
) -> Band:
    """``sizes`` and ``seasons`` end with today's. ``noise`` is the least deviation to allow for."""
    typical = quantile(np.where(past == past, sizes[:-1], np.nan))
    weights = np.sqrt(sizes / typical).clip(max=1)
    found = _forecast(past, weights[:-1], seasons)
    width = budget.deviations_from(found.points) * np.fmax(found.spread, noise) / weights[-1]
    return Band(
        found.expected,
        found.expected - np.fmax(width, budget.reach * found.below / weights[-1]),
        found.expected + np.fmax(width, budget.reach * found.above / weights[-1]),
    )


def share_band(past: np.ndarray, sizes: np.ndarray, seasons: np.ndarray, budget: Budget) -> Band:
    """A share has the noise of its own rows, and varies between batches because rows come in clusters."""
    rows, size = np.where(past == past, sizes[:-1], np.nan), sizes[-1]
    total, typical = np.nansum(rows, axis=0), quantile(rows)
    pooled = np.nansum(past * rows, axis=0) / total
    is_flipped = pooled > 0.5
    past, pooled = np.where(is_flipped, 1 - past, past), np.where(is_flipped, 1 - pooled, pooled)
    weights = np.sqrt(sizes / typical).clip(max=1)

    # This scale evens out a negative binomial's variance: a root where rows are independent, a logarithm
    # where they come in clusters.
    points = np.count_nonzero(past == past, axis=0)
    variance = np.nansum(rows * (past - pooled) ** 2, axis=0) / (points - 1).clip(1)
    clustering = np.nan_to_num(variance / (pooled * (1 - pooled)) - 1).clip(0)
    knee = np.clip(pooled / clustering.clip(1e-9), 0.5 / typical, 1.0)
    spare = 0.5 / typical

    def scaled(share: np.ndarray) -> np.ndarray:
        return np.arcsinh(np.sqrt(share / (1 - share + spare) / knee))

    def unscaled(level: np.ndarray) -> np.ndarray:
        odds = knee * np.sinh(level.clip(0, 50)) ** 2
        return odds * (1 + spare) / (1 + odds)

    found = _forecast(scaled(past), weights[:-1], seasons)
    expected = unscaled(found.expected)
    rate = np.where(expected * typical < 1, np.fmax(expected, pooled.clip(max=1 / typical)), expected).clip(
        0, 1
    )
    z, deviation = budget.deviations, np.sqrt(rate * (1 - rate) * (1 / size + 1 / total))
    # What never happened in n earlier rows needs the more rows today, the fewer those were.
    few = np.clip(FEW_ROWS[1] * size, FEW_ROWS[0], FEW_ROWS[2])
    unheard_of = np.maximum(SELDOM * z**2 / (2 * np.log1p(total / size)), few) / size
    highest = rate + z * deviation + unheard_of * (1 - 2 * rate).clip(0)
    lowest = rate - z * deviation + np.minimum(z**2 / 6 * (1 - 2 * rate) / size, z * deviation / 3)

    usual = np.sqrt(rate * (1 - rate) / typical)
    sampling = (scaled((rate + usual).clip(max=1)) - scaled((rate - usual).clip(0))) / 2
    between = budget.deviations_from(found.points) * np.sqrt((found.spread**2 - sampling**2).clip(0))
    down = np.hypot(found.expected - scaled(lowest.clip(0, 1)), between)
    up = np.hypot(scaled(highest.clip(0, 1)) - found.expected, between)
    lower = unscaled(found.expected - np.fmax(down, budget.reach * found.below))
    upper = unscaled(found.expected + np.fmax(up, budget.reach * found.above))
    lower, upper = np.where(lowest > 0, lower, 0), np.where(highest < 1, upper.clip(max=1), 1)
    return Band(
        *(np.where(is_flipped, 1 - a, b) for a, b in ((expected, expected), (upper, lower), (lower, upper)))
    )


def within_reach(band: Band, past: np.ndarray, sizes: np.ndarray, budget: Budget) -> Band:
    """A share that has jumped from 0.1% to 2% gets a band without end, though 40% is plainly a fault."""
    least, most = np.fmin(np.fmin.reduce(past), band.expected), np.fmax(np.fmax.reduce(past), band.expected)
    room = np.maximum(FURTHEST[0], FURTHEST[1] * (most - least)) * budget.looseness / budget.sensitivity
    room *= np.sqrt(WINDOW / 2 / np.count_nonzero(past == past, axis=0)).clip(1)
    room *= np.sqrt(quantile(sizes) / sizes[-1]).clip(1)
    room = np.hypot(room, budget.deviations / 2 / np.sqrt(sizes[-1]))  # the most that sampling can add
    return Band(band.expected, np.maximum(band.lower, least - room), np.minimum(band.upper, most + room))


class _Forecast(NamedTuple):
    expected: np.ndarray
    spread: np.ndarray
    below: np.ndarray  # the furthest that an earlier value fell short of its forecast
    above: np.ndarray
    points: np.ndarray


def _forecast(past: np.ndarray, weights: np.ndarray, seasons: np.ndarray) -> _Forecast:
    """The median, unless the last value or the same season has clearly done better."""
    known, series = past == past, np.arange(past.shape[1])
    expected = quantile(past)
    errors = (past - expected) * weights
    spread, points = _spread(errors), known.sum(axis=0)
    bar = CLEARLY_BETTER * spread

    latest = past[np.maximum.accumulate(known * np.arange(len(past))[:, None]), series]
    others = [(latest[-1], np.vstack([past[:1] * np.nan, past[1:] - latest[:-1]]))]
    if seasons.any():
        peers = _sums_of_peers(known, seasons)
        means = np.where(peers >= 2, _sums_of_peers(np.where(known, past, 0), seasons) / peers, np.nan)
        others.append((means[-1], past - means[:-1]))
    for other, misses in others:
        misses *= weights
        theirs = _spread(misses)
        better = (
            (theirs < bar)
            & (other == other)
            & (np.count_nonzero(misses == misses, axis=0) >= 2 * LEAST_FREEDOM)
        )
        expected, spread, errors = (
            np.where(better, other, expected),
            np.where(better, theirs, spread),
            np.where(better, misses, errors),
        )
        bar = np.where(better, theirs, bar)
    # Whatever the forecast, a value like an earlier one is no fault.
    errors = np.vstack([errors, (past - expected) * weights / RETURN])
    return _Forecast(expected, spread, -np.fmin.reduce(errors), np.fmax.reduce(errors), points)


def _sums_of_peers(past: np.ndarray, seasons: np.ndarray) -> np.ndarray:
    """For each batch and today's, the sum over the others of its season.

    A matrix product would wake BLAS's threads, whose spinning costs more than all the rest of judging.
    """
    distinct, season = np.unique(seasons, return_inverse=True)
    sums = np.array([past[seasons[:-1] == each].sum(axis=0) for each in distinct])[season]
    sums[:-1] -= past
    return sums


def _spread(errors: np.ndarray) -> np.ndarray:
    """A standard deviation that ignores the largest fifth of the errors."""
    return quantile(np.abs(errors), 0.8) / 1.2816
