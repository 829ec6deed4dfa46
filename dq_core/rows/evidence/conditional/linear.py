"""The linear part of a predicted number: sums and products of other columns.

Trees only approximate ``total = price * quantity``. A few terms, on plain or logarithmic scales, get
it exactly, and they hold beyond the training range.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dq_core.rows.fields.profile import LARGEST_INPUT, Prepared, Profile
from dq_core.rows.state import State, state_of

DAYS = -1  # in place of a field, for the term that is the time


@dataclass(frozen=True)
class Scale:
    """A standardised view of one number: as it is, or logarithmic beyond ``knee``."""

    field: int
    knee: float | None
    centre: float
    spread: float

    def invert(self, scaled: np.ndarray) -> np.ndarray:
        bent = scaled * self.spread + self.centre
        return bent if self.knee is None else np.sinh(np.clip(bent, -600, 600)) * self.knee

    def log_stretch(self, values: np.ndarray) -> float:
        """The mean log of the units that one unit of this scale stands for."""
        bend = 0 if self.knee is None else np.log(np.hypot(values, self.knee)).mean()
        return float(np.log(self.spread) + bend)

    def state(self) -> State:
        return state_of(self, "field knee centre spread")


@dataclass(frozen=True)
class Line:
    target: int  # a term
    terms: np.ndarray
    pairs: np.ndarray  # of terms, to multiply
    weights: np.ndarray  # of the terms, then of the pairs
    intercept: float

    def state(self) -> State:
        return state_of(self, "target terms pairs weights intercept")


@dataclass(frozen=True)
class Terms:
    """Everything that a line may use: scales, then null flags, then days (if anything trends)."""

    profile: Profile
    scales: tuple[Scale, ...]

    @cached_property
    def fields(self) -> np.ndarray:
        """The field behind each term."""
        days = [DAYS] if self.profile.trending else []
        return np.array([*(scale.field for scale in self.scales), *self.profile.nullable, *days], np.int64)

    def read(self, batch: Prepared, wanted: np.ndarray | None = None) -> np.ndarray:
        """Terms by rows. Of the scales, only those ``wanted`` are filled in."""
        from dq_core.rows.evidence.conditional.kernels import scale_terms

        profile, values, flags = self.profile, batch.values, len(self.scales)
        if gaps := [field for field in profile.trending if batch.missing[field].any()]:
            values = values.copy()
            for field in gaps:
                np.copyto(values[field], profile.usual_value(field, batch.days), where=batch.missing[field])
        terms = np.empty((len(self.fields), len(batch)))
        wanted = np.arange(flags) if wanted is None else wanted[wanted < flags]
        scale_terms(np.ascontiguousarray(values), wanted, self.fields, self._table, terms)
        terms[flags : flags + len(profile.nullable)] = batch.missing[profile.nullable]
        terms[flags + len(profile.nullable) :] = batch.days
        return terms

    def daily_change(self, line: Line) -> float:
        """How much the line moves in a day, all else being equal, and its target's range widens."""
        profile, field = self.profile, self.scales[line.target].field
        if profile.period is None:
            return 0.0
        widening = max((max(trend.widening) for trend in profile.trends if trend.field == field), default=0)
        change = np.abs(line.weights[np.flatnonzero(self.fields[line.terms] == DAYS)]).sum()
        return float(change + profile.period.widening_per_margin * widening / profile.spread[field])

    @cached_property
    def _table(self) -> np.ndarray:
        usual = [self.profile.usual_value(scale.field, np.zeros(1))[0] for scale in self.scales]
        rows = [
            (one.knee or 0, one.centre, one.spread, fill)
            for one, fill in zip(self.scales, usual, strict=True)
        ]
        return np.array(rows, float).reshape(-1, 4)


class Lines:
    """Many lines, predicted together."""

    def __init__(self, terms: Terms, lines: Sequence[Line]) -> None:
        factors = [[(term, -1) for term in line.terms.tolist()] + line.pairs.tolist() for line in lines]
        self._factors = np.array([pair for pairs in factors for pair in pairs], np.int64).reshape(-1, 2)
        self._starts = np.cumsum([0, *map(len, factors)])
        self._weights = np.concatenate([[], *(line.weights for line in lines)])
        self._intercepts = np.array([line.intercept for line in lines], float)
        self._terms, self.targets = terms, np.array([line.target for line in lines], np.int64)
        self._used = np.union1d(self._factors[self._factors >= 0], self.targets)
        if len(self._weights) != len(self._factors) or self._used.max(initial=-1) >= len(terms.fields):
            raise ValueError("A line refers to terms that it does not have.")  # The kernel checks no bounds.

    def predict(self, batch: Prepared) -> tuple[np.ndarray, np.ndarray]:
        """The terms by rows, and the lines by rows."""
        from dq_core.rows.evidence.conditional.kernels import predict_lines

        terms, predicted = self._terms.read(batch, self._used), np.empty((len(self.targets), len(batch)))
        predict_lines(terms, self._intercepts, self._starts, self._factors, self._weights, predicted)
        return terms, predicted

    def tree_inputs(
        self, batch: Prepared, terms: np.ndarray, predicted: np.ndarray, wanted: np.ndarray
    ) -> np.ndarray:
        """The batch's inputs, and below them each line's prediction and residual; only the ``wanted`` rows.

        Only the trees of models in format 1 split on residuals.
        """
        first = len(batch.inputs)
        if not len(wanted := wanted[wanted >= first]):
            return batch.inputs
        inputs = np.empty((wanted.max() + 1, len(batch)), np.float32)
        inputs[:first] = batch.inputs
        for place in wanted.tolist():
            line, is_residual = divmod(place - first, 2)
            values = predicted[line]
            if is_residual:
                target = self.targets[line]
                values = np.where(batch.missing[self._terms.fields[target]], 0, terms[target] - values)
            np.clip(values, -LARGEST_INPUT, LARGEST_INPUT, out=inputs[place])
        return inputs
