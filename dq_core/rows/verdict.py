"""The verdict on a whole batch, from its tally."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from dq_core.columns import wording
from dq_core.rows.faults import Fault
from dq_core.rows.fields.category import Category
from dq_core.rows.fields.schema import Schema
from dq_core.rows.results import BatchVerdict, Cause, Slice
from dq_core.rows.tally import CauseKey, Tally, worst_of
from dq_core.rows.variation import LEVELS, Allowance

# Real days differ: a storm makes many rows odd, but few of them impossible. So the odder the rows,
# the fewer a batch may have: flagged ones, extreme ones, severe ones.
ALLOWED_SHARES = (0.1, 0.025, 0.005)
FLAGGED, EXTREME, SEVERE = range(LEVELS)
DEVIATIONS = 2.5  # of sampling noise, on top of each share
LEAST_BESIDE_LARGEST = 0.1  # of the largest cause's rows, for a small one to be listed
LEAST_SEVERE = 2  # rows beyond chance, for a cause to be listed whatever its size
BLAMED_COLUMNS = 3
LEAST_SLICE_ROWS, LEAST_SLICE_SHARE, LEAST_SLICE_LEAD, SLICE_DEVIATIONS = 5, 0.5, 0.3, 3.5


@dataclass(frozen=True)
class BatchRule:
    """``unseen_share``: of good rows that show something which training never saw, or took for faulty."""

    schema: Schema
    threshold: float
    tolerated_share: float | None
    unseen_share: float
    allowances: tuple[Allowance, ...]

    def verdict(self, tally: Tally, sampled_from: int | None = None) -> BatchVerdict:
        counts = sum((cause.counts for cause in tally.causes.values()), np.zeros(LEVELS, int))
        excess, usual = self._beyond_clusters(tally), self._allowed(tally.rows)
        allowed = usual + counts - sum(excess.values(), np.zeros(LEVELS, int))
        passed, size = bool(np.all(counts <= allowed)), max(tally.rows, 1)
        listed = list(tally.causes) if passed else self._standing_out(excess, usual, tally.rows)
        listed.sort(key=lambda key: (-tally.causes[key].counts[FLAGGED], key))
        causes = tuple(_cause(key, tally) for key in listed)
        columns: Counter[str] = Counter()
        for cause in causes:
            columns[cause.column] += cause.rows
        return BatchVerdict(
            passed=passed,
            summary=_summary(tally.rows, counts.tolist(), allowed.tolist(), columns, sampled_from),
            rows=tally.rows,
            flagged=int(counts[FLAGGED]),
            flagged_share=int(counts[FLAGGED]) / size,
            allowed_share=int(allowed[FLAGGED]) / size
            if self.tolerated_share is None
            else self.tolerated_share,
            severe=int(counts[SEVERE]),
            allowed_severe_share=int(allowed[SEVERE]) / size,
            threshold=self.threshold,
            columns=dict(columns.most_common()),
            causes=causes,
            worst_rows=tuple(worst_of(row for key in listed for row in tally.causes[key].worst)),
            slice=self._slice(tally, int(counts[FLAGGED])),
            all_causes=tuple(_cause(key, tally) for key in sorted(tally.causes)),
            sampled_from=sampled_from,
        )

    def _allowed(self, rows: int) -> np.ndarray:
        """How many rows may be flagged, extreme and severe, whatever their column."""
        if self.tolerated_share is not None:
            return np.full(LEVELS, math.floor(self.tolerated_share * rows + 1e-9))
        expected = rows * (np.add(ALLOWED_SHARES, [1 - self.threshold / 100, 0, 0]) + self.unseen_share)
        # However small the batch, it does not pass with most of its rows extreme.
        return np.minimum(np.round(_with_noise(expected)), [rows, rows // 2, rows // 2]).astype(int)

    def _beyond_clusters(self, tally: Tally) -> dict[CauseKey, np.ndarray]:
        """Each cause's counts, less what the clusters that are usual in its column explain."""
        usual = self.allowances if self.tolerated_share is None else ()
        left = {(one.column, one.nulls): np.multiply(one.shares, tally.rows).astype(int) for one in usual}
        excess = {}
        for (column, kind), cause in sorted(tally.causes.items()):
            allowance = left.get((column, kind == Fault.NULL), np.zeros(LEVELS, int))
            excused = np.minimum(allowance, cause.counts)
            excess[column, kind] = cause.counts - excused
            allowance -= excused
        return excess

    def _standing_out(
        self, excess: Mapping[CauseKey, np.ndarray], allowed: np.ndarray, rows: int
    ) -> list[CauseKey]:
        """The causes of a failure, without the rows that any batch has flagged."""
        by_chance = _with_noise(rows * (1 - self.threshold / 100 + self.unseen_share))
        largest = max(counts[FLAGGED] for counts in excess.values())
        return [
            key
            for key, counts in excess.items()
            if np.any(counts > allowed)
            or counts[SEVERE] > LEAST_SEVERE + _with_noise(rows * self.unseen_share)
            or (
                counts[FLAGGED] >= LEAST_BESIDE_LARGEST * largest
                and (counts[EXTREME] or counts[FLAGGED] > by_chance)
            )
        ] or list(excess)

    def _slice(self, tally: Tally, flagged: int) -> Slice | None:
        found = []
        for index, (everyone, odd) in tally.slices.items():
            of_all, of_flagged = everyone / tally.rows, odd / max(flagged, 1)
            chance = np.sqrt(of_all * (1 - of_all) / max(flagged, 1))
            leads = of_flagged - of_all > np.maximum(LEAST_SLICE_LEAD, SLICE_DEVIATIONS * chance)
            field = self.schema.fields[index]
            assert isinstance(field, Category)
            found += [
                Slice(
                    field.column,
                    wording.shortened(field.labels[code]),
                    float(of_flagged[code]),
                    float(of_all[code]),
                )
                for code in np.flatnonzero(
                    leads & (odd >= LEAST_SLICE_ROWS) & (of_flagged >= LEAST_SLICE_SHARE)
                )
            ]
        return max(found, key=lambda one: one.share_of_flagged - one.share_of_all, default=None)


def _with_noise(expected: np.ndarray | float) -> np.ndarray:
    return expected + DEVIATIONS * np.sqrt(expected)


def _cause(key: CauseKey, tally: Tally) -> Cause:
    counts, worst = tally.causes[key].counts.tolist(), tally.causes[key].worst
    return Cause(*key, counts[FLAGGED], worst[0].reason, counts[SEVERE], tuple(worst))


def _summary(
    rows: int, counts: list[int], allowed: list[int], columns: Counter[str], sampled_from: int | None
) -> str:
    if not rows:
        return "The batch has no rows to score."
    seen = f"{counts[FLAGGED]:,} of {rows:,} rows ({wording.percent(counts[FLAGGED] / rows)}) are anomalous"
    if sampled_from:
        seen = f"In a random sample from {sampled_from:,} rows, {seen}"
    level = next((one for one in (FLAGGED, SEVERE, EXTREME) if counts[one] > allowed[one]), None)
    if level is None:
        return f"{seen}, within the {wording.percent(allowed[FLAGGED] / rows)} allowed."
    if level == FLAGGED:
        verdict = f"{seen}; up to {wording.percent(allowed[level] / rows)} would pass."
    else:
        how = "far beyond anything in training" if level == SEVERE else "very unusual"
        verdict = f"{seen}, {counts[level]:,} of them {how}; up to {allowed[level]:,} such rows would pass."
    most = columns.most_common(BLAMED_COLUMNS)
    blamed = [
        f"{name} ({count:,})" for name, count in most if count >= LEAST_BESIDE_LARGEST * counts[FLAGGED]
    ]
    return f"{verdict} Most to blame: {wording.listed(blamed)}." if blamed else verdict
