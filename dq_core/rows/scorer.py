"""The one scorer: an Arrow batch in, the ``dq_`` columns out. Local frames and Spark both feed it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from dq_core.columns.names import require_columns as require_columns
from dq_core.columns.privacy import Privacy
from dq_core.rows.detectors import Findings
from dq_core.rows.groups import groups
from dq_core.rows.outlook import Outlook
from dq_core.rows.reasons import Reasons
from dq_core.rows.schema import Kind
from dq_core.rows.segments import GLOBAL

if TYPE_CHECKING:
    from dq_core.rows.model import RowModel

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
LEAST_CONTRIBUTION = 0.01


def severity_of(surprise: np.ndarray) -> np.ndarray:
    """The percentile among good rows."""
    return -100 * np.expm1(-surprise)


@dataclass(frozen=True)
class Scores:
    score: np.ndarray
    surprise: np.ndarray
    findings: dict[int, Findings]  # by segment, each on that segment's rows


@dataclass(frozen=True)
class Diagnosis:
    """Why rows were flagged, in their order."""

    columns: np.ndarray  # positions in the schema's columns
    kinds: np.ndarray
    sentences: np.ndarray
    contributions: np.ndarray  # rows by columns, in percent


class ScoredBatch:
    def __init__(
        self,
        model: RowModel,
        batch: pa.RecordBatch,
        threshold: float,
        privacy: Privacy | None = None,
        ignore: tuple[str, ...] = (),
    ) -> None:
        self.model, self.batch, self.privacy = model, batch, privacy or model.privacy()
        batch = batch.drop_columns([name for name in ignore if name in batch.schema.names])
        self.values = model.schema.read(batch)
        if ignore:
            model.detectors[0].impute(self.values, ignore)
        self.segments = model.segmentation.of_rows(batch)
        self.scores = model.scores(self.values, self.segments)
        self.severity = severity_of(self.scores.surprise)
        self.flagged = self.severity >= threshold

    def disagreement(self) -> np.ndarray:
        """The standard deviation of the scores that the forest's members give."""
        deviations = np.empty(len(self.batch))
        for segment, rows in groups(self.segments):
            forest = self.model.detectors[segment].detector.forest
            members = forest.member_scores(self.scores.findings[segment].batch.inputs)
            deviations[rows] = np.ascontiguousarray(members.T).std(axis=1)
        return deviations

    @cached_property
    def diagnosis(self) -> Diagnosis:
        schema, rows = self.model.schema, np.flatnonzero(self.flagged)
        kinds, sentences = np.empty((2, len(rows)), object)
        columns, shares = np.zeros(len(rows), int), np.zeros((len(rows), len(schema.columns)))
        for segment, places in groups(self.segments[rows]):
            profile, findings = self.model.detectors[segment].detector.profile, self.scores.findings[segment]
            in_segment = np.flatnonzero(self.flagged[self.segments == segment])
            evidence = findings.blame(in_segment)
            by_column = schema.by_column(evidence)
            shares[places], columns[places] = by_column.T, by_column.argmax(axis=0)
            fields = np.where(schema.column_of_field[:, None] == columns[places], evidence, -1).argmax(axis=0)
            fields -= np.isin(fields, schema.where(Kind.SPELLING))
            for field, alike in groups(fields):
                outlook = Outlook(profile, findings, field, in_segment[alike])
                reasons = Reasons(outlook, self.batch, rows[places[alike]], self.privacy)
                kinds[places[alike]], sentences[places[alike]] = zip(*reasons, strict=True)
        shares[shares < LEAST_CONTRIBUTION * shares.max(axis=1, keepdims=True, initial=0)] = 0
        return Diagnosis(columns, kinds, sentences, 100 * shares / shares.sum(axis=1, keepdims=True))


@dataclass(frozen=True)
class Scorer:
    """A function of batches that can be sent to other machines."""

    model: RowModel
    inputs: tuple[str, ...]
    threshold: float
    contributions: bool
    confidence_std: bool

    @property
    def schema(self) -> pa.Schema:
        wanted = {"dq_segment": bool(self.model.segment_by), "dq_confidence_std": self.confidence_std}
        return pa.schema({name: kind for name, kind in OUTPUT_COLUMNS.items() if wanted.get(name, True)})

    def __call__(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        return self.columns(ScoredBatch(self.model, batch, self.threshold))

    def columns(self, scored: ScoredBatch) -> pa.RecordBatch:
        columns = [scored.scores.score, scored.severity, scored.flagged, *self._explanations(scored)]
        if self.model.segment_by:
            columns.append(pa.array([GLOBAL, *self.model.segments]).take(scored.segments))
        if self.confidence_std:
            columns.append(scored.disagreement())
        return pa.record_batch(columns, schema=self.schema)

    def _explanations(self, scored: ScoredBatch) -> list[pa.Array]:
        flagged = scored.flagged
        kinds = [OUTPUT_COLUMNS[name] for name in ("dq_column", "dq_reason", "dq_contributions")]
        if not self.contributions or not flagged.any():
            return [pa.nulls(len(flagged), kind) for kind in kinds]
        diagnosis = scored.diagnosis
        names = pa.array(self.model.schema.columns, pa.string())
        order = np.argsort(-diagnosis.contributions, axis=1, kind="stable")
        shares = np.take_along_axis(diagnosis.contributions, order, axis=1)
        ends = np.append(0, np.count_nonzero(shares, axis=1).cumsum()).astype(np.int32)
        contributions = pa.MapArray.from_arrays(ends, names.take(order[shares > 0]), shares[shares > 0])
        places = pa.array(flagged.cumsum() - 1, mask=~flagged)
        arrays = (names.take(diagnosis.columns), pa.array(diagnosis.sentences, pa.string()), contributions)
        return [array.take(places) for array in arrays]
