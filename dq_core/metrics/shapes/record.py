"""The shape of one column in one batch, as it is stored: a fixed block of numbers, and a few labels."""

import json
from collections.abc import Iterable, Mapping
from enum import IntEnum

import numpy as np

from dq_core.columns.roles import Role

# The order of everything in this module is part of the stored form. A change needs a new LAYOUT.
LAYOUT = "shape/1"

ROWS = ""  # the name under which whole rows are described, as if they were one more column

SHARES = (
    "missing",
    "zero",
    "negative",
    "infinite",
    "blank",
    "padded",
    "garbled",
    "placeholder",
    "markup",
    "early",  # times before the batch's own
    "late",  # times after the batch's end
    "copies",  # values that another row of the sample has already
    "repeats",  # the same among all rows, where that is known
    "commonest",
)
QUANTILES = ("bottom", "low", "lower", "middle", "upper", "high", "top")
LEVELS = (*QUANTILES, "mean", "age", "variety", "link")
STATISTICS = (*SHARES, *LEVELS)
AT = {name: place for place, name in enumerate(STATISTICS)}

KEPT = 32  # keys of a tally
PRIVATE_BITS = 0xFFFF  # of a private value's digest. Thousands of numbers as long as a passport's share each
ROLES = (
    Role.EMPTY,
    Role.OTHER,
    Role.SURROGATE_KEY,
    Role.IDENTIFIER,
    Role.LABEL,
    Role.FREE_TEXT,
    Role.CLOCK,
    Role.CALENDAR_PART,
    Role.AMOUNT,
    Role.CATEGORY,
    Role.FLAG,
)


class Holds(IntEnum):
    """A column's type, as far as a change of it matters."""

    NO_COLUMN = 0
    NO_VALUES = 1
    NUMBERS = 2
    TEXT = 3
    TIMES = 4
    BOOLEANS = 5
    OTHER = 6
    UNKNOWN = 7  # never stored: the record stands for plain metrics


class Measure(IntEnum):
    """What the quantiles are of."""

    NOTHING = 0
    AMOUNT = 1
    LENGTH = 2
    DIGITS = 3
    OFFSET = 4  # seconds after the batch's time


class Facet(IntEnum):
    """What a tally counts."""

    VALUE = 0  # digests of values. Of whole rows: digests of rows
    PATTERN = 1  # such as "Aa 9", or a time's part of the day. Of whole rows: digests without keys and times
    LENGTH = 2  # of whole rows: a digest of the batch
    FORM = 3  # the characters in a text, or how round a number or time is


class State(IntEnum):
    PASSED = 0
    CHANGED = 1  # becomes the new level if it lasts
    GROSS = 2  # stays out of every baseline unless a person accepts it


RECORD = np.dtype(
    [
        ("holds", "u1"),
        ("role", "u1"),  # as this batch alone suggests
        ("measure", "u1"),
        ("state", "u1"),
        ("is_coarse", "u1"),  # the column was redacted
        ("is_whole", "u1"),  # the measure takes whole numbers only
        ("sampled", "<u2"),  # values in the sample
        ("partner", "<u4"),  # a digest of the name of the column to which the link is
        ("rows", "<f8"),
        ("values", "<f8", len(STATISTICS)),
        ("bands", "<f4", (3, len(STATISTICS))),  # expected, lower, upper
        ("failed", "u1", len(STATISTICS)),
        ("keys", "<u4", (len(Facet), KEPT)),
        ("counts", "<u2", (len(Facet), KEPT)),  # commonest first, then zeros
    ]
)


def blank(*shape: int) -> np.ndarray:
    records = np.zeros(shape, RECORD)
    records["values"] = records["bands"] = np.nan
    return records


NO_RECORD = blank().tobytes()


def encoded(record: np.ndarray, labels: Mapping[int, str]) -> bytes:
    """``labels`` names the keys of a category's common values."""
    return record.tobytes() + (json.dumps(labels).encode() if labels else b"")


def decoded(stored: Iterable[bytes]) -> np.ndarray:
    return np.frombuffer(bytearray().join(each[: RECORD.itemsize] for each in stored), RECORD)


def labels_of(stored: bytes) -> dict[int, str]:
    return {int(key): label for key, label in json.loads(stored[RECORD.itemsize :] or "{}").items()}
