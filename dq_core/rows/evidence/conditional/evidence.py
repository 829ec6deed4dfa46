"""Evidence against a cell, given the rest of its row: each column is predicted from the others.

For a number with error e and surprise s (-log of the share of held-out errors that were as large, in
units of this row's usual error), the odds are ``number_weight * exp(temper * s) * min(|e|, 1)``.
For a class c they are ``class_weight * P(c) / P(c | row)``.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from dq_core.rows.evidence.conditional import sentences
from dq_core.rows.evidence.conditional.classes import ClassModel
from dq_core.rows.evidence.conditional.linear import DAYS, Lines, Scale, Terms
from dq_core.rows.evidence.conditional.numbers import Estimate, NumberModel
from dq_core.rows.evidence.protocol import Assessment, TrainingRows
from dq_core.rows.faults import Reason
from dq_core.rows.fields.profile import Prepared, Profile
from dq_core.rows.state import State, state_of
from dq_core.trees import TreeBank

# The odds are tempered and weighted to agree with each other on faults planted in real tables.
NUMBER_WEIGHT = 1.5  # over the root of their count: the more numbers, the more large errors by chance
TEMPER = 0.92
CLASS_WEIGHT = 3.5  # any more, and a new route or product line makes a day fail
HALF_TRUSTED_ROWS = 2_000  # from fewer rows, the size of a rare error is mostly a guess


@dataclass(frozen=True)
class Predictions:
    trees: np.ndarray  # the bank's ensembles by rows
    estimates: dict[int, Estimate]  # by field


@dataclass(frozen=True)
class Conditional:
    terms: Terms
    bank: TreeBank
    numbers: tuple[NumberModel, ...]
    classes: tuple[ClassModel, ...]
    number_weight: float
    temper: float
    class_weight: float

    name: ClassVar[str] = "conditional"

    @classmethod
    def fit(cls, training: TrainingRows) -> tuple[Self, Assessment]:
        from dq_core.rows.evidence.conditional.fitting.models import fit_models
        from dq_core.rows.evidence.conditional.fitting.numbers import with_survivals

        models, held_out, rows = fit_models(training), training.held_out, training.profile.rows
        weight = NUMBER_WEIGHT / max(len(models.numbers), 1) ** 0.5 * rows / (rows + HALF_TRUSTED_ROWS)
        rough = cls(models.terms, models.bank, models.numbers, models.classes, weight, TEMPER, CLASS_WEIGHT)
        estimates = rough.predict(held_out).estimates.values()
        numbers = tuple(
            with_survivals(one, training.profile.in_range(held_out, one.model.field)) for one in estimates
        )
        unseen = replace(rough, numbers=numbers)
        return replace(unseen, classes=models.classes_of_all_rows), unseen.score(held_out)

    def predict(self, batch: Prepared) -> Predictions:
        terms, lines = self._lines.predict(batch)
        trees = self.bank.predict(self._lines.tree_inputs(batch, terms, lines, self._bank_inputs))
        usual_errors, estimates = np.empty(lines.shape), {}
        for model, expected, usual, per_day in zip(
            self.numbers, lines, usual_errors, self._daily_changes, strict=True
        ):
            if model.offset:
                expected += model.offset
            if model.mean_trees is not None:
                expected += trees[model.mean_trees]
            if model.error_trees is None:
                usual.fill(np.exp(model.log_error) + model.least_error)
            else:
                np.add(np.exp(trees[model.error_trees] + model.log_error), model.least_error, out=usual)
            error, slack = terms[model.line.target] - expected, per_day * batch.margin if per_day else None
            np.putmask(error, batch.missing[model.field], 0)
            if slack is not None:
                error -= np.clip(error, -slack, slack)
            estimates[model.field] = Estimate(model, expected, error, usual, slack)
        for index, (places, extras) in self._unknown_errors.items():
            field = self._profile.schema.fields[index]
            unknown = batch.values[index] == field.codes if field.is_coded else batch.missing[index]
            if unknown.any():
                usual_errors[places, np.flatnonzero(unknown)] += extras
        return Predictions(trees, estimates)

    def score(self, batch: Prepared) -> Assessment:
        """The row's score is the sum of its numbers' surprises, each weighted by its tightness."""
        from dq_core.rows.evidence.conditional.kernels import number_odds

        predictions, odds, total = self.predict(batch), np.zeros(batch.values.shape), np.zeros(len(batch))
        for field, one in predictions.estimates.items():
            if not self._rests_on_ignored(one.model, batch):
                weights = self.number_weight, self.temper, one.model.tightness
                number_odds(one.error, one.usual_error, one.model.knots, *weights, odds[field], total)
        for model in self.classes:
            if self._rests_on_ignored(model, batch):
                continue
            class_odds = self.class_weight * model.odds(batch.inputs, predictions.trees)
            if not model.is_for_nulls:
                np.putmask(class_odds, batch.missing[model.field], 0)
            if model.excuses_new:
                class_odds[batch.values[model.field] == self._profile.schema.fields[model.field].codes] = 0
            odds[model.field] += class_odds
        return Assessment(batch, odds, (np.log1p(total),), predictions)

    def likeliest(self, assessment: Assessment, field: int, rows: np.ndarray) -> np.ndarray:
        """The value to expect in these rows, given their other cells."""
        batch, predictions = assessment.batch, assessment.detail
        if estimate := predictions.estimates.get(field):
            values = self.terms.scales[estimate.model.line.target].invert(estimate.expected[rows])
        else:
            values = self._profile.usual_value(field, batch.days[rows])
        for model in self._classes_of[field]:
            best = model.chances(batch.inputs, predictions.trees, rows).argmax(axis=1)
            values = np.where(best == 1, np.nan, values) if model.is_for_nulls else model.values[best]
        return values

    def reasons(self, assessment: Assessment, field: int, rows: np.ndarray) -> Iterator[Reason]:
        batch, predictions = assessment.batch, assessment.detail
        subject = sentences.Subject(self._profile, field, self._profile.seen(batch, field, rows))
        if (estimate := predictions.estimates.get(field)) and not self._rests_on_ignored(
            estimate.model, batch
        ):
            model = estimate.model
            usual = self.terms.scales[model.line.target].invert(estimate.usual_range(rows))
            yield from subject.outside(model, usual, self._sources(model))
        for one in self._classes_of[field]:
            if not self._rests_on_ignored(one, batch):
                chances = one.chances(batch.inputs, predictions.trees, rows)
                yield from (
                    subject.presence(one, chances) if one.is_for_nulls else subject.unlikely(one, chances)
                )

    def state(self) -> State:
        learned = {"scales": self.terms.scales, "trees": self.bank.to_arrays()}
        return learned | state_of(self, "numbers classes number_weight temper class_weight")

    @classmethod
    def from_state(cls, state: State, profile: Profile) -> Self:
        return cls(
            Terms(profile, tuple(Scale(**one) for one in state["scales"])),
            TreeBank.from_arrays(state["trees"]),
            tuple(map(NumberModel.from_state, state["numbers"])),
            tuple(map(ClassModel.from_state, state["classes"])),
            *(state[key] for key in ("number_weight", "temper", "class_weight")),
        )

    def _sources(self, model: NumberModel | ClassModel) -> tuple[int, ...]:
        """The fields that a prediction follows closely."""
        if isinstance(model, ClassModel):
            return model.given
        clock = self._profile.schema.clock or 0  # Days are a term only where there is a clock.
        fields = self.terms.fields[model.line.terms]
        return *model.given, *np.where(fields == DAYS, clock, fields).tolist()

    def _rests_on_ignored(self, model: NumberModel | ClassModel, batch: Prepared) -> bool:
        return bool(batch.ignored) and not batch.ignored.isdisjoint([model.field, *self._sources(model)])

    @property
    def _profile(self) -> Profile:
        return self.terms.profile

    @cached_property
    def _lines(self) -> Lines:
        return Lines(self.terms, [model.line for model in self.numbers])

    @cached_property
    def _bank_inputs(self) -> np.ndarray:
        return np.unique(self.bank.to_arrays()["feature_input"])

    @cached_property
    def _daily_changes(self) -> list[float]:
        return [self.terms.daily_change(model.line) for model in self.numbers]

    @cached_property
    def _classes_of(self) -> list[list[ClassModel]]:
        by_field: list[list[ClassModel]] = [[] for _ in self._profile.schema.fields]
        for model in self.classes:
            by_field[model.field].append(model)
        return by_field

    @cached_property
    def _unknown_errors(self) -> dict[int, tuple[np.ndarray, np.ndarray]]:
        """By field, the number models that are less sure without it, and by how much; both as columns."""
        found = defaultdict(list)
        for place, model in enumerate(self.numbers):
            for field, extra in model.unknown_errors:
                found[field].append((place, extra))
        return {
            field: (np.array(pairs, int)[:, :1], np.array(pairs)[:, 1:]) for field, pairs in found.items()
        }
