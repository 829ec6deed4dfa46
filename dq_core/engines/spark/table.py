"""SQL on a Spark frame, classic or Connect. Only aggregates come back to the driver."""

import re
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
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
        with ExitStack() as views, _explained():
            clauses = [f"{name} AS ({views.enter_context(table._view())}" for name, table in tables.items()]
            text = f"WITH {'), '.join(clauses)} WHERE {where}) {statement}"
            return self._frame.sparkSession.sql(text).collect()

    @contextmanager
    def _view(self) -> Iterator[str]:
        """A query for the rows. Before Spark 4, Connect takes no frame as a parameter of a statement."""
        cleaned = [
            ("nanvl({0}, NULL) AS {0}" if kind == "float" else "{0}").format(self.reference(name))
            for name, kind in self._kinds.items()
        ]
        # Dropping a view uncaches any frame with the same plan. The extra column makes the plan our own.
        self._frame.selectExpr(*cleaned, "0 AS dq_view").createTempView(view := f"dq_{uuid.uuid4().hex}")
        try:
            yield f"SELECT {', '.join(map(self.reference, self.columns))} FROM {view}"
        finally:
            self._frame.sparkSession.catalog.dropTempView(view)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except PySparkException as error:
        raise QueryError.of(error, read_rows=not isinstance(error, AnalysisException)) from None
    except Exception as error:  # py4j's, which a Connect client need not have
        # Spark 3 wraps a value's error in its job's. An error without a class is the cluster's own.
        if not (cause := re.search(r"Exception: (\[[A-Z_.]+\].*)", str(error))):
            raise
        raise QueryError.of(cause[1], read_rows=True) from None
