"""One Arrow batch, scored by the detectors of its rows' segments."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from dq_core.rows.evidence.forest import Forest
from dq_core.rows.fields.category import Spelling
from dq_core.rows.fields.schema import Schema
from dq_core.rows.groups import groups
from dq_core.rows.scoring.attribution import attribute
from dq_core.rows.scoring.calibration import severity_of
from dq_core.rows.scoring.detector import Detector, Findings
from dq_core.rows.scoring.reasons import Reasons
from dq_core.rows.segments import Segments


@dataclass(frozen=True)
class Detectors:
    """The global detector, then one for each segment. They share a schema."""

    members: Sequence[Detector]
    segments: Segments

    @property
    def schema(self) -> Schema:
        return self.members[0].profile.schema

    def examine(
        self, values: np.ndarray, segments: np.ndarray, ignore: Collection[str] = ()
    ) -> Iterator[tuple[Detector, np.ndarray, Findings]]:
        """For each segment that has rows: its detector, its rows, and the findings on them."""
        for segment, rows in groups(segments):
            own = values if len(rows) == len(segments) else values.take(rows, axis=1)
            yield self.members[segment], rows, self.members[segment].examine(own, ignore)

    def surprise(self, values: np.ndarray, segments: np.ndarray) -> np.ndarray:
        surprise = np.empty(len(segments))
        for _, rows, findings in self.examine(values, segments):
            surprise[rows] = findings.surprise
        return surprise


@dataclass(frozen=True)
class Diagnosis:
    """Why rows were flagged."""

    groups: list[tuple[np.ndarray, Reasons]]  # rows of the batch that blame the same field, and their reasons
    contributions: np.ndarray | None  # flagged rows by columns, on any scale


class ScoredBatch:
    def __init__(
        self, detectors: Detectors, batch: pa.RecordBatch, threshold: float, ignore: Collection[str] = ()
    ) -> None:
        self.schema, self.batch = detectors.schema, batch
        known = (
            batch.drop_columns([name for name in ignore if name in batch.schema.names]) if ignore else batch
        )
        self.values, self.segments = self.schema.read(known), detectors.segments.of_rows(known)
        self.parts = list(detectors.examine(self.values, self.segments, ignore))
        self.score, self.surprise = np.empty((2, len(batch)))
        for _, rows, findings in self.parts:
            self.score[rows], self.surprise[rows] = findings.score, findings.surprise
        self.severity = severity_of(self.surprise)
        self.flagged = self.severity >= threshold

    @cached_property
    def severe_surprise(self) -> np.ndarray:
        """For each row, the surprise from which it is far beyond any in training."""
        levels = np.empty(len(self.batch))
        for detector, rows, _ in self.parts:
            levels[rows] = detector.calibration.severe_surprise
        return levels

    def disagreement(self) -> np.ndarray:
        deviations = np.empty(len(self.batch))
        for detector, rows, findings in self.parts:
            deviations[rows] = detector.part(Forest).disagreement(findings.batch)
        return deviations

    def diagnose(self, *, contributions: bool) -> Diagnosis:
        schema, present, found = self.schema, set(self.batch.schema.names), []
        shares = np.zeros((np.count_nonzero(self.flagged), len(schema.columns))) if contributions else None
        for detector, rows, findings in self.parts:
            if not len(flagged := np.flatnonzero(self.flagged[rows])):
                continue
            blame = attribute(detector, findings, flagged, contributions=contributions)
            if shares is not None and blame.contributions is not None:
                shares[np.searchsorted(np.flatnonzero(self.flagged), rows[flagged])] = blame.contributions.T
            # A spelling is told as its category, which comes just before it.
            for field, alike in groups(blame.fields - np.isin(blame.fields, schema.where(Spelling))):
                places, column = rows[flagged[alike]], schema.fields[field].column
                is_present = column in present
                array = self.batch[column].take(places) if is_present else pa.nulls(len(places))
                found.append((places, Reasons(detector, findings, field, flagged[alike], array)))
        return Diagnosis(found, shares)
