"""Telling a misspelt category from one that is merely new.

Where new values turn up every day (countries, products), being new says little. "PRT " beside
"prt", or "N/A" among lower-case codes, still says a lot.
"""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

# Not Arrow's: it compiles a pattern for every call, which takes milliseconds with Unicode classes.
_BETWEEN_DIGITS = re.compile(r"(?<=\d)[\W_]+(?=\d)")
_PUNCTUATION = re.compile(r"[\W_]+")
_DIGIT = re.compile(r"\d")


class Spellings:
    def __init__(self, labels: Sequence[str]) -> None:
        self._labels = labels
        self._cores, self._styles = Counter(map(_core, labels)), Counter(map(_style, labels))

    def are_odd(self, new: pa.Array) -> np.ndarray:
        """Whether each new value is a known one respelled, or is in a style that none has."""
        coded = new.dictionary_encode()
        return self._are_odd(coded.dictionary.to_pylist(), itself=0)[coded.indices.to_numpy()]

    def odd_among_others(self) -> np.ndarray:
        """Whether each label would be odd, had it not been seen."""
        return self._are_odd(self._labels, itself=1)

    def _are_odd(self, texts: Sequence[str], itself: int) -> np.ndarray:
        odd = [self._styles[_style(text)] == itself or self._cores[_core(text)] > itself for text in texts]
        return np.array(odd, bool)


def _core(text: str) -> str:
    """Letters and digits alone, except that "1-10" and "11-0" stay apart."""
    text = text.lower()
    return text if text.isalnum() else _PUNCTUATION.sub("", _BETWEEN_DIGITS.sub("X", text))


def _style(text: str) -> tuple[bool, ...]:
    """The kinds of character in a text."""
    return (
        text != text.lower(),
        text != text.upper(),
        bool(_DIGIT.search(text)),
        text != text.strip(),
        not text[:1].isalnum() or text.endswith(("_", "-")),
        "?" in text or "\N{REPLACEMENT CHARACTER}" in text,
    )
