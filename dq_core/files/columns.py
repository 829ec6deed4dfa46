"""From a column of text to numbers, dates, booleans or tidy text. Each distinct value is read once."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from dq_core.errors import DataError
from dq_core.rows.schema import Field, Kind

from .dates import look_like_dates, read_dates, read_times_of_day
from .numerals import are_identifiers, read_numerals
from .options import ReadOptions

_MISSING = ("", "NULL", "null", "\\N", "N/A", "n/a", "#N/A", "NaN", "nan", "<NA>")
# Among words, these may be words.
_MISSING_AMONG_VALUES = (
    r"(?i)^(na|n\.?a\.?|n/a|nan|nat|none|null|nil|missing|[-\x{2013}\x{2014}.?]|--|#[a-z/0]+[!?])$"
)
_FEW_VALUES = 20  # as categories, this many are still modelled
_SURELY = 0.9


@dataclass(frozen=True)
class Readings:
    """The ways to read one column, by the convention that each assumes; by None if it assumes none."""

    name: str
    values: dict[str | None, pa.Array]
    positions: pa.Array
    example: str = ""
    note: str | None = None

    def column(self, convention: str | None) -> pa.Array:
        return self.values[convention].take(self.positions)


class TextColumn:
    """``expected`` is what a model made of the column in training, so every batch is read alike."""

    def __init__(
        self, name: str, cells: pa.ChunkedArray, options: ReadOptions, expected: Field | None
    ) -> None:
        encoded = pc.dictionary_encode(cells.cast(pa.large_string())).combine_chunks()
        self._name, self._expected, self._positions = name, expected, encoded.indices
        self._options = options
        self._labels = expected.labels if expected else ()
        text = _tidy(encoded.dictionary)
        missing = pa.array(list({*_MISSING, *options.null_values} - set(self._labels)), text.type)
        self._text = pc.if_else(pc.is_in(text, missing), None, text)

    def as_text(self, note: str | None = None) -> Readings:
        text = self._text
        are_codes = pc.all(pc.match_substring_regex(text, "^[A-Z]{2,5}$")).as_py()  # NA may be Namibia
        if "NA" not in self._labels and (self._labels or not are_codes):
            text = pc.if_else(pc.equal(text, "NA"), None, text)
        if self._labels:  # a model trained in Python may know them untidied
            labels = pa.array(self._labels, text.type)
            text = pc.coalesce(labels.take(pc.index_in(text, _tidy(labels))), text)
        return Readings(self._name, {None: text}, self._positions, note=note)

    def read(self, conventions: Sequence[str]) -> Readings:
        """``conventions`` are those allowed."""
        if not all(re.fullmatch(r"0|-?[1-9]\d*", label) for label in self._labels):
            return self.as_text()
        is_value = pc.invert(pc.match_substring_regex(self._text, _MISSING_AMONG_VALUES)).fill_null(False)
        values = self._text.filter(is_value)
        if not len(values):
            return (
                self._readings({None: pa.nulls(0, pa.float64())}, is_value)
                if self._must_fit
                else self.as_text()
            )
        lower = pc.utf8_lower(values[:100])
        if len(values) < 100 and pc.all(pc.is_in(lower, pa.array(["true", "false"], lower.type))).as_py():
            return self._readings({None: pc.equal(lower, "true")}, is_value)

        values = values.cast(pa.string())
        sample = values[:: len(values) // 1000 + 1]
        if _share(look_like_dates(sample)) >= 0.5:
            kind, candidates = "date", read_dates(values)
        elif (times := read_times_of_day(sample)) is not None and (
            times := read_times_of_day(values)
        ) is not None:
            return self._readings({None: times}, is_value)
        elif self._must_fit or (_may_be_numbers(sample) and not are_identifiers(values)):
            kind, candidates = "number", read_numerals(values)
        else:
            return self.as_text()
        candidates = {key: each for key, each in candidates.items() if key in conventions} or {
            None: pa.nulls(len(values))
        }
        fitting: dict[str | None, pa.Array] = {
            key: each for key, each in candidates.items() if not each.null_count
        }
        if len(fitting) == 2 and pa.Array.equals(*fitting.values()):
            return self._readings({None: fitting.popitem()[1]}, is_value)
        if fitting:
            differs = pc.not_equal(*fitting.values()) if len(fitting) == 2 else pa.array([True])
            return self._readings(fitting, is_value, values[pc.index(differs, True).as_py()].as_py())
        return self._misfit(kind, values, list(candidates.values()), is_value)

    @property
    def _must_fit(self) -> bool:
        return self._expected is not None and self._expected.kind not in (Kind.CATEGORY, Kind.PRESENCE)

    def _readings(
        self, values: dict[str | None, pa.Array], is_value: pa.Array, example: str = ""
    ) -> Readings:
        return Readings(self._name, values, self._among(is_value), example)

    def _among(self, is_value: pa.Array) -> pa.Array:
        """Each row's position among the values; null if it has none."""
        order = pc.subtract(pc.cumulative_sum(is_value.cast(pa.int32())), 1)
        return pc.if_else(is_value, order, None).take(self._positions)

    def _misfit(
        self, kind: str, values: pa.Array, candidates: list[pa.Array], is_value: pa.Array
    ) -> Readings:
        rows = self._among(is_value)
        best = min(candidates, key=lambda each: each.null_count)
        row = pc.index(best.is_null().take(rows), True).as_py()
        cell = self._options.quote(self._name, values[rows[row].as_py()].as_py())
        problem = f"Column {self._name!r} holds {kind}s, but row {row + 1} has {cell}"
        alike = (
            look_like_dates(values)
            if kind == "date"
            else pc.or_(candidates[0].is_valid(), candidates[-1].is_valid())
        )
        share = _share(alike.take(rows))
        is_category = (self._labels or len(values) <= _FEW_VALUES) and kind == "number"
        if self._must_fit or (self._options.needs(self._name) and share >= _SURELY and not is_category):
            remedy = "" if self._must_fit else f", or read the column as text with --text {self._name!r}"
            raise DataError(f"{problem}. Correct it, or name it with --null-value{remedy}.")
        return self.as_text(None if is_category or share < 0.5 else f"{problem}, so it is read as text.")


def _tidy(text: pa.Array) -> pa.Array:
    text = pc.utf8_trim_whitespace(text)
    if not pc.any(pc.match_substring_regex(text, r"\p{M}|\p{Hangul}")).as_py():
        return text
    return pa.array([unicodedata.normalize("NFC", value) for value in text.to_pylist()], text.type)


def _may_be_numbers(sample: pa.Array) -> bool:
    if len(sample) <= _FEW_VALUES and pc.any(pc.match_substring_regex(sample, r"\d ?\p{L}+$")).as_py():
        return False  # categories such as 4G or 36 months
    return any(_share(each.is_valid()) >= 0.5 for each in read_numerals(sample).values())


def _share(mask: pa.Array) -> float:
    return pc.mean(mask).as_py() or 0.0
