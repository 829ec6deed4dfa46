"""From a frame of good rows to a model."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from dq_core import engines
from dq_core.columns import cells
from dq_core.columns.names import require_columns
from dq_core.engines.local import one_batch, sample_positions
from dq_core.engines.protocol import Frame
from dq_core.errors import ConfigError, LimitError, NotEnoughDataError, SmallSampleWarning
from dq_core.rows.calibration import Calibrated, fit_calibrated, held_out_count
from dq_core.rows.discovery import discover
from dq_core.rows.drift import fit_baselines
from dq_core.rows.evaluation import evaluate_values
from dq_core.rows.model import RowModel
from dq_core.rows.repeats import without_repeats
from dq_core.rows.schema import Schema
from dq_core.rows.scorer import OUTPUT_COLUMNS
from dq_core.rows.segments import Segments, discover_segment_column, find_segments
from dq_core.rows.settings import ADVISED_ROWS, MAX_COLUMNS, MIN_ROWS, WHOLE_TABLE_ROWS, TrainingSettings

WHOLE_SEGMENT_ROWS = 2_000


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
        trees: The trees in each forest.
        sample_fraction: The share of a large table to learn from; never fewer than 30,000 rows.
        max_rows: The most rows to learn from.
        batch_ids: Each row's batch or partition, oldest first, so that columns which restate it, or
            which change with it, are left out, and rows that come in every snapshot count once.
        redact: Columns whose values the model neither stores nor shows. It still finds faults in them.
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
    if batch_ids is not None and engines.is_spark(frame):
        raise ConfigError("batch_ids needs a frame whose rows have an order. On Spark, use exclude_columns.")
    names = _chosen_columns(source, settings)
    total = source.count()
    wanted = min(max_rows, max(round(sample_fraction * total), WHOLE_TABLE_ROWS))
    sample = one_batch(source.sample(names, wanted, seed))
    _check_size(len(sample))
    batches = None if batch_ids is None else _batch_numbers(batch_ids, total, wanted, seed)
    if batches is not None and (kept := without_repeats(sample, batches, seed)) is not None:
        sample, batches = sample.take(kept), batches[kept]
    found = discover(sample, insisted=settings.columns or (), batches=batches, cross_check=detector == "auto")
    values, rows = _shuffled(found.schema.read(sample), seed), len(sample)
    del sample
    pa.default_memory_pool().release_unused()
    overall = fit_calibrated(found.schema, values, settings)

    by = settings.segment_by
    if by is None and detector == "isolation_forest":
        by = discover_segment_column(found.schema, values)
    segments, detectors = (
        _fit_segments(source, found.schema, by, wanted / total, settings) if by else (Segments(), [])
    )
    model = RowModel(
        settings=settings,
        schema=found.schema,
        segmentation=segments,
        detectors=(overall, *detectors),
        baselines=fit_baselines(overall.detector.profile, values),
        left_out=found.left_out,
        key_columns=found.key_columns,
        training_rows=rows,
        validation={},
        roles=found.roles,
    )
    return replace(model, validation=_validate(overall, values[:, : held_out_count(rows)], seed))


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


def _fit_segments(
    source: Frame, schema: Schema, by: Sequence[str], fraction: float, settings: TrainingSettings
) -> tuple[Segments, list[Calibrated]]:
    names = list(dict.fromkeys([*schema.columns, *by]))
    least = min(WHOLE_SEGMENT_ROWS, settings.max_rows)
    sample = one_batch(source.sample_groups(names, by, min(fraction, 1.0), least, settings.seed))
    segments = find_segments(sample, by)
    values, of_rows = schema.read(sample), segments.of_rows(sample)
    return segments, [
        fit_calibrated(schema, _shuffled(values.compress(of_rows == number, axis=1), settings.seed), settings)
        for number in range(1, len(segments.keys) + 1)
    ]


def _validate(overall: Calibrated, held_out: np.ndarray, seed: int) -> dict[str, float]:
    schema = overall.detector.profile.schema
    result = evaluate_values(schema, held_out, lambda values, _: overall.score(values)[1], seed=seed)
    return {
        "held_out_rows": result.rows,
        "held_out_flagged_share": result.false_alarm_share,
        "held_out_dirt_share": overall.dirt_share,
        "planted_fault_recall": result.recall,
    }


def _shuffled(values: np.ndarray, seed: int) -> np.ndarray:
    """In place, a field at a time, because a large sample is most of training's memory."""
    order = np.random.default_rng(seed).permutation(values.shape[1])
    for field in values:
        field[:] = field[order]
    return values
