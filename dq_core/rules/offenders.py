"""Counting the rows that break plain rules, where the rows are."""

from collections.abc import Sequence
from typing import Any

from dq_core import engines
from dq_core.engines.offenders import Breaking, Offenders
from dq_core.engines.sql import SqlTable
from dq_core.rules.loading import Checks, load_checks
from dq_core.rules.plain import ColumnRule
from dq_core.rules.rule import Rule


def count_offenders(
    frame: Any, checks: Checks, *, show: Sequence[str] | None = None, examples: int = 5
) -> list[Offenders]:
    """For each plain rule, how many rows break it. A database counts them all in one statement.

    Args:
        show: The columns of the examples; by default, the one that a rule is about.

    >>> import dq_core, pyarrow as pa
    >>> (found,) = count_offenders(pa.table({"qty": [1, -2, -2]}), [dq_core.IsInRange("qty", min_limit=0)])
    >>> found.rows, found.examples
    (2, (Example(values={'qty': -2}, rows=2),))
    """
    source = engines.wrap(frame)
    return source.offenders([breaking(rule, source.sql, show) for rule in load_checks(checks)], examples)


def breaking(rule: Rule, table: SqlTable, show: Sequence[str] | None = None) -> Breaking:
    """A rule as something for ``Frame.offenders`` to count."""
    condition = rule.violation(table)
    if rule.scope:  # The filter may be what keeps the condition from raising.
        condition = f"CASE WHEN {table.translate(rule.scope)} THEN ({condition}) ELSE FALSE END"
    own = [rule.column] if isinstance(rule, ColumnRule) else []
    return Breaking(own if show is None else show, condition)
