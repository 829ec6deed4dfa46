"""Evidence against a cell by itself: null, new, out of range, or finer than any value seen.

The odds against something that training saw k times in n rows are about ``weight * n / k``. New
categories are expected as often as ones that were seen once: the Good-Turing estimate.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from dq_core.columns.cells import SECONDS_PER_DAY
from dq_core.rows.evidence.protocol import Assessment, TrainingRows
from dq_core.rows.evidence.shapes import NEVER_SEEN, NOVELTY_WEIGHT, NumberShape
from dq_core.rows.evidence.survival import soften
from dq_core.rows.faults import Fault, Reason
from dq_core.rows.fields.category import Category, Spelling
from dq_core.rows.fields.profile import Prepared, Profile
from dq_core.rows.fields.time import Gap, Time
from dq_core.rows.state import State, state_of

NULL_WEIGHT = 0.3
RANGE_POWER = 1.7  # far beyond the range, the odds grow as this power of the distance
NEGATIVE_LOG_WIDTHS = 2.0  # in a column without negatives, one counts as at least so far out
PLAUSIBLE_SECONDS = 20 * 365 * SECONDS_PER_DAY  # either side of training; farther is a placeholder date
LISTED_VALUES = 5


@dataclass(frozen=True)
class Marginal:
    profile: Profile
    null_odds: np.ndarray
    shapes: tuple[NumberShape, ...]
    code_odds: tuple[np.ndarray, ...]  # by field and code; a constraint has the codes 0 and 1
    placeholder_odds: float
    plausible_seconds: float
    range_power: float
    negative_log_widths: float

    name: ClassVar[str] = "marginal"

    @classmethod
    def fit(cls, training: TrainingRows) -> tuple[Self, Assessment]:
        values, split = training.everything.values, len(training.held_out)
        return cls._fit(training), cls.unseen(training, values[:, split:], values[:, :split])

    @classmethod
    def unseen(cls, training: TrainingRows, learned: np.ndarray, tested: np.ndarray) -> Assessment:
        """The odds against some rows, from other rows alone: none vouches for its own range or category."""
        profile = Profile.fit(training.profile.schema, learned, like=training.profile)
        others = replace(training, profile=profile, everything=profile.prepare(learned))
        return cls._fit(others).score(profile.prepare(tested))

    @classmethod
    def _fit(cls, training: TrainingRows) -> Self:
        profile = training.profile
        answers_for_nulls = np.array([not field.is_derived for field in profile.schema.fields])
        return cls(
            profile,
            null_odds=answers_for_nulls * NULL_WEIGHT * profile.rows / (profile.nulls + NEVER_SEEN),
            shapes=training.shapes,
            code_odds=tuple(_code_odds(profile, *one) for one in enumerate(training.everything.values)),
            placeholder_odds=profile.rows / NEVER_SEEN,
            plausible_seconds=PLAUSIBLE_SECONDS,
            range_power=RANGE_POWER,
            negative_log_widths=NEGATIVE_LOG_WIDTHS,
        )

    def score(self, batch: Prepared) -> Assessment:
        odds = np.zeros(batch.values.shape)
        for field, table in enumerate(self.code_odds):
            if len(table):
                table.take(batch.inputs[field].astype(np.intp), out=odds[field], mode="clip")
        for field in np.flatnonzero(batch.missing.any(axis=1)).tolist():
            odds[field, np.flatnonzero(batch.missing[field])] += self.null_odds[field]
        outside = self.profile.out_of_range(batch)
        any_outside = set(np.flatnonzero(outside.any(axis=1)).tolist())
        for shape in self.shapes:
            values, row = batch.values[shape.field], odds[shape.field]
            row[shape.too_fine(values)] += shape.finer_odds
            row[shape.new(values)] += shape.new_value_odds
            if shape.field in any_outside:
                rows = np.flatnonzero(outside[shape.field])
                row[rows] += self._range_odds(shape, batch.levels[shape.field, rows])
        self._add_placeholder_dates(batch, odds)
        return Assessment(batch, odds)

    def reasons(self, assessment: Assessment, field: int, rows: np.ndarray) -> Iterator[Reason]:
        if (shape := self._shape_of.get(field)) is None:
            return
        values = assessment.batch.values[field, rows]
        is_too_fine, is_new = np.zeros((2, len(rows)), bool)
        is_too_fine[shape.too_fine(values)] = is_new[shape.new(values)] = True
        finest = f"at most {shape.decimals} decimals" if shape.decimals else "a whole number"
        yield Reason(Fault.TOO_FINE, is_too_fine, lambda: f"; expected {finest}")

        def nearest(value: float) -> str:
            known = shape.few_values[np.argsort(np.abs(shape.few_values - value))[:LISTED_VALUES]]
            return ", which is new" + self.profile.schema.fields[field].expects_one_of(np.sort(known))

        yield Reason(Fault.NEW, is_new, nearest, (values,))

    def state(self) -> State:
        learned = state_of(self, "null_odds shapes code_odds placeholder_odds")
        return learned | state_of(self, "plausible_seconds range_power negative_log_widths")

    @classmethod
    def from_state(cls, state: State, profile: Profile) -> Self:
        return cls(profile, **state | {"shapes": tuple(NumberShape(**one) for one in state["shapes"])})

    @cached_property
    def _shape_of(self) -> dict[int, NumberShape]:
        return {shape.field: shape for shape in self.shapes}

    def _range_odds(self, shape: NumberShape, levels: np.ndarray) -> np.ndarray:
        low, high = self.profile.low[shape.field], self.profile.high[shape.field]
        levels = np.minimum(np.maximum(levels, -1e300), 1e300)
        above = levels > high
        beyond = np.log(np.where(above, levels - high, low - levels))
        beyond -= np.log(np.where(above, shape.widths[1], shape.widths[0]))
        if low >= 0 and shape.field not in self.profile.trending:
            beyond = np.where(levels < 0, np.maximum(beyond, self.negative_log_widths), beyond)
        log_odds = beyond + (self.range_power - 1) * np.logaddexp(0, beyond)
        return np.where(above, shape.outside_odds[1], shape.outside_odds[0]) * np.exp(soften(log_odds))

    def _add_placeholder_dates(self, batch: Prepared, odds: np.ndarray) -> None:
        schema = self.profile.schema
        for field in schema.where(Time):
            early = batch.values[field] < self.profile.low[field] - self.plausible_seconds
            late = batch.values[field] > self.profile.high[field] + self.plausible_seconds
            if len(rows := np.flatnonzero(early | late)):
                odds[field, rows] += self.placeholder_odds
                if field == schema.clock:  # The other times are not to blame for their gaps.
                    odds[np.ix_(np.array(schema.where(Gap), int), rows)] = 0


def _code_odds(profile: Profile, index: int, values: np.ndarray) -> np.ndarray:
    field = profile.schema.fields[index]
    if isinstance(field, Spelling):
        odd_once = field.category.spellings.odd_among_others() & (profile.counts[index - 1][:-2] == 1)
        return np.array([0, NOVELTY_WEIGHT * profile.rows / (odd_once.sum() + values.sum() + NEVER_SEEN)])
    if field.is_constraint:
        return np.array([0, profile.rows / (np.nansum(values) + NEVER_SEEN)])
    if not field.is_coded or index in profile.schema.cycles("month"):
        return np.zeros(0)
    counts = profile.counts[index]
    known, novelty = counts[:-2], field.novelty if isinstance(field, Category) else 0
    expected_new = max(np.sum(known == 1) + counts[-2] + NEVER_SEEN, novelty * profile.rows)
    new = NOVELTY_WEIGHT * profile.rows / expected_new
    return np.array([*np.where(known > 0, 0, new), new, 0])
