"""The one scorer: an Arrow batch in, the ``dq_`` columns out. Local frames and Spark both feed it."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
import pyarrow as pa

from dq_core.columns.privacy import Privacy
from dq_core.rows.scoring.batch import Detectors, Diagnosis, ScoredBatch
from dq_core.rows.segments import GLOBAL

OUTPUT_COLUMNS = {
    "dq_score": pa.float64(),
    "dq_severity": pa.float64(),
    "dq_is_anomaly": pa.bool_(),
    "dq_column": pa.string(),
    "dq_reason": pa.string(),
    "dq_contributions": pa.map_(pa.string(), pa.float64()),
    "dq_segment": pa.string(),
    "dq_confidence_std": pa.float64(),
}
LEAST_CONTRIBUTION = 0.01  # of the largest


class Model(Protocol):
    """A model travels to other machines as its stored bytes, which its detectors alone would not."""

    @property
    def detectors(self) -> Detectors: ...


@dataclass(frozen=True)
class Scorer:
    """A function of batches that can be sent to other machines."""

    model: Model
    inputs: tuple[str, ...]
    threshold: float
    contributions: bool
    confidence_std: bool
    privacy: Privacy

    @property
    def schema(self) -> pa.Schema:
        wanted = {
            "dq_segment": bool(self.model.detectors.segments.columns),
            "dq_confidence_std": self.confidence_std,
        }
        return pa.schema({name: kind for name, kind in OUTPUT_COLUMNS.items() if wanted.get(name, True)})

    def __call__(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        scored = ScoredBatch(self.model.detectors, batch, self.threshold)
        return self.columns(scored, scored.diagnose(contributions=True) if self.contributions else None)

    def columns(self, scored: ScoredBatch, diagnosis: Diagnosis | None) -> pa.RecordBatch:
        columns = [scored.score, scored.severity, scored.flagged]
        if diagnosis and diagnosis.groups:
            places = pa.array(scored.flagged.cumsum() - 1, mask=~scored.flagged)
            columns += [array.take(places) for array in self._explanations(scored, diagnosis)]
        else:
            names = ("dq_column", "dq_reason", "dq_contributions")
            columns += [pa.nulls(len(scored.flagged), OUTPUT_COLUMNS[name]) for name in names]
        if (segments := self.model.detectors.segments).columns:
            columns.append(pa.array([GLOBAL, *segments.names]).take(scored.segments))
        if self.confidence_std:
            columns.append(scored.disagreement())
        return pa.record_batch(columns, schema=self.schema)

    def _explanations(self, scored: ScoredBatch, diagnosis: Diagnosis) -> list[pa.Array]:
        """Of the flagged rows alone."""
        names, shares = pa.array(scored.schema.columns, pa.string()), diagnosis.contributions
        assert shares is not None
        in_order = np.argsort(np.concatenate([rows for rows, _ in diagnosis.groups]))
        sentences = [
            sentence
            for rows, reasons in diagnosis.groups
            for sentence in reasons.sentences(np.arange(len(rows)), self.privacy)
        ]
        largest = shares.max(axis=1)
        rows, columns = np.nonzero(shares >= LEAST_CONTRIBUTION * largest[:, None])
        # By row, and largest first. One key that is nearly in order sorts many times as fast as two.
        order = np.argsort(2 * rows - shares[rows, columns] / largest[rows], kind="stable")
        columns, parts = columns[order], shares[rows, columns[order]]
        starts = np.searchsorted(rows, np.arange(len(shares) + 1)).astype(np.int32)
        percents = 100 * parts / np.bincount(rows, parts)[rows]
        return [
            names.take(columns[starts[:-1]]),
            pa.array(sentences, pa.string()).take(in_order),
            pa.MapArray.from_arrays(starts, names.take(columns), percents),
        ]
