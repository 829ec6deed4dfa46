"""Saying, for the cell to blame, what it holds and what was expected."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pyarrow as pa

from dq_core.columns import cells, wording
from dq_core.columns.privacy import REDACTED, Privacy
from dq_core.rows.expectations import ClassModel, NumberModel
from dq_core.rows.outlook import Outlook
from dq_core.rows.schema import Kind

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
    """Reasons for rows that all blame the same field. ``batch`` has them at ``rows``, as they came."""

    def __init__(self, outlook: Outlook, batch: pa.RecordBatch, rows: np.ndarray, privacy: Privacy) -> None:
        self._privacy = privacy
        self._outlook, self._profile, self._index = outlook, outlook.profile, outlook.index
        self._field, self._batch, self._rows = self._profile.schema.fields[self._index], batch, rows
        self._values: list[float] = outlook.values.tolist()
        self._given_number, self._given_class, self._given_null = (
            self._given(model) for model in (outlook.number_model, outlook.class_model, outlook.null_model)
        )

    def __iter__(self) -> Iterator[Reason]:
        field, hides = self._field, self._privacy.hides
        is_hidden = hides(field.column) or (field.kind == Kind.GAP and hides(field.timestamp or ""))
        # What was expected would give away the values that it was worked out from.
        is_telling = hides(*self._outlook.sources)
        for row, (kind, sentence) in enumerate(self._in_full()):
            if kind == NULL or field.bounds or not (is_hidden or is_telling):
                yield kind, sentence
            elif is_hidden:
                yield kind, f"{field.column} is {REDACTED}: {kind}"
            else:
                yield (
                    kind,
                    f"{sentence.partition('; ')[0] if kind == UNREADABLE else self._subject(row)}: {kind}",
                )

    def _in_full(self) -> Iterator[Reason]:
        field = self._field
        for row, is_null in enumerate(np.isnan(self._outlook.values).tolist()):
            if is_null and field.from_text and (text := self._texts[row]):
                yield UNREADABLE, f"{field.column} is {wording.quoted(text)}; expected a {field.kind}"
            elif is_null:
                yield NULL, f"{field.column} is null; {self._why_not_null}"
            elif self._outlook.should_be_null[row]:
                yield UNEXPECTED, f"{self._subject(row)}; expected null{self._given_null}"
            elif field.is_numeric:
                yield self._number(row)
            elif field.kind == Kind.CATEGORY:
                yield self._category(row)
            elif field.bounds:
                low, high = field.bounds
                within = f"from {low:.0f}" + f" to {high:.0f}" * (high < np.inf)
                yield UNEXPECTED, f"{field.column} is not a whole number {within}"
            elif field.kind == Kind.PRESENCE:
                yield UNUSUAL, f"{field.column} has a value, which is unusual for this row"
            else:
                yield self._time(row)

    def _number(self, row: int) -> Reason:
        outlook, value, subject = self._outlook, self._values[row], self._subject(row)
        low, high, is_given = outlook.ranges[row]
        if not low <= value <= high:
            expected = self._shown(low) if low == high else wording.span(low, high)
            rest = " days" * (self._field.kind == Kind.GAP) + self._given_number * is_given
            return TOO_HIGH if value > high else TOO_LOW, f"{subject}; expected {expected}{rest}"
        if outlook.shape and outlook.too_fine[row]:
            finest = (
                f"at most {outlook.shape.decimals} decimals" if outlook.shape.decimals else "a whole number"
            )
            return TOO_FINE, f"{subject}; expected {finest}"
        if outlook.shape and outlook.is_new[row]:
            known = outlook.shape.few_values
            nearest = np.sort(known[np.argsort(np.abs(known - value))[:5]])
            return NEW, f"{subject}, which is new; expected {self._one_of(nearest.tolist())}"
        if outlook.class_model and outlook.likeliest[row] and value not in outlook.likeliest[row]:
            return UNEXPECTED, f"{subject}; {self._expected_classes(row)}"
        return UNUSUAL, f"{subject}; the row as a whole is unlike the training rows"

    def _category(self, row: int) -> Reason:
        code, counts = int(self._values[row]), self._profile.counts[self._index]
        if code == self._field.known_codes or not counts[code]:
            new = "new" if code == self._field.known_codes else "new to this segment"
            return NEW, f"{self._subject(row)}, which is {new}; {self._expected_classes(row)}"
        if (
            self._outlook.class_model
            and self._outlook.likeliest[row]
            and code not in self._outlook.likeliest[row]
        ):
            return UNEXPECTED, f"{self._subject(row)}; {self._expected_classes(row)}"
        share = wording.percent(counts[code] / counts.sum())
        return UNUSUAL, f"{self._subject(row)}, as in {share} of training rows, but not in rows like this"

    def _time(self, row: int) -> Reason:
        field, subject = self._field, self._subject(row)
        if field.restatement and field.restatement.constant is not None and not field.optional:
            return UNEXPECTED, f"{subject}; expected {wording.number(field.restatement.constant)}"
        if field.restatement:
            return UNEXPECTED, f"{subject}; expected it to agree with {field.timestamp}"
        if field.cycle:
            return UNEXPECTED, f"{subject}, an unusual {field.cycle}{self._given_class}"
        low, high = self._profile.low[self._index], self._profile.high[self._index]
        if low <= self._values[row] <= high:
            return UNUSUAL, f"{subject}; the row as a whole is unlike the training rows"
        first, last = np.array([low, high]).astype("M8[s]").astype("M8[D]")
        return TOO_HIGH if self._values[row] > high else TOO_LOW, f"{subject}; training saw {first} to {last}"

    def _subject(self, row: int) -> str:
        field, value = self._field, self._values[row]
        if field.kind == Kind.GAP:
            return f"{field.column} is {wording.number(value, 4)} days after {field.timestamp}"
        if field.is_numeric:
            return f"{field.column} is {self._shown(value)}"
        show = wording.quoted if field.kind == Kind.CATEGORY else wording.shortened
        return f"{field.column} is {show(self._texts[row])}"

    def _shown(self, value: float) -> str:
        if self._field.kind == Kind.CATEGORY:
            return wording.quoted(self._field.labels[int(value)])
        if self._field.kind == Kind.BOOLEAN and value in (0, 1):
            return str(bool(value)).lower()
        return wording.number(value)

    def _one_of(self, values: list[float]) -> str:
        return wording.listed([self._shown(value) for value in values], "or")

    def _expected_classes(self, row: int) -> str:
        if likeliest := self._outlook.likeliest[row]:
            return f"expected {self._one_of(likeliest)}{self._given_class}"
        return f"training saw {self._field.known_codes:,} other values"

    def _given(self, model: ClassModel | NumberModel | None) -> str:
        names = self._outlook.given(model)
        return f" for this {wording.listed(names)}" if names else ""

    @cached_property
    def _why_not_null(self) -> str:
        if self._outlook.null_model:
            return f"expected a value{self._given_null}"
        share = self._profile.nulls[self._index] / self._profile.rows
        return f"so were {wording.percent(share)} of training rows" if share else "it never was in training"

    @cached_property
    def _texts(self) -> list[str]:
        name = self._field.column
        column = cells.decoded(self._batch[name].take(self._rows))
        if not pa.types.is_timestamp(column.type):
            return cells.read_text(name, column).to_pylist()
        zone = next(field.zone for field in self._profile.schema.fields if field.column == name)
        return [str(time).replace("T", " ") for time in cells.read_times(name, column, zone).astype("M8[s]")]
