"""What a raw score means, learned from the held-out rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from dq_core.rows.evidence.survival import Survival
from dq_core.rows.state import State, state_of

KNOTS = 300
TAIL_RATES, FOREST_TAIL_RATES = (0.7, 2.0), (10, 500)
FAULTY_LOG_ODDS = 8.5  # a held-out row past this is plainly faulty, and does not count as good
MOST_CONTAMINATION = 0.05
SEVERE_SURPRISE = 12.0
SEVERE_ODDS_PER_ROW = (
    10.0  # a small table gives smaller odds against what it never saw, which is still severe
)
HALFWAY_SURPRISE = 5.0


@dataclass(frozen=True)
class Calibration:
    """Turns raw scores into surprise: -log of the share of good rows that score as high.

    Attributes:
        contamination: The share of held-out rows that were plainly faulty.
        severe_surprise: That of a row which is far beyond any in training.
        halfway_surprise: The surprise that scores 0.5. None if the raw score is shown as it is.
    """

    survival: Survival
    contamination: float
    severe_surprise: float
    halfway_surprise: float | None

    @classmethod
    def of_log_odds(cls, raw: np.ndarray, training_rows: int) -> Self:
        good = raw[raw <= max(FAULTY_LOG_ODDS, np.quantile(raw, 1 - MOST_CONTAMINATION))]
        survival = Survival.fit(good, knots=KNOTS, tail_rates=TAIL_RATES)
        severe = float(survival.surprise(np.log([SEVERE_ODDS_PER_ROW * training_rows]))[0])
        return cls(survival, 1 - len(good) / len(raw), min(SEVERE_SURPRISE, severe), HALFWAY_SURPRISE)

    @classmethod
    def of_forest(cls, raw: np.ndarray) -> Self:
        return cls(Survival.fit(raw, knots=KNOTS, tail_rates=FOREST_TAIL_RATES), 0.0, SEVERE_SURPRISE, None)

    def scores(self, raw: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's score from 0 to 1, and its surprise."""
        surprise = self.survival.surprise(raw)
        return raw if self.halfway_surprise is None else surprise / (
            surprise + self.halfway_surprise
        ), surprise

    def state(self) -> State:
        return state_of(self, "survival contamination severe_surprise halfway_surprise")

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(**state | {"survival": Survival(**state["survival"])})


def severity_of(surprise: np.ndarray) -> np.ndarray:
    """The percentile among good rows."""
    return -100 * np.expm1(-surprise)
