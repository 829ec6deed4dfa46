"""Reasons that compare a cell with its conditional prediction."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from dq_core.columns import wording
from dq_core.rows.evidence.conditional.classes import ClassModel
from dq_core.rows.evidence.conditional.numbers import NumberModel
from dq_core.rows.faults import Fault, Reason
from dq_core.rows.fields.base import Seen
from dq_core.rows.fields.category import Category, likeliest
from dq_core.rows.fields.number import Number
from dq_core.rows.fields.profile import Profile
from dq_core.rows.fields.time import Cycle

SELDOM_PRESENT = 0.02


@dataclass(frozen=True)
class Subject:
    """One field, in the rows that blame it."""

    profile: Profile
    index: int
    seen: Seen

    def outside(self, model: NumberModel, usual: np.ndarray, sources: tuple[int, ...]) -> Iterator[Reason]:
        """``usual`` holds each row's low and high. They are shown within the range that training saw."""
        field, seen = self.profile.schema.fields[self.index], self.seen
        assert isinstance(field, Number)
        if self.index not in self.profile.trending:
            overlaps = (usual[1] >= seen.low) & (usual[0] <= seen.high)
            usual = np.where(overlaps, np.clip(usual, seen.low, seen.high), usual)
        low, high = usual if model.decimals is None else usual.round(model.decimals)
        return field.beyond(seen.values, low, high, self._given(model), sources)

    def presence(self, model: ClassModel, chances: np.ndarray) -> Iterator[Reason]:
        given, is_null = self._given(model), np.isnan(self.seen.values)
        yield Reason(Fault.NULL, is_null, lambda: f"; expected a value{given}", has_values=False)
        is_odd = ~is_null & (chances[:, 0] < SELDOM_PRESENT)
        yield Reason(Fault.NOT_NULL, is_odd, lambda: f"; expected null{given}", has_values=False)

    def unlikely(self, model: ClassModel, chances: np.ndarray) -> Iterator[Reason]:
        field, given = self.profile.schema.fields[self.index], self._given(model)
        if isinstance(field, Cycle):
            yield field.unusual(len(chances), given)
            return
        # A category's last class stands for all other values.
        expected = likeliest(model.values, chances[:, :-1] if isinstance(field, Category) else chances)
        if isinstance(field, Category):
            yield replace(field.new(self.seen, expected, given), sources=model.given)
        is_other = np.isfinite(expected[:, 0]) & (expected != self.seen.values[:, None]).all(axis=1)
        yield Reason(
            Fault.UNEXPECTED,
            is_other,
            lambda *usual: field.expects_one_of(usual) + given,
            tuple(expected.T),
            model.given,
        )

    def _given(self, model: ClassModel | NumberModel) -> str:
        names = dict.fromkeys(self.profile.schema.fields[field].column for field in model.given)
        return f" for this {wording.listed(list(names))}" if names else ""
