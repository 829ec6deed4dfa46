"""Values and lists, as they are written in a sentence."""

import math
from collections.abc import Sequence
from functools import lru_cache

LONGEST_VALUE = 60


def number(value: float, digits: int = 10) -> str:
    """With thousands separators, and at most ``digits`` significant digits after the whole part."""
    if not math.isfinite(value) or abs(value) >= 1e15 or 0 < abs(value) < 1e-4:
        return f"{value:.{min(digits, 6)}g}"
    return f"{value:,.0f}" if abs(value) >= 10**digits - 1 else f"{value + 0.0:,.{digits}g}"


@lru_cache(maxsize=4_096)
def span(low: float, high: float) -> str:
    """A range, with just enough digits to show its width."""
    size = max(abs(low), abs(high))
    digits = 3 if not 0 < high - low < size else min(2 + math.ceil(math.log10(size / (high - low))), 10)
    first, last = number(low, digits), number(high, digits)
    return number(low, 6) if first == last else f"{first} to {last}"


def shortened(text: str) -> str:
    return text if len(text) <= LONGEST_VALUE else text[: LONGEST_VALUE - 1] + "…"


def quoted(text: str) -> str:
    return f'"{shortened(text)}"'


def listed(items: Sequence[str], last: str = "and") -> str:
    return f"{', '.join(items[:-1])} {last} {items[-1]}" if len(items) > 1 else "".join(items)


def percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.1 or share == 0 else f"{100 * share:.2g}%"
