"""A trained row model, and every question that it answers."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache, partial, reduce
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from dq_core import engines
from dq_core.columns.names import require_columns
from dq_core.columns.privacy import Privacy
from dq_core.columns.roles import ColumnType, Role
from dq_core.rows import archive
from dq_core.rows.calibration import Calibrated
from dq_core.rows.drift import Baselines
from dq_core.rows.groups import groups
from dq_core.rows.results import BatchVerdict, DriftReport
from dq_core.rows.schema import Kind, Schema
from dq_core.rows.scorer import ScoredBatch, Scorer, Scores
from dq_core.rows.segments import Segments
from dq_core.rows.settings import (
    DEFAULT_DRIFT_THRESHOLD,
    DEFAULT_THRESHOLD,
    TrainingSettings,
    check_drift_threshold,
    check_threshold,
    check_tolerated_share,
    column_names,
)
from dq_core.rows.verdict import BatchJudge, Tally

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False)
class RowModel:
    """What ``train`` returns. It never changes, and may be shared between threads.

    Attributes:
        left_out: The columns that discovery left out, each with the reason.
        key_columns: The identifier that names a row in a report, if one was found.
        validation: Figures on the held-out training rows.
    """

    settings: TrainingSettings
    schema: Schema
    segmentation: Segments
    detectors: tuple[Calibrated, ...]  # the global one, then one for each segment
    baselines: Baselines
    left_out: Mapping[str, str]
    key_columns: tuple[str, ...]
    training_rows: int
    validation: Mapping[str, float]
    roles: Mapping[str, Role] = field(default_factory=dict)

    @property
    def column_types(self) -> dict[str, ColumnType]:
        """How training read each column that scoring looks at."""
        kinds: dict[Kind, Any] = {
            Kind.BOOLEAN: "boolean",
            Kind.TIME: "time",
            Kind.CATEGORY: "category",
            Kind.PRESENCE: "any",
        }
        return {
            one.column: ColumnType(kinds.get(one.kind, "number"), one.labels, not one.optional)
            for one in reversed(self.schema.fields)
        }

    def privacy(self, redact: Sequence[str] = (), keys: Sequence[str] = ()) -> Privacy:
        """Whose values this model does not show, given more columns to ``redact`` and the user's ``keys``."""
        return Privacy.of(self.roles, [*(self.settings.redact or ()), *redact], keys)

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns that the model learned from."""
        return self.schema.required

    @property
    def detector(self) -> str:
        return self.settings.detector

    @property
    def segment_by(self) -> tuple[str, ...]:
        return self.segmentation.columns

    @property
    def segments(self) -> tuple[str, ...]:
        return self.segmentation.names

    def segment_names(self, name: str) -> list[str]:
        """The segments' models under a model's name, like ``orders__seg_region=US_tier=gold``."""
        return [f"{name}__seg_{segment}" for segment in self.segments]

    def score(
        self,
        frame: Any,
        threshold: float = DEFAULT_THRESHOLD,
        contributions: bool = True,
        *,
        confidence_std: bool = False,
    ) -> Any:
        """The same kind of frame, in the same order, with the ``dq_`` columns added.

        A row is flagged if its severity, a percentile of good rows, reaches ``threshold``. With
        ``contributions``, flagged rows get the column to blame, a reason and each column's share.
        """
        source = engines.wrap(frame)
        scorer = self.scorer(
            threshold, contributions, confidence_std=confidence_std, available=source.columns
        )
        return source.extend(scorer.inputs, scorer, scorer.schema)

    def check(
        self,
        frame: Any,
        threshold: float = DEFAULT_THRESHOLD,
        *,
        tolerated_share: float | None = None,
        key_columns: Sequence[str] | None = None,
        redact: Sequence[str] = (),
        ignore: Sequence[str] = (),
    ) -> BatchVerdict:
        """The verdict on a whole batch.

        Args:
            tolerated_share: Fail if a larger share of rows is flagged, in place of the default rule.
            key_columns: Columns that name a row; by default the model's, else the row's number, from 1.
            redact: Columns whose values must not appear in the verdict.
            ignore: Columns to treat as unknown. They may be absent, and are never blamed.
        """
        source = engines.wrap(frame)
        judge = self._judge(source.columns, threshold, tolerated_share, key_columns, redact, ignore)
        return judge.verdict(source.summarise(judge.inputs(source.columns), judge.tally, operator.add))

    def score_and_check(
        self,
        frame: Any,
        threshold: float = DEFAULT_THRESHOLD,
        *,
        tolerated_share: float | None = None,
        key_columns: Sequence[str] | None = None,
        redact: Sequence[str] = (),
        ignore: Sequence[str] = (),
    ) -> tuple[Any, BatchVerdict]:
        """``score`` and ``check`` of a local frame, for the price of one."""
        source = engines.wrap_local(frame)
        judge = self._judge(source.columns, threshold, tolerated_share, key_columns, redact, ignore)
        scorer = Scorer(self, (), threshold, True, False)

        def both(batch: pa.RecordBatch, start: int | None) -> list[tuple[pa.RecordBatch, Tally]]:
            scored = ScoredBatch(self, batch, threshold, judge.privacy, judge.ignore)
            return [(scorer.columns(scored), judge.tally_scored(scored, start))]

        parts = source.summarise(judge.inputs(source.columns), both, operator.add) or []
        added = pa.Table.from_batches([columns for columns, _ in parts], scorer.schema)
        tally = reduce(operator.add, (tally for _, tally in parts)) if parts else None
        return source.attach(added), judge.verdict(tally)

    def drift(
        self,
        frame: Any,
        threshold: float = DEFAULT_DRIFT_THRESHOLD,
        *,
        redact: Sequence[str] = (),
        ignore: Sequence[str] = (),
    ) -> DriftReport:
        """Compare each column's distribution with the one in training."""
        check_drift_threshold(threshold)
        source = engines.wrap(frame)
        counts = source.summarise(
            self.inputs(source.columns, ignore), partial(_count_bins, self), operator.add
        )
        return self.baselines.report(
            counts, threshold, self.privacy(_redacted(redact, source.columns)).hidden, ignore
        )

    def preview(
        self, frame: Any, thresholds: Sequence[float] = (90, 95, 99, 99.5, 99.9, 99.99)
    ) -> pd.DataFrame:
        """How many rows, and what share, each threshold would flag."""
        import pandas as pd

        for threshold in thresholds:
            check_threshold(threshold)
        source = engines.wrap(frame)
        count = partial(_count_flagged, self, [0, *thresholds])
        counts = source.summarise(self.inputs(source.columns), count, operator.add)
        total, *flagged = np.zeros(len(thresholds) + 1, int) if counts is None else counts
        return pd.DataFrame(
            {"threshold": thresholds, "rows": flagged, "share": np.divide(flagged, max(total, 1))}
        )

    def explain(self, frame: Any) -> Any:
        """A ``shap.Explanation`` of the forest for every row given, by source column.

        Values are in steps of the mean path length, negated: a positive one makes the row odder.
        """
        from dq_core.rows.explanation import explain

        return explain(self, frame)

    def scorer(
        self,
        threshold: float = DEFAULT_THRESHOLD,
        contributions: bool = True,
        *,
        confidence_std: bool = False,
        available: Sequence[str] | None = None,
    ) -> Scorer:
        """What ``score`` runs on each Arrow batch of a frame with the ``available`` columns."""
        check_threshold(threshold)
        return Scorer(self, self.inputs(available), threshold, contributions, confidence_std)

    def inputs(self, available: Sequence[str] | None = None, ignore: Sequence[str] = ()) -> tuple[str, ...]:
        """The columns to read from a frame that has these; an error if a needed one is missing."""
        needed = column_names(name for name in [*self.columns, *self.segment_by] if name not in ignore)
        if available is None:
            return needed
        require_columns(needed, available, "The model was trained on")
        return column_names(
            [*needed, *(name for name in self.schema.columns if name in available and name not in ignore)]
        )

    def scores(self, values: np.ndarray, segments: np.ndarray) -> Scores:
        """Score a matrix of fields, each row with its segment's detector."""
        (score, surprise), findings = np.empty((2, len(segments))), {}
        for segment, rows in groups(segments):
            own = values if len(rows) == len(segments) else values.take(rows, axis=1)
            score[rows], surprise[rows], findings[segment] = self.detectors[segment].score(own)
        return Scores(score, surprise, findings)

    def _judge(
        self,
        available: Sequence[str],
        threshold: float,
        tolerated_share: float | None,
        key_columns: Sequence[str] | None,
        redact: Sequence[str],
        ignore: Sequence[str],
    ) -> BatchJudge:
        check_threshold(threshold)
        check_tolerated_share(tolerated_share)
        found = [name for name in self.key_columns if name in available]
        keys = column_names(found if key_columns is None else key_columns)
        require_columns(keys, available, "key_columns names")
        privacy = self.privacy(_redacted(redact, available), keys)
        return BatchJudge(self, threshold, tolerated_share, keys, privacy, column_names(ignore))

    def to_bytes(self) -> bytes:
        """Plain arrays and JSON in a zip, with a format version."""
        return self._bytes

    @staticmethod
    def from_bytes(data: bytes) -> RowModel:
        model: RowModel = archive.load(data)
        vars(model)["_bytes"] = bytes(data)
        return model

    @cached_property
    def _bytes(self) -> bytes:
        return archive.dump(self)

    def __reduce__(self) -> tuple[Callable[[bytes], RowModel], tuple[bytes]]:
        return _decoded_once, (self.to_bytes(),)

    def __repr__(self) -> str:
        segments = f", {len(self.segments)} segments" if self.segments else ""
        return (
            f"<RowModel {self.detector}: {len(self.columns)} columns, {self.training_rows:,} rows{segments}>"
        )


@lru_cache(maxsize=8)
def _decoded_once(data: bytes) -> RowModel:
    """A Spark worker unpickles the model for every task."""
    return RowModel.from_bytes(data)


def _redacted(redact: Sequence[str], present: Sequence[str]) -> tuple[str, ...]:
    """A misspelt name would leak the column that it was meant to hide."""
    names = column_names(redact)
    require_columns(names, present, "redact names")
    return names


def _count_bins(model: RowModel, batch: pa.RecordBatch, _start: int | None) -> np.ndarray:
    return model.baselines.count(batch)


def _count_flagged(
    model: RowModel, thresholds: list[float], batch: pa.RecordBatch, _start: int | None
) -> np.ndarray:
    severity = ScoredBatch(model, batch, DEFAULT_THRESHOLD).severity
    return np.array([np.count_nonzero(severity >= threshold) for threshold in thresholds])
