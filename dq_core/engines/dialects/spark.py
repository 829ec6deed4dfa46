"""Spark SQL, from version 3.5."""

import re
from contextlib import suppress
from typing import ClassVar

from dq_core.engines.dialects.base import Columns, Dialect, parse_spark
from dq_core.engines.kinds import Kind
from dq_core.errors import ConfigError

_KINDS: dict[str, Kind] = {
    **dict.fromkeys(["tinyint", "smallint", "int", "bigint"], "integer"),
    **dict.fromkeys(["float", "double"], "float"),
    **dict.fromkeys(["string", "char", "varchar"], "text"),
    "decimal": "decimal",
    "boolean": "boolean",
    "date": "date",
    "timestamp_ntz": "timestamp",
    "timestamp": "zoned timestamp",
    "void": "null",
}


class Spark(Dialect):
    name = "spark"
    functions: ClassVar = {
        "quantiles": "percentile({0}, array({1}))",
        "approx_quantiles": "percentile_approx({0}, array({1}), {2})",
        "approx_count_distinct": "approx_count_distinct({0})",
        "collect": "array_agg({0}) FILTER (WHERE {1})",
        "skewness": "skewness({0})",
        "kurtosis": "kurtosis({0})",
        "matches": "regexp_like({0}, {1})",
        "microseconds of date": "unix_date({0}) * 86400000000",
        "microseconds of timestamp": "timestampdiff(MICROSECOND, TIMESTAMP_NTZ '1970-01-01', {0})",
        "microseconds of zoned timestamp": "unix_micros({0})",
        "wall_clock": "convert_timezone('UTC', {1}, "
        "TIMESTAMP_NTZ '1970-01-01' + unix_micros({0}) * INTERVAL '0.000001' SECOND)",
        "instant": "unix_micros(to_utc_timestamp(timestamp_micros({0}), {1}))",
        "week": "trunc({0}, 'WEEK')",
        "month": "trunc({0}, 'MONTH')",
        "as timestamp": "CAST({0} AS TIMESTAMP_NTZ)",
        "as zoned timestamp": "CAST({0} AS TIMESTAMP_LTZ)",
    }

    def reference(self, name: str) -> str:
        return "`" + name.replace("`", "``") + "`"

    def literal(self, text: str) -> str:
        # Spark would read a backslash as an escape, and ${name} as a variable.
        return "'" + re.sub(r"['\\$]", lambda match: f"\\u{ord(match[0]):04x}", text) + "'"

    def translate(self, spark_sql: str, table: Columns) -> str:
        return lenient(spark_sql)


def spark_kind(type_: str) -> Kind:
    """From a name such as ``decimal(10,2)``."""
    return _KINDS.get(re.split("[(< ]", type_.lower())[0], "other")


def lenient(spark_sql: str) -> str:
    """A division by zero and a cast that fails give null, as on other engines, even in ANSI mode."""
    from sqlglot import exp

    with suppress(ConfigError):  # Spark knows more of its own SQL than sqlglot does.
        if (tree := parse_spark(spark_sql)).find(exp.Nullif, exp.TryCast):
            return tree.sql("spark", comments=False)
    return f"({spark_sql}\n)"
