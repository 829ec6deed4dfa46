"""What a detector expected of one field, in the rows that blame it."""

from functools import cached_property

import numpy as np

from dq_core.rows.detectors import AutoDetector, Detector
from dq_core.rows.expectations import ClassModel, NumberModel
from dq_core.rows.schema import Kind


class Outlook:
    """The forest knows only what training saw; the default detector also reads the rest of the row."""

    def __init__(self, detector: Detector, index: int, values: np.ndarray) -> None:
        self.profile, self.index = detector.profile, index
        self.batch = self.profile.prepare(values)
        auto = detector if isinstance(detector, AutoDetector) else None
        self._expectations = auto.expectations if auto else None
        shapes = auto.rarity.shapes if auto else ()
        numbers, classes = (auto.expectations.numbers, auto.expectations.classes) if auto else ((), ())
        self.shape = next((one for one in shapes if one.field == index), None)
        self.number_model = next((one for one in numbers if one.field == index), None)
        self.class_model = next((one for one in classes if one.input == index), None)
        self.null_model = next((one for one in classes if one.field == index and one.is_for_nulls), None)

    def given(self, model: ClassModel | NumberModel | None) -> list[str]:
        """The columns that a model mostly goes by."""
        fields = self.profile.schema.fields
        return list(dict.fromkeys(fields[field].column for field in (model.given if model else ())))

    @cached_property
    def should_be_null(self) -> list[bool]:
        if not self.null_model:
            return [False] * len(self.batch)
        return (self.null_model.all_shares(self.batch.inputs, self._predicted)[:, 0] < 0.02).tolist()

    @cached_property
    def too_fine(self) -> list[bool]:
        values = self.batch.values[self.index]
        return self.shape.too_fine(values).tolist() if self.shape else [False] * len(values)

    @cached_property
    def is_new(self) -> list[bool]:
        values = self.batch.values[self.index]
        return self.shape.is_new(values).tolist() if self.shape else [False] * len(values)

    @cached_property
    def likeliest(self) -> list[list[float]]:
        """For each row, up to three values that together are likelier than not."""
        field = self.profile.schema.fields[self.index]
        if self.class_model:
            values = self.class_model.values
            shares = self.class_model.all_shares(self.batch.inputs, self._predicted)
        else:
            counts = self.profile.counts[self.index][:-1]
            values, shares = np.arange(len(counts)), counts[None, :] / max(counts.sum(), 1)
        if field.kind == Kind.CATEGORY:
            shares = shares[:, :-1]  # the last class stands for all other values
        order = np.argsort(-shares, axis=1, kind="stable")[:, :3]
        top = np.take_along_axis(shares, order, axis=1)
        wanted = (top > 0.05) & (top.sum(axis=1, keepdims=True) > 0.5)
        rows = zip(values[order].tolist(), wanted.sum(axis=1).tolist(), strict=True)
        found = [candidates[:count] for candidates, count in rows]
        return found if self.class_model else found * len(self.batch)

    @cached_property
    def ranges(self) -> list[tuple[float, float, bool]]:
        """For each row, the range given the rest of the row and True; where the value is inside
        that, the range in training and False."""
        values, slope = self.batch.values[self.index], self.profile.slope[self.index]
        seen = np.array([[self.profile.low[self.index]], [self.profile.high[self.index]]])
        seen = seen + slope * self.batch.days
        expected = seen
        if self._expectations and self.number_model:
            (estimate,) = self._expectations.estimates(self.batch, self._predicted, [self.number_model])
            expected = np.array(self._expectations.expected_range(estimate))
            overlaps = (expected[1] >= seen[0]) & (expected[0] <= seen[1]) & (slope == 0)
            expected = np.where(overlaps, np.clip(expected, seen[0], seen[1]), expected)
            if self.shape and self.shape.decimals is not None:
                expected = expected.round(self.shape.decimals)
        is_given = ((values < expected[0]) | (values > expected[1])) & (self.number_model is not None)
        low, high = np.where(is_given, expected, seen).tolist()
        return list(zip(low, high, is_given.tolist(), strict=True))

    @cached_property
    def _predicted(self) -> np.ndarray:
        assert self._expectations, "only asked for where there is a model"
        return self._expectations.bank.predict(self.batch.inputs)
