"""Every local frame runs on DuckDB, so that they all give the same answers."""

import os
import tempfile
import uuid
from abc import abstractmethod
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, ClassVar

import duckdb
import pyarrow as pa

from dq_core.engines import wrap
from dq_core.engines.sql import Kind, QueryError, SqlTable
from dq_core.errors import ConfigError

_CLEANED = {"float": "nullif({}, 'NaN')", "null": "NULL", "zoned timestamp": "CAST({} AS TIMESTAMPTZ)"}
INPUT = "dq_input"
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
        rows = f"SELECT {cleaned} FROM {INPUT}" if columns else "FROM range(0)"
        try:
            return self._run(columns, f"WITH t AS NOT MATERIALIZED (FROM ({rows}) WHERE {where}) {statement}")
        except duckdb.Error as error:
            raise QueryError(error) from error

    def _run(self, columns: list[str], statement: str) -> list[tuple[Any, ...]]:
        with _database(os.getpid()).cursor() as cursor:
            if columns:
                cursor.register(INPUT, self._input(columns))
            return cursor.execute(statement).fetchall()

    def _cleaning(self, column: str) -> str:
        return _CLEANED.get(self.kind(column), "{}")

    def _cheapest_column(self) -> list[str]:
        return list(self.columns[:1])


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
