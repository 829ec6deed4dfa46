"""Numbers as people write them: 1,234.5  1.234,5  (12)  12-  $12  12 kg  12%."""

import pyarrow as pa
import pyarrow.compute as pc

_PLAIN = r"^[-+]?((\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|(?i:inf|infinity))$"
_PARTS = (
    r"^(?P<open>[-+(]?) ?(?P<prefix>[A-Z]{0,2}\p{Sc}|[A-Z]{3} |) ?(?P<sign>[-(]?)"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?(?:[eE][-+]?\d+)?) ?"
    r"(?P<suffix>\p{Sc}|%|[a-zA-Z°µ\x{3BC}][a-zA-Z/]{0,7}|) ?(?P<close>[-)]?)$"
)
_WHOLE = r"^-?\d+$"


def _grammar(mark: str, group: str) -> str:
    # Groups of two are India's.
    return rf"^(\d*|[1-9]\d{{0,2}}([{group}' ]\d{{2,3}})*[{group}' ]\d{{3}})([{mark}]\d+)?([eE][-+]?\d+)?$"


def read_numerals(text: pa.Array) -> dict[str | None, pa.Array]:
    """The values under each decimal mark, null where one does not fit."""
    is_plain = pc.match_substring_regex(text, _PLAIN)
    if pc.all(is_plain).as_py():
        numbers = _cast(pc.utf8_ltrim(text, "+"))
        if not pc.all(pc.match_substring_regex(text, r"^[-+]?(\d+|[1-9]\d{0,2}\.\d{3})$")).as_py():
            return {".": numbers}
        if not pc.any(pc.match_substring(text, ".")).as_py():
            return {".": numbers, ",": numbers}

    text = pc.replace_substring(
        pc.replace_substring(pc.utf8_normalize(text, "NFKC"), "\u2212", "-"), "\u2019", "'"
    )
    parts = pc.extract_regex(text, _PARTS)
    opening, prefix, sign, digits, suffix, closing = parts.flatten()
    signs = pc.binary_join_element_wise(opening, sign, closing, "")
    is_negative = pc.is_in(signs, pa.array(["-", "()"]))
    units = pc.binary_join_element_wise(prefix, suffix, "")
    unit = _usual_unit(units)
    fits = pc.and_(pc.is_in(signs, pa.array(["", "+", "-", "()"])), pc.is_in(units, pa.array(["", unit])))
    readings: dict[str | None, pa.Array] = {}
    for mark, group in ((".", ","), (",", ".")):
        plain = pc.replace_substring(pc.replace_substring_regex(digits, f"[{group}' ]", ""), mark, ".")
        plain = pc.binary_join_element_wise(pc.if_else(is_negative, "-", ""), plain, "")
        plain = pc.if_else(
            pc.and_(fits, pc.match_substring_regex(digits, _grammar(mark, group))), plain, None
        )
        if unit == "%":
            is_percentage = pc.and_(
                pc.equal(units, "%"), pc.invert(pc.match_substring(plain, "e", ignore_case=True))
            )
            plain = pc.if_else(is_percentage, pc.binary_join_element_wise(plain, "e-2", ""), plain)
        is_infinite = pc.match_substring_regex(text, r"(?i)^[-+]?inf(inity)?$")
        readings[mark] = _cast(pc.if_else(is_infinite, text, plain))
    return readings


def are_identifiers(text: pa.Array) -> bool:
    """Digits that a number would not give back: 007, +441632960000, an IP address, or over 64 bits."""
    if pc.all(pc.match_substring_regex(text, r"^\d{1,3}(\.\d{1,3}){3}$")).as_py():
        return True
    if not pc.any(pc.match_substring_regex(text, r"^(0\d+|\+\d{8,}|\d{19,})$")).as_py():
        return False
    try:
        return not text.cast(pa.int64()).cast(text.type).equals(text)
    except pa.ArrowInvalid:
        return not pc.any(pc.match_substring_regex(text, r"^-?\d*[.,]\d+$")).as_py()


def _usual_unit(units: pa.Array) -> str:
    """The unit that most values carry. Cells with any other do not fit, so 3 kg never equals 3 lb."""
    counts = pc.value_counts(units.fill_null(""))
    return counts.field(0)[pc.index(counts.field(1), pc.max(counts.field(1))).as_py()].as_py()


def _cast(plain: pa.Array) -> pa.Array:
    try:
        if pc.all(pc.match_substring_regex(plain, _WHOLE)).as_py():
            return plain.cast(pa.int64())
    except pa.ArrowInvalid:
        pass  # more than 64 bits
    return plain.cast(pa.float64())
