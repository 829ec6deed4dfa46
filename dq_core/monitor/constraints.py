"""The options ``unique``, ``references`` and ``rules``, from each form that Python and YAML allow."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from dq_core.errors import ConfigError

if TYPE_CHECKING:
    from dq_core.rules.rule import Rule


@dataclass(frozen=True, eq=False)
class Reference:
    """``table`` is a frame, or whatever the monitor's source knows a table by, such as an asset's key."""

    columns: tuple[str, ...]
    table: Any
    other_columns: tuple[str, ...]


def unique_keys(given: Any) -> list[tuple[str, ...]]:
    """
    >>> unique_keys(["id", ["shop", "number"]])
    [('id',), ('shop', 'number')]
    """
    if given is None:
        return []
    return [_key("unique", each) for each in (given if isinstance(given, list | tuple) else [given])]


def references(given: Any) -> list[Reference]:
    if not isinstance(given, Mapping | None):
        raise ConfigError(
            f'references is {given!r:.80}. Give a mapping: {{"customer_id": (customers, "id")}}.'
        )
    return [_reference(_key("references", columns), other) for columns, other in (given or {}).items()]


def plain_rules(given: Any) -> "list[Rule]":
    if given is None or given == []:
        return []
    from dq_core.rules.loading import load_checks
    from dq_core.rules.rule import Rule

    rules = load_checks([given] if isinstance(given, Rule | Mapping) else given)
    for rule in rules:
        if type(rule).violation is Rule.violation:
            raise ConfigError(f"rules takes plain rules, not {rule.title}. The row check finds anomalies.")
    return rules


def _reference(columns: tuple[str, ...], other: Any) -> Reference:
    table, theirs = other, columns
    if isinstance(other, Mapping):
        if not {"table"} <= set(other) <= {"table", "column"}:
            raise ConfigError(f"A reference has the keys table and column, not {', '.join(map(str, other))}.")
        table, theirs = other["table"], other.get("column", columns)
    elif type(other) in (list, tuple):  # an asset's key may be a named tuple
        if len(other) != 2:
            raise ConfigError(f"The reference of {', '.join(columns)} is no pair of a table and its column.")
        table, theirs = other
    theirs = _key("references", theirs)
    if len(theirs) != len(columns):
        raise ConfigError(f"{', '.join(columns)} cannot refer to {', '.join(theirs)}. Name as many columns.")
    return Reference(columns, table, theirs)


def _key(option: str, given: Any) -> tuple[str, ...]:
    names = [name.strip() for name in given.split(",")] if isinstance(given, str) else given
    if not (
        isinstance(names, list | tuple) and names and all(name and isinstance(name, str) for name in names)
    ):
        raise ConfigError(f"{option} holds {given!r:.80}. A key is a column's name, or a list of names.")
    return tuple(names)
