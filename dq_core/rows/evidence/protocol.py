"""What every kind of evidence provides, and what it is given to learn from."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Protocol, Self

import numpy as np

from dq_core.rows.evidence.shapes import NumberShape
from dq_core.rows.faults import Reason
from dq_core.rows.fields.profile import Prepared, Profile
from dq_core.rows.settings import TrainingSettings
from dq_core.rows.state import State

HELD_OUT_SHARE = 0.25
MOST_HELD_OUT = 20_000
MOST_FITTED = 30_000


def held_out_count(rows: int) -> int:
    return min(round(HELD_OUT_SHARE * rows), MOST_HELD_OUT)


@dataclass(frozen=True)
class TrainingRows:
    """``everything`` is in random order, and its first rows are held out."""

    profile: Profile
    everything: Prepared
    settings: TrainingSettings

    @cached_property
    def held_out(self) -> Prepared:
        return self.everything.take(slice(held_out_count(len(self.everything))))

    @cached_property
    def fitted(self) -> Prepared:
        """The rows for trees and clusters: not held out, and not contaminated."""
        return self.uncontaminated(slice(len(self.held_out), len(self.held_out) + MOST_FITTED))

    @cached_property
    def shapes(self) -> tuple[NumberShape, ...]:
        return tuple(NumberShape.fit(self.profile, self.everything, field) for field in self.profile.numeric)

    def uncontaminated(self, rows: slice) -> Prepared:
        batch = self.everything.take(rows)
        clean = ~self.profile.out_of_range(batch).any(axis=0)
        return batch.take(np.flatnonzero(clean)) if 0.5 < clean.mean() < 1 else batch


@dataclass(frozen=True)
class Assessment:
    """What one kind of evidence makes of a batch. No row's result depends on the other rows.

    Attributes:
        cell_odds: Fields by rows: how much likelier each cell is if it is faulty than if it is good.
        row_scores: Measures of how odd each row is as a whole, on any scale; higher is odder.
        detail: Whatever the evidence needs again to give reasons.
    """

    batch: Prepared
    cell_odds: np.ndarray | None = None
    row_scores: tuple[np.ndarray, ...] = ()
    detail: Any = None


class Evidence(Protocol):
    name: ClassVar[str]  # in a stored model

    @classmethod
    def fit(cls, training: TrainingRows) -> tuple[Self, Assessment]:
        """The evidence, and its assessment of the held-out rows as if it had never seen them."""

    def score(self, batch: Prepared) -> Assessment: ...

    def reasons(self, assessment: Assessment, field: int, rows: np.ndarray) -> Iterator[Reason]:
        """What it can say against one field in these rows of the assessed batch."""

    def state(self) -> State:
        """All that it has learned, with every parameter that its scores depend on."""

    @classmethod
    def from_state(cls, state: State, profile: Profile) -> Self: ...
