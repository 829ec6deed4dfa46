"""Which inputs say something about a target, so that trees try only those."""

from functools import cached_property

import numpy as np

from dq_core.rows.profile import Profile

BINS = 12
ROWS = 8_000
SHORTLIST = 64
MOST_PREDICTORS = 20


class Association:
    """Ranks inputs by a chi-squared test on coarse bins."""

    def __init__(self, profile: Profile, inputs: np.ndarray) -> None:
        self._profile = profile
        sources = [*profile.measures, *profile.coded, *(profile.flag_of(one) for one in profile.nullable)]
        self._bins = {
            source: inputs[source].astype(int) if source in profile.coded else _binned(inputs[source])
            for source in sources
            if np.ptp(inputs[source]) > 0
        }

    def for_numbers(self, target: int, values: np.ndarray, rows: np.ndarray) -> list[int]:
        return self.for_classes(target, _binned(values[:ROWS]), rows)

    def for_classes(self, target: int, classes: np.ndarray, rows: np.ndarray) -> list[int]:
        """Inputs of other columns, best first; none if none stands out from chance."""
        column_of = self._profile.schema.column_of_field[self._profile.field_of_input]
        strength = {
            source: _dependence(bins[rows[:ROWS]], classes[:ROWS])
            for source, bins in self._shortlist(classes[:ROWS], rows[:ROWS]).items()
            if column_of[source] != column_of[target]
        }
        ranked = sorted(strength, key=strength.__getitem__, reverse=True)[:MOST_PREDICTORS]
        return ranked if ranked and strength[ranked[0]] > 4 else []

    def _shortlist(self, classes: np.ndarray, rows: np.ndarray) -> dict[int, np.ndarray]:
        """In a wide table, the inputs whose mean bin differs most between the classes."""
        if len(self._bins) <= SHORTLIST:
            return self._bins
        members = np.zeros((self._standardised.shape[1], BINS), np.float32)
        inside = rows < len(members)
        members[rows[inside], classes[inside] % BINS] = 1
        contrast = ((self._standardised @ members) ** 2 / (members.sum(axis=0) + 1)).sum(axis=1)
        sources = np.array(list(self._bins))[np.argsort(-contrast, kind="stable")[:SHORTLIST]]
        return {source: self._bins[source] for source in sources.tolist()}

    @cached_property
    def _standardised(self) -> np.ndarray:
        bins = np.array([bins[:ROWS] for bins in self._bins.values()], np.float32)
        return (bins - bins.mean(axis=1, keepdims=True)) / (bins.std(axis=1, keepdims=True) + 1e-6)


def most_important(importance: np.ndarray) -> tuple[int, ...]:
    """The one or two fields worth naming in a reason."""
    order = np.argsort(-importance, kind="stable")[:2]
    return tuple(int(one) for one in order if importance[one] > max(0.02, 0.25 * importance.max()))


def cross_count(first: np.ndarray, height: int, second: np.ndarray, width: int) -> np.ndarray:
    return np.bincount(first * width + second, minlength=height * width).reshape(height, width)


def _binned(values: np.ndarray) -> np.ndarray:
    edges = np.unique(np.quantile(values[:ROWS], np.linspace(0, 1, BINS + 1)[1:-1]))
    if len(edges) > 3:
        return np.searchsorted(edges, values)
    # A value that most rows hold, such as zero, gets a bin of its own.
    return np.searchsorted(edges, values, "left") + np.searchsorted(edges, values, "right")


def _dependence(first: np.ndarray, second: np.ndarray) -> float:
    """Chi-squared, in standard deviations above what independence gives."""
    table = cross_count(first, first.max() + 1, second, second.max() + 1)
    table = table[table.any(axis=1)][:, table.any(axis=0)]
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / len(first)
    freedom = max((table.shape[0] - 1) * (table.shape[1] - 1), 1)
    return float((np.sum((table - expected) ** 2 / expected) - freedom) / np.sqrt(2 * freedom))
