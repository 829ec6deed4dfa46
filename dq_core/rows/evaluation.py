"""How often a model flags good rows, and how many faults planted in them it finds."""

from typing import Any

import numpy as np

from dq_core import engines
from dq_core.engines.local import one_batch
from dq_core.errors import NotEnoughDataError
from dq_core.rows.fields.schema import Schema
from dq_core.rows.fields.time import Time
from dq_core.rows.model import RowModel
from dq_core.rows.results import Evaluation
from dq_core.rows.scoring.calibration import severity_of
from dq_core.rows.settings import DEFAULT_THRESHOLD, check_threshold

MOST_ROWS = 50_000
MOST_PLANTED = 2_000


def evaluate(model: RowModel, frame: Any, threshold: float = DEFAULT_THRESHOLD, seed: int = 0) -> Evaluation:
    """Try a model on rows known to be good, ideally ones it was not trained on.

    The planted faults are a wrong unit, a placeholder, a null, a new category and another row's
    value. Some of the last kind cannot be seen, so a recall of 1 is out of reach.

    >>> import pandas as pd, dq_core
    >>> good = pd.DataFrame({"size": range(1_000)}) % 89 / 7
    >>> evaluate(dq_core.train(good), good).false_alarm_share < 0.02
    True
    """
    check_threshold(threshold)
    source = engines.wrap(frame)
    batch = one_batch(source.sample(model.inputs(source.columns), MOST_ROWS, seed))
    if not len(batch):
        raise NotEnoughDataError("There are no rows to evaluate the model on. Pass some good rows.")
    values, segments = model.detectors.schema.read(batch), model.detectors.segments.of_rows(batch)
    damaged, rows = plant_faults(model.detectors.schema, values, seed)
    good, planted = (
        model.detectors.surprise(values, segments),
        model.detectors.surprise(damaged, segments[rows]),
    )
    return evaluation_of(good, planted, threshold)


def evaluation_of(good: np.ndarray, planted: np.ndarray, threshold: float = DEFAULT_THRESHOLD) -> Evaluation:
    """From the surprises of good rows and of rows with a planted fault."""
    alarms, found = severity_of(good) >= threshold, severity_of(planted) >= threshold
    return Evaluation(len(good), float(alarms.mean()), len(found), float(found.sum() / max(len(found), 1)))


def plant_faults(schema: Schema, values: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Copies of some rows with one cell changed in each, and the rows that they came from."""
    rng = np.random.default_rng(seed)
    rows, donors = rng.integers(values.shape[1], size=(2, MOST_PLANTED))
    targets = [index for index in schema.learned if not isinstance(schema.fields[index], Time)] or [0]
    fields = rng.choice(targets, MOST_PLANTED)
    good, borrowed, null = values[fields, rows], values[fields, donors], np.full(MOST_PLANTED, np.nan)
    is_coded = np.array([field.is_coded for field in schema.fields])[fields]
    new_code = np.array([field.codes for field in schema.fields])[fields]
    faults = np.where(
        is_coded,
        [new_code, new_code, borrowed, borrowed, null],
        [good * 100, good / 100, np.full(MOST_PLANTED, -999), borrowed, null],
    )
    bad = faults[rng.integers(len(faults), size=MOST_PLANTED), np.arange(MOST_PLANTED)]
    changed = (bad != good) & ~np.isnan(good)
    damaged = values.take(rows[changed], axis=1)
    damaged[fields[changed], np.arange(changed.sum())] = bad[changed]
    return damaged, rows[changed]
