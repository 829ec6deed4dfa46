"""BigQuery, through its Python client."""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any, ClassVar

import pyarrow as pa
from sqlglot import exp

from dq_core.engines.dialects.base import MOMENTS, RespeltDialect
from dq_core.engines.dialects.columns import Column
from dq_core.engines.dialects.database import DatabaseDialect, Fault, Part, Run, Session
from dq_core.engines.kinds import Kind
from dq_core.engines.sql import Rows

_TYPES: dict[str, tuple[Kind, str, pa.DataType | None]] = {
    "INTEGER": ("integer", "{}", None),
    "FLOAT": ("float", "IF(IS_NAN({0}), NULL, {0})", None),
    "NUMERIC": ("decimal", "{}", pa.decimal128(38, 9)),
    "BIGNUMERIC": ("float", "{}", None),
    "STRING": ("text", "{}", None),
    "BOOLEAN": ("boolean", "{}", None),
    "DATE": ("date", "{}", None),
    "DATETIME": ("timestamp", "{}", None),
    "TIMESTAMP": ("zoned timestamp", "{}", None),
}
# Arrays, records and JSON cannot be grouped until they are text.
_OTHER: tuple[Kind, str, None] = ("other", "IF({0} IS NULL, NULL, TO_JSON_STRING({0}))", None)
# The only exact percentile here is a window function, so the two nearest values come from a sorted array.
_RANK = "{1} * (COUNT({0}) - 1)"
_BELOW, _ABOVE = (
    f"ARRAY_AGG({{0}} IGNORE NULLS ORDER BY {{0}})[SAFE_OFFSET(CAST({rounded}({_RANK}) AS INT64))]"
    for rounded in ("FLOOR", "CEIL")
)


class BigQuery(RespeltDialect, DatabaseDialect):
    name = "bigquery"
    functions: ClassVar = MOMENTS | {
        "quantile": f"({_BELOW} + ({_ABOVE} - {_BELOW}) * ({_RANK} - FLOOR({_RANK})))",
        "approx_quantile": "APPROX_QUANTILES({0}, 1000)[SAFE_OFFSET(CAST({1} * 1000 AS INT64))]",
        "approx_count_distinct": "APPROX_COUNT_DISTINCT({0})",
        "collect": "ARRAY_AGG(IF({1}, {0}, NULL) IGNORE NULLS ORDER BY {2})",
        "centred": "{0} - AVG({0}) OVER (PARTITION BY TO_JSON_STRING(STRUCT({1})))",
        "matches": "REGEXP_CONTAINS({0}, {1})",
        "microseconds of date": "UNIX_DATE({0}) * 86400000000",
        "microseconds of timestamp": "UNIX_MICROS(TIMESTAMP({0}, 'UTC'))",
        "microseconds of zoned timestamp": "UNIX_MICROS({0})",
        "wall_clock": "DATETIME({0}, {1})",
        "instant": "UNIX_MICROS(TIMESTAMP(DATETIME(TIMESTAMP_MICROS({0}), 'UTC'), {1}))",
        "week": "DATE_TRUNC({0}, ISOWEEK)",
        "month": "DATE_TRUNC({0}, MONTH)",
        "as timestamp": "CAST({0} AS DATETIME)",
        "as zoned timestamp": "CAST({0} AS TIMESTAMP)",
        "random": "RAND()",
        "position": "0",
    }

    def respell(self, tree: exp.Expression) -> None:
        # The name of a table would hide a column of the same name.
        for table in tree.find_all(exp.Table):
            if table.name == "t" and not table.alias:
                table.set("alias", exp.TableAlias(this=exp.to_identifier("dq_t")))
        for column in tree.find_all(exp.Column):
            if column.table == "t":
                column.set("table", exp.to_identifier("dq_t"))
        for window in tree.find_all(exp.Window):  # which cannot be partitioned by a float
            keys = window.args.get("partition_by") or []
            window.set(
                "partition_by", [exp.Anonymous(this="TO_JSON_STRING", expressions=[key]) for key in keys]
            )
        for name in list(tree.find_all(exp.Identifier)):
            if name.quoted:  # sqlglot doubles a backtick, where BigQuery escapes it
                name.replace(exp.var(self.quoted(name.name)))

    def adapt(self, tree: exp.Expression) -> None:
        """LIKE has no ESCAPE here. It always escapes with a backslash."""
        super().adapt(tree)
        for escape in list(tree.find_all(exp.Escape)):
            if escape.expression.name == "\\":
                escape.replace(escape.this)

    def describe(self, parts: Sequence[Part], run: Run) -> tuple[str, list[Column]]:
        table = self.qualified([part.name for part in parts])
        return table, run(f"SELECT * FROM {table} LIMIT 0", lambda cursor: [*map(_column, cursor.schema)])

    def quoted(self, name: str) -> str:
        return "`" + re.sub(r"[`\\\n]", lambda match: f"\\x{ord(match[0]):02x}", name) + "`"

    @contextmanager
    def cursor(self, session: Session, statement: str) -> Iterator[Any]:
        from google.cloud.bigquery import QueryJobConfig

        client = getattr(session.driver, "_client", session.driver)  # as a DB-API connection holds it
        label = re.sub("[^a-z0-9_-]", "_", session.label.lower())
        job = QueryJobConfig(labels={"source": label}, job_timeout_ms=math.ceil(session.timeout * 1000))
        yield _Cursor(client.query_and_wait(statement, job_config=job, wait_timeout=session.timeout))

    def fault(self, error: BaseException) -> Fault:
        if "timed out" in str(error):
            return "timeout"
        status = getattr(error, "code", None)
        if status == 404 or (status == 400 and re.search(r"at \[?\d+:\d+", str(error))):
            return "statement"
        return "value" if status == 400 else "database"

    def complaint(self, error: BaseException) -> str:
        """Without the request's address, which comes first."""
        return re.sub(r"^\d+ \w+ https?://\S+ ", "", str(error))


class _Cursor:
    def __init__(self, result: Any) -> None:
        self.schema, self._rows = result.schema, (row.values() for row in result)

    def fetchmany(self, size: int) -> Rows:
        return list(islice(self._rows, size))

    def fetchall(self) -> Rows:
        return list(self._rows)


def _column(field: Any) -> Column:
    return Column(field.name, *(_OTHER if field.mode == "REPEATED" else _TYPES.get(field.field_type, _OTHER)))
