"""Judging batches: their rows against the model, and their metrics against their history."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from typing import Any

import dq_core
from dq_assets.monitor import Monitor
from dq_assets.monitoring.source import LoadError, Source
from dq_core.engines import wrap
from dq_core.errors import DataError, StoreError
from dq_core.storage.batches import ROW_CHECK, Batch, Check, Ledger, Training
from dq_core.storage.registry import ModelVersion
from dq_core.storage.stores import Stores

_BATCHES_A_COMMIT = 100
# A model that has seen fewer groups cannot tell what groups have in common.
_FEWEST_GROUPS = 3


@dataclass(frozen=True)
class RowFinding:
    """Without a ``verdict``, ``note`` says why there is none."""

    passed: bool
    note: str = ""
    version: int | None = None
    verdict: "dq_core.BatchVerdict | None" = None
    drift: "dq_core.DriftReport | None" = None


@dataclass
class Inspection:
    """What one batch's checks found. Those that could not run are in ``errors``, by check name."""

    batch: Batch
    rows: RowFinding | None = None
    metrics: "dict[str, dq_core.CheckResult]" = field(default_factory=dict)
    errors: dict[str, Exception] = field(default_factory=dict)
    record: Check | None = None


class Inspector:
    def __init__(self, monitor: Monitor, source: Source, stores: Stores, names: Collection[str]) -> None:
        self._monitor = monitor
        self._options = monitor.options
        self._source = source
        self._stores = stores
        self._names = list(names)
        self._row_checks = [name for name in monitor.row_checks if name in names]
        self._metric_checks = [check for name, check in monitor.metric_checks.items() if name in names]
        self.ledger = monitor.ledger(stores)

    def inspect(self, batches: Sequence[Batch]) -> Iterator[Inspection]:
        """Judge and record batches, given oldest first. Each is loaded once, and one at a time."""
        remaining = iter(batches)
        while inspections := [Inspection(batch) for batch in islice(remaining, _BATCHES_A_COMMIT)]:
            self._judge(inspections)
            self._stores.batches.record(
                self._monitor.name, (each.record for each in inspections if each.record)
            )
            self.ledger = self._monitor.ledger(self._stores)
            yield from inspections

    def _judge(self, inspections: list[Inspection]) -> None:
        frames = self._scored_frames(inspections)
        if not self._metric_checks:
            for _ in frames:
                pass
            return
        results = dq_core.verify_many(frames, self._metric_checks, repository=self._stores.repository)
        for inspection, result in zip([each for each in inspections if each.record], results, strict=True):
            assert inspection.record is not None
            inspection.metrics = {check.name: check for check in result.checks}
            passed = {name: check.passed for name, check in inspection.metrics.items()}
            inspection.record = replace(inspection.record, passed={**inspection.record.passed, **passed})

    def _scored_frames(self, inspections: list[Inspection]) -> Iterator[tuple["dq_core.ResultKey", Any]]:
        """Scores each batch while it is loaded, then hands it on to be measured."""
        for inspection in inspections:
            try:
                with self._source.load(inspection.batch.partition) as frame:
                    inspection.record = Check(inspection.batch, wrap(frame).count(), {})
                    if self._row_checks:
                        self._score(inspection, frame)
                    yield inspection.batch.result_key(self._monitor.name), frame
            except (LoadError, DataError) as error:
                inspection.record = None
                inspection.errors = dict.fromkeys(self._names, error)

    def _score(self, inspection: Inspection, frame: Any) -> None:
        record = inspection.record
        assert record is not None
        new_rows = None
        if not record.batch.partition:
            from dq_assets.monitoring.growth import Growth

            growth = Growth(frame, record.batch, self.ledger, self._options.redact or ())
            record = replace(record, highest=growth.highest(), grew_past=growth.grew_past(record.rows))
            frame = growth.current_rows()
            new_rows = growth.rows_past(record.grew_past) if record.grew_past else None
        try:
            found = inspection.rows = self._find(record.batch, frame, new_rows)
        except StoreError as error:
            inspection.errors = dict.fromkeys(self._row_checks, error)
            return
        # Drift alone is no fault: it is the cue to learn from the batch.
        passed = {ROW_CHECK: found.passed} if ROW_CHECK in self._row_checks else {}
        drifted = bool(found.drift and found.drift.drifted)
        inspection.record = replace(record, passed=passed, model_version=found.version, drifted=drifted)

    def _find(self, batch: Batch, frame: Any, new_rows: Any) -> RowFinding:
        if isinstance(self._model, StoreError):
            raise self._model
        if self._model is None:
            return RowFinding(True, _no_model_yet(self.ledger))
        version, model = self._model
        training = self.ledger.training_of(version.version)
        if training and batch.group not in training.groups and len(training.groups) < _FEWEST_GROUPS:
            note = f"No model yet for {batch.group}: version {version.version} knows only "
            return RowFinding(True, f"{note}{' and '.join(training.groups) or 'other partitions'}.")
        options, redact = self._options, self._options.redact or ()

        def check(rows: Any) -> "dq_core.BatchVerdict":
            return model.check(
                rows,
                threshold=options.threshold,
                tolerated_share=options.tolerated_share,
                key_columns=options.key_columns,
                redact=redact,
            )

        try:
            verdict, note = check(frame), ""
            if not verdict.passed and training and self._predates(batch, training):
                note = (
                    "This partition is older than all that the model learned from, and may differ for that."
                )
            if new_rows is not None and (not (of_new := check(new_rows)).passed or verdict.passed):
                note = f"The table has grown to {verdict.rows:,} rows; these are its new ones."
                verdict = of_new
            drift = model.drift(frame, threshold=options.drift_threshold, redact=redact)
        except DataError as error:
            return RowFinding(False, f"The model cannot read this batch. {error}", version.version)
        return RowFinding(verdict.passed, note, version.version, verdict, drift)

    def _predates(self, batch: Batch, training: Training) -> bool:
        first = next(
            (each.batch for each in self.ledger.batches if each.batch.id == training.batches[0]), batch
        )
        return batch.time < first.time

    @cached_property
    def _model(self) -> "tuple[ModelVersion, dq_core.RowModel] | StoreError | None":
        try:
            return model_in_use(self._monitor, self._stores, self.ledger)
        except StoreError as error:
            # Kept, so that a backfill does not wait for a dead server with each batch.
            return error


def model_in_use(
    monitor: Monitor, stores: Stores, ledger: Ledger
) -> "tuple[ModelVersion, dq_core.RowModel] | None":
    """The pinned version or the champion. None only if there has never been one."""
    registry, pinned = stores.registry, monitor.options.model_version
    version = registry.version(monitor.name, pinned) if pinned else registry.champion(monitor.name)
    if version is not None:
        return version, registry.read(version)
    if any(training.outcome == "promoted" for training in ledger.trainings):
        raise StoreError(
            f"The registry no longer has a champion for {monitor.name}. Check mlflow_uri, or materialize "
            f"{monitor.sibling('model').to_user_string()} to train another."
        )
    return None


def _no_model_yet(ledger: Ledger) -> str:
    if ledger.trainings:
        return f"No model yet, so rows were not scored. {ledger.trainings[-1].summary}"
    return "No model yet, so rows were not scored. The sensor trains one once there are enough good rows."
