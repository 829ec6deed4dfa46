"""Every local frame runs on DuckDB, so that they all give the same answers."""

import os
import tempfile
import uuid
from abc import abstractmethod
from collections.abc import Iterator
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, ClassVar

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dq_core.errors import ConfigError
from dq_core.frames import is_instance, to_arrow, wrap
from dq_core.frames.sql import Kind, QueryError, SqlTable

_CLEANED = {"float": "nullif({}, 'NaN')", "null": "NULL", "zoned timestamp": "CAST({} AS TIMESTAMPTZ)"}
_BATCH_ROWS = 122_880
_INPUT = "dq_input"
_VARIANCE = "nullif(var_pop({0}), 0)"


class DuckDBTable(SqlTable):
    """Reads only the columns that have been referred to."""

    functions: ClassVar = {
        "quantiles": "quantile_cont({0}, [{1}])",
        # DuckDB's own sketch is slower than the exact answer.
        "approx_quantiles": "quantile_disc({0}, [{1}])",
        # Sums of powers lose their digits unless the values are first moved close to zero.
        "centred": "{0} - any_value({0}) OVER (PARTITION BY {1})",
        "skewness": "(avg({0} * {0} * {0}) - 3 * avg({0}) * var_pop({0}) - pow(avg({0}), 3))"
        f" / pow({_VARIANCE}, 1.5)",
        "kurtosis": "(avg({0} * {0} * {0} * {0}) - 4 * avg({0}) * avg({0} * {0} * {0})"
        f" + 6 * pow(avg({{0}}), 2) * var_pop({{0}}) + 3 * pow(avg({{0}}), 4)) / pow({_VARIANCE}, 2) - 3",
        "matches": "regexp_matches({0}, {1})",
        "pair": "row({0}, {1})",
        "microseconds of date": "epoch_us({0})",
        "microseconds of timestamp": "epoch_us({0})",
        "microseconds of zoned timestamp": "epoch_us({0})",
        "wall_clock": "timezone({1}, {0})",
        "instant": "epoch_us(timezone({1}, make_timestamp({0})))",
        "text_as_timestamp": "CAST({0} AS TIMESTAMP)",
    }

    def __init__(self, frame: Any) -> None:
        self._frame = frame
        self.columns = wrap(frame).columns
        self._references: dict[str, str] = {}
        self._in_queries: set[str] = set()  # columns that a user's query may name in its own way

    @abstractmethod
    def _type(self, column: str) -> pa.DataType: ...

    @abstractmethod
    def _input(self, columns: list[str]) -> Any:
        """These columns, named c0, c1, ..., as something that DuckDB reads."""

    def kind(self, column: str) -> Kind:
        return arrow_kind(self._type(column))

    def reference(self, column: str) -> str:
        if column not in self._references:
            # DuckDB ignores case, and has no empty names.
            taken = {"", *(name.lower() for name in self._references)}
            name = f"{column}#{len(self._references)}" if column.lower() in taken else column
            self._references[column] = '"' + name.replace('"', '""') + '"'
        return self._references[column]

    def literal(self, text: str) -> str:
        return "'" + text.replace("'", "''") + "'"

    def translate(self, spark_sql: str) -> str:
        from sqlglot import exp

        tree = _parse(spark_sql).copy()
        if tree.find(exp.Select, exp.Lambda):  # these define names of their own
            named = {identifier.name.lower() for identifier in tree.find_all(exp.Identifier)}
            for column in self.columns:
                if column.lower() in named or tree.find(exp.Star):
                    self.reference(column)
                    self._in_queries.add(column)
        else:
            for node in tree.find_all(exp.Column):
                first = node.parts[1 if node.table == "t" and "t" not in self.columns else 0]
                first.replace(exp.var(self.reference(self.find(first.name))))
        return f"({tree.sql('duckdb', comments=False)})"

    def query(self, statement: str, where: str = "TRUE") -> list[tuple[Any, ...]]:
        # Each column costs time before the first row is read, so a statement gets only its own.
        columns = [
            column
            for column, reference in self._references.items()
            if reference in statement or reference in where or column in self._in_queries
        ]
        columns = columns or self._cheapest_column()  # something must carry the number of rows
        cleaned = ", ".join(
            self._cleaning(column).format(f"c{index}") + f" AS {self.reference(column)}"
            for index, column in enumerate(columns)
        )
        rows = f"SELECT {cleaned} FROM {_INPUT}" if columns else "FROM range(0)"
        try:
            return self._run(columns, f"WITH t AS NOT MATERIALIZED (FROM ({rows}) WHERE {where}) {statement}")
        except duckdb.Error as error:
            raise QueryError(error) from error

    def _run(self, columns: list[str], statement: str) -> list[tuple[Any, ...]]:
        with _database(os.getpid()).cursor() as cursor:
            if columns:
                cursor.register(_INPUT, self._input(columns))
            return cursor.execute(statement).fetchall()

    def _cleaning(self, column: str) -> str:
        return _CLEANED.get(self.kind(column), "{}")

    def _cheapest_column(self) -> list[str]:
        return list(self.columns[:1])


class _ArrowTable(DuckDBTable):
    """A frame in memory. A column becomes Arrow when it is first needed."""

    def __init__(self, frame: Any) -> None:
        super().__init__(frame)
        self._arrays: dict[str, pa.ChunkedArray] = {}

    def _array(self, column: str) -> pa.ChunkedArray:
        if column not in self._arrays:
            array = to_arrow(self._frame, [column])[0]
            self._arrays[column] = array.cast(pa.float32()) if pa.types.is_float16(array.type) else array
        return self._arrays[column]

    def _type(self, column: str) -> pa.DataType:
        return self._array(column).type

    def _cleaning(self, column: str) -> str:
        if self.kind(column) == "float" and not self._has_nan(column):
            return "{}"  # looking once is cheaper than cleaning
        return super()._cleaning(column)

    def _has_nan(self, column: str) -> bool:
        array = self._array(column)
        return pa.types.is_dictionary(array.type) or bool(pc.any(pc.is_nan(array)).as_py())

    def _input(self, columns: list[str]) -> Any:
        table = pa.table({f"c{index}": self._array(column) for index, column in enumerate(columns)})
        # DuckDB gives each thread whole batches.
        return pa.Table.from_batches(table.to_batches(_BATCH_ROWS), table.schema)


class _PandasTable(_ArrowTable):
    """DuckDB reads plain numbers and Python strings where they are. Anything else goes through Arrow."""

    def __init__(self, frame: Any) -> None:
        super().__init__(frame)
        self._plain_type = cache(self._find_plain_type)

    def _series(self, column: str) -> Any:
        return self._frame.iloc[:, self.columns.index(column)]

    def _find_plain_type(self, column: str) -> pa.DataType | None:
        from pandas.api.types import infer_dtype

        series = self._series(column)
        if not (
            isinstance(series.dtype, np.dtype) and series.dtype.isnative and series.iloc[:1000].notna().any()
        ):
            return None
        if series.dtype.kind in "iub" or series.dtype == np.float64:
            return pa.from_numpy_dtype(series.dtype)
        # DuckDB reads the odd number among strings as text, as the Arrow route does.
        some = series.iloc[:: len(series) // 1000 + 1]
        return pa.string() if series.dtype.kind == "O" and infer_dtype(some) == "string" else None

    def _type(self, column: str) -> pa.DataType:
        if plain := self._plain_type(column):
            return plain
        array = self._array(column)
        # pandas calls a column of missing values float or object, whatever it would have held.
        return pa.null() if array.null_count == len(array) else array.type

    def _has_nan(self, column: str) -> bool:
        return not self._plain_type(column) and super()._has_nan(column)

    def _input(self, columns: list[str]) -> Any:
        import pandas as pd

        if not all(map(self._plain_type, columns)):
            return super()._input(columns)
        arrays = {f"c{index}": self._series(column).to_numpy() for index, column in enumerate(columns)}
        return pd.DataFrame(
            {name: pd.Series(a, dtype=a.dtype, copy=False) for name, a in arrays.items()}, copy=False
        )

    def _cheapest_column(self) -> list[str]:
        typed = (
            name for name, dtype in zip(self.columns, self._frame.dtypes, strict=True) if dtype.kind != "O"
        )
        return [*typed, *self.columns][:1]


class _LazyTable(DuckDBTable):
    """A Polars lazy frame. It is streamed: given the frame itself, DuckDB would collect it."""

    def __init__(self, frame: Any) -> None:
        super().__init__(frame)
        self._schema = frame.clear().collect().to_arrow().schema

    def _type(self, column: str) -> pa.DataType:
        return self._schema.field(column).type

    def _input(self, columns: list[str]) -> Any:
        import polars as pl

        chosen = [pl.nth(self.columns.index(name)).alias(f"c{index}") for index, name in enumerate(columns)]
        return _Stream(self._frame.select(chosen))


class _Stream:
    """A lazy frame's batches, from the start each time that a statement reads them."""

    def __init__(self, frame: Any) -> None:
        self._frame = frame
        self._schema = frame.clear().collect().to_arrow().schema

    def __arrow_c_schema__(self) -> object:
        return self._schema.__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        def batches() -> Iterator[pa.RecordBatch]:
            for part in self._frame.collect_batches(chunk_size=_BATCH_ROWS):
                yield from part.to_arrow().to_batches()

        return pa.RecordBatchReader.from_batches(self._schema, batches()).__arrow_c_stream__()


class _RelationTable(DuckDBTable):
    """A relation runs on its own connection, where its data is."""

    def __init__(self, frame: Any) -> None:
        super().__init__(frame)
        self._schema = pa.table(frame.limit(0)).schema

    def _type(self, column: str) -> pa.DataType:
        return self._schema.field(column).type

    def _input(self, columns: list[str]) -> Any:
        chosen = (f"#{self.columns.index(name) + 1} AS c{index}" for index, name in enumerate(columns))
        return self._frame.project(", ".join(chosen))

    def _run(self, columns: list[str], statement: str) -> list[tuple[Any, ...]]:
        return self._input(columns).query(_INPUT, statement).fetchall()


def duckdb_table(frame: Any) -> DuckDBTable:
    if is_instance(frame, "duckdb", "DuckDBPyRelation"):
        return _RelationTable(frame)
    if is_instance(frame, "pandas", "DataFrame"):
        return _PandasTable(frame)
    return _LazyTable(frame) if is_instance(frame, "polars", "LazyFrame") else _ArrowTable(frame)


def arrow_kind(type_: pa.DataType) -> Kind:
    if pa.types.is_dictionary(type_):
        return arrow_kind(type_.value_type)
    if pa.types.is_timestamp(type_):
        return "zoned timestamp" if type_.tz else "timestamp"
    tests: dict[Kind, bool] = {
        "integer": pa.types.is_integer(type_),
        "float": pa.types.is_floating(type_),
        "decimal": pa.types.is_decimal(type_),
        "text": type_ in (pa.string(), pa.large_string(), pa.string_view()),
        "boolean": pa.types.is_boolean(type_),
        "date": pa.types.is_date(type_),
        "null": pa.types.is_null(type_),
    }
    return next((kind for kind, holds in tests.items() if holds), "other")


@lru_cache(1024)
def _parse(spark_sql: str) -> Any:
    import sqlglot
    from sqlglot import exp

    try:
        statements = sqlglot.parse(spark_sql, read="spark")
    except sqlglot.errors.SqlglotError as error:
        raise ConfigError(f"{spark_sql!r} is not valid Spark SQL: {QueryError(error)}") from error
    if len(statements) != 1 or statements[0] is None:
        raise ConfigError(f"{spark_sql!r} must be one Spark SQL expression or query.")
    # Spark's LIKE escapes with a backslash unless told otherwise; DuckDB's does not.
    tree = exp.Paren(this=statements[0])
    for like in list(tree.find_all(exp.Like, exp.ILike)):
        if "\\" in like.expression.name and not isinstance(like.parent, exp.Escape):
            like.replace(exp.Escape(this=like.copy(), expression=exp.Literal.string("\\")))
    return tree


@cache
def _database(process: int) -> duckdb.DuckDBPyConnection:
    """One per process, as a connection does not survive a fork."""
    spill = Path(tempfile.gettempdir(), f"dq-{uuid.uuid4().hex}")
    database = duckdb.connect(config={"autoinstall_known_extensions": False, "temp_directory": str(spill)})
    return database.execute("SET GLOBAL TimeZone = 'UTC'")
