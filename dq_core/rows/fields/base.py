"""What every kind of field provides."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import ClassVar

import numpy as np
import pyarrow as pa

from dq_core.columns import cells, wording
from dq_core.columns.roles import ColumnType
from dq_core.rows.faults import Reason
from dq_core.rows.state import State, state_of

Earlier = Mapping[str, np.ndarray]  # the values of the first field of each column read so far


@dataclass(frozen=True)
class Seen:
    """What training saw of a field, beside its values in the rows that blame it."""

    values: np.ndarray
    low: np.ndarray  # for each row, since the range may follow a trend
    high: np.ndarray
    counts: np.ndarray  # of each code, then of new values, then of nulls


@dataclass(frozen=True)
class Field(ABC):
    """``optional`` marks a field of a column that was left out, and is checked only where it is present."""

    column: str
    _: KW_ONLY
    optional: bool = False

    kind: ClassVar[str]  # in a stored model
    keys: ClassVar[str] = ""  # the further attributes that are stored
    is_numeric: ClassVar[bool] = False  # has a size and a range
    is_coded: ClassVar[bool] = False
    is_constraint: ClassVar[bool] = False  # 1 where the column breaks a rule, else 0
    is_derived: ClassVar[bool] = False  # from a column whose first field answers for its nulls
    shows_value: ClassVar[bool] = True  # in its reasons

    @property
    def codes(self) -> int:
        """How many codes are known, if the values are codes from 0. One more stands for any new value."""
        return 0

    @property
    def columns(self) -> tuple[str, ...]:
        """All that the values are worked out from."""
        return (self.column,)

    @property
    def column_type(self) -> ColumnType:
        return ColumnType("number", required=not self.optional)

    @abstractmethod
    def read(self, array: pa.Array, earlier: Earlier) -> np.ndarray: ...

    @abstractmethod
    def reasons(self, seen: Seen) -> Iterator[Reason]:
        """What can be said against values that are not null. The last reason holds for all."""

    def subjects(self, values: np.ndarray, array: pa.Array) -> list[str]:
        """How a sentence about each of these cells starts."""
        texts = cells.read_text(self.column, array).to_pylist()
        return [f"{self.column} is {wording.shortened(text or 'null')}" for text in texts]

    def shown(self, value: float) -> str:
        return wording.number(value)

    def expects_one_of(self, values: Iterable[float]) -> str:
        """Any that are infinite only pad the list."""
        return "; expected " + wording.listed([self.shown(value) for value in values if value < np.inf], "or")

    def unreadable(self, array: pa.Array) -> Iterator[Reason]:
        """The reason for cells that were read as null though they are not."""
        yield from ()

    def state(self) -> State:
        return state_of(self, f"kind column optional {self.keys}")
