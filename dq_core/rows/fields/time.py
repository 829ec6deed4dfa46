"""Fields of a date or timestamp: itself, its cycles, its gap from the clock, and columns that restate it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
import pyarrow as pa

from dq_core.columns import cells, wording
from dq_core.columns.cells import SECONDS_PER_DAY
from dq_core.columns.roles import ColumnType
from dq_core.rows.faults import Fault, Reason, always
from dq_core.rows.fields.base import Earlier, Field, Seen
from dq_core.rows.fields.calendar import HOUR, part_of
from dq_core.rows.fields.number import UNLIKE_TRAINING, Number, unreadable_as

CYCLES = {"hour": 24, "weekday": 7, "month": 12}
UTC = ("UTC", "Etc/UTC", "+00:00")
SERIAL_OF_1970 = 25_569


@dataclass(frozen=True)
class Time(Field):
    """Seconds since 1970 on the wall clock of ``zone``. ``is_serial``: it came as a spreadsheet's days."""

    zone: str | None = None
    from_text: bool = False
    is_serial: bool = False

    kind = "time"
    keys = "zone from_text is_serial"

    @property
    def column_type(self) -> ColumnType:
        return ColumnType("time", required=not self.optional)

    def read(self, array: pa.Array, earlier: Earlier) -> np.ndarray:
        if self.is_serial and cells.is_number(array.type):
            days = np.clip(cells.read_numbers(self.column, array), -1e6, 1e7)
            return np.rint((days - SERIAL_OF_1970) * SECONDS_PER_DAY)
        return cells.read_times(self.column, array, self.zone, lenient=self.from_text)

    def reasons(self, seen: Seen) -> Iterator[Reason]:
        def clause(*limits: float) -> str:
            first, last = np.array(limits).astype("M8[s]").astype("M8[D]")
            return f"; training saw {first} to {last}"

        yield Reason(Fault.TOO_HIGH, seen.values > seen.high, clause, (seen.low, seen.high))
        yield Reason(Fault.TOO_LOW, seen.values < seen.low, clause, (seen.low, seen.high))
        yield always(Fault.UNUSUAL, len(seen.values), UNLIKE_TRAINING, has_values=False)

    def subjects(self, values: np.ndarray, array: pa.Array) -> list[str]:
        if not pa.types.is_timestamp(cells.decoded(array).type):
            return super().subjects(values, array)
        times = self.read(array, {}).astype("M8[s]")
        return [f"{self.column} is {str(time).replace('T', ' ')}" for time in times]

    def unreadable(self, array: pa.Array) -> Iterator[Reason]:
        if self.from_text:
            yield unreadable_as("a time", self.column, array)


@dataclass(frozen=True)
class Cycle(Field):
    """The hour, weekday or month of the ``time``, from 0."""

    time: Time
    cycle: str

    kind = "cycle"
    keys = "cycle"
    is_coded = True
    is_derived = True

    @property
    def codes(self) -> int:
        return CYCLES[self.cycle]

    def read(self, array: pa.Array, earlier: Earlier) -> np.ndarray:
        return part_of(self.cycle, earlier[self.column]) - (self.cycle == "month")

    def reasons(self, seen: Seen) -> Iterator[Reason]:
        yield self.unusual(len(seen.values))

    def unusual(self, rows: int, given: str = "") -> Reason:
        return always(Fault.UNEXPECTED, rows, f", an unusual {self.cycle}{given}", has_values=False)

    def subjects(self, values: np.ndarray, array: pa.Array) -> list[str]:
        return self.time.subjects(values, array)


@dataclass(frozen=True)
class Gap(Number):
    """Days after the ``clock``."""

    clock: str = ""

    kind = "gap"
    keys = "clock is_label periods"
    is_derived = True
    unit = " days"

    @property
    def columns(self) -> tuple[str, ...]:
        return self.column, self.clock

    def read(self, array: pa.Array, earlier: Earlier) -> np.ndarray:
        return (earlier[self.column] - earlier[self.clock]) / SECONDS_PER_DAY

    def subjects(self, values: np.ndarray, array: pa.Array) -> list[str]:
        return [
            f"{self.column} is {wording.number(days, 4)} days after {self.clock}" for days in values.tolist()
        ]


@dataclass(frozen=True)
class Restatement(Field):
    """1 where a column such as ``month`` contradicts its ``timestamp``.

    Attributes:
        parts: Every reading that fitted in training: in January, 1 may be the month or the quarter.
        shifts: Hours from the timestamp's zone to the column's.
        constant: The column's one value in training, which stays right.
    """

    timestamp: str
    parts: tuple[str, ...]
    shifts: tuple[int, ...]
    constant: float | None

    kind = "restatement"
    keys = "timestamp parts shifts constant"
    is_constraint = True

    def read(self, array: pa.Array, earlier: Earlier) -> np.ndarray:
        values, seconds = cells.read_numbers(self.column, array), earlier[self.timestamp]
        constant = np.nan if self.constant is None else self.constant
        rows = np.flatnonzero(~np.isnan(seconds + values) & (values != constant))
        for part, shift in product(self.parts, self.shifts):
            if len(rows):
                rows = rows[values[rows] != part_of(part, seconds[rows] + shift * HOUR)]
        contradicts = np.where(np.isnan(values), np.nan, 0.0)
        contradicts[rows] = 1
        return contradicts

    def reasons(self, seen: Seen) -> Iterator[Reason]:
        is_constant = self.constant is not None and not self.optional
        expected = wording.number(self.constant or 0) if is_constant else f"it to agree with {self.timestamp}"
        yield always(Fault.UNEXPECTED, len(seen.values), f"; expected {expected}", has_values=is_constant)


def blur_utc_hours(fields: Sequence[Field], values: np.ndarray, seed: int) -> None:
    """In place, for training. Life follows local time, so its UTC hours move by one with summer time."""
    shifted = {field.timestamp for field in fields if isinstance(field, Restatement) and field.shifts[0]}
    shifted |= {field.column for field in fields if isinstance(field, Time) and field.zone in UTC}
    for field, row in zip(fields, values, strict=True):
        if isinstance(field, Cycle) and field.cycle == "hour" and field.column in shifted:
            row[:] = (row + np.random.default_rng(seed).integers(-1, 2, len(row))) % 24
