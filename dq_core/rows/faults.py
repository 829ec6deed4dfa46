"""The kinds of fault that a cell can be blamed for, and the reasons that say so."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import StrEnum
from functools import cache, cached_property

import numpy as np


class Fault(StrEnum):
    """Where several hold for a cell, the first is reported."""

    UNREADABLE = "unreadable"
    NULL = "null"
    NOT_NULL = "should be null"
    TOO_HIGH = "too high"
    TOO_LOW = "too low"
    TOO_FINE = "too many decimals"
    NEW = "new category"
    UNEXPECTED = "unexpected value"
    UNUSUAL = "unusual combination"

    @cached_property
    def precedence(self) -> int:
        return list(Fault).index(Fault.TOO_HIGH if self is Fault.TOO_LOW else self)


@dataclass(frozen=True)
class Reason:
    """One thing that may be wrong with one field, in some rows.

    Attributes:
        holds: For each of those rows, whether it is so.
        clause: What follows a row's value in its sentence, from the row's entry in each of ``details``.
        sources: Other fields whose values can be worked out from the clause.
        has_values: Whether the clause gives any values of the field itself.
    """

    fault: Fault
    holds: np.ndarray
    clause: Callable[..., str]
    details: tuple[np.ndarray, ...] = ()
    sources: tuple[int, ...] = ()
    has_values: bool = True

    def clauses(self, places: np.ndarray) -> Iterable[str]:
        """For some of the rows. Those with the same details share one text."""
        if not self.details:
            return [self.clause()] * len(places)
        return map(cache(self.clause), *(one[places].tolist() for one in self.details))


def always(fault: Fault, rows: int, clause: str, *, has_values: bool = True) -> Reason:
    return Reason(fault, np.ones(rows, bool), lambda: clause, has_values=has_values)
