"""Which inputs say something about a target, so that trees try only those."""

import numpy as np

from dq_core.rows.profile import Profile

BINS = 12
ROWS = 8_000
MOST_PREDICTORS = 20


class Association:
    """Ranks inputs by a chi-squared test on coarse bins."""

    def __init__(self, profile: Profile, inputs: np.ndarray) -> None:
        self._profile = profile
        sources = [*profile.numeric, *profile.coded, *(profile.flag_of(one) for one in profile.nullable)]
        self._bins = {
            source: inputs[source].astype(int) if source in profile.coded else _binned(inputs[source])
            for source in sources
            if np.ptp(inputs[source]) > 0
        }

    def predictors(self, target: int, values: np.ndarray, rows: np.ndarray) -> list[int]:
        return self.class_predictors(target, _binned(values), rows)

    def class_predictors(self, target: int, classes: np.ndarray, rows: np.ndarray) -> list[int]:
        """Inputs of other columns, best first; none if none stands out from chance."""
        column_of = self._profile.schema.column_of_field[self._profile.field_of_input]
        strength = {
            source: _dependence(bins[rows[:ROWS]], classes[:ROWS])
            for source, bins in self._bins.items()
            if column_of[source] != column_of[target]
        }
        ranked = sorted(strength, key=strength.__getitem__, reverse=True)[:MOST_PREDICTORS]
        return ranked if ranked and strength[ranked[0]] > 4 else []


def _binned(values: np.ndarray) -> np.ndarray:
    edges = np.unique(np.quantile(values[:ROWS], np.linspace(0, 1, BINS + 1)))
    # Two searches give a value that fills a bin, such as zero, a bin of its own.
    return (
        np.searchsorted(edges[:-1], values, "left")
        if len(edges) > 3
        else np.searchsorted(edges, values, "left") + np.searchsorted(edges, values, "right")
    )


def _dependence(first: np.ndarray, second: np.ndarray) -> float:
    """The G statistic, in standard deviations above what independence gives."""
    width = second.max() + 1
    table = np.bincount(first * width + second, minlength=(first.max() + 1) * width).reshape(-1, width)
    table = table[table.any(axis=1)][:, table.any(axis=0)]
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / len(first)
    freedom = max((table.shape[0] - 1) * (table.shape[1] - 1), 1)
    return float((np.sum((table - expected) ** 2 / expected) - freedom) / np.sqrt(2 * freedom))
