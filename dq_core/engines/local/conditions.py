"""Conditions on single rows, written in Spark SQL and evaluated a batch at a time."""

from collections.abc import Iterable, Mapping

import pyarrow as pa
from sqlglot import exp

from dq_core.engines.dialects.base import parse_spark
from dq_core.engines.local.table import ArrowTable
from dq_core.engines.protocol import Compute
from dq_core.engines.sql import Select, SqlTable
from dq_core.errors import ConfigError


def require_row_wise(table: SqlTable, conditions: Iterable[str]) -> None:
    for sql in conditions:
        table.translate(sql)
        if parse_spark(sql).find(exp.AggFunc, exp.Window, exp.Query, exp.Star):
            raise ConfigError(
                f"{sql!r} looks at other rows. Outside Spark, a rule sees one row at a time: "
                "compute the aggregate or window as a column first."
            )


def with_conditions(conditions: Mapping[str, str], compute: Compute, batch: pa.RecordBatch) -> pa.RecordBatch:
    table = ArrowTable(batch.schema.names, pa.table(batch).select)
    found = table.fetch(Select([table.translate(sql) for sql in conditions.values()], "t"))
    for (name, sql), truths in zip(conditions.items(), found.columns, strict=True):
        if truths.type != pa.bool_() and truths.null_count < len(truths):
            raise ConfigError(f"{sql!r} is not a condition. Write one that is true or false.")
        is_boolean = truths.type == pa.bool_()
        batch = batch.append_column(
            name, truths.combine_chunks() if is_boolean else pa.nulls(len(batch), pa.bool_())
        )
    return compute(batch)
