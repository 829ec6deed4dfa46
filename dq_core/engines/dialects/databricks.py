"""Databricks SQL, through its Python connector. The SQL is Spark's."""

import re
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any, ClassVar

import pyarrow as pa

from dq_core.engines.dialects.base import Columns, parse_spark
from dq_core.engines.dialects.columns import Column, retyped
from dq_core.engines.dialects.database import (
    DatabaseDialect,
    Fault,
    Part,
    Run,
    Session,
    by_sqlstate,
    cancelled_after,
)
from dq_core.engines.dialects.spark import Spark, spark_kind
from dq_core.engines.sql import Rows


class Databricks(Spark, DatabaseDialect):
    functions: ClassVar = {**Spark.functions, "random": "rand({0})", "position": "0"}

    def translate(self, spark_sql: str, table: Columns) -> str:
        parse_spark(spark_sql)  # There is no read-only transaction, so only what is known to be a query runs.
        return super().translate(spark_sql, table)

    def describe(self, parts: Sequence[Part], run: Run) -> tuple[str, list[Column]]:
        table = self.qualified([part.name for part in parts])
        return table, [_column(*row[:2]) for row in run(f"DESCRIBE QUERY SELECT * FROM {table}", self.rows)]

    @contextmanager
    def cursor(self, session: Session, statement: str) -> Iterator[Any]:
        with closing(session.driver.cursor()) as cursor, cancelled_after(session.timeout, cursor.cancel):
            cursor.execute(statement)
            yield cursor

    def rows(self, cursor: Any) -> Rows:
        return list(zip(*(column.to_pylist() for column in cursor.fetchall_arrow().columns), strict=True))

    def arrow(self, cursor: Any, columns: Sequence[Column]) -> pa.Table:
        return retyped(cursor.fetchall_arrow(), columns)

    def fault(self, error: BaseException) -> Fault:
        state = re.search(r"SQLSTATE: (\w{5})", str(error))
        return by_sqlstate(state and state[1])


def _column(name: str, type_: str) -> Column:
    kind = spark_kind(type_)
    return Column(
        name, kind, "nanvl({}, NULL)" if kind == "float" else "{}", pa.float32() if type_ == "float" else None
    )
