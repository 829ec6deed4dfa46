"""How much of a period has usually arrived by the time that it is checked.

A period's age is the part of it that has passed, from 0 to 1. The newest that is over has the age 1, and
those before it 2 and 3, so that irregular run times give few different ages.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

Sightings = dict[str, dict[str, int]]  # by period and age, the rows when it was first seen at that age

WHOLE = 0.95
OLDEST_AGE = 3

_KEPT_PERIODS = 12
# A load that lacked half, and was then repaired, is a fault. It takes several to make that a habit.
_LEAST_PLAUSIBLE, _HABIT = 0.5, 3
_UNTRIED = 0.55  # of the expected rows, that a period must have while nothing is known of late ones
_TRIED = 0.7  # the same, of the share that has usually arrived
_FEWEST_ROWS = 30  # of a part of a period, for their number to say anything
_PARTS = 48


def profile(periods: Sequence[Any]) -> list[float]:
    """The least share of a period's rows that is dated before each of its parts, from their ages.

    All ones if each period's rows bear nearly one time, as those of one load do.

    >>> import numpy as np
    >>> profile([np.linspace(0.5, 1, 100)] * 7)[::12]
    [0.0, 0.0, 0.0, 0.5]
    """
    import numpy as np

    periods = [np.sort(ages) for ages in periods if len(ages) >= _FEWEST_ROWS]
    if len(periods) <= _HABIT or not any(ages.any() for ages in periods):  # a date has no age
        return []
    if np.median([ages[-1] - ages[0] for ages in periods]) < 1 / _PARTS:
        return [1.0] * _PARTS
    shares = [ages.searchsorted(np.arange(_PARTS) / _PARTS) / len(ages) for ages in periods]
    return np.min(shares, axis=0).round(3).tolist()


class Lateness:
    def __init__(
        self, sightings: Sightings, profile: Sequence[float], counts: Mapping[str, int], front: str
    ) -> None:
        self._sightings, self._profile = sightings, profile
        self._shares = [
            (label, float(age), min(rows / counts[label], 1))
            for label, seen in sightings.items()
            if label < front and label in counts
            for age, rows in seen.items()
        ]

    @property
    def is_known(self) -> bool:
        return bool(self._shares)

    @property
    def ends_within_periods(self) -> bool:
        """Whether loads usually stop in the middle of a period, and so leave the newest unfinished."""
        first = {label: (age, share) for label, age, share in sorted(self._shares, reverse=True) if age <= 1}
        return 2 * sum(age < 1 and share < WHOLE for age, share in first.values()) >= max(len(first), 1)

    def arrived(self, age: float) -> float | None:
        """The share of its rows that a period of that age has, at the least; None if that is not known."""
        # The last sighting of each period at which it was no older.
        found = {label: (seen, share) for label, seen, share in sorted(self._shares) if seen <= _rounded(age)}
        usable = [share for seen, share in found.values() if age < 1 or seen >= 1 or share >= WHOLE]
        if age >= 1 and sum(share < _LEAST_PLAUSIBLE for share in usable) < _HABIT:
            usable = [share for share in usable if share >= _LEAST_PLAUSIBLE]
        # The very lowest may have been a fault, which must not hide the next.
        return sorted(usable)[age >= 1 and len(usable) > _HABIT] if usable else None

    def is_whole(self, age: float) -> bool:
        """Whether a period has all its rows by then. One that comes in one load has, from the start."""
        share = self.arrived(age)
        return self._profile[:1] == [1] if share is None else share >= WHOLE

    def least_rows(self, age: float, lower: float, expected: float) -> float:
        """From the band for a whole period. The less has arrived, the more that varies."""
        seen, tried = self.arrived(age), min(lower, _TRIED * expected)
        least = 0 if seen is None else seen**2 * lower
        if age < 1 and self._profile:
            dated = self._profile[int(age * _PARTS)]
            usual = dated * _UNTRIED * expected if seen is None else min(dated, seen) * tried
            return max(least, usual if dated * expected >= _FEWEST_ROWS else 0)
        if seen is None:
            return lower if age > 1 else _UNTRIED * max(2 * age - 1, 0) * expected
        is_habit = age >= 1 and len({label for label, *_ in self._shares}) > _HABIT
        return max(least, seen * tried) if is_habit else least

    def with_sightings(self, ages: Mapping[str, float], counts: Mapping[str, int]) -> Sightings:
        seen = dict(self._sightings)
        for label, age in ages.items():
            seen[label] = {str(_rounded(age)): counts[label]} | seen.get(label, {})
        return dict(sorted(seen.items())[-_KEPT_PERIODS:])


def _rounded(age: float) -> float:
    return round(math.floor(age * 24) / 24, 2)
