"""Training a candidate on the window, and promoting it if it passes the gate."""

import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import numpy as np
import pyarrow as pa

from dq_core.engines import wrap
from dq_core.engines.periods import Periods
from dq_core.engines.protocol import Frame
from dq_core.errors import ModelFormatError, ModelNotFoundError, NotEnoughDataError, SmallSampleWarning
from dq_core.monitor import gate
from dq_core.monitor.fingerprint import fingerprint
from dq_core.monitor.growth import Growth
from dq_core.monitor.options import MOST_BATCHES, MonitorOptions
from dq_core.monitor.policy import Due, settings_of
from dq_core.monitor.report import BatchReport
from dq_core.monitor.reviews import undone_reviews, undone_versions
from dq_core.monitor.sample import Sample
from dq_core.monitor.slicing.progress import Progress
from dq_core.monitor.source import LoadError, Source
from dq_core.monitor.window import Window
from dq_core.rows.model import RowModel
from dq_core.rows.settings import ADVISED_ROWS
from dq_core.rows.training import train
from dq_core.storage.batches import ROW_CHECK, Batch, BatchRecord, State, Training, utc_now
from dq_core.storage.registry import ModelVersion
from dq_core.storage.stores import Stores


@dataclass(frozen=True)
class Trained:
    """It learned from ``batches``, oldest first. ``left_out`` says why others were not used."""

    summary: str
    version: ModelVersion
    model: RowModel = field(repr=False)
    batches: tuple[Batch, ...] = field(default=(), repr=False)
    left_out: Mapping[str, str] = field(default_factory=dict)


class Trainer:
    """One training. ``check`` judges and stores batches that it finds unjudged."""

    def __init__(
        self,
        name: str,
        options: MonitorOptions,
        stores: Stores,
        source: Source,
        check: Callable[[Sequence[Batch]], Iterable[BatchReport]],
    ) -> None:
        self._name = name
        self._options = options
        self._stores = stores
        self._source = source
        self._check = check
        self._left_out: dict[str, str] = {}
        self._undone: set[int] = set()
        self._champion = None
        # A lost or damaged champion must not keep its successor from being trained.
        with suppress(ModelNotFoundError, ModelFormatError):
            self._champion = stores.registry.load(name)

    def catch_up(self) -> State:
        """Judge the recent batches that no check has seen, or that only a rolled-back model passed."""
        results, source = self._stores.results, self._source
        state = results.read(self._name)
        withdrawn = []
        if champion := self._stores.registry.champion(self._name):
            self._undone = undone_versions(state, champion.version)
            withdrawn = undone_reviews(state, champion.version, champion.promoted_at or champion.created_at)
            results.append(self._name, withdrawn)
        unchecked = {
            record.batch.partition: record.batch
            for record in Window.of(state, source, self._options).records
            if not self._fully_judged(record)
        }
        for batch in source.recent(
            MOST_BATCHES if source.most_batches else self._options.window or source.window
        ):
            known = state.current.get(batch.partition)
            if known is None or known.rows is None or source.overwritten(known.batch):
                unchecked[batch.partition] = batch
        self._inspect(sorted(unchecked.values(), key=lambda batch: batch.time))
        return results.read(self._name) if unchecked or withdrawn else state

    def train(
        self, state: State, due: Due, now: datetime, tags: Mapping[str, str], parent_run_id: str | None = None
    ) -> Trained:
        """Every attempt that does not crash is recorded, also one that raises ``NotEnoughDataError``."""
        name, registry, began = self._name, self._stores.registry, utc_now()
        window = Window.of(state, self._source, self._options)
        tags = {**tags, "cause": str(due.cause), "reason": due.reason}

        def record(outcome: Any, summary: str, version: int | None) -> None:
            about = (window.ids, window.groups, window.rows, tags["cause"], settings_of(self._options))
            self._stores.results.append(name, [Training(outcome, summary, version, *about, began, now)])

        try:
            with registry.training_run(name, parent_run_id=parent_run_id, tags=tags) as run_id:
                if Progress.latest(window.records[-1:]).is_sliced:
                    sample, batches = self._sample_of_periods(window), [window.records[0].batch]
                    labels = list(sample.partitions)
                else:
                    sample = self._sample(window, state)
                    batches = [state.current[partition].batch for partition in sample.partitions]
                    labels = [self._source.training_label(each, len(window.groups)) for each in batches]
                model = self._fit(sample, labels)
                verdict = gate.judge(model, self._champion, sample.held_out, self._options)
                version = registry.save(
                    name, model, run_id=run_id, figures=verdict.figures, tags=tags, promote=verdict.passed
                )
        except NotEnoughDataError as error:
            unused = "".join(f" Left out {label}. {why}" for label, why in list(self._left_out.items())[:3])
            record("too few rows", f"{error}{unused}", None)
            raise NotEnoughDataError(f"{error}{unused}") from None
        outcome = "promoted" if verdict.passed else "rejected"
        summary = f"Version {version.version} was {outcome}. {verdict.summary}"
        if window.rows < ADVISED_ROWS:
            summary += f" With only {window.rows} rows to learn from, its severities are rough."
        record(outcome, summary, version.version)
        registry.prune(name, keep=filter(None, [self._options.model_version]))
        return Trained(summary, version, model, tuple(reversed(batches)), self._left_out)

    def _sample(self, window: Window, state: State) -> Sample:
        tables, errors = {}, []
        share = min(1.0, self._options.max_rows / max(window.rows, 1))
        for record in reversed(window.records):
            try:
                rows = self._rows_of(record, state, max(1, round(share * (record.rows or 0))))
            except LoadError as error:
                errors.append(error)
                self._left_out[record.batch.label] = str(error)
                continue
            if rows is None:
                self._left_out[record.batch.label] = "Its data has changed since it passed."
            else:
                tables[record.batch.partition] = rows
        if errors and not tables:
            raise errors[0]
        sample = Sample.of(tables, self._options.named_columns, self._options.seed)
        for partition in list(tables)[len(sample.partitions) :]:
            self._left_out[partition] = "Its columns differ from those of newer batches."
        return sample

    def _sample_of_periods(self, window: Window) -> Sample:
        """The table may have grown since its check: its newer rows lie beyond these periods."""
        options, progress, batch = self._options, Progress.latest(window.records), window.records[0].batch
        periods = Periods(progress.column, progress.every, progress.timezone)
        starts = {label: progress.start(label) for label in reversed(window.periods)}
        tables = {}
        if starts:
            with self._source.load(batch) as loaded:
                table, ends = wrap(loaded), (min(starts.values()), periods.shifted(max(starts.values()), 1))
                past, columns = wrap(table.between(progress.column, *ends)), self._columns_of(table)
                rows = wrap(
                    past.sample(
                        list(dict.fromkeys([*columns, progress.column])), options.max_rows, options.seed
                    )
                )
            for label, start in () if self._source.overwritten(batch) else starts.items():
                tables[label] = rows.between(progress.column, start, periods.shifted(start, 1)).select(
                    columns
                )
        self._left_out |= {label: "It failed." for label in progress.failed if label not in window.periods}
        return Sample.of(
            {label: rows for label, rows in tables.items() if len(rows)}, options.named_columns, options.seed
        )

    def _rows_of(self, record: BatchRecord, state: State, count: int) -> pa.Table | None:
        """None if the data is no longer what passed."""
        batch, options = record.batch, self._options
        watched = self._source.reports_changes(batch)
        if not (watched or record.fingerprint or record.accepted):
            record = next(iter(self._inspect([batch])), record)
            if not record.good:
                return None
        with self._source.load(batch) as loaded:
            frame = wrap(loaded)
            if frame.count() != record.rows:
                return None
            if not watched and record.fingerprint and fingerprint(frame) != record.fingerprint:
                return None
            if batch.partition:
                rows = frame.sample(self._columns_of(frame), count, options.seed)
            else:
                rows = Growth(frame, batch, state, options).good_sample(count, options.seed)
                rows = rows.select(self._columns_of(frame))
        return None if self._source.overwritten(batch) else rows

    def _columns_of(self, table: Frame) -> list[str]:
        options = self._options
        wanted = {*options.named_columns, *(options.exclude_columns or ())}
        return [name for name in table.columns if options.columns is None or name in wanted] or table.columns

    def _fit(self, sample: Sample, partition_labels: Sequence[str]) -> RowModel:
        labels = np.array(partition_labels, object)
        redact = self._options.redacted_among(sample.training.column_names)
        with warnings.catch_warnings(action="ignore", category=SmallSampleWarning):  # the summary says so
            return train(
                sample.training, batch_ids=labels[sample.origins], redact=redact, **self._options.training
            )

    def _fully_judged(self, record: BatchRecord) -> bool:
        needed = {ROW_CHECK, *(check.name for check in self._options.metric_checks())}
        ran = {name for name, outcome in record.outcomes.items() if outcome.status != "error"}
        return bool(record.decision) or (needed <= ran and record.model_version not in self._undone)

    def _inspect(self, batches: Sequence[Batch]) -> list[BatchRecord]:
        records = []
        for report in self._check(batches):
            if all(check.error for check in report.checks):
                self._left_out[report.batch.label] = str(report.errors[0])
            elif report.errors and self._champion:  # with no model to read, the other checks alone judge
                raise report.errors[0]
            else:
                records.append(report.record)
        return records
