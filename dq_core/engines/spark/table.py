"""SQL on a Spark frame, classic or Connect. Only aggregates come back to the driver."""

from functools import cached_property
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.errors import AnalysisException, PySparkException

from dq_core.engines.dialects.spark import Spark, spark_kind
from dq_core.engines.kinds import Kind
from dq_core.engines.sql import QueryError, Rows, SqlTable
from dq_core.errors import DataError


class SparkTable(SqlTable):
    dialect = Spark()
    remote = True

    def __init__(self, frame: Any) -> None:
        self._frame = frame
        self._kinds = {name: spark_kind(type_) for name, type_ in frame.dtypes}
        self.columns = list(self._kinds)
        self._others: dict[str, SparkTable] = {}

    def kind(self, column: str) -> Kind:
        return self._kinds[column]

    def arrow_type(self, column: str) -> pa.DataType | None:
        if self.kind(column) == "zoned timestamp":
            return pa.timestamp("us", self.zone)
        return pa.float32() if (column, "float") in self._frame.dtypes else None

    @cached_property
    def zone(self) -> str:
        """The session's time zone, or its offset if only Java knows it by that name (``GMT+8``)."""
        session = self._frame.sparkSession
        zone = session.conf.get("spark.sql.session.timeZone") or "UTC"
        try:
            pc.local_timestamp(pa.array([0], pa.timestamp("s", zone)))
        except pa.ArrowInvalid:
            return session.sql("SELECT date_format(current_timestamp(), 'xxx')").collect()[0][0]
        return zone

    def beside(self, other: SqlTable) -> str | None:
        if not (isinstance(other, SparkTable) and other._frame.sparkSession is self._frame.sparkSession):
            return None
        self._others[name := f"dq_beside_{len(self._others)}_"] = other
        return name

    def query(self, statement: str, where: str = "TRUE") -> Rows:
        if self._frame.isStreaming:
            raise DataError("A stream has no end to measure. Check each micro-batch: see dq_core.streaming.")
        tables = {name: other for name, other in self._others.items() if name in statement} | {"t": self}
        views = [
            f"{name} AS (SELECT {_escaped(', '.join(map(self.reference, table.columns)))} FROM {{{name}}}"
            for name, table in tables.items()
        ]
        text = f"WITH {'), '.join(views)} WHERE {_escaped(f'{where}) {statement}')}"
        try:
            frames = {name: table._cleaned() for name, table in tables.items()}
            return self._frame.sparkSession.sql(text, **frames).collect()
        except PySparkException as error:
            raise QueryError.of(error, read_rows=not isinstance(error, AnalysisException)) from None

    def _cleaned(self) -> Any:
        cleaned = [
            ("nanvl({0}, NULL) AS {0}" if kind == "float" else "{0}").format(self.reference(name))
            for name, kind in self._kinds.items()
        ]
        # Spark makes a view of the frame and then drops it, which uncaches any frame with the same plan.
        # The extra column makes the plan our own.
        return self._frame.selectExpr(*cleaned, "0 AS dq_view")


def _escaped(sql: str) -> str:
    return sql.replace("{", "{{").replace("}", "}}")
