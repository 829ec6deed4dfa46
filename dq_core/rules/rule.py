"""What all rules have in common."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar, Literal

from dq_core.engines.sql import SqlTable
from dq_core.errors import ConfigError


@dataclass(frozen=True, kw_only=True)
class Rule(ABC):
    """A rule for single rows.

    Args:
        criticality: A failure goes to ``_errors``, which quarantines the row, or to ``_warnings``.
        name: Shown in each failure; by default made from the function and its subject.
        filter: A Spark SQL condition. The rule applies only to rows where it is true.
        user_metadata: Text that is copied into each failure.
    """

    function: ClassVar[str]  # its name in YAML

    criticality: Literal["error", "warn"] = "error"
    name: str | None = None
    filter: str | None = None
    user_metadata: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.criticality not in ("error", "warn"):
            raise ConfigError(f"criticality is {self.criticality!r}. Choose error or warn.")
        require(self, "name", str | None, "text")
        require(self, "filter", str | None, "a Spark SQL condition")
        require(self, "user_metadata", Mapping, "a mapping")

    @property
    @abstractmethod
    def subject(self) -> str:
        """What the rule is about: a column, a model or an expression."""

    @property
    def scope(self) -> str | None:
        """The condition that a row must meet for the rule to apply."""
        return self.filter

    def violation(self, table: SqlTable) -> str:
        """SQL that is true on the rows that fail, whatever the ``scope``."""
        raise ConfigError(f"{self.title} cannot be counted in SQL. Use apply_checks, or model.check.")

    @property
    def title(self) -> str:
        return self.name or f"{self.function}({self.subject})"


def require(rule: Rule, option: str, kind: object, wanted: str) -> None:
    value = getattr(rule, option)
    if not isinstance(value, kind) or value == "":  # type: ignore[arg-type]
        raise ConfigError(f"{option} of {rule.function} is {value!r}. Give {wanted}.")
