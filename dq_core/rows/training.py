"""From a frame of good rows to a model."""

import warnings
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from threadpoolctl import threadpool_limits

from dq_core import engines
from dq_core.columns import cells
from dq_core.columns.inference import column_roles
from dq_core.columns.names import require_columns
from dq_core.columns.privacy import Privacy
from dq_core.columns.roles import Role
from dq_core.engines.local import one_batch, sample_positions
from dq_core.engines.protocol import Frame
from dq_core.errors import ConfigError, LimitError, NotEnoughDataError, SmallSampleWarning
from dq_core.rows.drift import Baselines
from dq_core.rows.evaluation import evaluation_of, plant_faults
from dq_core.rows.evidence.protocol import TrainingRows
from dq_core.rows.fields.discovery import discover
from dq_core.rows.fields.profile import Profile
from dq_core.rows.fields.redaction import dithered, redacted_schema, salt_for
from dq_core.rows.fields.schema import Schema
from dq_core.rows.fields.time import blur_utc_hours
from dq_core.rows.fields.turnover import periods_of
from dq_core.rows.model import RowModel
from dq_core.rows.repeats import without_repeats
from dq_core.rows.scorer import OUTPUT_COLUMNS
from dq_core.rows.scoring.batch import Detectors
from dq_core.rows.scoring.detector import Detector
from dq_core.rows.segments import Segments, discover_segment_column, find_segments
from dq_core.rows.settings import (
    ADVISED_ROWS,
    MAX_COLUMNS,
    MIN_ROWS,
    WHOLE_TABLE_ROWS,
    TrainingSettings,
    column_names,
)
from dq_core.rows.variation import fit_allowances

WHOLE_SEGMENT_ROWS = 2_000  # a segment's sample is never smaller


def train(
    frame: Any,
    columns: Sequence[str] | None = None,
    exclude_columns: Sequence[str] | None = None,
    segment_by: Sequence[str] | None = None,
    detector: str = TrainingSettings.detector,
    seed: int = TrainingSettings.seed,
    *,
    ensemble_size: int = TrainingSettings.ensemble_size,
    trees: int = TrainingSettings.trees,
    sample_fraction: float = TrainingSettings.sample_fraction,
    max_rows: int = TrainingSettings.max_rows,
    batch_ids: Iterable[object] | None = None,
    redact: Sequence[str] | None = None,
) -> RowModel:
    """Learn what good rows look like. The same frame and seed give the same model.

    Args:
        frame: Mostly good rows, as a pandas, Polars, Arrow, DuckDB or Spark frame.
        columns: The columns to learn from. By default they are discovered; see ``model.left_out``.
        exclude_columns: Columns to ignore.
        segment_by: Columns whose values each get a detector. ``[]`` means one detector. ``None``
            means the same for the default detector, and discovers a column for the forest.
        detector: ``"auto"`` or ``"isolation_forest"``.
        seed: For the sample and every fit. Forest ``i`` uses ``seed + i``.
        ensemble_size: The number of forests.
        trees: The trees in each forest. The default detector divides them among its forests.
        sample_fraction: The share of a large table to learn from; never fewer than 30,000 rows.
        max_rows: The most rows to learn from.
        batch_ids: Each row's batch or partition, oldest first, so that columns which restate it, or
            which change with it, are left out, and rows that come in every snapshot count once.
        redact: Columns whose values the model neither stores nor shows. It still finds faults in them.

    >>> import pandas as pd
    >>> train(pd.DataFrame({"order_id": range(1_000), "size": ["S", "M"] * 500})).left_out
    {'order_id': 'identifier'}
    """
    settings = TrainingSettings(
        columns,
        exclude_columns,
        segment_by,
        detector,
        seed,
        ensemble_size,
        trees,
        sample_fraction,
        max_rows,
        redact,
    )
    source = engines.wrap(frame)
    if batch_ids is not None and not source.ordered:
        raise ConfigError("batch_ids needs a frame whose rows have an order. Without, use exclude_columns.")
    names = _chosen_columns(source, settings)
    total = source.count()
    wanted = min(max_rows, max(round(sample_fraction * total), WHOLE_TABLE_ROWS))
    sample = one_batch(source.sample(column_names([*names, *(settings.segment_by or ())]), wanted, seed))
    _check_size(len(sample))
    batches = None if batch_ids is None else _batch_numbers(batch_ids, total, wanted, seed)
    kept = None if batches is None else without_repeats(sample.select(names), batches, seed)
    if batches is not None and kept is not None:
        sample, batches = sample.take(kept), batches[kept]

    roles = column_roles(sample.select(names))
    found = discover(
        sample, roles, insisted=settings.columns or (), batches=batches, cross_check=detector == "auto"
    )
    privacy = Privacy.of(roles, settings.redact or ())
    schema = redacted_schema(found.schema, privacy, seed)
    order = np.random.default_rng(seed).permutation(len(sample))
    values = _in_order(schema.read(sample), order)
    by = settings.segment_by
    if by is None and detector == "isolation_forest":
        by = discover_segment_column(schema, values, privacy)
    if by and wanted < total and kept is None:  # A small segment needs more than its share of the sample.
        least = min(WHOLE_SEGMENT_ROWS, max_rows)
        sample = one_batch(source.sample_groups(column_names([*names, *by]), by, wanted / total, least, seed))

    # These fits are too small to gain from threads, which also make their rounding vary.
    with threadpool_limits(1):
        training = _training_rows(schema, values, privacy, settings)
        overall, held_out = Detector.fit(training)
        segments, others = _fit_segments(sample, schema, by, privacy, settings) if by else (Segments(), [])
    clock = None if schema.clock is None else values[schema.clock]
    periods = periods_of(None, None if batches is None else batches[order])
    periods = periods_of(clock, None) if periods is None else periods
    return RowModel(
        settings=settings,
        detectors=Detectors((overall, *others), segments),
        baselines=Baselines.fit(overall.profile, training.everything.values, values),
        allowances=fit_allowances(overall, training, periods)
        if overall.combination and periods is not None
        else (),
        roles=roles,
        left_out=found.left_out,
        key_columns=tuple(name for name in found.left_out if roles[name] == Role.SURROGATE_KEY)[:1],
        training_rows=len(order),
        validation=_validate(overall, training, held_out),
    )


def _chosen_columns(source: Frame, settings: TrainingSettings) -> list[str]:
    for option in ("columns", "exclude_columns", "segment_by", "redact"):
        require_columns(getattr(settings, option) or (), source.columns, f"{option} names")
    names = settings.columns or [name for name in source.columns if name not in OUTPUT_COLUMNS]
    names = [name for name in names if name not in (settings.exclude_columns or ())]
    if not names:
        raise ConfigError("No column is left to learn from. Exclude fewer, or pass a frame that has some.")
    if len(names) > MAX_COLUMNS:
        raise LimitError(
            f"There are {len(names):,} columns; the limit is {MAX_COLUMNS:,}. Choose some with columns=[...]."
        )
    return names


def _check_size(rows: int) -> None:
    if rows < MIN_ROWS:
        raise NotEnoughDataError(
            f"{rows} rows are too few to learn from. Train on at least {MIN_ROWS}, ideally {ADVISED_ROWS:,}."
        )
    if rows < ADVISED_ROWS:
        message = f"Training on only {rows} rows; severities are rough below {ADVISED_ROWS:,}."
        warnings.warn(message, SmallSampleWarning, stacklevel=3)


def _batch_numbers(batch_ids: Any, total: int, wanted: int, seed: int) -> np.ndarray:
    """The batch of each sampled row, numbered in order of appearance."""
    labels = cells.decoded(pa.chunked_array([pa.array(batch_ids)]).combine_chunks())
    if len(labels) != total:
        raise ConfigError(f"batch_ids has {len(labels):,} labels for {total:,} rows. Give one for each row.")
    sampled = labels.take(sample_positions(total, wanted, seed))
    return sampled.dictionary_encode(null_encoding="encode").indices.to_numpy()


def _training_rows(
    schema: Schema, values: np.ndarray, privacy: Privacy, settings: TrainingSettings
) -> TrainingRows:
    """``values`` are in random order."""
    blur_utc_hours(schema.fields, values, settings.seed)
    values = dithered(schema, values, privacy)
    profile = Profile.fit(schema, values)
    return TrainingRows(profile, profile.prepare(values), settings)


def _fit_segments(
    sample: pa.RecordBatch, schema: Schema, by: Sequence[str], privacy: Privacy, settings: TrainingSettings
) -> tuple[Segments, list[Detector]]:
    salts = [salt_for(name, settings.seed) if name in (settings.redact or ()) else None for name in by]
    segments = find_segments(sample, by, salts)
    values, of_rows = schema.read(sample), segments.of_rows(sample)
    rng = np.random.default_rng(settings.seed)
    shuffled = (
        rng.permutation(np.flatnonzero(of_rows == number + 1)) for number in range(len(segments.keys))
    )
    return segments, [
        Detector.fit(_training_rows(schema, values.take(rows, axis=1), privacy, settings))[0]
        for rows in shuffled
    ]


def _validate(overall: Detector, training: TrainingRows, held_out: np.ndarray) -> dict[str, float]:
    """``held_out`` are the surprises of those rows."""
    damaged, _ = plant_faults(overall.profile.schema, training.held_out.values, training.settings.seed)
    result = evaluation_of(held_out, overall.examine(damaged).surprise)
    return {
        "held_out_rows": result.rows,
        "held_out_flagged_share": result.false_alarm_share,
        "held_out_contamination": overall.calibration.contamination,
        "planted_fault_recall": result.recall,
    }


def _in_order(values: np.ndarray, order: np.ndarray) -> np.ndarray:
    """In place, a field at a time, because a large sample is most of training's memory."""
    for field in values:
        field[:] = field[order]
    return values
