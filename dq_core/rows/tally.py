"""What a verdict needs to know of some rows. Tallies add up across chunks and machines."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from dq_core.columns import cells, wording
from dq_core.columns.privacy import Privacy
from dq_core.rows.fields.category import Category
from dq_core.rows.results import FlaggedRow
from dq_core.rows.scoring.batch import Diagnosis, ScoredBatch
from dq_core.rows.variation import LEVELS, levels_of

SHOWN_ROWS = 10
MOST_SLICE_VALUES = 1_000

CauseKey = tuple[str, str]  # the column, and the kind of fault


@dataclass(frozen=True)
class CauseTally:
    counts: np.ndarray  # of rows that are flagged, of those extreme, of those severe
    worst: list[FlaggedRow]

    def __add__(self, other: "CauseTally") -> "CauseTally":
        return CauseTally(self.counts + other.counts, worst_of(self.worst + other.worst))


@dataclass(frozen=True)
class Tally:
    rows: int = 0
    causes: dict[CauseKey, CauseTally] = field(default_factory=dict)
    slices: dict[int, np.ndarray] = field(
        default_factory=dict
    )  # by category: all rows and flagged ones, by code

    def __add__(self, other: "Tally") -> "Tally":
        causes = self.causes | other.causes
        causes |= {key: one + other.causes[key] for key, one in self.causes.items() if key in other.causes}
        slices = {index: counts + self.slices.get(index, 0) for index, counts in other.slices.items()}
        return Tally(self.rows + other.rows, causes, slices or self.slices)


def worst_of(rows: Iterable[FlaggedRow]) -> list[FlaggedRow]:
    return sorted(rows, key=lambda row: -row.score)[:SHOWN_ROWS]


def tally_of(
    scored: ScoredBatch,
    diagnosis: Diagnosis,
    start: int | None,
    keys: tuple[str, ...],
    privacy: Privacy,
    skipped: tuple[str, ...],
) -> Tally:
    """``start`` is the position of the batch's first row, if known. ``skipped`` columns give no slice."""
    causes: dict[CauseKey, CauseTally] = {}
    for rows, reasons in diagnosis.groups:
        levels, column = levels_of(scored.surprise[rows], scored.severe_surprise[rows]), reasons.field.column
        for fault, places in reasons.by_fault().items():
            shown = places[np.argsort(-scored.score[rows[places]], kind="stable")[:SHOWN_ROWS]]
            parts = zip(
                _keys(scored.batch, rows[shown], start, keys, privacy),
                reasons.sentences(shown, privacy),
                scored.score[rows[shown]].tolist(),
                scored.severity[rows[shown]].tolist(),
                [None if start is None else start + row for row in rows[shown].tolist()],
                strict=True,
            )
            counts = np.bincount(levels[places], minlength=LEVELS)[::-1].cumsum()[::-1]
            one, key = (
                CauseTally(counts, [FlaggedRow(key, column, *rest) for key, *rest in parts]),
                (column, fault.value),
            )
            causes[key] = causes[key] + one if key in causes else one
    slices = {}
    for index, category in enumerate(scored.schema.fields):
        if isinstance(category, Category) and not (
            category.salt or category.column in skipped or privacy.hides(category.column)
        ):
            size = min(category.codes, MOST_SLICE_VALUES)
            codes = np.fmin(scored.values[index], size).astype(int)
            slices[index] = np.array(
                [np.bincount(one, minlength=size + 1)[:size] for one in (codes, codes[scored.flagged])]
            )
    return Tally(len(scored.batch), causes, slices)


def _keys(
    batch: pa.RecordBatch, rows: np.ndarray, start: int | None, keys: tuple[str, ...], privacy: Privacy
) -> list[dict[str, str]]:
    if not keys:
        return [{} if start is None else {"row": str(start + row + 1)} for row in rows.tolist()]
    texts = (cells.read_text(name, batch[name].take(rows)).fill_null("null").to_pylist() for name in keys)
    return [
        {name: privacy.shown(name, wording.shortened(text)) for name, text in zip(keys, row, strict=True)}
        for row in zip(*texts, strict=True)
    ]
