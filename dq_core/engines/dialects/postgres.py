"""Postgres, from version 12, through psycopg 2 or 3."""

import math
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any, ClassVar

import pyarrow as pa
from sqlglot import exp

from dq_core.engines.dialects.base import FINITE, MOMENTS, RespeltDialect
from dq_core.engines.dialects.casts import only_if_like
from dq_core.engines.dialects.columns import Column
from dq_core.engines.dialects.database import DatabaseDialect, Fault, Part, Run, Session, by_sqlstate
from dq_core.engines.kinds import Kind

_AS_TEXT = "CAST({} AS TEXT)"
_TYPES: dict[str, tuple[Kind, str, pa.DataType | None]] = {
    **dict.fromkeys(["int2", "int4", "int8"], ("integer", "{}", None)),
    **dict.fromkeys(["text", "varchar"], ("text", "{}", None)),
    **dict.fromkeys(["bpchar", "name", "uuid", "citext", "inet", "cidr", "enum"], ("text", _AS_TEXT, None)),
    "float4": ("float", "nullif({}, 'NaN')", pa.float32()),
    "float8": ("float", "nullif({}, 'NaN')", None),
    "numeric": ("float", "nullif({}, 'NaN')", None),
    "money": ("decimal", "CAST({} AS NUMERIC(38, 2))", pa.decimal128(38, 2)),
    "bool": ("boolean", "{}", None),
    "date": ("date", "{}", None),
    "timestamp": ("timestamp", "{}", None),
    "timestamptz": ("zoned timestamp", "{}", None),
    "time": ("other", "{}", pa.time64("us")),
    "interval": ("other", "{}", pa.duration("us")),
    **dict.fromkeys(["bytea", "array", "jsonb"], ("other", "{}", None)),
}
_DESCRIBE = """SELECT nspname, relname, attname,
CASE WHEN base.typtype = 'e' THEN 'enum' WHEN base.typcategory = 'A' THEN 'array' ELSE base.typname END,
greatest(atttypmod, own.typtypmod),
(relkind = 'p' OR NOT relhassubclass) AND EXISTS (SELECT FROM pg_index WHERE indrelid = attrelid
AND indnkeyatts = 1 AND indkey[0] = attnum
AND indisunique AND indisvalid AND indimmediate AND indpred IS NULL)
FROM pg_attribute JOIN pg_class ON pg_class.oid = attrelid
JOIN pg_namespace ON pg_namespace.oid = relnamespace
JOIN pg_type own ON own.oid = atttypid
JOIN pg_type base ON base.oid = coalesce(nullif(own.typbasetype, 0), own.oid)
WHERE attrelid = coalesce(to_regclass({}), to_regclass({})) AND attnum > 0 AND NOT attisdropped
ORDER BY attnum"""
_SETTINGS = {
    "transaction_read_only": "on",
    "standard_conforming_strings": "on",
    "timezone": "UTC",
    "extra_float_digits": "3",
    "jit": "off",  # compiling hundreds of aggregates takes longer than running them
    "synchronize_seqscans": "off",  # so that a seed draws the same rows
}
_MICROSECONDS = "CASE WHEN isfinite({0}) THEN CAST(date_part('epoch', {0}) * 1e6 AS BIGINT) END"
_DATE_MICROSECONDS = "CASE WHEN isfinite({0}) THEN ({0} - DATE '1970-01-01') * 86400000000 END"
_READABLE = [
    (exp.DataType.REAL_TYPES, r"^\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,2})?\s*$"),
    (
        exp.DataType.TEMPORAL_TYPES,
        r"^\s*\d{4}-(0?[1-9]|1[0-2])-(0?[1-9]|[12]\d|3[01])([ T]\d\d?:\d\d.*)?\s*$",
    ),
    ([exp.DataType.Type.BOOLEAN], r"(?i)^\s*(t|true|y|yes|1|f|false|n|no|0)\s*$"),
]


class Postgres(RespeltDialect, DatabaseDialect):
    name = "postgres"
    escapes: ClassVar = {r"\z": r"\Z", r"\b": r"\y", r"\B": r"\Y"}
    inlined = "NOT MATERIALIZED"
    functions: ClassVar = (
        FINITE
        | MOMENTS
        | {
            "quantiles": "percentile_cont(CAST(ARRAY[{1}] AS FLOAT8[])) WITHIN GROUP (ORDER BY {0})",
            "approx_quantiles": "percentile_disc(CAST(ARRAY[{1}] AS FLOAT8[])) WITHIN GROUP (ORDER BY {0})",
            "approx_count_distinct": "count(DISTINCT {0})",
            "collect": "array_agg({0}) FILTER (WHERE {1})",
            "centred": "{0} - avg({0}) OVER (PARTITION BY {1})",
            "matches": "({0} ~ {1})",
            "microseconds of date": _DATE_MICROSECONDS,
            "microseconds of timestamp": _MICROSECONDS,
            "microseconds of zoned timestamp": _MICROSECONDS,
            "wall_clock": "timezone({1}, {0})",
            "instant": _MICROSECONDS.format("timezone({1}, timezone('UTC', to_timestamp({0} / 1e6)))"),
            "week": "CAST(date_trunc('week', CAST({0} AS TIMESTAMP)) AS DATE)",
            "month": "CAST(date_trunc('month', CAST({0} AS TIMESTAMP)) AS DATE)",
            "as timestamp": "CAST({0} AS TIMESTAMP)",
            "as zoned timestamp": "CAST({0} AS TIMESTAMPTZ)",
            "random": "CAST(hashint8extended(row_number() OVER (), {0}) AS FLOAT8) / 2 ^ 64 + 0.5",
            "position": "row_number() OVER ()",
            "hash of integer": "hashint8extended({0}, 0)",
        }
    )

    def respell(self, tree: exp.Expression) -> None:
        """Postgres rounds to decimals, and takes remainders of, exact numbers only."""
        for node in reversed(list(tree.find_all(exp.Round, exp.Mod))):  # inner ones first
            if isinstance(node, exp.Mod) or node.args.get("decimals"):
                number = node.this
                while isinstance(node, exp.Mod) and isinstance(number, exp.Add | exp.Sub):
                    number = number.expression  # older sqlglot reads a - b % c as (a - b) % c
                number.replace(exp.Cast(this=number.copy(), to=exp.DataType.build("DECIMAL")))

    def adapt(self, tree: exp.Expression) -> None:
        super().adapt(tree)
        self.respell(tree)

    def adapt_cast(self, cast: exp.Cast, source: exp.DataType) -> None:
        """Postgres has no cast that gives null for text that it cannot read."""
        super().adapt_cast(cast, source)
        for types, pattern in _READABLE if source.is_type(*exp.DataType.TEXT_TYPES) else ():
            if cast.to.is_type(*types):
                cast.set("this", only_if_like(cast.this, pattern))

    def describe(self, parts: Sequence[Part], run: Run) -> tuple[str, list[Column]]:
        """A name as it is written, or else in the lower case that Postgres gives a name without quotes."""
        exact, folded = (
            [part.name for part in parts],
            [name if quoted else name.lower() for name, quoted in parts],
        )
        spellings = (self.literal(self.qualified(names)) for names in (exact, folded))
        rows = run(_DESCRIBE.format(*spellings), self.rows)
        return self.qualified(rows[0][:2] if rows else exact), [_column(*row[2:]) for row in rows]

    @contextmanager
    def cursor(self, session: Session, statement: str) -> Iterator[Any]:
        """In a transaction, or a savepoint of the user's, whose end also takes the settings back."""
        connection = session.driver
        limits = {
            "statement_timeout": str(math.ceil(session.timeout * 1000)),
            "application_name": session.label,
        }
        settings = "; ".join(
            f"SET LOCAL {name} = {self.literal(value)}" for name, value in (_SETTINGS | limits).items()
        )
        if _takes_one_message(connection):
            was_autocommit, connection.autocommit = connection.autocommit, True
            try:
                yield session.execute(f"/* {session.label} */ {settings}; {statement}")
            finally:
                if not connection.closed:
                    connection.rollback()  # within its "with" block, psycopg 2 begins a transaction anyway
                    connection.autocommit = was_autocommit
            return
        begin, end = "BEGIN; " if connection.autocommit else "", "ROLLBACK"
        if connection.info.transaction_status:
            begin, end = "SAVEPOINT dq; ", "ROLLBACK TO SAVEPOINT dq; RELEASE SAVEPOINT dq"
        with closing(connection.cursor()) as control:
            control.execute(begin + settings)
            try:
                yield session.execute(statement)
            finally:
                if not connection.closed:
                    control.execute(end) if begin else connection.rollback()

    def fault(self, error: BaseException) -> Fault:
        return by_sqlstate(getattr(error, "pgcode", None) or getattr(error, "sqlstate", None))


def _takes_one_message(connection: Any) -> bool:
    """A message is a transaction by itself, but is parsed before its settings hold. psycopg 3 would give
    the result of its first statement."""
    return (
        hasattr(connection, "set_session")
        and not connection.info.transaction_status
        and connection.info.parameter_status("standard_conforming_strings") == "on"
    )


def _column(name: str, type_: str, modifier: int, is_unique: bool) -> Column:
    # Other types, such as json and point, have no equality until they are text.
    kind, reading, arrow = _TYPES.get(type_, ("other", _AS_TEXT, None))
    precision, scale = divmod(modifier - 4, 1 << 16)
    if type_ == "numeric" and 0 <= scale <= precision <= 38:
        kind, arrow = "decimal", pa.decimal128(precision, scale)
    return Column(name, kind, reading, arrow, is_unique)
