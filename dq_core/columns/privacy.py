"""Whose values may be shown or stored."""

import hashlib
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Self

from dq_core.columns.roles import Role

REDACTED = "[redacted]"
PRIVATE_ROLES = (Role.IDENTIFIER, Role.FREE_TEXT)


@dataclass(frozen=True)
class Privacy:
    """The columns whose values appear in no result, log or store.

    >>> roles = {"order_id": Role.SURROGATE_KEY, "email": Role.IDENTIFIER, "salary": Role.AMOUNT}
    >>> privacy = Privacy.of(roles, redact=["salary"])
    >>> sorted(privacy.hidden), privacy.shown("email", "ann@example.com")
    (['email', 'salary'], '[redacted]')
    """

    hidden: frozenset[str] = frozenset()

    @classmethod
    def of(cls, roles: Mapping[str, Role], redact: Iterable[str] = (), keys: Iterable[str] = ()) -> Self:
        """Hide what is redacted, and identifiers and free text that the user has not named as ``keys``."""
        private = {name for name, role in roles.items() if role in PRIVATE_ROLES}
        return cls(frozenset(private.difference(keys).union(redact)))

    def hides(self, *columns: str) -> bool:
        """Whether any of these is hidden. So is then whatever is computed from them together."""
        return not self.hidden.isdisjoint(columns)

    def shown(self, column: str, text: str) -> str:
        """A value's text, or the mark that stands for it."""
        return REDACTED if column in self.hidden else text


def digest(label: str, salt: str) -> str:
    """What to store for a hidden label, so that it can be recognised later but not read.

    Whoever has the salt can still test a guess.

    >>> digest("flu", "a") == digest("flu", "a") != digest("flu", "b")
    True
    """
    return hashlib.blake2b(f"{salt}\0{label}".encode(errors="surrogatepass"), digest_size=8).hexdigest()


def rounded(value: float, digits: int = 1) -> float:
    """What to store for a hidden number: its first significant digits.

    >>> rounded(83_412.5)
    80000.0
    """
    return float(f"{value:.{digits - 1}e}") if math.isfinite(value) else value
