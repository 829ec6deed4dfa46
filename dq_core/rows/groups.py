"""Rows that share a segment or a field, so that each group is handled in one step."""

from collections.abc import Iterator

import numpy as np


def groups(labels: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Each label that occurs, and its positions."""
    for label in np.flatnonzero(np.bincount(labels)).tolist():
        yield label, np.flatnonzero(labels == label)
