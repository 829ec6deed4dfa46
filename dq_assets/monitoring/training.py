"""Training a candidate on the window, and promoting it if it passes the gate."""

import logging
import warnings
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime

import numpy as np
import pyarrow as pa

import dq_core
from dq_assets.monitor import Monitor
from dq_assets.monitoring import gate
from dq_assets.monitoring.growth import Growth
from dq_assets.monitoring.inspection import Inspector
from dq_assets.monitoring.source import LoadError, Source
from dq_assets.monitoring.window import Window
from dq_assets.options import DRIFT_CHECK, MOST_BATCHES
from dq_core.errors import ModelFormatError, ModelNotFoundError, NotEnoughDataError, SmallSampleWarning
from dq_core.frames import wrap
from dq_core.rows.settings import ADVISED_ROWS, MIN_ROWS
from dq_core.storage.batches import Batch, Check, Ledger
from dq_core.storage.registry import ModelVersion
from dq_core.storage.stores import Stores

_GATE_SHARE = 0.2
_GATE_ROWS = 2_000


@dataclass(frozen=True)
class Trained:
    """Without a ``version``, there were too few rows."""

    summary: str
    version: ModelVersion | None = None
    model: "dq_core.RowModel | None" = None
    batches: tuple[Batch, ...] = ()
    left_out: Mapping[str, str] = field(default_factory=dict)


class Trainer:
    def __init__(self, monitor: Monitor, source: Source, stores: Stores, log: logging.Logger) -> None:
        self._monitor = monitor
        self._options = monitor.options
        self._source = source
        self._stores = stores
        self._log = log
        self._champion = self._load_champion()
        self._left_out: dict[str, str] = {}

    def catch_up(self) -> Ledger:
        """Judge the recent batches that no check has seen, such as those from before the monitor."""
        inspector = self._inspector()
        count = MOST_BATCHES if self._monitor.partitioning.most_batches else self._monitor.window
        unchecked = []
        for partition in self._source.recent(count):
            known = inspector.ledger.current.get(partition)
            batch = known.batch if known and not self._source.overwritten(known.batch) else None
            if not (known and batch and (known.decision or known.failed or self._complete(known))):
                unchecked.append(batch or self._source.batch(partition))
        self._inspect(inspector, unchecked)
        return inspector.ledger

    def train(
        self, ledger: Ledger, now: datetime, tags: Mapping[str, str], parent_run_id: str | None = None
    ) -> Trained:
        window = Window.of(self._monitor, ledger)
        name, registry = self._monitor.name, self._stores.registry
        with registry.training_run(name, parent_run_id=parent_run_id, tags=tags) as run_id:
            samples = self._samples(window, ledger)
            try:
                model, held_out = self._fit(samples, window)
            except NotEnoughDataError as error:
                self._stores.batches.record_training(
                    name, window.attempt("too few rows", str(error), None, now)
                )
                return Trained(str(error), left_out=self._left_out)
            verdict = gate.judge(model, self._champion, held_out, self._options)
            version = registry.save(
                name, model, run_id=run_id, figures=verdict.figures, tags=tags, promote=verdict.passed
            )
        outcome = "promoted" if verdict.passed else "rejected"
        summary = f"Version {version.version} was {outcome}. {verdict.summary}"
        if window.rows < ADVISED_ROWS:
            summary += f" With only {window.rows} rows to learn from, its severities are rough."
        self._stores.batches.record_training(name, window.attempt(outcome, summary, version.version, now))
        return Trained(summary, version, model, tuple(batch for batch, _ in samples), self._left_out)

    def _samples(self, window: Window, ledger: Ledger) -> list[tuple[Batch, pa.Table]]:
        """Newest first. A batch that is gone, or is no longer what was checked, is left out."""
        samples, unloaded = [], []
        share = min(1.0, self._options.max_rows / max(window.rows, 1))
        for check in reversed(window.checks):
            try:
                sample = self._sample(check, ledger, max(1, round(share * check.rows)))
            except LoadError as error:
                unloaded.append(error)
                self._left_out[check.batch.label] = str(error)
                continue
            if sample is None:
                self._left_out[check.batch.label] = "Its data has changed since it was checked."
            else:
                samples.append((check.batch, sample))
        if unloaded and not samples:
            raise unloaded[0]
        for label, why in self._left_out.items():
            self._log.warning(f"Left out {label}. {why}")
        return samples

    def _sample(self, check: Check, ledger: Ledger, rows: int) -> pa.Table | None:
        batch = check.batch
        # Data that can change without Dagster knowing is judged again.
        unwatched = self._source.written(batch.partition) is None
        if not check.accepted and (unwatched or not self._complete(check)):
            check = next(iter(self._inspect(self._inspector(), [batch])), check)
            if check.failed:
                return None
        with self._source.load(batch.partition) as frame:
            if wrap(frame).count() != check.rows:
                return None
            if not batch.partition:
                frame = Growth(frame, batch, ledger, self._options.redact or ()).good_rows()
            table = wrap(frame)
            sample = table.sample(self._columns(table.columns), rows, self._options.seed)
        return None if self._source.overwritten(batch) else sample

    def _fit(
        self, samples: list[tuple[Batch, pa.Table]], window: Window
    ) -> "tuple[dq_core.RowModel, pa.Table]":
        table, kept = _stack([sample for _, sample in samples])
        for batch, _ in samples[kept:]:
            self._left_out[batch.label] = "Its columns' types differ from those of newer batches."
        del samples[kept:]
        if table.num_rows < MIN_ROWS:
            raise NotEnoughDataError(
                f"There are {table.num_rows:,} good rows to learn from, and training needs {MIN_ROWS}."
            )
        # Columns that restate these labels are left out. A group's column stays once every group is known.
        partitioning = self._monitor.partitioning
        label = partitioning.ungrouped if partitioning.group_count == len(window.groups) else str
        labels = np.repeat(
            [label(batch.partition) for batch, _ in samples], [len(rows) for _, rows in samples]
        )

        recent = min(table.num_rows, round(_GATE_ROWS / _GATE_SHARE))
        count = min(round(recent * _GATE_SHARE), table.num_rows - MIN_ROWS)
        held = np.zeros(table.num_rows, bool)
        held[np.random.default_rng(self._options.seed).choice(recent, count, replace=False)] = True
        with warnings.catch_warnings(action="ignore", category=SmallSampleWarning):  # the summary says so
            model = dq_core.train(table.filter(~held), batch_ids=labels[~held], **self._options.training)
        return model, table.filter(held) if count else table

    def _columns(self, present: list[str]) -> list[str]:
        if self._options.columns is None:
            return present
        wanted = {
            *self._options.columns,
            *(self._options.segment_by or ()),
            *(self._options.exclude_columns or ()),
        }
        return [name for name in present if name in wanted]

    def _inspect(self, inspector: Inspector, batches: list[Batch]) -> list[Check]:
        checks = []
        for inspection in inspector.inspect(batches):
            error = next(iter(inspection.errors.values()), None)
            if inspection.record is None:
                self._left_out[inspection.batch.label] = str(error)
            elif error and self._champion:  # with no model to read, metrics alone judge, as for a first model
                raise error
            else:
                checks.append(inspection.record)
        return checks

    def _inspector(self) -> Inspector:
        return Inspector(self._monitor, self._source, self._stores, self._check_names)

    @property
    def _check_names(self) -> list[str]:
        return [name for name in self._monitor.check_names if name != DRIFT_CHECK]

    def _complete(self, check: Check) -> bool:
        return set(self._check_names) <= set(check.passed)

    def _load_champion(self) -> "dq_core.RowModel | None":
        """A lost or damaged champion must not keep its successor from being trained."""
        with suppress(ModelNotFoundError, ModelFormatError):
            return self._stores.registry.load(self._monitor.name)
        return None


def _stack(newest_first: list[pa.Table]) -> tuple[pa.Table, int]:
    """One table of the columns that all have, back to the last change of a type; and how many it holds."""
    stacked, kept = pa.table({}), 0
    for table in map(_untype_empty_columns, newest_first):
        shared = [name for name in stacked.column_names if name in table.column_names]
        try:
            parts = [stacked.select(shared), table.select(shared)] if kept else [table]
            if kept and not shared:
                break
            stacked = pa.concat_tables(parts, promote_options="permissive")
        except (pa.ArrowTypeError, pa.ArrowInvalid):
            break
        kept += 1
    return stacked, kept


def _untype_empty_columns(table: pa.Table) -> pa.Table:
    """pandas gives a column with no values the type float, whatever it holds on other days."""
    columns = [
        pa.nulls(len(column)) if column.null_count == len(column) else column for column in table.columns
    ]
    return pa.table(columns, names=table.column_names)
