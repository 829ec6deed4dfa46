"""Telling a misspelt category from one that is merely new.

Where new values turn up every day (countries, products), being new says little. "PRT " beside
"prt", or "N/A" among lower-case codes, still says a lot.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_CHARACTER_KINDS = {
    r"\p{Lu}": 1,
    r"\p{Ll}": 2,
    r"\p{N}": 4,
    r"^\s|\s$": 8,
    r"^[^\p{L}\p{N}]|[_-]$|^$": 16,
    r"\?|\x{FFFD}": 32,
}


class Spellings:
    def __init__(self, labels: pa.Array) -> None:
        self._cores, self._styles = _cores(labels), _styles(labels)

    def are_odd(self, new: pa.Array) -> np.ndarray:
        """Whether each new value is a known one respelled, or is in a style that none has."""
        coded = new.dictionary_encode()
        respelled = pc.is_in(_cores(coded.dictionary), self._cores).to_numpy(zero_copy_only=False)
        return (respelled | ~np.isin(_styles(coded.dictionary), self._styles))[coded.indices.to_numpy()]

    def odd_among_others(self) -> np.ndarray:
        """Whether each label would be odd, had it not been seen."""
        cores = self._cores.dictionary_encode().indices.to_numpy()
        return (np.bincount(cores)[cores] > 1) | (np.bincount(self._styles)[self._styles] == 1)


def _cores(texts: pa.Array) -> pa.Array:
    """Letters and digits alone, except that "1-10" and "11-0" stay apart."""
    marked = pc.replace_substring_regex(pc.utf8_lower(texts), r"(\d)[^\p{L}\p{N}]+(\d)", r"\1X\2")
    return pc.replace_substring_regex(marked, r"[^\p{L}\p{N}]", "")


def _styles(texts: pa.Array) -> np.ndarray:
    """The kinds of character in each text, as bits."""
    styles = np.zeros(len(texts), int)
    for pattern, bit in _CHARACTER_KINDS.items():
        styles += bit * pc.match_substring_regex(texts, pattern).to_numpy(zero_copy_only=False)
    return styles
