"""Making a user's casts mean on other engines what they mean in Spark."""

from collections.abc import Callable

from sqlglot import exp
from sqlglot.optimizer.annotate_types import annotate_types

from dq_core.engines.kinds import Kind

WHOLE = r"^\s*[-+]?\d{1,18}\s*$"
_TYPES = {"integer": "BIGINT", "float": "DOUBLE", "decimal": "DOUBLE", "text": "TEXT"}


def casts(tree: exp.Expression, kind: Callable[[str], Kind | None]) -> list[tuple[exp.Cast, exp.DataType]]:
    """Each cast that may fail, innermost first, with the type of what it casts."""
    found = []
    for cast in tree.find_all(exp.TryCast):
        typed = exp.Paren(this=cast.this.copy())
        for column in list(typed.find_all(exp.Column)):
            column.replace(exp.cast(exp.null(), _TYPES.get(kind(column.name) or "", "UNKNOWN")))
        found.append((cast, annotate_types(typed, dialect="spark").type))
    return found[::-1]  # type: ignore[return-value]


def only_if_like(text: exp.Expression, pattern: str) -> exp.Expression:
    """The text, or null if the pattern is not found in it."""
    found = exp.RegexpLike(this=text.copy(), expression=exp.Literal.string(pattern))
    return exp.case().when(found, text.copy())


def to_whole_numbers(cast: exp.Cast, source: exp.DataType) -> None:
    """Spark drops a number's fraction, and cannot read text that has one. Other engines round both."""
    if not cast.to.is_type(*exp.DataType.INTEGER_TYPES):
        return
    if source.is_type(*exp.DataType.TEXT_TYPES):
        cast.set("this", only_if_like(cast.this, WHOLE))
    elif source.is_type(*exp.DataType.REAL_TYPES):
        cast.set("this", exp.Anonymous(this="trunc", expressions=[cast.this]))
