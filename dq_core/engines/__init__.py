"""The only place that knows pandas from Polars from Arrow from DuckDB from Spark from a database."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from dq_core.errors import DataError

if TYPE_CHECKING:
    import pyarrow as pa

    from dq_core.engines.local import LocalFrame
    from dq_core.engines.protocol import Frame

# A user's type, and the class in this package that reads it. Neither is imported before it is needed.
_ENGINES = {
    "pandas.DataFrame": "local.pandas.PandasFrame",
    "pyarrow.Table": "local.arrow.ArrowFrame",
    "pyarrow.RecordBatch": "local.arrow.ArrowFrame",
    "polars.DataFrame": "local.polars.PolarsFrame",
    "polars.LazyFrame": "local.polars.PolarsLazyFrame",
    "duckdb.DuckDBPyRelation": "local.duckdb.DuckDBFrame",
    "pyspark.sql.DataFrame": "spark.frame.SparkFrame",
    "pyspark.sql.connect.dataframe.DataFrame": "spark.frame.SparkFrame",
    "dq_core.engines.database.DatabaseTable": "database.frame.DatabaseFrame",
}


def wrap(frame: Any) -> Frame:
    """Any supported frame behind one interface.

    The result goes wherever a frame goes, and remembers what it has read: wrap once for each check.
    """
    if _is_instance(frame, "dq_core.engines.protocol.Frame"):
        return frame
    if not (engine := _engine(frame)):
        raise DataError(
            f"Expected a table but got a {type(frame).__name__}. "
            "Pass a pandas, Polars, Arrow, DuckDB or Spark frame, or a sql_table."
        )
    module, _, name = engine.rpartition(".")
    return getattr(importlib.import_module(f"{__name__}.{module}"), name)(frame)


def wrap_local(frame: Any) -> LocalFrame:
    """All rows of a frame, on this machine."""
    return wrap(wrap(frame).collect())  # type: ignore[return-value]


def to_arrow(frame: Any, columns: Sequence[str] | None = None) -> pa.Table:
    """A local frame as one Arrow table."""
    local = wrap_local(frame)
    return local.table(local.columns if columns is None else columns)


def is_frame(value: object) -> bool:
    return _is_instance(value, "dq_core.engines.protocol.Frame") or bool(_engine(value))


def is_spark(frame: object) -> bool:
    return _engine(frame).startswith("spark.") or _is_instance(frame, f"{__name__}.spark.frame.SparkFrame")


def _engine(frame: object) -> str:
    return next((engine for native, engine in _ENGINES.items() if _is_instance(frame, native)), "")


def _is_instance(frame: object, path: str) -> bool:
    module, _, name = path.rpartition(".")
    return isinstance(frame, getattr(sys.modules.get(module), name, ()))
