"""The expected values of one batch, and the odds against the values that it has."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from dq_core.rows.expectations import ClassModel, Expectations, NumberModel
from dq_core.rows.profile import Prepared
from dq_core.rows.rarity import soften

# The odds are tempered and weighted to agree with each other on faults planted in real tables.
NUMBER_WEIGHT, NUMBER_TEMPER = 0.6, 0.92
CLASS_WEIGHT = 5.0
USUAL_ARRIVALS = 0.005  # of rows; above it, a new category is no surprise in any row
HALF_TRUSTED_ROWS = 2_000  # from fewer rows, the size of a rare error is mostly a guess


@dataclass(frozen=True)
class Estimate:
    """One number model on one batch, on the scale of its line."""

    model: NumberModel
    expected: np.ndarray
    error: np.ndarray  # less the slack; 0 for a null
    usual_error: np.ndarray
    slack: np.ndarray | None  # for a trend beyond the training period


class Forecast:
    def __init__(self, expectations: Expectations, batch: Prepared) -> None:
        self.expectations, self.batch = expectations, batch
        self.predicted = expectations.bank.predict(batch.inputs)
        terms = {term: expectations.terms.read(batch, term) for term in expectations.used_terms}
        fields = expectations.terms.profile.schema.fields

        @cache
        def unknown(index: int) -> np.ndarray:
            is_coded, new = fields[index].is_coded, fields[index].known_codes
            return np.flatnonzero(batch.values[index] == new if is_coded else batch.missing[index])

        self.estimates: dict[int, Estimate] = {}
        for model in expectations.numbers:
            expected = model.line.predict(terms, len(batch))
            if model.mean_trees is not None:
                expected += self.predicted[model.mean_trees]
            usual_error = np.full(len(batch), np.exp(model.log_error))
            if model.error_trees is not None:
                usual_error *= np.exp(self.predicted[model.error_trees])
            usual_error += model.least_error
            for field, extra in model.unknown_errors:
                if len(rows := unknown(field)):
                    usual_error[rows] += extra
            error, slack = terms[model.line.target] - expected, None
            error[unknown(model.field)] = 0
            if per_day := expectations.terms.daily_change(model.line):
                slack = per_day * batch.doubt
                error -= np.clip(error, -slack, slack)
            self.estimates[model.field] = Estimate(model, expected, error, usual_error, slack)

    def odds(self) -> tuple[np.ndarray, np.ndarray]:
        """The odds against each cell, and each row's summed surprise."""
        odds, total = np.zeros(self.batch.values.shape), np.zeros(len(self.batch))
        rows, fields = self.expectations.terms.profile.rows, self.expectations.terms.profile.schema.fields
        trust = rows / (rows + HALF_TRUSTED_ROWS)
        for field, estimate in self.estimates.items():
            surprise = estimate.model.surprise(estimate.error / estimate.usual_error)
            if surprise.max(initial=0) > 30:
                surprise = soften(surprise)
            total += estimate.model.tightness * surprise
            # A faulty value is seldom close to the right one, so a small error counts for less.
            size = np.minimum(np.abs(estimate.error), 1)
            odds[field] = trust * NUMBER_WEIGHT * np.exp(NUMBER_TEMPER * surprise) * size
        for model in self.expectations.classes:
            class_odds = CLASS_WEIGHT * model.odds(self.batch.inputs, self.predicted)
            if not model.is_for_nulls:
                class_odds[self.batch.missing[model.field]] = 0
                if fields[model.field].arrival_share > USUAL_ARRIVALS:
                    class_odds[self.batch.values[model.field] == fields[model.field].known_codes] = 0
            odds[model.field] += class_odds
        return odds, total

    def shares(self, model: ClassModel, rows: np.ndarray) -> np.ndarray:
        """The chance of each class, as rows by classes."""
        return model.all_shares(self.batch.inputs[:, rows], self.predicted[:, rows])

    def likeliest(self, field: int, rows: np.ndarray) -> np.ndarray:
        """The value to expect in these rows, given their other cells."""
        terms = self.expectations.terms
        values = terms.profile.usual_value(field, self.batch.days[rows])
        if estimate := self.estimates.get(field):
            values = terms.scales[estimate.model.line.target].invert(estimate.expected[rows])
        for model in self.expectations.classes:
            if model.field == field:
                best = self.shares(model, rows).argmax(axis=1)
                values = np.where(best == 1, np.nan, values) if model.is_for_nulls else model.values[best]
        return values

    def usual_range(self, field: int, rows: np.ndarray) -> np.ndarray:
        """The lows and highs between which 98 in 100 good values lie, in the column's own unit."""
        estimate = self.estimates[field]
        model, slack = estimate.model, 0 if estimate.slack is None else estimate.slack[rows]
        errors = np.sinh([[model.below.value_at(0.02)], [model.above.value_at(0.02)]])
        reach = (errors * estimate.usual_error[rows] + slack) * [[-1], [1]]
        return self.expectations.terms.scales[model.line.target].invert(estimate.expected[rows] + reach)
