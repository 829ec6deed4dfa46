"""The fields that a model reads, in order."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa

from dq_core.rows.fields.base import Field
from dq_core.rows.fields.category import Category, Spelling
from dq_core.rows.fields.number import Boolean, Number
from dq_core.rows.fields.presence import Presence, WholeNumber
from dq_core.rows.fields.time import Cycle, Gap, Restatement, Time
from dq_core.rows.state import State

_KINDS: list[Any] = [
    Number,
    Boolean,
    Category,
    Spelling,
    Time,
    Cycle,
    Gap,
    Restatement,
    Presence,
    WholeNumber,
]
KINDS: dict[str, type[Field]] = {one.kind: one for one in _KINDS}


@dataclass(frozen=True)
class Schema:
    """A field comes after those that it refers to. The first time is the clock."""

    fields: tuple[Field, ...]

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return tuple(self.first_fields)

    @cached_property
    def first_fields(self) -> dict[str, int]:
        """Each column's own field, from which any others are derived."""
        first: dict[str, int] = {}
        for index, field in enumerate(self.fields):
            first.setdefault(field.column, index)
        return first

    @cached_property
    def required(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(field.column for field in self.fields if not field.optional))

    @cached_property
    def column_of_field(self) -> np.ndarray:
        places = {name: place for place, name in enumerate(self.columns)}
        return np.array([places[field.column] for field in self.fields])

    @cached_property
    def clock(self) -> int | None:
        return next(iter(self.where(Time)), None)

    @cached_property
    def learned(self) -> list[int]:
        """The own field of each column whose values are modelled."""
        first = self.first_fields.values()
        kinds = (Number, Category, Time)
        return [one for one in first if isinstance(self.fields[one], kinds) and not self.fields[one].optional]

    def where(self, *kinds: type[Field]) -> list[int]:
        if kinds not in self._places:  # Every batch asks, and a table may have thousands of fields.
            self._places[kinds] = [at for at, field in enumerate(self.fields) if isinstance(field, kinds)]
        return self._places[kinds]

    @cached_property
    def _places(self) -> dict[tuple[type[Field], ...], list[int]]:
        return {}

    def cycles(self, cycle: str) -> list[int]:
        return [
            at for at, field in enumerate(self.fields) if isinstance(field, Cycle) and field.cycle == cycle
        ]

    def by_column(self, by_field: np.ndarray) -> np.ndarray:
        """Add up each column's fields."""
        totals = by_field[list(self.first_fields.values())]
        for index in sorted(set(range(len(self.fields))) - set(self.first_fields.values())):
            totals[self.column_of_field[index]] += by_field[index]
        return totals

    def read(self, batch: pa.RecordBatch) -> np.ndarray:
        """The matrix of fields by rows. An absent column is null, or in order if it is optional."""
        values = np.empty((len(self.fields), len(batch)))
        arrays = dict(zip(batch.schema.names, batch.columns, strict=True))
        earlier: dict[str, np.ndarray] = {}
        for field, row in zip(self.fields, values, strict=True):
            if field.column in arrays:
                row[:] = field.read(arrays[field.column], earlier)
            else:
                row[:] = 0 if field.optional else np.nan
            earlier.setdefault(field.column, row)
        return values

    def state(self) -> State:
        return {"fields": self.fields}

    @classmethod
    def from_state(cls, state: State) -> Self:
        fields: list[Field] = []
        first: dict[str, Field] = {}
        for stored in state["fields"]:
            parts = {key: value for key, value in stored.items() if key != "kind"}
            if parent := {Spelling.kind: "category", Cycle.kind: "time"}.get(stored["kind"]):
                parts[parent] = first[stored["column"]]
            fields.append(KINDS[stored["kind"]](**parts))
            first.setdefault(stored["column"], fields[-1])
        return cls(tuple(fields))
