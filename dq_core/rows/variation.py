"""How much the flagged rows vary between ordinary batches.

Rows come in clusters: one invoice from a new country is a hundred odd rows. Held-out rows cannot show
that, because the rest of their cluster is in training. So each stretch of batches is scored against
the ranges and categories of the others, and a column in which clusters keep turning up may have them again.
"""

from dataclasses import dataclass, replace
from math import ceil

import numpy as np

from dq_core.rows.evidence.marginal import Marginal
from dq_core.rows.evidence.protocol import TrainingRows
from dq_core.rows.scoring.combination import raw_scores
from dq_core.rows.scoring.detector import Detector
from dq_core.rows.settings import DEFAULT_THRESHOLD
from dq_core.rows.state import State, state_of

EXTREME_SURPRISE = 8.0  # the 99.97th percentile
LEVELS = 3  # flagged, extreme, severe
STRETCHES = 4
MOST_ROWS = 20_000
LEAST_CLUSTER = 4  # rows
DEVIATIONS = 4.0  # of sampling noise, for a batch's count to be a cluster
RARE_BATCHES = 0.02  # so many, and at least one, may have been faulty: they teach nothing
HEADROOM = 2.0
MOST_SHARE = 0.3


@dataclass(frozen=True)
class Allowance:
    """The shares of a batch that may be flagged, extreme and severe for one column's nulls or values."""

    column: str
    nulls: bool
    shares: tuple[float, ...]

    def state(self) -> State:
        return state_of(self, "column nulls shares")


def levels_of(surprise: np.ndarray, severe_surprise: np.ndarray | float) -> np.ndarray:
    """For flagged rows: 0, or 1 if extreme, or 2 if severe."""
    return (surprise >= np.minimum(severe_surprise, EXTREME_SURPRISE)).astype(int) + (
        surprise >= severe_surprise
    )


def fit_allowances(detector: Detector, training: TrainingRows, periods: np.ndarray) -> tuple[Allowance, ...]:
    """``periods`` numbers each training row's batch in order; NaN where it is unknown."""
    rows = np.flatnonzero(~np.isnan(periods))[:MOST_ROWS]
    values, periods = training.everything.values.take(rows, axis=1), periods[rows].astype(int)
    surprise, fields = _out_of_stretch(detector, training, values, periods)
    flagged = np.flatnonzero(surprise >= -np.log1p(-DEFAULT_THRESHOLD / 100))
    levels = levels_of(surprise[flagged], detector.calibration.severe_surprise)
    schema, sizes = detector.profile.schema, np.bincount(periods)
    keys = 2 * schema.column_of_field[fields[flagged]] + np.isnan(values[fields[flagged], flagged])
    found = []
    for key in np.flatnonzero(np.bincount(keys) >= 2 * LEAST_CLUSTER).tolist():
        counts = (
            np.bincount(periods[flagged], (keys == key) & (levels >= level), len(sizes))
            for level in range(LEVELS)
        )
        if any(shares := tuple(_cluster_share(one, sizes) for one in counts)):
            found.append(Allowance(schema.columns[key // 2], bool(key % 2), shares))
    return tuple(found)


def _out_of_stretch(
    detector: Detector, training: TrainingRows, values: np.ndarray, periods: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's surprise had its stretch not been learned from, and the field with the highest odds."""
    findings = detector.examine(values)
    own = np.zeros(values.shape)
    stretches = periods * STRETCHES // (periods.max() + 1)
    for stretch in range(STRETCHES):
        if 0 < (inside := stretches == stretch).mean() < 1:
            own[:, inside] = Marginal.unseen(
                training, values.compress(~inside, axis=1), values.compress(inside, axis=1)
            ).cell_odds
    assessments = {
        **findings.assessments,
        Marginal.name: replace(findings.assessments[Marginal.name], cell_odds=own),
    }
    assert findings.row_odds is not None
    odds = sum((one.cell_odds for one in assessments.values() if one.cell_odds is not None), np.zeros(1))
    return detector.calibration.scores(raw_scores(assessments, findings.row_odds))[1], odds.argmax(axis=0)


def _cluster_share(counts: np.ndarray, sizes: np.ndarray) -> float:
    expected = sizes * np.quantile(counts / np.maximum(sizes, 1), 0.75)
    is_cluster = counts >= np.maximum(LEAST_CLUSTER, expected + DEVIATIONS * np.sqrt(expected))
    shares = np.sort(np.where(is_cluster, counts / np.maximum(sizes, 1), 0))
    return float(min(HEADROOM * shares[-1 - ceil(RARE_BATCHES * len(sizes))], MOST_SHARE))
