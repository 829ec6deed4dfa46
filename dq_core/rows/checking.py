"""One pass over a frame for its verdict and, if wanted, its drift and its scored rows."""

import operator
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import pyarrow as pa

from dq_core.columns.privacy import Privacy
from dq_core.engines.protocol import Frame
from dq_core.rows.drift import Baselines
from dq_core.rows.scorer import Model, Scorer
from dq_core.rows.scoring.batch import ScoredBatch
from dq_core.rows.tally import Tally, tally_of


class DriftModel(Model, Protocol):
    @property
    def baselines(self) -> Baselines: ...


@dataclass(frozen=True)
class Gathered:
    tally: Tally
    drift_counts: np.ndarray | None
    columns: list[pa.RecordBatch]

    def __add__(self, other: "Gathered") -> "Gathered":
        counts = None if self.drift_counts is None else self.drift_counts + other.drift_counts
        return Gathered(self.tally + other.tally, counts, self.columns + other.columns)


@dataclass(frozen=True)
class CheckPass:
    """A function of batches that can be sent to other machines."""

    model: DriftModel
    inputs: tuple[str, ...]
    threshold: float
    keys: tuple[str, ...]
    privacy: Privacy
    ignore: tuple[str, ...]
    with_drift: bool = False
    scorer: Scorer | None = None

    def over(self, source: Frame) -> Gathered:
        return source.summarise(self.inputs, self, operator.add) or Gathered(Tally(), None, [])

    def __call__(self, batch: pa.RecordBatch, start: int | None) -> Gathered:
        scored = ScoredBatch(self.model.detectors, batch, self.threshold, self.ignore)
        diagnosis = scored.diagnose(contributions=self.scorer is not None)
        counts = None
        if self.with_drift:
            detector, _, findings = scored.parts[0]
            is_prepared = len(scored.parts) == 1 and detector.profile is self.model.baselines.profile
            counts = self.model.baselines.count(
                findings.batch if is_prepared else self.model.baselines.profile.prepare(scored.values)
            )
        return Gathered(
            tally_of(scored, diagnosis, start, self.keys, self.privacy, self.ignore),
            counts,
            [self.scorer.columns(scored, diagnosis)] if self.scorer else [],
        )
