"""The share of rows that the model flags, by column and cause, against the same shares in earlier batches.

Rows come in clusters, so only a table's own history can say how far those shares stray.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from dq_core.columns.wording import listed, percent
from dq_core.metrics.shapes.bands import ROWS_PART, WARM_UP, WINDOW, Budget, share_band
from dq_core.rows.results import BatchVerdict
from dq_core.rows.tally import worst_of
from dq_core.storage.batches import BatchRecord

Key = tuple[str, str]  # a column, and a kind of fault

FLAGGED, SEVERE = range(2)
MOST_SEVERE = 0.5  # no history excuses more than this share
# What the model's own rule lets pass fails only so many times further out than the band, and than these
# shares of flagged and of severe rows. A storm makes many rows odd, but few of them impossible.
CLEARLY, LEAST_RISE = 2, np.array([0.1, 0.005])
_BLAMED = 3


@dataclass(frozen=True)
class Flagged:
    """A batch's note. Each cause is a column, a kind of fault, its flagged rows and its severe ones."""

    rows: int
    causes: Sequence[tuple[str, str, int, int]]

    @classmethod
    def of(cls, verdict: BatchVerdict) -> Self:
        return cls(verdict.rows, [(one.column, one.kind, one.rows, one.severe) for one in verdict.all_causes])

    def shares(self, keys: Sequence[Key]) -> np.ndarray:
        """Flagged and severe: a row for each key, and a last one for all causes together."""
        counts = {(column, kind): counts for column, kind, *counts in self.causes}
        total = [sum(each[level] for each in counts.values()) for level in (FLAGGED, SEVERE)]
        return np.array([*(counts.get(key, (0, 0)) for key in keys), total]) / self.rows


class Shares(NamedTuple):
    """As :meth:`Flagged.shares` gives them: today's, the usual ones, and the most that are ordinary."""

    found: np.ndarray
    usual: np.ndarray
    most: np.ndarray


def history(earlier: Sequence[BatchRecord], name: str) -> list[Flagged]:
    """The notes of good batches. One that was accepted for a change in most rows says nothing of the next."""
    good = [each for each in earlier if each.good and name in each.notes][-WINDOW:]
    return [
        note
        for each in good
        if (note := Flagged(**json.loads(each.notes[name]))).rows
        if not (each.accepted and note.shares([])[-1, SEVERE] > MOST_SEVERE)
    ]


def against_history(verdict: BatchVerdict, earlier: Sequence[Flagged], sensitivity: float) -> BatchVerdict:
    """The model's own verdict stands until there is a history."""
    if len(earlier) < WARM_UP or not verdict.rows:
        return verdict
    found, usual, most = shares = _compare(Flagged.of(verdict), earlier, sensitivity)
    if not verdict.passed:
        most[:, SEVERE] = most[:, SEVERE].clip(max=MOST_SEVERE)
    is_unusual = found > most
    if verdict.passed:
        is_unusual &= found > usual + CLEARLY * np.maximum(most - usual, LEAST_RISE / sensitivity)
    seen = f"{verdict.flagged:,} of {verdict.rows:,} rows ({percent(verdict.flagged_share)}) are anomalous"
    if verdict.sampled_from:
        seen = f"In a random sample from {verdict.sampled_from:,} rows, {seen}"
    allowed = max(float(most[-1, FLAGGED]), verdict.allowed_share if verdict.passed else 0)
    if not is_unusual.any():
        summary = f"{seen}, in line with earlier batches (usually {percent(usual[-1, FLAGGED])})."
        return replace(verdict, passed=True, summary=summary, allowed_share=allowed)
    failed = _blamed(verdict, shares)
    level = SEVERE if is_unusual[:, SEVERE].any() and not is_unusual[-1, FLAGGED] else FLAGGED
    if level == SEVERE:
        seen += f", {verdict.severe:,} of them far beyond anything in training"
    before = percent(usual[-1, level]) if usual[-1, level] * verdict.rows >= 0.5 else "none"
    blamed = listed([f"{name} ({rows:,})" for name, rows in failed.columns.items()][:_BLAMED])
    summary = f"{seen}; usually {before}. Most to blame: {blamed}."
    return replace(failed, summary=summary, allowed_share=float(most[-1, FLAGGED]))


def _compare(today: Flagged, earlier: Sequence[Flagged], sensitivity: float) -> Shares:
    keys, batches = [(column, kind) for column, kind, *_ in today.causes], [*earlier, today]
    shares = np.array([each.shares(keys).ravel() for each in batches])
    sizes = np.outer([each.rows for each in batches], np.ones(shares.shape[1]))
    causes = {(column, kind) for each in batches for column, kind, *_ in each.causes}
    budget = Budget(2 * (len(causes) + 1), sensitivity, part=ROWS_PART)
    with np.errstate(all="ignore"):
        band = share_band(shares[:-1], sizes, np.zeros(len(batches)), budget)
    return Shares(*(each.reshape(-1, 2) for each in (shares[-1], band.expected, band.upper)))


def _blamed(verdict: BatchVerdict, shares: Shares) -> BatchVerdict:
    """A failure that lists only the causes beyond their own history.

    A fault that is spread thinly has none, and gets those that rose most.
    """
    found, usual, most = (each[:-1] for each in shares)
    level = SEVERE if shares.found[-1, SEVERE] > shares.most[-1, SEVERE] else FLAGGED
    rise = (found - usual)[:, level]
    is_listed = np.count_nonzero(found > most, axis=1) > 0
    if not is_listed.any():
        is_listed = rise >= min(rise.max() / 2, rise.max())
    order = np.argsort(-(found - usual).sum(axis=1), kind="stable")
    causes = tuple(verdict.all_causes[each] for each in order[is_listed[order]])
    columns = {one.column: sum(each.rows for each in causes if each.column == one.column) for one in causes}
    worst = tuple(worst_of(row for cause in causes for row in cause.examples))
    return replace(verdict, passed=False, causes=causes, columns=columns, worst_rows=worst)
