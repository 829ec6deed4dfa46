"""Snowflake, through its Python connector."""

import json
import math
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any, ClassVar

import pyarrow as pa
from sqlglot import exp

from dq_core.engines.dialects.base import MOMENTS, RespeltDialect
from dq_core.engines.dialects.columns import Column
from dq_core.engines.dialects.database import DatabaseDialect, Fault, Part, Run, Session, by_sqlstate
from dq_core.engines.kinds import Kind
from dq_core.engines.sql import Rows

# By the connector's type codes.
_NUMBER, _JSON = 0, (5, 9, 10)
_KINDS: dict[int, Kind] = {
    _NUMBER: "integer",
    1: "float",
    2: "text",
    3: "date",
    4: "timestamp",
    6: "zoned timestamp",
    7: "zoned timestamp",
    8: "timestamp",
    13: "boolean",
}
_TIMED_OUT = (604, 630)


class Snowflake(RespeltDialect, DatabaseDialect):
    name = "snowflake"
    escapes: ClassVar = {r"\z": "$"}
    functions: ClassVar = MOMENTS | {
        "quantile": "percentile_cont({1}) WITHIN GROUP (ORDER BY {0})",
        "approx_quantile": "percentile_disc({1}) WITHIN GROUP (ORDER BY {0})",
        "approx_count_distinct": "approx_count_distinct({0})",
        "collect": "array_agg(CASE WHEN {1} THEN {0} END) WITHIN GROUP (ORDER BY {2})",
        "centred": "{0} - avg({0}) OVER (PARTITION BY {1})",
        "matches": "(regexp_instr({0}, {1}) > 0)",  # regexp_like must match the whole text
        "microseconds of date": "datediff(day, DATE '1970-01-01', {0}) * 86400000000",
        "microseconds of timestamp": "date_part(epoch_microsecond, {0})",
        "microseconds of zoned timestamp": "date_part(epoch_microsecond, {0})",
        "wall_clock": "CAST(convert_timezone({1}, {0}) AS TIMESTAMP_NTZ)",
        "instant": "date_part(epoch_microsecond, convert_timezone({1}, 'UTC', to_timestamp_ntz({0}, 6)))",
        "week": "dateadd(day, 1 - dayofweekiso({0}), {0})",  # date_trunc follows the account's WEEK_START
        "month": "date_trunc('month', {0})",
        "as timestamp": "CAST({0} AS TIMESTAMP_NTZ)",
        "as zoned timestamp": "CAST({0} AS TIMESTAMP_TZ)",
        "random": "uniform(CAST(0 AS FLOAT), CAST(1 AS FLOAT), random({0}))",
        "position": "0",
    }

    def adapt(self, tree: exp.Expression) -> None:
        """RLIKE must match the whole text here, and in Spark any part."""
        super().adapt(tree)
        for match in reversed(list(tree.find_all(exp.RegexpLike))):
            found = self.functions["matches"].format(
                match.this.sql(self.name), match.expression.sql(self.name)
            )
            match.replace(exp.var(found))

    def adapt_cast(self, cast: exp.Cast, source: exp.DataType) -> None:
        """TRY_CAST takes only text."""
        super().adapt_cast(cast, source)
        is_text = source.is_type(*exp.DataType.TEXT_TYPES)
        cast.set("requires_string", is_text)
        if not is_text:
            cast.replace(exp.Cast(this=cast.this, to=cast.to))

    def describe(self, parts: Sequence[Part], run: Run) -> tuple[str, list[Column]]:
        table = self.qualified([name if quoted else name.upper() for name, quoted in parts])
        return table, run(
            f"SELECT * FROM {table} LIMIT 0", lambda cursor: [*map(_column, cursor.description)]
        )

    @contextmanager
    def cursor(self, session: Session, statement: str) -> Iterator[Any]:
        with closing(session.driver.cursor()) as cursor:
            tag = {"QUERY_TAG": session.label}
            cursor.execute(statement, timeout=math.ceil(session.timeout), _statement_params=tag)
            yield cursor

    def rows(self, cursor: Any) -> Rows:
        """Lists come as JSON."""
        lists = [column.type_code in _JSON for column in cursor.description]
        return [
            tuple(
                _listed(cell) if is_list and cell else cell for cell, is_list in zip(row, lists, strict=True)
            )
            for row in cursor.fetchall()
        ]

    def fault(self, error: BaseException) -> Fault:
        if getattr(error, "errno", None) in _TIMED_OUT:
            return "timeout"
        return by_sqlstate(getattr(error, "sqlstate", None))


def _listed(text: str) -> Any:
    found = json.loads(text)
    return [each for each in found if each is not None] if isinstance(found, list) else found


def _column(described: Any) -> Column:
    if described.type_code == _NUMBER and described.scale:
        return Column(described.name, "decimal", arrow=pa.decimal128(described.precision, described.scale))
    if described.type_code in _JSON:
        return Column(described.name, "other", "to_json({})")
    kind = _KINDS.get(described.type_code, "other")
    return Column(described.name, kind, "nullif({}, CAST('NaN' AS FLOAT))" if kind == "float" else "{}")
