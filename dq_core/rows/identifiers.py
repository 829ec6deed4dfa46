"""Telling identifiers and free text from measurements and categories."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dq_core.rows.association import explained, ranks_of

MAX_CATEGORIES = 10_000
FEW_CODES = 200

_KEY_WORDS = {"id", "uuid", "guid", "key", "pk", "fk", "sk", "no", "nr", "num", "number"}
_CODE_WORDS = _KEY_WORDS | {"code", "zip", "zipcode", "postcode", "sku", "phone"}
_PRIVATE_WORDS = {"phone", "card", "account", "ssn", "security", "passport", "tax", "api", "secret"}
_PERSONAL_OR_RANDOM = r"^([^@\s]+@[^@\s]+\.\w+|[0-9a-fA-F-]{24,}|\d{1,3}(\.\d{1,3}){3}|\+\d[\d ()-]{7,})$"


def name_words(name: str) -> list[str]:
    """``orderID`` and ``order_id`` both end in the word "id"; ``amount_paid`` does not."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def is_named_as_key(name: str) -> bool:
    words = name_words(name)
    return bool(_KEY_WORDS.intersection(words[-1:])) and _PRIVATE_WORDS.isdisjoint(words)


def is_named_as_code(name: str) -> bool:
    return bool(_CODE_WORDS.intersection(name_words(name)[-1:]))


def is_counter(values: np.ndarray) -> bool:
    """Whole numbers, in the table's order, that are handed out rather than measured."""
    distinct = np.unique(values)
    if len(distinct) < 40:
        return False
    span = distinct[-1] - distinct[0]
    repeats = len(values) - len(distinct)
    repeats_by_chance = len(values) ** 2 / (2 * span)
    if repeats <= 0.02 * len(values) and repeats_by_chance > 10 + 10 * repeats:
        return True
    evenly_spread = np.abs((distinct - distinct[0]) / span - np.linspace(0, 1, len(distinct))).max() < 0.1
    in_order = np.mean(np.diff(values) >= 0) > 0.99 and len(distinct) > 0.1 * len(values)
    return bool(evenly_spread and (in_order or (repeats == 0 and distinct[0] > 1e9)))


def is_label(values: np.ndarray, numbers: list[np.ndarray], categories: list[np.ndarray]) -> bool:
    """Whether whole numbers name things, as flight numbers do, and do not measure them.

    Rows with the same number then have much in common, and rows with nearby numbers do not.
    """
    order = np.argsort(values, kind="stable")[: np.count_nonzero(np.isfinite(values))]
    ordered = values[order]
    same = np.diff(ordered) == 0
    distinct = np.count_nonzero(~same) + 1
    if not FEW_CODES < distinct < len(ordered) / 2 or np.ptp(ordered) > 30 * distinct or np.any(ordered % 1):
        return False
    agreements = [np.diff(other[order]) == 0 for other in [*numbers, *categories]]
    if not any(agree[same].mean() > max(0.5, 2 * agree[~same].mean()) for agree in agreements):
        return False
    ranks = np.arange(len(order))
    follows_number = any(
        explained(ranks_of(other[order]), ranks * 20 // len(order)) > 0.5 for other in numbers
    )
    codes = (np.nan_to_num(other[order], nan=-1).astype(int) + 1 for other in categories)
    return not follows_number and not any(explained(ranks, groups) > 0.9 for groups in codes)


def why_not_a_category(name: str, labels: pa.Array, counts: np.ndarray) -> str | None:
    """ "identifier" or "free text", from a text column's distinct values and their counts."""
    rows, distinct = counts.sum(), len(counts)
    head = labels[:1_000]
    wordy = pc.mean(pc.count_substring(head, " ")).as_py() >= 3
    seen_once = np.sum(counts == 1) / rows
    if seen_once > 0.25 or distinct > MAX_CATEGORIES or distinct > max(1_000, rows / 50):
        return "free text" if wordy else "identifier"
    if wordy and seen_once > 0.05:
        return "free text"
    if pc.mean(pc.match_substring_regex(head, _PERSONAL_OR_RANDOM)).as_py() > 0.8:
        return "identifier"
    return "identifier" if distinct > FEW_CODES and is_named_as_code(name) else None
