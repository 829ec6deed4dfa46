"""The share of rows that the model flags, by column and cause, against the same shares in earlier batches.

Rows come in clusters, so only a table's own history can say how far those shares stray.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from dq_core.metrics.shapes.bands import ROWS_PART, Budget, share_band

if TYPE_CHECKING:
    from dq_core.rows.results import BatchVerdict

Key = tuple[str, str]  # a column, and a kind of fault

ALL: Key = "", ""
# The least rise that counts, as a share of the batch, in flagged rows and in severe ones. A storm makes
# many rows odd, but few of them impossible.
LEAST_RISE = np.array([0.1, 0.005])


@dataclass(frozen=True)
class Flagged:
    """One batch's flagged and severe rows, by cause."""

    rows: int
    counts: Mapping[Key, Sequence[int]]

    @classmethod
    def of(cls, verdict: "BatchVerdict") -> Self:
        return cls(verdict.rows, {(one.column, one.kind): (one.rows, one.severe) for one in verdict.all_causes})

    @classmethod
    def read(cls, note: str) -> Self:
        stored = json.loads(note)
        return cls(stored["rows"], {(column, kind): counts for column, kind, *counts in stored["causes"]})

    def note(self) -> str:
        causes = [[*key, *counts] for key, counts in self.counts.items()]
        return json.dumps({"rows": self.rows, "causes": causes}, separators=(",", ":"))

    def shares(self, keys: Sequence[Key]) -> np.ndarray:
        """A row for each key, and a last one for all causes together."""
        total = [sum(counts[level] for counts in self.counts.values()) for level in range(2)]
        return np.array([*(self.counts.get(key, (0, 0)) for key in keys), total]) / self.rows


@dataclass(frozen=True)
class Share:
    """Of the flagged rows, then of the severe ones: today's share, the usual one, and the most that passes."""

    found: np.ndarray
    usual: np.ndarray
    most: np.ndarray

    @property
    def excess(self) -> np.ndarray:
        """Over 1 is a failure."""
        return (self.found - self.usual) / np.maximum(self.most - self.usual, 1e-9)


def compare(today: Flagged, earlier: Sequence[Flagged], sensitivity: float) -> dict[Key, Share]:
    """Each of today's causes, and ``ALL``."""
    keys, batches = list(today.counts), [*earlier, today]
    shares = np.array([each.shares(keys).ravel() for each in batches])
    sizes = np.outer([each.rows for each in batches], np.ones(shares.shape[1]))
    series = 2 * len({ALL, *(key for each in batches for key in each.counts)})
    with np.errstate(all="ignore"):
        band = share_band(shares[:-1], sizes, np.zeros(len(batches)), Budget(series, sensitivity, part=ROWS_PART))
    found, usual, upper = (each.reshape(-1, 2) for each in (shares[-1], band.expected, band.upper))
    most = np.maximum(upper, usual + LEAST_RISE / sensitivity).clip(max=1)
    return dict(zip([*keys, ALL], map(Share, found, usual, most), strict=True))
