"""Every local frame's SQL runs on DuckDB, so that they all give the same answers."""

import os
import tempfile
import uuid
from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from dq_core.engines.dialects.base import parse_spark
from dq_core.engines.dialects.duckdb import DuckDB
from dq_core.engines.kinds import Kind, arrow_kind
from dq_core.engines.local.types import plain_table, plain_type
from dq_core.engines.sql import QueryError, Rows, Select, SqlTable

INPUT = "dq_input"
SCAN_ROWS = 122_880
_CLEANED = {"float": "nullif({}, 'NaN')", "null": "NULL", "zoned timestamp": "CAST({} AS TIMESTAMPTZ)"}

Result = TypeVar("Result")


class LocalTable(SqlTable):
    """Reads only the columns that have been referred to."""

    dialect: DuckDB = DuckDB()

    def __init__(self, columns: Sequence[str]) -> None:
        self.columns = columns
        self._kinds: dict[str, Kind] = {}
        self._references: dict[str, str] = {}
        self._starred = False  # whether a user's query reads columns without naming them

    @abstractmethod
    def arrow_type(self, column: str) -> pa.DataType: ...

    @abstractmethod
    def _input(self, columns: list[str]) -> Any:
        """These columns, named c0, c1, ..., as something that DuckDB reads."""

    def kind(self, column: str) -> Kind:
        if column not in self._kinds:
            self._kinds[column] = arrow_kind(self.arrow_type(column))
        return self._kinds[column]

    def reference(self, column: str) -> str:
        if column not in self._references:
            # DuckDB ignores case, and has no empty names.
            taken = {"", *(name.lower() for name in self._references)}
            name = f"{column}#{len(self._references)}" if column.lower() in taken else column
            self._references[column] = super().reference(name)
        return self._references[column]

    def translate(self, spark_sql: str) -> str:
        from sqlglot import exp

        self._starred |= bool(parse_spark(spark_sql).find(exp.Star))
        return super().translate(spark_sql)

    def query(self, statement: str, where: str = "TRUE") -> Rows:
        return self._execute(statement, where, lambda result: result.fetchall())

    def fetch(self, select: Select) -> pa.Table:
        return self._execute(str(select), "TRUE", lambda result: result.to_arrow_table())

    def _execute(self, statement: str, where: str, read: Callable[[Any], Result]) -> Result:
        # Each column costs time before the first row is read, so a statement gets only its own.
        named = [name for name, each in self._references.items() if each in statement or each in where]
        # Something must carry the number of rows.
        columns = list(self.columns) if self._starred else named or self._cheapest_column()
        cleaned = ", ".join(
            self._cleaning(column).format(f"c{index}") + f" AS {self.reference(column)}"
            for index, column in enumerate(columns)
        )
        rows = f"SELECT {cleaned} FROM {INPUT}" if columns else "FROM range(0)"
        try:
            return self._run(
                columns, f"WITH t AS NOT MATERIALIZED (FROM ({rows}) WHERE {where}) {statement}", read
            )
        except duckdb.Error as error:
            raise QueryError.of(error, read_rows=self.dialect.fault(error) == "value") from None

    def _run(self, columns: list[str], statement: str, read: Callable[[Any], Result]) -> Result:
        with _database(os.getpid()).cursor() as cursor:
            if columns:
                cursor.register(INPUT, self._input(columns))
            return read(cursor.sql(statement))

    def _cleaning(self, column: str) -> str:
        return _CLEANED.get(self.kind(column), "{}")

    def _cheapest_column(self) -> list[str]:
        return list(self.columns[:1])


class ArrowTable(LocalTable):
    """A frame in memory. A column becomes Arrow when it is first needed."""

    def __init__(self, columns: Sequence[str], read: Callable[[Sequence[str]], pa.Table]) -> None:
        super().__init__(columns)
        self._read = read
        self._arrays: dict[str, pa.ChunkedArray] = {}

    def _array(self, column: str) -> pa.ChunkedArray:
        if column not in self._arrays:
            self._arrays[column] = plain_table(self._read([column]))[0]
        return self._arrays[column]

    def arrow_type(self, column: str) -> pa.DataType:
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
        return pa.Table.from_batches(table.to_batches(SCAN_ROWS), table.schema)


class StreamedTable(LocalTable):
    """A frame that is read a batch at a time, and never held whole."""

    def __init__(
        self, schema: pa.Schema, batches: Callable[[Sequence[str], int], Iterable[pa.RecordBatch]]
    ) -> None:
        super().__init__(schema.names)
        self._schema, self._batches = schema, batches

    def arrow_type(self, column: str) -> pa.DataType:
        return plain_type(self._schema.field(column).type)

    def _input(self, columns: list[str]) -> Any:
        schema = pa.schema({f"c{index}": self.arrow_type(name) for index, name in enumerate(columns)})
        return _Stream(schema, partial(self._batches, columns, SCAN_ROWS))


@dataclass(frozen=True)
class _Stream:
    """Batches from the start, each time that a statement reads them."""

    schema: pa.Schema
    batches: Callable[[], Iterable[pa.RecordBatch]]

    def __arrow_c_schema__(self) -> object:
        return self.schema.__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        tables = (plain_table(pa.table(batch)).rename_columns(self.schema.names) for batch in self.batches())
        renamed = (batch for table in tables for batch in table.to_batches())
        return pa.RecordBatchReader.from_batches(self.schema, renamed).__arrow_c_stream__()


@cache
def _database(process: int) -> duckdb.DuckDBPyConnection:
    """One per process, as a connection does not survive a fork."""
    spill = Path(tempfile.gettempdir(), f"dq-{uuid.uuid4().hex}")
    database = duckdb.connect(config={"autoinstall_known_extensions": False, "temp_directory": str(spill)})
    return database.execute("SET GLOBAL TimeZone = 'UTC'")
