"""How often a model flags good rows, and how many faults planted in them it finds."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from dq_core import engines
from dq_core.engines.local import one_batch
from dq_core.errors import NotEnoughDataError
from dq_core.rows.results import Evaluation
from dq_core.rows.schema import Kind, Schema
from dq_core.rows.scorer import severity_of
from dq_core.rows.settings import DEFAULT_THRESHOLD, check_threshold

if TYPE_CHECKING:
    from dq_core.rows.model import RowModel

MOST_ROWS = 50_000
MOST_PLANTED = 2_000


def evaluate(model: RowModel, frame: Any, threshold: float = DEFAULT_THRESHOLD, seed: int = 0) -> Evaluation:
    """Try a model on rows known to be good, ideally ones it was not trained on.

    The planted faults are a wrong unit, a placeholder, a null, a new category and another row's
    value. Some of the last kind cannot be seen, so a recall of 1 is out of reach.
    """
    check_threshold(threshold)
    source = engines.wrap(frame)
    batch = one_batch(source.sample(model.inputs(source.columns), MOST_ROWS, seed))
    if not len(batch):
        raise NotEnoughDataError("There are no rows to evaluate the model on. Pass some good rows.")
    segments = model.segmentation.of_rows(batch)
    return evaluate_values(
        model.schema,
        model.schema.read(batch),
        lambda values, rows: model.scores(values, segments[rows]).surprise,
        threshold,
        seed,
    )


def evaluate_values(
    schema: Schema,
    values: np.ndarray,
    surprise: Callable[[np.ndarray, np.ndarray], np.ndarray],
    threshold: float = DEFAULT_THRESHOLD,
    seed: int = 0,
) -> Evaluation:
    """``surprise`` takes values and the rows that they were made from."""
    every_row = np.arange(values.shape[1])
    damaged, rows = _plant(schema, values, np.random.default_rng(seed))
    alarms = severity_of(surprise(values, every_row)) >= threshold
    found = severity_of(surprise(damaged, rows)) >= threshold
    return Evaluation(len(every_row), float(alarms.mean()), len(rows), float(found.sum() / max(len(rows), 1)))


def _plant(schema: Schema, values: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Copies of some rows with one cell changed in each, and the rows that they came from."""
    rows, donors = rng.integers(values.shape[1], size=(2, MOST_PLANTED))
    targets = schema.learned(Kind.NUMBER, Kind.BOOLEAN, Kind.CATEGORY) or [0]
    fields = rng.choice(targets, MOST_PLANTED)
    good, borrowed, null = values[fields, rows], values[fields, donors], np.full(MOST_PLANTED, np.nan)
    is_coded = np.array([field.is_coded for field in schema.fields])[fields]
    new_code = np.array([field.known_codes for field in schema.fields])[fields]
    faults = np.where(
        is_coded,
        [new_code, new_code, borrowed, borrowed, null],
        [good * 100, good / 100, np.full(MOST_PLANTED, -999), borrowed, null],
    )
    bad = faults[rng.integers(len(faults), size=MOST_PLANTED), np.arange(MOST_PLANTED)]
    changed = (bad != good) & ~np.isnan(good)
    damaged = values[:, rows[changed]]
    damaged[fields[changed], np.arange(changed.sum())] = bad[changed]
    return damaged, rows[changed]
