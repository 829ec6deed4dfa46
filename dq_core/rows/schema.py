"""The columns that a model reads, and the matrix of fields that they become.

A field is one row of that matrix: a double for each table row, NaN for null. Most columns give one
field; a timestamp also gives its hour, weekday and month, and its distance from the main timestamp.
"""

from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

import numpy as np
import pyarrow as pa

from dq_core.columns import cells
from dq_core.rows.calendar import Restatement, part_of
from dq_core.rows.spellings import Spellings

CYCLES = {"hour": 24, "weekday": 7, "month": 12}


class Kind(StrEnum):
    NUMBER = "number"
    BOOLEAN = "boolean"
    CATEGORY = "category"  # position in the labels; one past them for a new value
    TIME = "time"  # seconds since 1970
    CYCLE = "cycle"  # hour, weekday or month, from 0
    GAP = "gap"  # days after the main timestamp
    RESTATEMENT = "restatement"  # 1 where it contradicts its timestamp, else 0
    SPELLING = "spelling"  # 1 for a new category that is not written like the known ones, else 0
    FORM = "form"  # 1 where it is not a whole number within its bounds, else 0
    PRESENCE = "presence"  # only null or not


@dataclass(frozen=True)
class Field:
    column: str
    kind: Kind
    labels: tuple[str, ...] = ()
    zone: str | None = None
    cycle: str | None = None
    timestamp: str | None = None  # the one that a gap or a restatement refers to
    restatement: Restatement | None = None
    bounds: tuple[float, float] | None = None
    is_label: bool = False  # a number that names a thing or a day, so only its range and form are checked
    occasions: int = 0  # for a number that is set once a day: the days that training saw
    arrival_share: float = 0.0  # for a category: the share of later rows that brought a new value
    from_text: bool = False  # so a cell that cannot be read is a bad cell, not a change of type
    optional: bool = False  # of a column that was left out, and is checked only where it is present

    @cached_property
    def is_numeric(self) -> bool:
        return self.kind in (Kind.NUMBER, Kind.BOOLEAN, Kind.GAP)

    @property
    def is_coded(self) -> bool:
        return self.kind in (Kind.CATEGORY, Kind.CYCLE)

    @property
    def known_codes(self) -> int:
        return CYCLES[self.cycle] if self.cycle else len(self.labels)

    @cached_property
    def label_array(self) -> pa.Array:
        return pa.array(self.labels, pa.large_string())

    @cached_property
    def spellings(self) -> Spellings:
        return Spellings(self.labels)


@dataclass(frozen=True)
class Schema:
    """Fields in reading order: a time before those that refer to it, a spelling right after its
    category. The first time is the clock."""

    fields: tuple[Field, ...]

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(field.column for field in self.fields))

    @cached_property
    def required(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(field.column for field in self.fields if not field.optional))

    @cached_property
    def column_of_field(self) -> np.ndarray:
        return np.array([self.columns.index(field.column) for field in self.fields])

    @cached_property
    def clock(self) -> int | None:
        return next((index for index, field in enumerate(self.fields) if field.kind == Kind.TIME), None)

    def where(self, *kinds: Kind) -> list[int]:
        return [index for index, field in enumerate(self.fields) if field.kind in kinds]

    def learned(self, *kinds: Kind) -> list[int]:
        """Without the fields that only cross-check a column which was left out."""
        return [index for index in self.where(*kinds) if not self.fields[index].optional]

    def by_column(self, by_field: np.ndarray) -> np.ndarray:
        """Add up each column's fields."""
        totals = np.zeros((len(self.columns), by_field.shape[1]))
        for column, row in zip(self.column_of_field, by_field, strict=True):
            totals[column] += row
        return totals

    def read(self, batch: pa.RecordBatch) -> np.ndarray:
        """The matrix of fields by rows."""
        values = np.zeros((len(self.fields), len(batch)))
        present = set(batch.schema.names)
        times: dict[str | None, np.ndarray] = {}
        for index, field in enumerate(self.fields):
            if field.column not in present:
                values[index] = 0 if field.optional else np.nan
            elif field.kind == Kind.SPELLING:
                category = self.fields[index - 1]
                if len(new := np.flatnonzero(values[index - 1] == category.known_codes)):
                    texts = cells.read_text(field.column, cells.decoded(batch[field.column]).take(new))
                    values[index, new] = category.spellings.are_odd(texts)
            else:
                values[index] = _read(field, batch[field.column], times)
            if field.kind == Kind.TIME:
                times[field.column] = values[index]
        return values


def _read(field: Field, array: pa.Array, times: dict[str | None, np.ndarray]) -> np.ndarray:
    name = field.column
    if field.restatement:
        values = cells.read_numbers(name, array)
        wrong = field.restatement.contradicted(values, times[field.timestamp])
        return np.where(np.isnan(values), np.nan, wrong)
    if field.bounds:
        values, (low, high) = cells.read_numbers(name, array, lenient=True), field.bounds
        return cells.read_presence(array) + ~(
            (values >= low) & (values <= high) & (values == np.floor(values))
        )
    if field.cycle:
        return part_of(field.cycle, times[name]) - (field.cycle == "month")
    match field.kind:
        case Kind.CATEGORY:
            return cells.read_codes(name, array, field.label_array)
        case Kind.TIME:
            return cells.read_times(name, array, field.zone, lenient=field.from_text)
        case Kind.GAP:
            return (times[name] - times[field.timestamp]) / cells.SECONDS_PER_DAY
        case Kind.PRESENCE:
            return cells.read_presence(array)
        case _:
            return cells.read_numbers(name, array, lenient=field.from_text)
