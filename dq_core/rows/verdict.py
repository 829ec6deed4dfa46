"""The verdict on a whole batch, from tallies that add up across chunks and machines."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from dq_core.columns import cells, wording
from dq_core.columns.privacy import Privacy
from dq_core.rows.results import BatchVerdict, Cause, FlaggedRow, Slice
from dq_core.rows.schema import Kind
from dq_core.rows.scorer import ScoredBatch
from dq_core.rows.settings import column_names

if TYPE_CHECKING:
    from dq_core.rows.model import RowModel

# Real days differ: a storm makes many rows odd, but few of them impossible. So the odder the rows,
# the fewer a batch may have: flagged ones, strong ones (past the 99.97th percentile), severe ones.
ALLOWED_SHARES = (0.1, 0.025, 0.005)
STRONG_SURPRISE = 8.0
DEVIATIONS = 2.5  # of sampling noise, on top of each share
WORST_ROWS = 10
MOST_SLICE_VALUES = 1_000


@dataclass(frozen=True)
class Tally:
    rows: int
    flagged: int
    strong: int
    severe: int
    causes: Counter[tuple[str, str]]
    examples: dict[tuple[str, str], tuple[float, str]]
    worst: list[FlaggedRow]
    slices: dict[int, np.ndarray]  # for a category field: all rows and flagged rows, by code

    def __add__(self, other: Tally) -> Tally:
        examples = self.examples | other.examples
        examples |= {cause: max(example, examples[cause]) for cause, example in self.examples.items()}
        return Tally(
            self.rows + other.rows,
            self.flagged + other.flagged,
            self.strong + other.strong,
            self.severe + other.severe,
            self.causes + other.causes,
            examples,
            sorted(self.worst + other.worst, key=lambda row: -row.score)[:WORST_ROWS],
            {field: counts + other.slices[field] for field, counts in self.slices.items()},
        )


@dataclass(frozen=True)
class BatchJudge:
    model: RowModel
    threshold: float
    tolerated_share: float | None
    key_columns: tuple[str, ...]
    privacy: Privacy
    ignore: tuple[str, ...]

    def inputs(self, available: Sequence[str]) -> tuple[str, ...]:
        return column_names([*self.model.inputs(available, self.ignore), *self.key_columns])

    def tally(self, batch: pa.RecordBatch, start: int | None) -> Tally:
        return self.tally_scored(
            ScoredBatch(self.model, batch, self.threshold, self.privacy, self.ignore), start
        )

    def tally_scored(self, scored: ScoredBatch, start: int | None) -> Tally:
        batch, diagnosis = scored.batch, scored.diagnosis
        worst_first = np.argsort(-scored.scores.score[scored.flagged], kind="stable")
        rows, sentences = np.flatnonzero(scored.flagged)[worst_first], diagnosis.sentences[worst_first]
        blamed = [self.model.schema.columns[column] for column in diagnosis.columns[worst_first].tolist()]
        causes = list(zip(blamed, diagnosis.kinds[worst_first], strict=True))
        scores, surprise = scored.scores.score[rows].tolist(), scored.scores.surprise[rows]
        severe_levels = np.take([one.severe_surprise for one in self.model.detectors], scored.segments[rows])

        first_places = {cause: place for place, cause in reversed(list(enumerate(causes)))}
        worst = [
            FlaggedRow(
                self._key(batch, row, start),
                causes[at][0],
                sentences[at],
                scores[at],
                float(scored.severity[row]),
            )
            for at, row in enumerate(rows[:WORST_ROWS].tolist())
        ]
        return Tally(
            rows=len(batch),
            flagged=len(rows),
            strong=int(np.sum(surprise >= np.minimum(severe_levels, STRONG_SURPRISE))),
            severe=int(np.sum(surprise >= severe_levels)),
            causes=Counter(causes),
            examples={cause: (scores[place], sentences[place]) for cause, place in first_places.items()},
            worst=worst,
            slices=self._slice_counts(scored.values, rows),
        )

    def verdict(self, tally: Tally | None) -> BatchVerdict:
        tally = tally or Tally(0, 0, 0, 0, Counter(), {}, [], {})
        allowed, allowed_strong, allowed_severe = self._allowed(tally.rows)
        severe = tally.severe
        if severe <= allowed_severe and tally.strong > allowed_strong:
            severe, allowed_severe = tally.strong, allowed_strong
        causes = sorted(tally.causes.items(), key=lambda item: (-item[1], item[0]))
        columns: Counter[str] = Counter()
        for (column, _), rows in causes:
            columns[column] += rows
        passed = tally.flagged <= allowed and severe <= allowed_severe
        size = max(tally.rows, 1)
        return BatchVerdict(
            passed=passed,
            summary=_summary(tally, allowed, severe, allowed_severe, columns),
            rows=tally.rows,
            flagged=tally.flagged,
            flagged_share=tally.flagged / size,
            allowed_share=allowed / size if self.tolerated_share is None else self.tolerated_share,
            severe=severe,
            allowed_severe_share=allowed_severe / size,
            threshold=self.threshold,
            columns=dict(columns.most_common()),
            causes=tuple(Cause(*cause, rows, tally.examples[cause][1]) for cause, rows in causes),
            worst_rows=tuple(tally.worst),
            slice=self._slice(tally),
        )

    def _allowed(self, rows: int) -> list[int]:
        """How many rows may be flagged, strong and severe."""
        if self.tolerated_share is not None:
            return [math.floor(self.tolerated_share * rows + 1e-9)] * 3
        nominal = 1 - self.threshold / 100
        # The fewer rows training saw, the more often a good row shows something that it never saw.
        unseen = self.model.detectors[0].dirt_share + 2 / self.model.training_rows
        expected = rows * (np.add(ALLOWED_SHARES, [nominal, 0, 0]) + unseen)
        # However small the batch, it does not pass with most of its rows severe.
        most = [rows, rows // 2, rows // 2]
        return np.minimum(np.round(expected + DEVIATIONS * np.sqrt(expected)), most).astype(int).tolist()

    def _key(self, batch: pa.RecordBatch, row: int, start: int | None) -> dict[str, str]:
        if not self.key_columns:
            return {} if start is None else {"row": str(start + row + 1)}
        texts = {
            name: cells.read_text(name, batch[name].slice(row, 1))[0].as_py() for name in self.key_columns
        }
        return {
            name: self.privacy.shown(name, wording.shortened("null" if text is None else text))
            for name, text in texts.items()
        }

    def _slice_counts(self, values: np.ndarray, flagged: np.ndarray) -> dict[int, np.ndarray]:
        counts = {}
        for index in self.model.schema.where(Kind.CATEGORY):
            field = self.model.schema.fields[index]
            if not self.privacy.hides(field.column):
                size = min(field.known_codes, MOST_SLICE_VALUES)
                codes = np.fmin(values[index], size).astype(int)
                counts[index] = np.array(
                    [np.bincount(c, minlength=size + 1)[:size] for c in (codes, codes[flagged])]
                )
        return counts

    def _slice(self, tally: Tally) -> Slice | None:
        found = []
        for index, (everyone, flagged) in tally.slices.items():
            of_all, of_flagged = everyone / tally.rows, flagged / max(tally.flagged, 1)
            chance = np.sqrt(of_all * (1 - of_all) / max(tally.flagged, 1))
            lead = of_flagged - of_all
            stands_out = (flagged >= 5) & (of_flagged >= 0.5) & (lead > np.maximum(0.3, 3.5 * chance))
            field = self.model.schema.fields[index]
            found += [
                Slice(
                    field.column,
                    wording.shortened(field.labels[code]),
                    float(of_flagged[code]),
                    float(of_all[code]),
                )
                for code in np.flatnonzero(stands_out)
            ]
        return max(found, key=lambda one: one.share_of_flagged - one.share_of_all, default=None)


def _summary(tally: Tally, allowed: int, severe: int, allowed_severe: int, columns: Counter[str]) -> str:
    if not tally.rows:
        return "The batch has no rows to score."
    share = wording.percent(tally.flagged / tally.rows)
    seen = f"{tally.flagged:,} of {tally.rows:,} rows ({share}) are anomalous"
    if tally.flagged > allowed:
        verdict = f"{seen}; at most {allowed:,} ({wording.percent(allowed / tally.rows)}) may be."
    elif severe > allowed_severe:
        verdict = f"{seen}, {severe:,} of them severely; at most {allowed_severe:,} may be severe."
    else:
        return f"{seen}, within the {wording.percent(allowed / tally.rows)} allowed."
    blamed = [f"{name} ({rows:,})" for name, rows in columns.most_common(3) if rows >= 0.1 * tally.flagged]
    return f"{verdict} Most to blame: {wording.listed(blamed)}." if blamed else verdict
