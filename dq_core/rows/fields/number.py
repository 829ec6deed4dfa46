"""Fields that have a size: numbers and booleans."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np
import pyarrow as pa

from dq_core.columns import cells, wording
from dq_core.columns.roles import ColumnType
from dq_core.rows.faults import Fault, Reason, always
from dq_core.rows.fields.base import Earlier, Field, Seen

FLOAT32_ERROR = 2e-7  # relative; a value that went through a float32 is still the same value
UNLIKE_TRAINING = "; the row as a whole is unlike the training rows"


@dataclass(frozen=True)
class Number(Field):
    """A measurement, a count or a duration.

    Attributes:
        from_text: It came as text, so a cell that cannot be read is a bad cell and not a change of type.
        is_label: It names a thing or a day, so only its range and form are checked.
        periods: For a number that is set once a day or batch, how many of those training saw.
    """

    from_text: bool = False
    is_label: bool = False
    periods: int = 0

    kind = "number"
    keys = "from_text is_label periods"
    is_numeric = True
    unit = ""

    def read(self, array: pa.Array, earlier: Earlier) -> np.ndarray:
        return cells.read_numbers(self.column, array, lenient=self.from_text)

    def reasons(self, seen: Seen) -> Iterator[Reason]:
        yield from self.beyond(seen.values, seen.low, seen.high)
        yield always(Fault.UNUSUAL, len(seen.values), UNLIKE_TRAINING, has_values=False)

    def beyond(
        self,
        values: np.ndarray,
        low: np.ndarray,
        high: np.ndarray,
        given: str = "",
        sources: tuple[int, ...] = (),
    ) -> Iterator[Reason]:
        """The reasons for values outside each row's range."""

        def clause(least: float, most: float) -> str:
            expected = self.shown(least) if least == most else wording.span(least, most)
            return f"; expected {expected}{self.unit}{given}"

        with np.errstate(invalid="ignore"):  # A limit may be infinite.
            width = np.where(high > low, high - low, np.inf)
            above, below = values - high > _rounding(high, width), low - values > _rounding(low, width)
        yield Reason(Fault.TOO_HIGH, above, clause, (low, high), sources)
        yield Reason(Fault.TOO_LOW, below, clause, (low, high), sources)

    def subjects(self, values: np.ndarray, array: pa.Array) -> list[str]:
        return list(map(cache(lambda value: f"{self.column} is {self.shown(value)}"), values.tolist()))

    def unreadable(self, array: pa.Array) -> Iterator[Reason]:
        if self.from_text:
            yield unreadable_as("a number", self.column, array)


@dataclass(frozen=True)
class Boolean(Number):
    kind = "boolean"
    keys = ""

    @property
    def column_type(self) -> ColumnType:
        return ColumnType("boolean", required=not self.optional)

    def shown(self, value: float) -> str:
        return str(bool(value)).lower() if value in (0, 1) else wording.number(value)


def unreadable_as(wanted: str, column: str, array: pa.Array) -> Reason:
    texts = cells.read_text(column, array).fill_null("").to_numpy(zero_copy_only=False)
    return Reason(
        Fault.UNREADABLE, texts != "", lambda text: f"{wording.quoted(text)}; expected {wanted}", (texts,)
    )


def _rounding(limit: np.ndarray, width: np.ndarray) -> np.ndarray:
    return np.minimum(FLOAT32_ERROR * np.abs(limit), width)
