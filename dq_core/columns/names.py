"""Columns' names: what they suggest, and the error for one that is missing."""

import difflib
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

from dq_core.columns import wording
from dq_core.errors import DataError


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_ID = _words("id uuid guid key pk fk sk")
_NUMBER = _words("no nr num number")
_LABEL = _words("zip zipcode postcode postalcode plz fips sku ean upc isbn flight")
_PEOPLE = _words("customer client user member patient employee person student buyer holder contact owner")
# These identify somebody by themselves. The next do so before a word such as "id" or "number".
_PERSONAL = _words(
    "ssn nino cpf aadhaar mrn iban passport phone telephone mobile msisdn imei email ip address street "
    "card account surname firstname lastname fullname username password token secret"
)
_ISSUED = _PERSONAL | _words("national citizen social security insurance nhs tax vat licence license api")
_NAME_PARTS = _PEOPLE | _words("first last full middle given family maiden")
_TIME = _words("ts time timestamp datetime epoch at date dt created updated")
_CALENDAR_RANGES = {
    "year": (1900, 2100),
    "yr": (0, 2100),
    "quarter": (1, 4),
    "month": (1, 12),
    "week": (0, 53),
    "weekday": (0, 7),
    "dow": (0, 7),
    "day": (0, 366),
    "hour": (0, 23),
}


@dataclass(frozen=True)
class Name:
    """A name as words: ``orderID`` and ``order_id`` both end in "id"; ``amount_paid`` does not."""

    words: tuple[str, ...]

    @classmethod
    def of(cls, name: str) -> Self:
        return cls(tuple(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())))

    @property
    def last(self) -> str:
        return self.words[-1] if self.words else ""

    @property
    def is_id(self) -> bool:
        return self.last in _ID

    @property
    def is_key(self) -> bool:
        return self.last in _ID or self.last in _NUMBER

    @property
    def is_label(self) -> bool:
        return self.last in _LABEL or (self.is_code and not _LABEL.isdisjoint(self.words[-2:-1]))

    @property
    def is_code(self) -> bool:
        return self.is_key or self.last == "code"

    @property
    def is_of_people(self) -> bool:
        """As ``customer_id`` and ``last_name`` are, however few values they have."""
        before = self.words[-2:-1]
        return not (_NAME_PARTS if self.last == "name" else _PEOPLE).isdisjoint(before) and (
            self.is_key or self.last == "name"
        )

    @property
    def is_personal(self) -> bool:
        """As ``ssn`` and ``national_id`` are, even if their values happen to count up."""
        return self.last in _PERSONAL or (self.is_code and not _ISSUED.isdisjoint(self.words))

    @property
    def is_time(self) -> bool:
        return not _TIME.isdisjoint(self.words)

    @property
    def calendar_range(self) -> tuple[int, int] | None:
        """The values that a name such as ``month``, ``week_number`` or ``day_of_year`` allows."""
        words = self.words[:-1] if self.is_key else self.words
        if words[-2:-1] == ("of",):
            words = words[:-2]
        return None if not words or {"per", "a"} & set(words) else _CALENDAR_RANGES.get(words[-1])


def require_columns(wanted: Iterable[str], present: Sequence[str], who: str) -> None:
    """Raise a ``DataError`` that starts with ``who`` if a wanted column is not present."""
    if missing := [name for name in wanted if name not in present]:
        lowered = [name.lower() for name in present]
        close = difflib.get_close_matches(missing[0].lower(), lowered, 1)
        hint = (
            f"Did you mean {present[lowered.index(close[0])]!r}?"
            if close
            else f"It has: {', '.join(present[:30])}."
        )
        names = wording.listed([repr(name) for name in missing[:10]])
        raise DataError(f"{who} {names}, which the frame lacks. {hint}")
