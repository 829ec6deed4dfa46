"""SQL on a Spark frame, classic or Connect. Only aggregates come back to the driver."""

import re
from typing import Any, ClassVar

from pyspark.errors import PySparkException

from dq_core.engines.sql import Kind, QueryError, SqlTable
from dq_core.errors import DataError

_KINDS: dict[str, Kind] = {
    **dict.fromkeys(["byte", "short", "integer", "long"], "integer"),
    **dict.fromkeys(["float", "double"], "float"),
    **dict.fromkeys(["string", "char", "varchar"], "text"),
    "decimal": "decimal",
    "boolean": "boolean",
    "date": "date",
    "timestamp_ntz": "timestamp",
    "timestamp": "zoned timestamp",
    "void": "null",
}


class SparkTable(SqlTable):
    functions: ClassVar = {
        "quantiles": "percentile({0}, array({1}))",
        "approx_quantiles": "percentile_approx({0}, array({1}), {2})",
        "approx_count_distinct": "approx_count_distinct({0})",
        "skewness": "skewness({0})",
        "kurtosis": "kurtosis({0})",
        "matches": "regexp_like({0}, {1})",
        "pair": "struct({0}, {1})",
        "microseconds of date": "unix_date({0}) * 86400000000",
        "microseconds of timestamp": "timestampdiff(MICROSECOND, TIMESTAMP_NTZ '1970-01-01', {0})",
        "microseconds of zoned timestamp": "unix_micros({0})",
        "wall_clock": "convert_timezone('UTC', {1}, "
        "TIMESTAMP_NTZ '1970-01-01' + unix_micros({0}) * INTERVAL '0.000001' SECOND)",
        "instant": "unix_micros(to_utc_timestamp(timestamp_micros({0}), {1}))",
        "text_as_timestamp": "CAST({0} AS TIMESTAMP_NTZ)",
    }

    def __init__(self, frame: Any) -> None:
        if frame.isStreaming:
            raise DataError("A stream has no end to measure. Check each micro-batch: see dq_core.streaming.")
        self._frame = frame
        self._kinds = {field.name: _KINDS.get(field.dataType.typeName(), "other") for field in frame.schema}
        self.columns = list(self._kinds)

    def kind(self, column: str) -> Kind:
        return self._kinds[column]

    def reference(self, column: str) -> str:
        return "`" + column.replace("`", "``") + "`"

    def literal(self, text: str) -> str:
        # Spark would read a backslash as an escape, and ${name} as a variable.
        return "'" + re.sub(r"['\\$]", lambda match: f"\\u{ord(match[0]):04x}", text) + "'"

    def translate(self, spark_sql: str) -> str:
        return f"({spark_sql}\n)"

    def query(self, statement: str, where: str = "TRUE") -> list[tuple[Any, ...]]:
        cleaned = [
            f"nanvl({self.reference(name)}, NULL) AS {self.reference(name)}"
            if kind == "float"
            else self.reference(name)
            for name, kind in self._kinds.items()
        ]
        # Spark makes a view of the frame and then drops it, which uncaches any frame with the same plan.
        # The extra column makes the plan our own.
        table = "WITH t AS (SELECT * EXCEPT (dq_view) FROM {frame} WHERE "
        rest = f"{where}) {statement}".replace("{", "{{").replace("}", "}}")
        try:
            frame = self._frame.selectExpr(*cleaned, "0 AS dq_view")
            return frame.sparkSession.sql(table + rest, frame=frame).collect()
        except PySparkException as error:
            raise QueryError(error) from error
