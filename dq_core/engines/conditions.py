"""Conditions on single rows, written in Spark SQL, and splitting a frame by their results."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from dq_core.engines import is_instance, is_spark, wrap
from dq_core.engines.sql import sql_table
from dq_core.errors import ConfigError

Compute = Callable[[pa.RecordBatch], pa.RecordBatch]

_MISS = "__dq_miss"
_MISSES = pa.schema({_MISS: pa.bool_()})


def extend_with_conditions(
    frame: Any, columns: Sequence[str], conditions: Mapping[str, str], compute: Compute, added: pa.Schema
) -> Any:
    """Like ``Frame.extend``, but ``compute`` also gets each condition as a column of that name."""
    source: Any = wrap(frame)
    if is_spark(frame):
        return source.extend(columns, compute, added, conditions)
    if not conditions:
        return source.extend(columns, compute, added)
    for sql in conditions.values():
        _check_row_wise(frame, sql)
    text = " ".join(conditions.values()).lower().replace("``", "`")
    needed = [name for name in source.columns if name in columns or name.lower() in text]
    return source.extend(needed, partial(_compute_locally, conditions, compute), added)


def split_by_null(frame: Any, column: str, dropped: Sequence[str]) -> tuple[Any, Any]:
    """The rows where ``column`` is null, without the ``dropped`` columns, and then the other rows."""
    if is_spark(frame):
        is_null = frame[column].isNull()
        return frame.where(is_null).drop(*dropped), frame.where(~is_null)
    if is_instance(frame, "pandas", "DataFrame"):
        is_null = frame[column].isna().to_numpy()
        return frame.drop(columns=list(dropped)).loc[is_null], frame.loc[~is_null]
    if is_instance(frame, "polars", "DataFrame", "LazyFrame"):
        import polars as pl

        is_null = pl.col(column).is_null()
        return frame.filter(is_null).drop(dropped), frame.filter(~is_null)
    if is_instance(frame, "duckdb", "DuckDBPyRelation"):
        nulls, others = (frame.filter(f"{column} {test}") for test in ("IS NULL", "IS NOT NULL"))
        return nulls.project(f"* EXCLUDE ({', '.join(dropped)})"), others
    is_null = frame[column].is_null()
    return _filter_arrow(frame.drop_columns(dropped), is_null), _filter_arrow(frame, pc.invert(is_null))


def _filter_arrow(rows: Any, mask: pa.Array) -> Any:
    """Arrow cannot filter its view types."""
    plain = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}
    schema = pa.schema(field.with_type(plain.get(field.type, field.type)) for field in rows.schema)
    return rows.cast(schema).filter(mask).cast(rows.schema)


def rows_where(frame: Any, condition: str) -> Any:
    marked = extend_with_conditions(frame, [], {_MISS: condition}, _mark_misses, _MISSES)
    return split_by_null(marked, _MISS, [_MISS])[0]


def _mark_misses(batch: pa.RecordBatch) -> pa.RecordBatch:
    matches = batch[_MISS].fill_null(False)
    return pa.record_batch([pc.if_else(matches, None, True)], schema=_MISSES)


def _check_row_wise(frame: Any, sql: str) -> None:
    """Local frames are read a batch at a time, so a condition cannot look at other rows."""
    from sqlglot import exp, parse_one

    sql_table(frame).translate(sql)
    if parse_one(sql, read="spark").find(exp.AggFunc, exp.Window, exp.Query, exp.Star):
        raise ConfigError(
            f"{sql!r} looks at other rows. Outside Spark, a rule sees one row at a time: "
            "compute the aggregate or window as a column first."
        )


def _compute_locally(
    conditions: Mapping[str, str], compute: Compute, batch: pa.RecordBatch
) -> pa.RecordBatch:
    table = sql_table(batch)
    rows = table.query(f"SELECT {', '.join(map(table.translate, conditions.values()))} FROM t")
    for (name, sql), values in zip(conditions.items(), zip(*rows, strict=True), strict=True):
        truths = pa.array(values)
        if truths.type not in (pa.bool_(), pa.null()):
            raise ConfigError(f"{sql!r} is not a condition. Write one that is true or false.")
        batch = batch.append_column(name, truths.cast(pa.bool_()))
    return compute(batch)
