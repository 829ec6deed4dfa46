"""What can still be asked of a column that was left out, without looking at its values."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from dq_core.columns import cells
from dq_core.columns.roles import ColumnType
from dq_core.rows.faults import Fault, Reason, always
from dq_core.rows.fields.base import Earlier, Field, Seen


@dataclass(frozen=True)
class Presence(Field):
    """Only whether it is null."""

    kind = "presence"
    shows_value = False

    @property
    def column_type(self) -> ColumnType:
        return ColumnType("any", required=not self.optional)

    def read(self, array: pa.Array, earlier: Earlier) -> np.ndarray:
        return cells.read_presence(array)

    def reasons(self, seen: Seen) -> Iterator[Reason]:
        clause = " has a value, which is unusual for this row"
        yield always(Fault.UNUSUAL, len(seen.values), clause, has_values=False)

    def subjects(self, values: np.ndarray, array: pa.Array) -> list[str]:
        return [self.column] * len(values)


@dataclass(frozen=True)
class WholeNumber(Presence):
    """1 where it is not a whole number from ``low`` to ``high``."""

    low: float = 0
    high: float = np.inf

    kind = "whole number"
    keys = "low high"
    is_constraint = True

    @property
    def column_type(self) -> ColumnType:
        return ColumnType("number", required=not self.optional)

    def read(self, array: pa.Array, earlier: Earlier) -> np.ndarray:
        values = cells.read_numbers(self.column, array, lenient=True)
        fits = (values >= self.low) & (values <= self.high) & (values == np.floor(values))
        return cells.read_presence(array) + ~fits

    def reasons(self, seen: Seen) -> Iterator[Reason]:
        clause = f" is not a whole number from {self.low:.0f}" + f" to {self.high:.0f}" * (self.high < np.inf)
        yield always(Fault.UNEXPECTED, len(seen.values), clause, has_values=False)
