"""What a column means, and how a model read it."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Literal


class Role(StrEnum):
    """What a column means. It does not imply a type: amounts and clocks may arrive as text."""

    SURROGATE_KEY = "surrogate key"  # a counter or a UUID that names a row and says nothing else
    IDENTIFIER = "identifier"  # names a person or a thing outside the table; it may repeat
    LABEL = "label"  # a code with many values, whose size means nothing: a postcode, a flight number
    AMOUNT = "amount"  # a number or a duration that measures or counts
    CATEGORY = "category"
    FLAG = "flag"  # a boolean, or a number that is 0 or 1
    CLOCK = "clock"  # a date or a timestamp, also as ISO 8601 text
    CALENDAR_PART = "calendar part"  # a month, a year, "2024-Q1", or a time written as a number
    FREE_TEXT = "free text"
    EMPTY = "empty"  # no value in the sample
    OTHER = "other"  # nested or binary


@dataclass(frozen=True)
class ColumnType:
    """How training read a column, so that a file's cells can be read alike.

    Attributes:
        kind: ``"any"`` for a column of which only the nulls are checked.
        labels: A category's known values; none if they are hidden.
        required: Whether scoring needs the column.
    """

    kind: Literal["number", "boolean", "time", "category", "any"]
    labels: tuple[str, ...] = ()
    required: bool = True
