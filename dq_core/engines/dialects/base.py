"""What a dialect must say: its functions, its quoting, and how a user's Spark SQL reads in it."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

from dq_core.engines.kinds import Kind
from dq_core.errors import ConfigError

if TYPE_CHECKING:
    from sqlglot import exp

_VARIANCE = "nullif(var_pop({0}), 0)"
# Engines' own functions disagree about samples and populations. Sums of powers lose their digits
# unless the values are first moved close to zero, so a dialect that uses these has "centred" too.
MOMENTS = {
    "skewness": "(avg({0} * {0} * {0}) - 3 * avg({0}) * var_pop({0}) - pow(avg({0}), 3))"
    f" / pow({_VARIANCE}, 1.5)",
    "kurtosis": "(avg({0} * {0} * {0} * {0}) - 4 * avg({0}) * avg({0} * {0} * {0})"
    f" + 6 * pow(avg({{0}}), 2) * var_pop({{0}}) + 3 * pow(avg({{0}}), 4)) / pow({_VARIANCE}, 2) - 3",
}
FINITE = {
    "finite": "CASE WHEN {0} > '9999-12-31' THEN '9999-12-31' WHEN {0} < '0001-01-01' THEN '0001-01-01' "
    "ELSE {0} END"
}


class Columns(Protocol):
    columns: Sequence[str]

    def find(self, name: str) -> str: ...

    def kind(self, column: str) -> Kind: ...

    def reference(self, column: str) -> str: ...


class Dialect:
    """``functions`` are format strings in the engine's own SQL:

    - ``quantiles`` (number, fractions) and ``approx_quantiles`` (also an accuracy) give a list. An engine
      without lists has ``quantile`` and ``approx_quantile``, for one fraction.
    - ``collect`` (value, condition, order): a list of the values, none of them null, that meet the condition.
    - ``skewness``, ``kurtosis``, ``centred`` (number, group), ``approx_count_distinct``.
    - ``matches`` (text, pattern): whether the pattern is found anywhere.
    - ``microseconds of`` each kind of time, since 1970; null for an infinite one.
    - ``wall_clock`` (zoned timestamp, zone), and ``instant`` (microseconds on a wall clock, zone).
    - ``week`` and ``month``: the first day of a date's. Weeks start on Monday.
    - ``finite`` (time), where times can lie beyond the years 1 to 9999: the nearest within them.
    - ``as timestamp`` and ``as zoned timestamp``, from text.
    """

    name: ClassVar[str]  # sqlglot's
    functions: ClassVar[Mapping[str, str]]

    def reference(self, name: str) -> str:
        return '"' + name.replace('"', '""') + '"'

    def literal(self, text: str) -> str:
        return "'" + text.replace("'", "''") + "'"

    def call(self, function: str, *arguments: object) -> str:
        return self.functions[function].format(*arguments)

    def spell(self, statement: str) -> str:
        """One of our statements, or a part of one, as it is sent."""
        return statement

    def translate(self, spark_sql: str, table: Columns) -> str:
        from sqlglot import exp

        from dq_core.engines.dialects.casts import casts

        tree = parse_spark(spark_sql).copy()
        # Spark's LIKE escapes with a backslash unless told otherwise; not all others do.
        for like in list(tree.find_all(exp.Like, exp.ILike)):
            if "\\" in like.expression.name and not isinstance(like.parent, exp.Escape):
                like.replace(exp.Escape(this=like.copy(), expression=exp.Literal.string("\\")))
        by_case = {name.lower(): name for name in reversed(table.columns)}
        for cast, source in casts(
            tree, lambda name: table.kind(table.find(name)) if name.lower() in by_case else None
        ):
            self.adapt_cast(cast, source)
        self.adapt(tree)
        if tree.find(exp.Select, exp.Lambda):  # these define names of their own
            for node in list(tree.find_all(exp.Identifier)):
                name = node.name if node.name in table.columns else by_case.get(node.name.lower())
                if name is not None and not isinstance(node.parent, exp.Table) and node.arg_key != "table":
                    node.replace(exp.var(self.spell(table.reference(name))))
        else:
            for column in tree.find_all(exp.Column):
                first = column.parts[1 if column.table == "t" and "t" not in table.columns else 0]
                first.replace(exp.var(self.spell(table.reference(table.find(first.name)))))
        return tree.sql(self.name, comments=False)

    def adapt_cast(self, cast: exp.Cast, source: exp.DataType) -> None:
        from dq_core.engines.dialects.casts import to_whole_numbers

        to_whole_numbers(cast, source)

    def adapt(self, tree: exp.Expression) -> None:
        """Change what sqlglot would carry over from a user's Spark SQL with another meaning."""


class RespeltDialect(Dialect):
    """A dialect far from DuckDB's. sqlglot respells our statements' casts, operators and quotes.

    It never sees the ``functions``, whose meaning it could change: a name stands for each call.
    """

    escapes: ClassVar[Mapping[str, str]] = {}  # where its patterns differ from Java's and RE2's

    def __init__(self) -> None:
        self._verbatim: dict[str, str] = {}

    def call(self, function: str, *arguments: object) -> str:
        if function == "matches":
            arguments = (arguments[0], self._pattern(str(arguments[1])))
        return self._stand_in(super().call(function, *(self.spell(str(each)) for each in arguments)))

    def translate(self, spark_sql: str, table: Columns) -> str:
        return self._stand_in(super().translate(spark_sql, table))

    def spell(self, statement: str) -> str:
        from sqlglot import exp, parse_one

        whole = statement.startswith("SELECT ")
        tree: Any = parse_one(statement if whole else f"SELECT {statement}", read="duckdb")
        for number, subquery in enumerate(tree.find_all(exp.Subquery)):
            if isinstance(subquery.parent, exp.From | exp.Join) and not subquery.alias:
                subquery.set("alias", exp.TableAlias(this=exp.to_identifier(f"dq_from{number}")))
        self.respell(tree)
        for node in list(tree.find_all(exp.Identifier)):
            if not node.quoted and node.name in self._verbatim:
                node.replace(exp.var(self._verbatim[node.name]))
        return tree.sql(self.name, copy=False).removeprefix("" if whole else "SELECT ")

    def adapt(self, tree: exp.Expression) -> None:
        from sqlglot import exp

        for match in tree.find_all(exp.RegexpLike):
            if match.expression.is_string:
                match.set("expression", exp.Literal.string(self._pattern(match.expression.name)))

    def respell(self, tree: exp.Expression) -> None:
        """Change what sqlglot would carry over from one of our statements with another meaning."""

    def _pattern(self, pattern: str) -> str:
        return re.sub(r"\\.", lambda escape: self.escapes.get(escape[0], escape[0]), pattern)

    def _stand_in(self, sql: str) -> str:
        name = "dq_" + hashlib.sha256(sql.encode()).hexdigest()[:20]
        self._verbatim[name] = sql
        return name


@lru_cache(1024)
def parse_spark(spark_sql: str) -> exp.Expression:
    """A user's one expression or query, in brackets. Copy it before changing it."""
    import sqlglot
    from sqlglot import exp

    try:
        statements = sqlglot.parse(spark_sql, read="spark")
    except sqlglot.errors.SqlglotError as error:
        complaint = str(error).strip().partition("\n")[0][:400]
        raise ConfigError(f"{spark_sql!r} is not valid Spark SQL: {complaint}") from error
    if len(statements) != 1 or statements[0] is None:
        raise ConfigError(f"{spark_sql!r} must be one Spark SQL expression or query.")
    if statements[0].find(exp.DML, exp.DDL, exp.Drop, exp.Alter, exp.Command, exp.Into, exp.Lock):
        raise ConfigError(f"{spark_sql!r} would change the table. Write an expression or a query.")
    tree = exp.Paren(this=statements[0])
    # A division by zero or a failed cast raises on some engines, under some settings. Here it is null.
    for division in list(tree.find_all(exp.Div, exp.IntDiv, exp.Mod)):
        if not (division.expression.is_number and division.expression.to_py()):
            division.set("expression", exp.Nullif(this=division.expression, expression=exp.Literal.number(0)))
        division.set("safe", None)
    for cast in reversed(list(tree.find_all(exp.Cast))):
        if not isinstance(cast.this, exp.Literal):
            cast.replace(exp.TryCast(this=cast.this, to=cast.to, safe=True))
    return tree
