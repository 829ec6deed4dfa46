"""Learning from hidden columns without keeping their values.

Categories are kept as salted digests. Numbers and times are dithered before anything is fitted, so
no range, threshold or quantile in a model is a value that a row held.
"""

import hashlib

import numpy as np

from dq_core.columns.cells import SECONDS_PER_DAY
from dq_core.columns.privacy import Privacy, digest
from dq_core.rows.fields.base import Field
from dq_core.rows.fields.category import Category, Spelling
from dq_core.rows.fields.contamination import without_contamination
from dq_core.rows.fields.number import Boolean, Number
from dq_core.rows.fields.presence import Presence
from dq_core.rows.fields.schema import Schema
from dq_core.rows.fields.time import Restatement, Time

DITHER = 0.03  # of a column's interdecile range, either way


def salt_for(column: str, seed: int) -> str:
    return digest(column, str(seed))


def redacted_schema(schema: Schema, privacy: Privacy, seed: int) -> Schema:
    fields: list[Field] = []
    for field in schema.fields:
        if not privacy.hides(field.column):
            fields.append(field)
        elif isinstance(field, Category):
            fields.append(field.digested(salt_for(field.column, seed)))
        elif isinstance(field, Restatement) and field.constant is not None:
            fields.append(Presence(field.column, optional=True) if field.optional else Number(field.column))
        elif not isinstance(field, Spelling):  # A digest has no spelling.
            fields.append(field)
    return Schema(tuple(fields))


def dithered(schema: Schema, values: np.ndarray, privacy: Privacy) -> np.ndarray:
    """The matrix of fields, with noise on those that are hidden."""
    hidden = [
        index
        for index in schema.where(Number, Time)
        if privacy.hides(*schema.fields[index].columns) and not isinstance(schema.fields[index], Boolean)
    ]
    noisy = values.copy() if hidden else values
    for index in hidden:
        if not len(finite := np.sort(values[index, np.isfinite(values[index])])):
            continue
        low, high = np.quantile(finite, [0.1, 0.9])
        size = high - low or np.ptp(without_contamination(finite)) or abs(low) or 1
        width = DITHER * size
        if isinstance(schema.fields[index], Time):
            width = max(DITHER * (high - low), SECONDS_PER_DAY)
        # Seeded by the values themselves, so that the noise is repeatable but cannot be taken out again.
        secret = int.from_bytes(hashlib.blake2b(values[index].tobytes(), digest_size=16).digest())
        noisy[index] += np.random.default_rng(secret).uniform(-width, width, values.shape[1])
    return noisy
