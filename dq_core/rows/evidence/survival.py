"""How rare a value is among those seen, including values beyond any that was seen."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from dq_core.rows.state import State, state_of

FAR = 1e4  # where the extrapolation ends
FEWEST_BEYOND = 5  # values of the sample lie past the last knot
LARGEST_LOG_ODDS = 30.0
USUAL_KNOTS = 7  # few of a number's errors lie past so many, so their kernel always reads them


@dataclass(frozen=True)
class Survival:
    """A sample's survival function as surprise: -log of the share that is at least as large.

    It is linear between knots, and has an exponential tail beyond the sample.
    """

    values: np.ndarray
    surprises: np.ndarray

    @classmethod
    def fit(cls, sample: np.ndarray, *, knots: int, tail_rates: tuple[float, float]) -> Self:
        """The tail's rate is that of the largest values, kept within ``tail_rates``."""
        ordered = np.sort(sample.astype(float))
        size = len(ordered)
        ranks = np.rint(size * (min(FEWEST_BEYOND, size) / size) ** (np.arange(knots) / (knots - 1))).astype(
            int
        )
        values = np.unique(ordered[size - ranks])
        surprises = np.log(size / (size - np.searchsorted(ordered, values)))
        top = ordered[-3 * FEWEST_BEYOND :]
        rate = min(max(1 / max(np.mean(top - top[0]), 1e-12), tail_rates[0]), tail_rates[1])
        return cls(np.append(values, values[-1] + FAR), np.append(surprises, surprises[-1] + rate * FAR))

    def surprise(self, values: np.ndarray) -> np.ndarray:
        from dq_core.rows.evidence.interpolation import interpolate

        return interpolate(values, self.values, self.surprises)

    def value_at(self, share: float) -> float:
        """The value that this share of the sample reaches."""
        return float(np.interp(-np.log(share), self.surprises, self.values))

    def state(self) -> State:
        return state_of(self, "values surprises")


def soften(log_odds: np.ndarray) -> np.ndarray:
    """Keep huge odds in order without letting them overflow."""
    if log_odds.max(initial=0) <= LARGEST_LOG_ODDS:
        return log_odds
    return np.minimum(log_odds, LARGEST_LOG_ODDS) + np.log1p(np.maximum(log_odds - LARGEST_LOG_ODDS, 0))
