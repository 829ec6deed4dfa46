"""A trained row model, and every question that it answers."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from dq_core import engines
from dq_core.columns.names import require_columns
from dq_core.columns.privacy import Privacy
from dq_core.columns.roles import ColumnType
from dq_core.engines.protocol import Frame
from dq_core.rows.checking import CheckPass
from dq_core.rows.explanation import explain
from dq_core.rows.format import archive
from dq_core.rows.learned import Learned
from dq_core.rows.results import BatchVerdict, DriftReport
from dq_core.rows.scorer import Scorer
from dq_core.rows.scoring.batch import ScoredBatch
from dq_core.rows.settings import (
    DEFAULT_DRIFT_THRESHOLD,
    DEFAULT_THRESHOLD,
    check_drift_threshold,
    check_threshold,
    check_tolerated_share,
    column_names,
)
from dq_core.rows.verdict import BatchRule

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class RowModel(Learned):
    """What ``train`` returns. It never changes, and may be shared between threads.

    Attributes:
        left_out: The columns that discovery left out, each with the reason.
        roles: What each column of the training rows was taken for.
        key_columns: The surrogate key that names a row in a report, if one was found.
        validation: Figures on the held-out training rows.

    >>> import pandas as pd, dq_core
    >>> good = pd.DataFrame({"price": [(2 + row % 97) / 4 for row in range(1_000)]})
    >>> model = dq_core.train(good)
    >>> model, model.columns
    (<RowModel auto: 1 column, 1,000 rows>, ('price',))
    """

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns that the model learned from."""
        return self.detectors.schema.required

    @property
    def column_types(self) -> dict[str, ColumnType]:
        """How training read each column that scoring looks at."""
        schema = self.detectors.schema
        return {name: schema.fields[index].column_type for name, index in schema.first_fields.items()}

    @property
    def detector(self) -> str:
        return self.settings.detector

    @property
    def segment_by(self) -> tuple[str, ...]:
        return self.detectors.segments.columns

    @property
    def segments(self) -> tuple[str, ...]:
        return self.detectors.segments.names

    def segment_names(self, name: str) -> list[str]:
        """The segments' models under a model's name, like ``orders__seg_region=US_tier=gold``."""
        return [f"{name}__seg_{segment}" for segment in self.segments]

    def privacy(self, redact: Sequence[str] = (), keys: Sequence[str] = ()) -> Privacy:
        """Whose values this model does not show, given more columns to ``redact`` and the user's ``keys``."""
        return Privacy.of(self.roles, [*(self.settings.redact or ()), *redact], keys)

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

        >>> import pandas as pd, dq_core
        >>> good = pd.DataFrame({"price": [(2 + row % 97) / 4 for row in range(1_000)]})
        >>> scored = dq_core.train(good).score(pd.DataFrame({"price": [7.5, 750]}))
        >>> scored.dq_is_anomaly.tolist(), scored.dq_reason[1]
        ([False, True], 'price is 750; expected 0.5 to 24.5')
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

        >>> import pandas as pd, dq_core
        >>> good = pd.DataFrame({"price": [(2 + row % 97) / 4 for row in range(1_000)]})
        >>> verdict = dq_core.train(good).check(good * 100)
        >>> verdict.passed, verdict.causes[0].column, verdict.causes[0].kind
        (False, 'price', 'too high')
        """
        source = engines.wrap(frame)
        rule, reading = self._checking(source, threshold, tolerated_share, key_columns, redact, ignore)
        return rule.verdict(reading.over(source).tally, _sampled_from(source))

    def score_and_check(
        self, frame: Any, threshold: float = DEFAULT_THRESHOLD, **options: Any
    ) -> tuple[Any, BatchVerdict]:
        """``score`` and ``check`` of a local frame in one pass. It takes the options of ``check``.

        >>> import pandas as pd, dq_core
        >>> good = pd.DataFrame({"price": [(2 + row % 97) / 4 for row in range(1_000)]})
        >>> scored, verdict = dq_core.train(good).score_and_check(good)
        >>> verdict.passed, verdict.flagged == int(scored.dq_is_anomaly.sum())
        (True, True)
        """
        source = engines.wrap_local(frame)
        rule, reading = self._checking(source, threshold, **options)
        scorer = Scorer(self, reading.inputs, threshold, True, False, reading.privacy)
        gathered = replace(reading, scorer=scorer).over(source)
        return source.attach(pa.Table.from_batches(gathered.columns, scorer.schema)), rule.verdict(
            gathered.tally
        )

    def check_and_drift(
        self,
        frame: Any,
        threshold: float = DEFAULT_THRESHOLD,
        *,
        drift_threshold: float = DEFAULT_DRIFT_THRESHOLD,
        **options: Any,
    ) -> tuple[BatchVerdict, DriftReport]:
        """``check`` and ``drift`` in one pass. It takes the options of ``check``.

        >>> import pandas as pd, dq_core
        >>> good = pd.DataFrame({"price": [(2 + row % 97) / 4 for row in range(1_000)]})
        >>> verdict, drift = dq_core.train(good).check_and_drift(good.query("5 < price < 10"))
        >>> verdict.passed, drift.drifted
        (True, True)
        """
        check_drift_threshold(drift_threshold)
        source = engines.wrap(frame)
        rule, reading = self._checking(source, threshold, **options)
        gathered, total = replace(reading, with_drift=True).over(source), _sampled_from(source)
        drift = self.baselines.report(
            gathered.drift_counts, drift_threshold, reading.privacy, reading.ignore, total
        )
        return rule.verdict(gathered.tally, total), drift

    def drift(
        self,
        frame: Any,
        threshold: float = DEFAULT_DRIFT_THRESHOLD,
        *,
        redact: Sequence[str] = (),
        ignore: Sequence[str] = (),
    ) -> DriftReport:
        """Compare each column's distribution with the one in training.

        >>> import pandas as pd, dq_core
        >>> good = pd.DataFrame({"price": [(2 + row % 97) / 4 for row in range(1_000)]})
        >>> dq_core.train(good).drift(good * 2).drifted_columns
        ('price',)
        """
        check_drift_threshold(threshold)
        source, ignore = engines.wrap(frame), column_names(ignore)
        privacy = self.privacy(_redacted(redact, source.columns))
        counts = source.summarise(
            self.inputs(source.columns, ignore), partial(_count_bins, self), operator.add
        )
        return self.baselines.report(counts, threshold, privacy, ignore, _sampled_from(source))

    def preview(
        self, frame: Any, thresholds: Sequence[float] = (90, 95, 99, 99.5, 99.9, 99.99)
    ) -> pd.DataFrame:
        """How many rows, and what share, each threshold would flag.

        >>> import pandas as pd, dq_core
        >>> good = pd.DataFrame({"price": [(2 + row % 97) / 4 for row in range(1_000)]})
        >>> dq_core.train(good).preview(pd.DataFrame({"price": [7.5, 750]}), [99.9])
           threshold  rows  share
        0       99.9     1    0.5
        """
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

        >>> import pandas as pd, dq_core
        >>> good = pd.DataFrame({"price": [(2 + row % 97) / 4 for row in range(1_000)]})
        >>> dq_core.train(good).explain(good[:20]).shape
        (20, 1)
        """
        source = engines.wrap(frame)
        return explain(self.detectors, source, self.inputs(source.columns))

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
        return Scorer(self, self.inputs(available), threshold, contributions, confidence_std, self.privacy())

    def inputs(self, available: Sequence[str] | None = None, ignore: Sequence[str] = ()) -> tuple[str, ...]:
        """The columns to read from a frame that has these; an error if a needed one is missing."""
        needed = column_names(name for name in [*self.columns, *self.segment_by] if name not in ignore)
        if available is None:
            return needed
        require_columns(needed, available, "The model was trained on")
        present = set(available).difference(ignore)
        return column_names([*needed, *(name for name in self.detectors.schema.columns if name in present)])

    def to_bytes(self) -> bytes:
        """Plain arrays and JSON in a zip, with a format version.

        >>> import pandas as pd, dq_core
        >>> good = pd.DataFrame({"price": [(2 + row % 97) / 4 for row in range(1_000)]})
        >>> RowModel.from_bytes(dq_core.train(good).to_bytes()).columns
        ('price',)
        """
        return self._bytes

    @staticmethod
    def from_bytes(data: bytes) -> RowModel:
        """The model that ``to_bytes`` wrote, in this release or an earlier one. Loading runs no code."""
        model = archive.load(data, RowModel.from_state)
        vars(model)["_bytes"] = bytes(data)
        return model

    def _checking(
        self,
        source: Frame,
        threshold: float,
        tolerated_share: float | None = None,
        key_columns: Sequence[str] | None = None,
        redact: Sequence[str] = (),
        ignore: Sequence[str] = (),
    ) -> tuple[BatchRule, CheckPass]:
        check_threshold(threshold)
        check_tolerated_share(tolerated_share)
        ignore, available = column_names(ignore), source.columns
        found = [name for name in self.key_columns if name in available and name not in ignore]
        keys = column_names(found if key_columns is None else key_columns)
        require_columns(keys, available, "key_columns names")
        # The fewer rows training saw, the more often a good row shows something that it never saw.
        unseen = self.detectors.members[0].calibration.contamination + 2 / self.training_rows
        rule = BatchRule(self.detectors.schema, threshold, tolerated_share, unseen, self.allowances)
        inputs = column_names([*self.inputs(available, ignore), *keys])
        return rule, CheckPass(
            self, inputs, threshold, keys, self.privacy(_redacted(redact, available), keys), ignore
        )

    @cached_property
    def _bytes(self) -> bytes:
        return archive.dump(self.state())

    def __reduce__(self) -> tuple[Callable[[bytes], RowModel], tuple[bytes]]:
        return _decoded_once, (self.to_bytes(),)

    def __repr__(self) -> str:
        columns = f"{len(self.columns)} column" + "s" * (len(self.columns) != 1)
        segments = f", {len(self.segments)} segments" if self.segments else ""
        return f"<RowModel {self.detector}: {columns}, {self.training_rows:,} rows{segments}>"


@lru_cache(maxsize=8)
def _decoded_once(data: bytes) -> RowModel:
    """A Spark worker unpickles the model for every task."""
    return RowModel.from_bytes(data)


def _redacted(redact: Sequence[str], present: Sequence[str]) -> tuple[str, ...]:
    """A misspelt name would leak the column that it was meant to hide."""
    names = column_names(redact)
    require_columns(names, present, "redact names")
    return names


def _sampled_from(source: Frame) -> int | None:
    """The rows of a table in a database, if only a sample of them was read."""
    return (
        total if source.sample_limit is not None and (total := source.count()) > source.sample_limit else None
    )


def _count_bins(model: RowModel, batch: pa.RecordBatch, _start: int | None) -> np.ndarray:
    return model.baselines.count(model.baselines.profile.prepare(model.detectors.schema.read(batch)))


def _count_flagged(
    model: RowModel, thresholds: list[float], batch: pa.RecordBatch, _start: int | None
) -> np.ndarray:
    severity = ScoredBatch(model.detectors, batch, DEFAULT_THRESHOLD).severity
    return np.array([np.count_nonzero(severity >= threshold) for threshold in thresholds])
