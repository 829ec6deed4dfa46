"""What is noted of each distinct value of a column, by the column's type."""

import string
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dq_core.columns import cells
from dq_core.columns.names import Name
from dq_core.columns.roles import Role
from dq_core.metrics.shapes.record import Facet, Holds, Measure

READ_CHARACTERS = 1_000  # of a long text, half from each end
PATTERN_RUNS = 6  # longer patterns are those of prose, and never repeat
HOURS_A_PART = 4

CHARACTERS = (
    *("a capital letter", "a small letter", "a digit", "a space", "a line break or tab"),
    *("a control character", "a character beyond ASCII"),
    *(f"the character {each}" for each in string.punctuation),
)
# A text's form has a bit for each kind of character that is anywhere in it. These follow.
TEXT_FORMS = (
    *(f"contain {each}" for each in CHARACTERS),
    "start with a small letter",
    "end in punctuation",
    "start with a small letter and then a capital",
    "have a question mark inside a word",
    "end in an ellipsis",
)
NUMBER_FORMS = (
    *("are multiples of ten", "are whole numbers", "have one decimal", "have two decimals"),
    *("have three or more decimals", "are not rounded", "are outside the calendar's range"),
)
WHOLE_FORM = NUMBER_FORMS.index("are whole numbers")
TIME_FORMS = ("are at midnight", "are on the hour", "are on the minute", "have seconds")

_PLACEHOLDERS = pa.array(
    [
        *("null", "(null)", "nil", "none", "nan", "na", "n/a", "<na>", "nat", "undefined", "[object object]"),
        *("\\n", "-", "--", "?", "#n/a", "#value!", "#ref!", "#div/0!", "#name?"),
        *("unknown", "missing", "not available", "unavailable", "not found", "error", "n.a.", "tbd", "---"),
    ],
    pa.large_string(),
)
# The replacement character, and UTF-8 that was read as Latin-1, Windows-1252 or Mac Roman.
_GARBLED = r"\x{FFFD}|[ÃÂÅÐÑ][\x{80}-\x{BF}\x{152}-\x{2122}]|â[€\x{80}]|ð[Ÿ\x{9F}]|ï»¿|\pL√|\x{201A}Ä"
_LOST_LETTER = r"\pL\?+\pL+([^=\w]|$)"  # what an encoding lacks; not an address's query
_MARKUP = r"</?[a-zA-Z][^<>]*>|&#?\w{2,8};|\\(u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|[nrt\"])"


@dataclass
class Values:
    """Arrays with an entry for each distinct value.

    Attributes:
        codes: For each row, the place of its value; -1 if it has none.
        digests: The same for the same value, whatever the engine or the width of its type.
        sizes: The number whose quantiles are followed.
        flags: Which values count towards a share.
        keys: What a value counts as in a tally. A form has a bit for each of several keys.
    """

    codes: np.ndarray
    distinct: pa.Array
    digests: np.ndarray
    sizes: np.ndarray
    measure: Measure = Measure.NOTHING
    flags: dict[str, np.ndarray] = field(default_factory=dict)
    keys: dict[Facet, np.ndarray] = field(default_factory=dict)


def holds(kind: pa.DataType) -> Holds:
    if pa.types.is_dictionary(kind):
        return holds(kind.value_type)
    tests = {
        Holds.NUMBERS: cells.is_number(kind) or pa.types.is_duration(kind) or pa.types.is_time(kind),
        Holds.TEXT: cells.is_text(kind),
        Holds.TIMES: cells.is_time(kind),
        Holds.BOOLEANS: pa.types.is_boolean(kind),
        Holds.NO_VALUES: pa.types.is_null(kind),
    }
    return next((each for each, found in tests.items() if found), Holds.OTHER)


def read(name: str, column: pa.Array, role: Role, zone: str) -> Values | None:
    """None for a type whose values cannot be described."""
    column, kind = cells.decoded(column), holds(column.type)
    if column.null_count == len(column):
        return None
    if kind == Holds.TEXT:
        return _texts(name, *_coded(cells.read_text(name, column)), role, zone)
    if kind == Holds.TIMES:
        return _times(name, *_coded(column), zone)
    if kind not in (Holds.NUMBERS, Holds.BOOLEANS):
        return None
    if not pa.types.is_integer(column.type):  # a long key has more digits than a double
        column = pa.array(cells.read_numbers(name, column) + 0.0, from_pandas=True)
    return _numbers(name, *_coded(column), role)


def scrambled(numbers: Any) -> np.ndarray:
    """SplitMix64's finaliser."""
    bits = np.array(numbers, ndmin=1).astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


def _coded(column: pa.Array) -> tuple[np.ndarray, pa.Array]:
    coded = column.dictionary_encode()
    return coded.indices.fill_null(-1).to_numpy(), coded.dictionary


def _numbers(name: str, codes: np.ndarray, distinct: pa.Array, role: Role) -> Values:
    exact = distinct.to_numpy()
    numbers = exact.astype(float)
    is_whole = (numbers == np.rint(numbers)) & (np.abs(numbers) < 2.0**64)
    # As single floats, so that a column may come back in either width.
    digests = np.where(is_whole, exact.astype(np.int64), numbers.astype(np.float32).view(np.int32))
    form, sizes = np.full(len(numbers), 5, np.uint64), np.abs(numbers)
    six_digits = 10 ** (5 - np.floor(np.log10(sizes)))
    for rounded, scale in ((4, six_digits), (3, 100), (2, 10)):
        form[np.abs(numbers - np.rint(numbers * scale) / scale) <= 1.2e-7 * sizes] = rounded
    form[is_whole] = WHOLE_FORM
    values = Values(codes, distinct, scrambled(digests), numbers, flags={"infinite": np.isinf(numbers)})
    if role == Role.AMOUNT:
        form[is_whole & (numbers % 10 == 0) & (numbers != 0)] = 0
        values.measure = Measure.AMOUNT
    elif role not in (Role.FLAG, Role.CATEGORY):
        values.measure, values.sizes = Measure.DIGITS, np.floor(np.log10(np.abs(numbers).clip(1))) + 1
    if role == Role.CALENDAR_PART and (limits := Name.of(name).calendar_range):
        form[(numbers < limits[0]) | (numbers > limits[1])] = 6
    values.keys[Facet.FORM] = np.uint64(1) << form
    return values


def _times(name: str, codes: np.ndarray, distinct: pa.Array, zone: str) -> Values:
    seconds = cells.read_times(name, distinct, zone)
    form = sum(seconds % unit != 0 for unit in (cells.SECONDS_PER_DAY, 3600, 60))
    keys = {
        Facet.FORM: np.uint64(1) << np.asarray(form, np.uint64),
        Facet.PATTERN: (seconds // (3600 * HOURS_A_PART) % (24 // HOURS_A_PART)).astype(np.uint64),
    }
    if pa.types.is_timestamp(distinct.type):
        ticks = distinct.cast(pa.timestamp("us", distinct.type.tz), safe=False).view(pa.int64()).to_numpy()
    else:
        ticks = (seconds * 1e6).astype(np.int64)
    return Values(codes, distinct, scrambled(ticks), seconds, Measure.OFFSET, keys=keys)


def _character_kinds() -> np.ndarray:
    kinds = np.full(256, 6, np.uint8)
    kinds[[*range(32), 127]] = 5
    groups = [string.ascii_uppercase, string.ascii_lowercase, string.digits, " ", "\t\n\r", "", ""]
    for kind, characters in enumerate([*groups, *string.punctuation]):
        kinds[list(characters.encode())] = kind
    return kinds


_KINDS = _character_kinds()
_BITS = np.uint64(1) << _KINDS.astype(np.uint64)  # NumPy 1 would keep to 8 bits without the cast
_WEIGHTS = scrambled(np.arange(4 * READ_CHARACTERS + 1))


class _Bytes:
    """Texts end to end, each closed by a byte that UTF-8 never has, so that none is empty."""

    def __init__(self, texts: pa.Array) -> None:
        _, offsets, data = texts.buffers()
        ends = np.frombuffer(offsets, np.int64)[texts.offset : texts.offset + len(texts) + 1]
        joined = np.frombuffer(data or b"", np.uint8)[ends[0] : ends[-1]]
        self.lengths = np.diff(ends)
        self.bytes = np.insert(joined, ends[1:] - ends[0], 255)
        self.starts = ends[:-1] - ends[0] + np.arange(len(texts))
        self.ends = self.starts + self.lengths

    def digests(self) -> np.ndarray:
        places = np.arange(len(self.bytes)) - np.repeat(self.starts, self.lengths + 1)
        return scrambled(np.add.reduceat(_WEIGHTS[places] * self.bytes, self.starts))

    def forms_and_patterns(self) -> tuple[np.ndarray, np.ndarray]:
        kinds, bits = _KINDS[self.bytes], _BITS[self.bytes]
        bits[self.ends], kinds[self.ends] = 0, 255
        forms = np.bitwise_or.reduceat(bits, self.starts)
        is_small = kinds[self.starts] == 1
        is_closed = (kinds[self.ends - 1] > 6) & (self.lengths > 0)
        is_swapped = is_small & (kinds[np.minimum(self.starts + 1, self.ends)] == 0)
        for bit, holds_for in enumerate((is_small, is_closed, is_swapped), len(CHARACTERS)):
            forms |= holds_for.astype(np.uint64) << np.uint64(bit)

        runs = np.flatnonzero(np.r_[True, kinds[1:] != kinds[:-1]] | (kinds == 255))
        first, last = runs.searchsorted(self.starts), runs.searchsorted(self.ends)
        opening = kinds[runs[np.minimum(first[:, None] + np.arange(PATTERN_RUNS), last[:, None])]]
        opening[last - first > PATTERN_RUNS, 2:] = 254
        return forms, scrambled((opening * _WEIGHTS[:PATTERN_RUNS]).sum(axis=1)) >> np.uint64(32)


def _shortened(texts: pa.Array) -> pa.Array:
    if (pc.max(pc.binary_length(texts)).as_py() or 0) <= READ_CHARACTERS:
        return texts
    half = READ_CHARACTERS // 2
    return pc.utf8_replace_slice(texts, half, -half, "")


def _texts(name: str, codes: np.ndarray, distinct: pa.Array, role: Role, zone: str) -> Values:
    lengths, texts = pc.utf8_length(distinct).to_numpy(), _shortened(distinct)
    joined, trimmed = _Bytes(texts), pc.utf8_trim_whitespace(texts)
    forms, patterns = joined.forms_and_patterns()
    kept = pc.binary_length(trimmed).to_numpy()

    def having(characters: bytes, pattern: str) -> np.ndarray:
        """Most columns have none of the characters, and need no search."""
        suspects = (forms & np.bitwise_or.reduce(_BITS[list(characters)])) != 0
        if suspects.any():
            suspects[suspects] = pc.match_substring_regex(texts.filter(suspects), pattern)
        return suspects

    found = having(b"?", _LOST_LETTER), having(b".\x80", r"(\.\.\.|…)$")
    for bit, holds_for in enumerate(found, len(TEXT_FORMS) - len(found)):
        forms |= holds_for.astype(np.uint64) << np.uint64(bit)
    flags = {
        "blank": kept == 0,
        "padded": (kept > 0) & (kept < joined.lengths),
        "garbled": having(b"\x80", _GARBLED) | (forms >> np.uint64(5) & np.uint64(1) == 1),
        "placeholder": pc.is_in(pc.ascii_lower(trimmed), _PLACEHOLDERS).to_numpy(zero_copy_only=False),
        "markup": having(b"<&\\", _MARKUP),
    }
    keys = {Facet.PATTERN: patterns, Facet.FORM: forms}
    values = Values(codes, distinct, joined.digests(), lengths.astype(float), flags=flags, keys=keys)
    if role == Role.CLOCK:
        values.measure, values.sizes = Measure.OFFSET, cells.read_times(name, texts, zone, lenient=True)
    elif role == Role.AMOUNT:
        values.measure, values.sizes = Measure.AMOUNT, cells.read_numbers(name, texts, lenient=True)
    elif role != Role.CALENDAR_PART:
        values.measure, keys[Facet.LENGTH] = Measure.LENGTH, lengths.astype(np.uint64)
    return values
