"""The only place that knows pandas from Polars from Arrow from DuckDB from Spark."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from dq_core.errors import DataError

if TYPE_CHECKING:
    import pyarrow as pa

    from dq_core.engines.local import LocalFrame
    from dq_core.engines.protocol import Frame


def is_instance(frame: object, module: str, *types: str) -> bool:
    """Recognise a frame without importing its library."""
    library = sys.modules.get(module)
    return library is not None and isinstance(frame, tuple(getattr(library, name) for name in types))


def is_spark(frame: object) -> bool:
    return is_instance(frame, "pyspark.sql", "DataFrame")


def wrap(frame: Any) -> Frame:
    """See any supported frame as Arrow batches."""
    if is_spark(frame):
        from dq_core.engines.spark import SparkFrame

        return SparkFrame(frame)
    return wrap_local(frame)


def to_arrow(frame: Any, columns: Sequence[str] | None = None) -> pa.Table:
    """A local frame as one Arrow table."""
    local = wrap_local(frame)
    return local.table(local.columns if columns is None else columns)


def wrap_local(frame: Any) -> LocalFrame:
    from dq_core.engines import local_kinds

    for module, types, kind in (
        ("pandas", ["DataFrame"], local_kinds.PandasFrame),
        ("pyarrow", ["Table", "RecordBatch"], local_kinds.ArrowFrame),
        ("polars", ["DataFrame"], local_kinds.PolarsFrame),
        ("polars", ["LazyFrame"], local_kinds.PolarsLazyFrame),
        ("duckdb", ["DuckDBPyRelation"], local_kinds.DuckDBFrame),
    ):
        if is_instance(frame, module, *types):
            return kind(frame)
    if is_spark(frame):
        raise DataError(
            "This needs a frame on this machine. Collect a sample first, with limit(n).toArrow()."
        )
    raise DataError(
        f"Expected a table but got a {type(frame).__name__}. "
        "Pass a pandas, Polars, Arrow, DuckDB or Spark frame."
    )
