"""Saying, for the cell to blame, what it holds and what was expected."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pyarrow as pa

from dq_core.rows import cells, wording
from dq_core.rows.detectors import AutoDetector, Detector
from dq_core.rows.expectations import ClassModel, Estimate
from dq_core.rows.profile import Prepared
from dq_core.rows.schema import Field, Kind

Reason = tuple[str, str]  # the kind of fault, and the sentence

NULL = "null"
UNREADABLE = "unreadable"
TOO_HIGH = "too high"
TOO_LOW = "too low"
TOO_FINE = "too many decimals"
NEW = "new category"
UNEXPECTED = "unexpected value"
UNUSUAL = "unusual combination"


class Reasons:
    """Reasons for rows that all blame the same field."""

    def __init__(self, detector: Detector, index: int, values: np.ndarray, column: pa.Array) -> None:
        self._profile = detector.profile
        self._auto = detector if isinstance(detector, AutoDetector) else None
        self._index, self._column = index, column
        self._field: Field = self._profile.schema.fields[index]
        self._batch: Prepared = self._profile.prepare(values)
        self._values: list[float] = values[index].tolist()

    def __iter__(self) -> Iterator[Reason]:
        for row, is_null in enumerate(self._batch.missing[self._index].tolist()):
            if is_null and self._field.from_text and (text := self._texts[row]):
                yield (
                    UNREADABLE,
                    f"{self._field.column} is {wording.quoted(text)}; expected a {self._field.kind}",
                )
            elif is_null:
                yield NULL, f"{self._field.column} is null; {self._why_not_null}"
            elif self._should_be_null[row]:
                yield UNEXPECTED, f"{self._is(row)}; expected null{self._given(self._null_model)}"
            elif self._field.is_numeric:
                yield self._number(row)
            elif self._field.kind == Kind.CATEGORY:
                yield self._category(row)
            else:
                yield self._time(row)

    def _number(self, row: int) -> Reason:
        value, subject = self._values[row], self._is(row)
        low, high, given = self._ranges[row]
        if (
            self._class_model
            and self._likeliest[row]
            and value not in self._likeliest[row]
            and not self._estimate
        ):
            kind = UNEXPECTED if low <= value <= high else TOO_HIGH if value > high else TOO_LOW
            return kind, f"{subject}; {self._expected_classes(row)}"
        if not low <= value <= high:
            unit = " days" if self._field.kind == Kind.GAP else ""
            expected = self._shown(low) if self._field.kind == Kind.BOOLEAN else wording.span(low, high)
            return TOO_HIGH if value > high else TOO_LOW, f"{subject}; expected {expected}{unit}{given}"
        if self._shape and self._too_fine[row]:
            finest = f"at most {self._shape.decimals} decimals" if self._shape.decimals else "a whole number"
            return TOO_FINE, f"{subject}; expected {finest}"
        if self._shape and len(self._shape.few_values) and value not in self._shape.few_values:
            known = wording.listed([wording.number(one) for one in self._shape.few_values], "or")
            return NEW, f"{subject}, which is new; expected {known}"
        return UNUSUAL, f"{subject}; the row as a whole is unlike the training rows"

    def _category(self, row: int) -> Reason:
        code, counts = int(self._values[row]), self._profile.counts[self._index]
        if code == self._field.known_codes or not counts[code]:
            return NEW, f"{self._is(row)}, which is new; {self._expected_classes(row)}"
        if self._class_model and code not in self._likeliest[row]:
            return UNEXPECTED, f"{self._is(row)}; {self._expected_classes(row)}"
        return (
            UNUSUAL,
            f"{self._is(row)}, as in {wording.percent(counts[code] / counts.sum())} of training rows",
        )

    def _time(self, row: int) -> Reason:
        field, subject = self._field, self._is(row)
        if field.restatement:
            constant = field.restatement.constant
            expected = (
                f"it to agree with {field.timestamp}"
                if field.optional or constant is None
                else wording.number(constant)
            )
            return UNEXPECTED, f"{subject}; expected {expected}"
        if field.cycle:
            return UNEXPECTED, f"{subject}, an unusual {field.cycle}{self._given(self._class_model)}"
        low, high = self._profile.low[self._index], self._profile.high[self._index]
        if field.kind == Kind.TIME and not low <= self._values[row] <= high:
            seen = " to ".join(str(np.datetime64(int(time), "s").astype("M8[D]")) for time in (low, high))
            return TOO_HIGH if self._values[row] > high else TOO_LOW, f"{subject}; training saw {seen}"
        return UNUSUAL, f"{field.column} has a value, which is unusual for this row"

    def _is(self, row: int) -> str:
        name, value = self._field.column, self._values[row]
        if self._field.kind == Kind.GAP:
            return f"{name} is {wording.number(value, 4)} days after {self._field.timestamp}"
        if self._field.is_numeric:
            return f"{name} is {self._shown(value)}"
        text = self._texts[row]
        return f"{name} is {wording.quoted(text) if self._field.kind == Kind.CATEGORY else wording.shortened(text)}"

    def _shown(self, value: float) -> str:
        if self._field.kind == Kind.CATEGORY:
            return wording.quoted(self._field.labels[int(value)])
        if self._field.kind == Kind.BOOLEAN and value in (0, 1):
            return str(bool(value)).lower()
        return wording.number(value)

    def _given(self, model: ClassModel | Estimate | None) -> str:
        fields = () if model is None else (model.model if isinstance(model, Estimate) else model).given
        names = dict.fromkeys(self._profile.schema.fields[field].column for field in fields)
        return f" for this {wording.listed(list(names))}" if names else ""

    def _expected_classes(self, row: int) -> str:
        if not self._likeliest[row]:
            return f"training saw {self._field.known_codes:,} other values"
        likeliest = wording.listed([self._shown(value) for value in self._likeliest[row]], "or")
        return f"expected {likeliest}{self._given(self._class_model)}"

    @cached_property
    def _texts(self) -> list[str]:
        column = cells.decoded(self._column)
        if pa.types.is_timestamp(column.type):
            seconds = cells.read_times(self._field.column, column, self._zone)
            return [str(time).replace("T", " ") for time in seconds.astype("M8[s]")]
        return cells.read_text(self._field.column, column).to_pylist()

    @property
    def _zone(self) -> str | None:
        return next(field.zone for field in self._profile.schema.fields if field.column == self._field.column)

    @cached_property
    def _why_not_null(self) -> str:
        if self._null_model:
            return f"expected a value{self._given(self._null_model)}"
        share = self._profile.nulls[self._index] / self._profile.rows
        return f"so were {wording.percent(share)} of training rows" if share else "it never was in training"

    @cached_property
    def _predicted(self) -> np.ndarray:
        assert self._auto
        return self._auto.expectations.bank.predict(self._batch.inputs)

    def _classifier(self, *, for_nulls: bool) -> ClassModel | None:
        models = self._auto.expectations.classes if self._auto else ()
        return next((m for m in models if m.field == self._index and m.is_for_nulls == for_nulls), None)

    @cached_property
    def _class_model(self) -> ClassModel | None:
        return self._classifier(for_nulls=False)

    @cached_property
    def _null_model(self) -> ClassModel | None:
        return self._classifier(for_nulls=True)

    @cached_property
    def _should_be_null(self) -> np.ndarray:
        if not self._null_model:
            return np.zeros(len(self._batch), bool)
        return self._null_model.all_shares(self._batch.inputs, self._predicted)[:, 0] < 0.02

    @cached_property
    def _likeliest(self) -> list[list[float]]:
        """For each row, up to three values that together are likelier than not."""
        if self._class_model:
            shares, values = (
                self._class_model.all_shares(self._batch.inputs, self._predicted),
                self._class_model.values,
            )
        else:
            counts = self._profile.counts[self._index]
            shares, values = counts[None, :] / counts.sum(), np.arange(len(counts))
        if self._field.is_coded:
            shares = shares[
                :, : min(self._field.known_codes, len(values) - (self._field.known_codes >= len(values)))
            ]
        order = np.argsort(-shares, axis=1, kind="stable")[:, :3]
        top = np.take_along_axis(shares, order, axis=1)
        wanted = (top > 0.05) & (top.sum(axis=1, keepdims=True) > 0.5)
        found = [values[classes[keep]].tolist() for classes, keep in zip(order, wanted, strict=True)]
        return found if self._class_model else found * len(self._batch)

    @cached_property
    def _shape(self):  # type: ignore[no-untyped-def]
        shapes = self._auto.rarity.shapes if self._auto else ()
        return next((shape for shape in shapes if shape.field == self._index), None)

    @cached_property
    def _too_fine(self) -> np.ndarray:
        return self._shape.too_fine(self._batch.values[self._index])

    @cached_property
    def _estimate(self) -> Estimate | None:
        models = (
            [one for one in self._auto.expectations.numbers if one.field == self._index] if self._auto else []
        )
        return (
            next(self._auto.expectations.estimates(self._batch, self._predicted, models))
            if self._auto and models
            else None
        )

    @cached_property
    def _ranges(self) -> list[tuple[float, float, str]]:
        """For each row, the range given the rest of the row; failing that, the range in training."""
        profile, index, values = self._profile, self._index, self._batch.values[self._index]
        trend = profile.slope[index] * self._batch.days
        seen = np.array([profile.low[index] + trend, profile.high[index] + trend])
        is_given = np.zeros(len(values), bool)
        ranges = seen
        if self._auto and self._estimate:
            expected = np.array(self._auto.expectations.expected_range(self._estimate))
            overlaps = (expected[1] >= seen[0]) & (expected[0] <= seen[1]) & (not profile.slope[index])
            expected = np.where(overlaps, np.clip(expected, seen[0], seen[1]), expected)
            if self._shape.decimals is not None:
                expected = expected.round(self._shape.decimals)
            is_given = (values < expected[0]) | (values > expected[1])
            ranges = np.where(is_given, expected, seen)
        given = self._given(self._estimate)
        return [
            (low, high, given * yes)
            for low, high, yes in zip(*ranges.tolist(), is_given.tolist(), strict=True)
        ]
