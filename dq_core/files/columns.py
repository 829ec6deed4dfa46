"""From a column of text to numbers, dates, booleans or tidy text. Each distinct value is read once."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from dq_core.columns.cells import is_number
from dq_core.columns.inference import column_roles
from dq_core.columns.names import Name
from dq_core.columns.numbers import is_serial_date
from dq_core.columns.privacy import Privacy
from dq_core.columns.roles import ColumnType
from dq_core.columns.texts import are_personal
from dq_core.errors import DataError

from .dates import look_like_dates, read_dates, read_serial_dates, read_times_of_day
from .numerals import are_identifiers, read_numerals
from .options import ReadOptions
from .source import Source

_MISSING = ("", "NULL", "null", "\\N", "N/A", "n/a", "#N/A", "NaN", "nan", "<NA>")
# Among words, these may be words.
_MISSING_AMONG_VALUES = (
    r"(?i)^(na|n\.?a\.?|n/a|nan|nat|none|null|nil|missing|[-\x{2013}\x{2014}.?]|--|#[a-z/0]+[!?])$"
)
_FEW_VALUES = 20  # as categories, this many are still modelled
_SURELY = 0.9
_FEW_STRAYS = 3  # more different words among numbers may be another column's text
_EXAMINED_ROWS = 10_000
_WORDS_FOR_DATE = ("day", "on", "due", "dob", "datum", "fecha")  # as a header ends in a spreadsheet

# A column's values under each convention (a decimal mark, an order of day and month), or under None.
Candidates = dict[str | None, pa.Array]


@dataclass(frozen=True)
class Readings:
    """The ways in which all of a column can be read. ``example`` is a value on which they differ."""

    name: str
    values: Candidates
    positions: pa.Array
    example: str = ""
    quoted: str = ""  # the example, as a message may give it
    notes: tuple[str, ...] = ()

    def column(self, convention: str | None) -> pa.Array:
        return self.values[convention].take(self.positions)


class TextColumn:
    """``expected`` is how training read the column, so that every batch is read alike."""

    def __init__(
        self,
        name: str,
        cells: pa.ChunkedArray,
        source: Source,
        options: ReadOptions,
        expected: ColumnType | None,
    ) -> None:
        encoded = pc.dictionary_encode(cells.cast(pa.large_string()).combine_chunks())
        self._name, self._source, self._options, self._positions = name, source, options, encoded.indices
        self._kind = expected.kind if expected else "any"
        self._labels = expected.labels if expected else ()
        self._must_fit = self._kind in ("number", "boolean", "time")
        self._padded = _composed(encoded.dictionary)
        text = pc.utf8_trim_whitespace(self._padded)
        known = {label.strip() for label in self._labels}
        missing = pa.array(list({*_MISSING, *options.null_values} - known), text.type)
        self._text = pc.if_else(pc.is_in(text, missing), None, text)

    def as_text(self, *notes: str) -> Readings:
        text = self._text
        are_codes = pc.all(pc.match_substring_regex(text, "^[A-Z]{2,5}$")).as_py()  # NA may be Namibia
        if "NA" not in self._labels and (self._labels or not are_codes):
            text = pc.if_else(pc.equal(text, "NA"), None, text)
        padded = pc.if_else(text.is_valid(), self._padded, None)
        is_padded = pc.not_equal(padded, text)
        if pc.any(is_padded).as_py() and not _is_formatting(padded, is_padded):
            rows = pc.indices_nonzero(is_padded.take(self._positions))
            if len(rows) > 1:
                text = padded
            else:
                notes += (f"Column {self._name!r} has spaces around one value, which are ignored.",)
        if self._labels:  # a model trained in Python may know them untidied
            labels = pa.array(self._labels, text.type)
            alike = labels.take(pc.index_in(text, pc.utf8_trim_whitespace(_composed(labels))))
            text = pc.coalesce(
                *(labels.take(pc.index_in(each, labels)) for each in (padded, text)), alike, text
            )
        return Readings(self._name, {None: text}, self._positions, notes=notes)

    def dated(self, values: pa.Array) -> tuple[pa.Array, tuple[str, ...]]:
        """Numbers as dates, where training or else the column's name says that a spreadsheet meant those."""
        if not is_number(values.type) or values.null_count == len(values):
            return values, ()
        name = Name.of(self._name)
        if name.last in _WORDS_FOR_DATE and "per" not in name.words:
            name = Name(("date",))
        named = self._kind == "any" and is_serial_date(name, values.drop_null().to_numpy())
        if (named or self._kind == "time") and (dates := read_serial_dates(values)) is not None:
            return dates, (f"Column {self._name!r} holds a spreadsheet's serial numbers, read as dates.",)
        return values, ()

    def _quoted(self, cell: str, readable: pa.Array, others: Sequence[str] = ()) -> str:
        """A cell for a message, unless it or its column may name a person or be free text."""
        roles = column_roles(pa.table({self._name: readable[:_EXAMINED_ROWS]}))
        is_text = len(others) > _FEW_STRAYS or len(cell) > 30 or cell.count(" ") > 2 or are_personal([cell])
        return (
            "a value" if is_text or Privacy.of(roles, self._options.redact).hides(self._name) else repr(cell)
        )

    def read(self) -> Readings:
        are_whole = self._labels and all(re.fullmatch(r"0|-?[1-9]\d*", label) for label in self._labels)
        if self._kind == "category" and not are_whole:
            return self.as_text()
        is_value = pc.invert(pc.match_substring_regex(self._text, _MISSING_AMONG_VALUES)).fill_null(False)
        values = self._text.filter(is_value).cast(pa.string())
        kind, candidates = _candidates(values, self._must_fit)
        if not candidates:
            return self.as_text()
        places = pc.subtract(pc.cumulative_sum(is_value.cast(pa.int32())), 1)
        positions = pc.if_else(is_value, places, None).take(self._positions)
        fitting = {
            key: each for key, each in candidates.items() if not each.null_count and self._options.allows(key)
        }
        if not fitting:
            return self._misfit(kind, values, candidates, positions)
        if len(fitting) == 1:
            return Readings(self._name, fitting, positions)
        first, second = fitting.values()
        if first.equals(second):
            return Readings(self._name, {None: first}, positions)
        example = values.filter(pc.not_equal(first, second))[0].as_py()
        return Readings(self._name, fitting, positions, example, self._quoted(example, first.take(positions)))

    def _misfit(self, kind: str, values: pa.Array, candidates: Candidates, positions: pa.Array) -> Readings:
        """Refuse a column that is surely of its kind but for a few cells. Any other is text."""
        allowed = [each for key, each in candidates.items() if self._options.allows(key)]
        best = min(allowed or [pa.nulls(len(values))], key=lambda each: each.null_count)
        row = pc.index(best.is_null().take(positions), True).as_py()
        strays = values.filter(best.is_null()).to_pylist()
        cell = self._quoted(values[positions[row].as_py()].as_py(), best.take(positions), strays)
        problem = f"Column {self._name!r} holds {kind}, but row {row + 1} has {cell}"
        if line := self._source.line_of(row):
            problem += f" (line {line})"
        if self._must_fit:
            raise DataError(f"{problem}. Correct it, or name it with --null-value.")

        numbers = (each.is_valid() for each in candidates.values())
        alike = look_like_dates(values) if kind == "dates" else reduce(pc.or_, numbers)
        share = _share(alike.take(positions))
        may_be_codes = kind == "numbers" and (self._labels or len(values) <= _FEW_VALUES)
        if share >= _SURELY and not may_be_codes and self._options.needs(self._name):
            raise DataError(
                f"{problem}. Correct it, name it with --null-value, or give --text {self._name!r}."
            )
        return self.as_text(f"{problem}, so it is read as text.") if share >= 0.5 else self.as_text()


def _candidates(values: pa.Array, must_fit: bool) -> tuple[str, Candidates]:
    """What the values mostly are, and how each convention reads them."""
    if not len(values):
        return "numbers", {None: pa.nulls(0, pa.float64())} if must_fit else {}
    sample = values[:: len(values) // 1000 + 1]
    if _share(look_like_dates(sample)) >= 0.5:
        return "dates", read_dates(values)
    for parse in (_read_booleans, read_times_of_day):
        if parse(sample) is not None and (parsed := parse(values)) is not None:
            return "values", {None: parsed}
    if must_fit or (_may_be_numbers(sample) and not are_identifiers(values)):
        return "numbers", read_numerals(values)
    return "text", {}


def _read_booleans(text: pa.Array) -> pa.Array | None:
    lower = pc.utf8_lower(text)
    return pc.equal(lower, "true") if pc.all(pc.is_in(lower, pa.array(["true", "false"]))).as_py() else None


def _is_formatting(cells: pa.Array, is_padded: pa.Array) -> bool:
    """Spaces on every cell, or up to a fixed width. On only some cells they are data, as in a frame."""
    return bool(pc.all(is_padded).as_py() or pc.count_distinct(pc.utf8_length(cells)).as_py() == 1)


def _composed(text: pa.Array) -> pa.Array:
    if pc.all(pc.string_is_ascii(text)).as_py():
        return text
    return pa.array([unicodedata.normalize("NFC", value) for value in text.to_pylist()], text.type)


def _may_be_numbers(sample: pa.Array) -> bool:
    if len(sample) <= _FEW_VALUES and pc.any(pc.match_substring_regex(sample, r"\d ?[a-zA-Z]+$")).as_py():
        return False  # categories such as 4G or 36 months
    return any(_share(each.is_valid()) >= 0.5 for each in read_numerals(sample).values())


def _share(mask: pa.Array) -> float:
    return pc.mean(mask).as_py() or 0.0
