"""Training a candidate on the window, and promoting it if it passes the gate."""

import warnings
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

import numpy as np
import pyarrow as pa

import dq_core
from dq_assets.monitor import Monitor
from dq_assets.monitoring import gate
from dq_assets.monitoring.growth import Growth
from dq_assets.monitoring.inspection import Inspector
from dq_assets.monitoring.sample import Sample
from dq_assets.monitoring.source import LoadError, Source
from dq_assets.monitoring.window import Window
from dq_assets.options import DRIFT_CHECK, MOST_BATCHES
from dq_core.engines import wrap
from dq_core.errors import ModelFormatError, ModelNotFoundError, NotEnoughDataError, SmallSampleWarning
from dq_core.rows.settings import ADVISED_ROWS
from dq_core.storage.batches import Batch, Check, Ledger
from dq_core.storage.registry import ModelVersion
from dq_core.storage.stores import Stores


@dataclass(frozen=True)
class Trained:
    """``batches`` are those that it learned from, oldest first."""

    summary: str
    version: ModelVersion
    model: "dq_core.RowModel"
    batches: tuple[Batch, ...]


class Trainer:
    """One training. ``left_out`` says why batches that seemed good were not used."""

    def __init__(self, monitor: Monitor, source: Source, stores: Stores) -> None:
        self._monitor = monitor
        self._options = monitor.options
        self._source = source
        self._stores = stores
        self._check_names = [name for name in monitor.check_names if name != DRIFT_CHECK]
        self.left_out: dict[str, str] = {}
        self._champion = None
        # A lost or damaged champion must not keep its successor from being trained.
        with suppress(ModelNotFoundError, ModelFormatError):
            self._champion = stores.registry.load(monitor.name)

    def catch_up(self) -> Ledger:
        """Judge the recent batches that no check has seen, such as those from before the monitor."""
        current = self._monitor.ledger(self._stores).current
        count = MOST_BATCHES if self._monitor.partitioning.most_batches else self._monitor.window
        unchecked = []
        for partition in self._source.recent(count):
            known = current.get(partition)
            if known is None or self._source.overwritten(known.batch):
                unchecked.append(self._source.batch(partition))
            elif not self._fully_judged(known):
                unchecked.append(known.batch)
        self._inspect(unchecked)
        return self._monitor.ledger(self._stores)

    def train(
        self, ledger: Ledger, now: datetime, tags: Mapping[str, str], parent_run_id: str | None = None
    ) -> Trained:
        """Every attempt that does not crash is logged, also one that raises ``NotEnoughDataError``."""
        name, registry, log = self._monitor.name, self._stores.registry, self._stores.batches
        window = Window.of(self._monitor, ledger)
        try:
            with registry.training_run(name, parent_run_id=parent_run_id, tags=tags) as run_id:
                sample = self._sample(window, ledger)
                model = self._fit(sample, window)
                verdict = gate.judge(model, self._champion, sample.held_out, self._options)
                version = registry.save(
                    name, model, run_id=run_id, figures=verdict.figures, tags=tags, promote=verdict.passed
                )
        except NotEnoughDataError as error:
            log.record_training(name, window.attempt("too few rows", str(error), None, now))
            raise
        outcome = "promoted" if verdict.passed else "rejected"
        summary = f"Version {version.version} was {outcome}. {verdict.summary}"
        if window.rows < ADVISED_ROWS:
            summary += f" With only {window.rows} rows to learn from, its severities are rough."
        log.record_training(name, window.attempt(outcome, summary, version.version, now))
        batches = [ledger.current[partition].batch for partition in reversed(sample.partitions)]
        return Trained(summary, version, model, tuple(batches))

    def _sample(self, window: Window, ledger: Ledger) -> Sample:
        tables, errors = {}, []
        share = min(1.0, self._options.max_rows / max(window.rows, 1))
        for check in reversed(window.checks):
            try:
                rows = self._rows_of(check, ledger, max(1, round(share * check.rows)))
            except LoadError as error:
                errors.append(error)
                self.left_out[check.batch.label] = str(error)
                continue
            if rows is None:
                self.left_out[check.batch.label] = "Its data has changed since it passed."
            else:
                tables[check.batch.partition] = rows
        if errors and not tables:
            raise errors[0]
        sample = Sample.of(tables, self._options.named_columns, self._options.seed)
        for partition in list(tables)[len(sample.partitions) :]:
            self.left_out[partition] = "Its columns differ from those of newer batches."
        return sample

    def _rows_of(self, check: Check, ledger: Ledger, count: int) -> pa.Table | None:
        """None if the data is no longer what passed."""
        batch, options = check.batch, self._options
        can_change_unseen = self._source.written(batch.partition) is None
        if not check.accepted and (can_change_unseen or not self._fully_judged(check)):
            check = next(iter(self._inspect([batch])), check)
            if check.failed:
                return None
        with self._source.load(batch.partition) as frame:
            if wrap(frame).count() != check.rows:
                return None
            if not batch.partition:
                frame = Growth(frame, batch, ledger, options.redact or ()).good_rows()
            table = wrap(frame)
            wanted = {*options.named_columns, *(options.exclude_columns or ())}
            columns = [name for name in table.columns if options.columns is None or name in wanted]
            rows = table.sample(columns or table.columns, count, options.seed)
        return None if self._source.overwritten(batch) else rows

    def _fit(self, sample: Sample, window: Window) -> "dq_core.RowModel":
        # Columns that restate these labels are left out. A group's column stays once every group is known.
        partitioning = self._monitor.partitioning
        label = partitioning.ungrouped if partitioning.group_count == len(window.groups) else str
        labels = np.array([label(partition) for partition in sample.partitions], object)[sample.origins]
        with warnings.catch_warnings(action="ignore", category=SmallSampleWarning):  # the summary says so
            return dq_core.train(sample.training, batch_ids=labels, **self._options.training)

    def _fully_judged(self, check: Check) -> bool:
        return bool(check.decision) or check.failed or set(self._check_names) <= set(check.passed)

    def _inspect(self, batches: list[Batch]) -> list[Check]:
        checks = []
        for inspection in Inspector(self._monitor, self._source, self._stores, self._check_names).inspect(
            batches
        ):
            error = next(iter(inspection.errors.values()), None)
            if inspection.record is None:
                self.left_out[inspection.batch.label] = str(error)
            elif error and self._champion:  # with no model to read, metrics alone judge, as for a first model
                raise error
            else:
                checks.append(inspection.record)
        return checks
