"""What a detector expected of one field, in the rows that blame it."""

from functools import cached_property

import numpy as np

from dq_core.rows.detectors import Findings
from dq_core.rows.expectations import ClassModel, NumberModel
from dq_core.rows.profile import Profile
from dq_core.rows.schema import Kind


class Outlook:
    """The forest knows only what training saw; the default detector also reads the rest of the row."""

    def __init__(self, profile: Profile, findings: Findings, index: int, rows: np.ndarray) -> None:
        self.profile, self.index, self._rows, self._forecast = profile, index, rows, findings.forecast
        self.values, self._days = findings.batch.values[index, rows], findings.batch.days[rows]
        known = findings.forecast.expectations if findings.forecast else None
        numbers, classes = (known.numbers, known.classes) if known else ((), ())
        self.shape = next((one for one in findings.shapes if one.field == index), None)
        self.number_model = next((one for one in numbers if one.field == index), None)
        self.class_model = next((one for one in classes if one.input == index), None)
        self.null_model = next((one for one in classes if one.field == index and one.is_for_nulls), None)

    def given(self, model: ClassModel | NumberModel | None) -> list[str]:
        """The columns that a model mostly goes by."""
        fields = self.profile.schema.fields
        return list(dict.fromkeys(fields[field].column for field in (model.given if model else ())))

    @cached_property
    def sources(self) -> list[str]:
        """The columns that the expected value follows closely."""
        fields, names = (
            self.profile.schema.fields,
            self.given(self.class_model) + self.given(self.number_model),
        )
        if self._forecast and self.number_model:
            terms = self._forecast.expectations.terms.fields[self.number_model.line.terms]
            names += [fields[term].column for term in terms if term >= 0]
        if self.profile.slope[self.index] and self.profile.schema.clock is not None:
            names.append(fields[self.profile.schema.clock].column)
        return names

    @cached_property
    def should_be_null(self) -> list[bool]:
        if self._forecast and self.null_model:
            return (self._forecast.shares(self.null_model, self._rows)[:, 0] < 0.02).tolist()
        return [False] * len(self.values)

    @cached_property
    def too_fine(self) -> list[bool]:
        return self.shape.too_fine(self.values).tolist() if self.shape else [False] * len(self.values)

    @cached_property
    def is_new(self) -> list[bool]:
        return self.shape.is_new(self.values).tolist() if self.shape else [False] * len(self.values)

    @cached_property
    def likeliest(self) -> list[list[float]]:
        """For each row, up to three values that together are likelier than not."""
        if self._forecast and self.class_model:
            values, shares = self.class_model.values, self._forecast.shares(self.class_model, self._rows)
        else:
            counts = self.profile.counts[self.index][:-1]
            values, shares = np.arange(len(counts)), counts[None, :] / max(counts.sum(), 1)
        if self.profile.schema.fields[self.index].kind == Kind.CATEGORY:
            shares = shares[:, :-1]  # the last class stands for all other values
        order = np.argsort(-shares, axis=1, kind="stable")[:, :3]
        top = np.take_along_axis(shares, order, axis=1)
        wanted = (top > 0.05) & (top.sum(axis=1, keepdims=True) > 0.5)
        rows = zip(values[order].tolist(), wanted.sum(axis=1).tolist(), strict=True)
        found = [candidates[:count] for candidates, count in rows]
        return found if self.class_model else found * len(self.values)

    @cached_property
    def ranges(self) -> list[tuple[float, float, bool]]:
        """For each row, the range given the rest of the row and True; where the value is inside
        that, the range in training and False."""
        profile, index = self.profile, self.index
        seen = np.array([[profile.low[index]], [profile.high[index]]]) + profile.slope[index] * self._days
        expected, is_given = seen, np.zeros(len(self.values), bool)
        if self._forecast and self.number_model:
            expected = self._forecast.usual_range(index, self._rows)
            overlaps = (expected[1] >= seen[0]) & (expected[0] <= seen[1]) & (profile.slope[index] == 0)
            expected = np.where(overlaps, np.clip(expected, seen[0], seen[1]), expected)
            if self.shape and self.shape.decimals is not None:
                expected = expected.round(self.shape.decimals)
            is_given = (self.values < expected[0]) | (self.values > expected[1])
        low, high = np.where(is_given, expected, seen).tolist()
        return list(zip(low, high, is_given.tolist(), strict=True))
