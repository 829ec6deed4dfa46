"""The role of a column of text."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dq_core.columns.names import Name
from dq_core.columns.numbers import FEW_VALUES, MANY_VALUES, is_counter
from dq_core.columns.roles import Role

MOST_CATEGORIES = 10_000
EXAMINED_VALUES = 100
LONGEST_EXAMINED = 200  # characters

_ISO_DATE = re.compile(r"\s*\d{4}-\d\d-\d\d.*")
_DECIMAL = re.compile(r"\s*-?\d+\.\d+\s*")
_NUMBER = re.compile(r"\s*-?\d+(\.\d+)?\s*")
_UUID = re.compile(r"[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}", re.IGNORECASE)
_NUMBERED = r"^[A-Za-z]{0,12}[-_#/ ]?(?:\d{4}[-_/])?(?P<number>\d{1,15})$"  # ORD-000123, INV-2024-17
_PERSONAL = re.compile(
    r"[^@\s]+@[^@\s]+\.\w+|\d{1,3}(\.\d{1,3}){3}|\+\d[\d ()-]{7,}|\d{3}-\d\d-\d{4}|[A-Z]{2}\d\d[A-Z\d ]{11,}"
)
_HASH = re.compile(r"[0-9a-fA-F-]{24,}")
_LONG_DIGITS = re.compile(r"(\D*\d){4}.*")
_MONTHS = (
    "jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?|oct(ober)?"
    "|nov(ember)?|dec(ember)?"
)
_PERIOD = re.compile(
    rf"(19|20)\d\d[-/ ]?(q[1-4]|w\d\d?|[-/]\d\d?([-/]\d\d?)?)|\d\d?[-/.]\d\d?[-/.]\d{{2,4}}"
    rf"|({_MONTHS}|q[1-4])([-/ ]?(19|20)?\d\d)?|fy ?(20)?\d\d",
    re.IGNORECASE,
)


def text_role(name: Name, text: pa.Array) -> Role:
    """``text`` has no nulls, and is in the table's order."""
    tally = text.value_counts()
    counts, rows = tally.field("counts").to_numpy(), len(text)
    values = _examined(tally.field("values"))
    if _share(_ISO_DATE, _examined(text)) > 0.7:
        return Role.CLOCK
    if _share(_PERIOD, values) == 1:
        return Role.CALENDAR_PART
    if len(counts) > min(FEW_VALUES, rows / 2) and not name.is_code and _are_decimals(_examined(text)):
        return Role.AMOUNT
    is_few = len(counts) <= min(FEW_VALUES, rows / 2)
    if are_personal(values) or (name.is_personal and (not is_few or _share(_LONG_DIGITS, values) > 0.5)):
        return Role.IDENTIFIER
    if name.is_label:
        return Role.CATEGORY if is_few else Role.LABEL
    if len(counts) >= 0.9 * rows and (_share(_UUID, values) > 0.9 or _counts_up(name, text)):
        return Role.SURROGATE_KEY
    if name.is_of_people or _share(_HASH, values) > 0.8 or (name.is_id and not is_few):
        return Role.IDENTIFIER

    is_wordy = sum(value.count(" ") for value in values) >= 3 * len(values)
    # The share of values seen once is the chance that the next is new. Few rows make it high by themselves.
    seen_once, by_chance = np.sum(counts == 1) / rows, 2.8 / np.sqrt(max(rows, 10))
    if is_wordy and (seen_once > max(0.05, by_chance / 4) or has_too_many_values(counts)):
        return Role.FREE_TEXT
    if name.is_code and len(counts) > FEW_VALUES and len(counts) <= rows / 2:
        return Role.LABEL
    is_open = seen_once > max(0.25, by_chance) or has_too_many_values(counts)
    return Role.IDENTIFIER if is_open else Role.CATEGORY


def are_personal(values: Sequence[str]) -> bool:
    """Whether they are addresses of e-mail or IP, or numbers of phones, social security or accounts."""
    return _share(_PERSONAL, values) > 0.5


def has_too_many_values(counts: np.ndarray) -> bool:
    """Too many for each to be learned from its rows."""
    return len(counts) > min(MOST_CATEGORIES, max(5 * MANY_VALUES, counts.sum() / 50))


def _examined(text: pa.Array) -> list[str]:
    spread = text.take(np.linspace(0, len(text) - 1, min(len(text), EXAMINED_VALUES)).astype(int))
    return [value[:LONGEST_EXAMINED] for value in spread.to_pylist()]


def _share(pattern: re.Pattern[str], values: Sequence[str]) -> float:
    return sum(pattern.fullmatch(value) is not None for value in values) / max(len(values), 1)


def _are_decimals(values: Sequence[str]) -> bool:
    return _share(_DECIMAL, values) > 0.2 and _share(_NUMBER, values) >= 0.7


def _counts_up(name: Name, text: pa.Array) -> bool:
    digits = pc.struct_field(pc.extract_regex(text, _NUMBERED), "number").drop_null()
    if len(digits) < 0.9 * len(text):
        return False
    numbers = digits.cast(pa.float64()).to_numpy()
    return is_counter(numbers, np.unique(numbers), named=name.is_key)
