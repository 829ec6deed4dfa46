"""Rules that a person writes. NaN counts as null, and only ``IsNotNull`` fails a null."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime
from decimal import Decimal
from numbers import Number
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from dq_core.columns import cells, wording
from dq_core.engines.kinds import NUMBERS, TIMES
from dq_core.engines.ranges import constant, held
from dq_core.engines.sql import SqlTable
from dq_core.errors import ConfigError, DataError
from dq_core.rules.rule import Rule, require

Limit = float | Decimal | date | str | None
VALUES_SHOWN = 10


@dataclass(frozen=True)
class ColumnRule(Rule):
    column: str

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self, "column", str, "a column's name")

    @property
    def subject(self) -> str:
        return self.column

    @abstractmethod
    def messages(self, values: pa.Array) -> pa.Array:
        """For each row, what is wrong with it, or null."""

    def _compared(self, table: SqlTable, test: str, values: Sequence[Any]) -> str:
        """SQL such as ``x < {}``, with the values in the column's own type."""
        column = table.find(self.column)
        if table.kind(column) == "null":
            return "FALSE"
        try:
            constants = [
                constant(table, held(table, column, _as_value_of(table, column, value))) for value in values
            ]
        except (ArithmeticError, ValueError) as error:
            raise DataError(
                f"{self.title} does not fit column {self.column!r}, which has the type {table.kind(column)}. "
                "Convert the column, or change the rule; in YAML, put quotes round words like NO and ON."
            ) from error
        return f"{table.reference(column)} {test.format(', '.join(constants))}"

    def _unexpected(self, values: pa.Array, test: Callable[[pa.Array], pa.Array], expected: str) -> pa.Array:
        messages = pa.nulls(len(values), pa.string())
        missing = pc.is_null(values, nan_is_null=True)
        if missing.true_count == len(values):  # Such a column may have any type.
            return messages
        try:
            fails = pc.invert(pc.or_kleene(missing, test(values)))
            shown = pc.utf8_slice_codeunits(values.filter(fails).cast(pa.string()), 0, wording.LONGEST_VALUE)
        except (pa.ArrowException, ValueError) as error:
            raise DataError(
                f"{self.title} does not fit column {self.column!r}, which holds {values.type} ({error}). "
                "Convert the column, or change the rule."
            ) from error
        sentences = pc.binary_join_element_wise(f"{self.column} is ", shown, f"; expected {expected}", "")
        return pc.replace_with_mask(messages, fails, sentences)


@dataclass(frozen=True)
class IsNotNull(ColumnRule):
    function = "is_not_null"

    def messages(self, values: pa.Array) -> pa.Array:
        return pc.if_else(pc.is_null(values, nan_is_null=True), f"{self.column} is null", None)

    def violation(self, table: SqlTable) -> str:
        return f"{table.reference(table.find(self.column))} IS NULL"


@dataclass(frozen=True)
class IsInRange(ColumnRule):
    """Both limits are allowed values. A time without a zone is read on the column's own clock."""

    function = "is_in_range"

    min_limit: Limit = None
    max_limit: Limit = None

    def __post_init__(self) -> None:
        super().__post_init__()
        for limit in ("min_limit", "max_limit"):
            require(self, limit, Number | date | str | None, "a number, a date or text")
        low, high = self.min_limit, self.max_limit
        if low is None and high is None:
            raise ConfigError(f"{self.title} has no limits. Give min_limit, max_limit or both.")
        if isinstance(low, int | float) and isinstance(high, int | float) and not low <= high:
            raise ConfigError(f"{self.title} allows nothing from {low} to {high}. Put the lower limit first.")

    def messages(self, values: pa.Array) -> pa.Array:
        limits = {"at least": self.min_limit, "at most": self.max_limit}
        expected = " and ".join(f"{words} {limit}" for words, limit in limits.items() if limit is not None)
        return self._unexpected(values, self._within, expected)

    def violation(self, table: SqlTable) -> str:
        limits = {"< {}": self.min_limit, "> {}": self.max_limit}
        return " OR ".join(
            self._compared(table, test, [each]) for test, each in limits.items() if each is not None
        )

    def _within(self, values: pa.Array) -> pa.Array:
        within = pa.scalar(True)
        for compare, limit in ((pc.greater_equal, self.min_limit), (pc.less_equal, self.max_limit)):
            if limit is not None:
                within = pc.and_(within, compare(*_comparable(values, limit)))
        return within


@dataclass(frozen=True)
class IsInList(ColumnRule):
    function = "is_in_list"

    allowed: Sequence[Any]

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self, "allowed", list | tuple | set | frozenset, "a list of values")
        allowed = sorted(self.allowed, key=str) if isinstance(self.allowed, set | frozenset) else self.allowed
        object.__setattr__(self, "allowed", tuple(value for value in allowed if value is not None))
        if not self.allowed:
            raise ConfigError(f"{self.title} allows nothing. List at least one value.")

    def messages(self, values: pa.Array) -> pa.Array:
        shown = ", ".join(map(str, self.allowed[:VALUES_SHOWN])) + ", …" * (len(self.allowed) > VALUES_SHOWN)
        return self._unexpected(values, self._listed, f"one of {shown}")

    def violation(self, table: SqlTable) -> str:
        return self._compared(table, "NOT IN ({})", self.allowed)

    def _listed(self, values: pa.Array) -> pa.Array:
        if pa.types.is_floating(values.type):
            values = pc.add(values, pa.scalar(0, values.type))  # Arrow's sets tell -0.0 from 0.0.
        return pc.is_in(values, pa.array(list(self._allowed_as(values.type)), values.type))

    def _allowed_as(self, kind: pa.DataType) -> Iterator[pa.Scalar]:
        for value in self.allowed:
            if isinstance(value, bool) and cells.is_text(kind):
                raise ValueError(f"the list holds {value}; in YAML, put quotes round words like NO and ON")
            if isinstance(value, Number) and cells.is_number(kind):
                with suppress(pa.ArrowInvalid):  # The column cannot hold it, so no row does.
                    yield _exactly(value, kind)
            else:
                yield pa.scalar(str(value)).cast(kind)


@dataclass(frozen=True)
class SqlExpression(Rule):
    """Fails the rows where a Spark SQL condition is false or, with ``negate``, true. Null passes."""

    function = "sql_expression"

    expression: str
    msg: str | None = None
    negate: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self, "expression", str, "a Spark SQL condition")
        require(self, "msg", str | None, "text")
        require(self, "negate", bool, "true or false")

    @property
    def subject(self) -> str:
        return self.expression

    def messages(self, truths: pa.Array) -> pa.Array:
        message = self.msg or f"{self.expression} is {str(self.negate).lower()}"
        return pc.if_else(pc.equal(truths, self.negate), message, None)

    def violation(self, table: SqlTable) -> str:
        return ("" if self.negate else "NOT ") + table.translate(self.expression)


def _as_value_of(table: SqlTable, column: str, value: Any) -> Any:
    kind, type_ = table.kind(column), table.arrow_type(column)
    if kind in NUMBERS:
        return _exactly(value, type_).as_py() if type_ == pa.float32() else Decimal(str(value))
    if kind in TIMES:
        moment = datetime.fromisoformat(str(value))
        if kind == "zoned timestamp" and not moment.tzinfo:
            zone = getattr(type_, "tz", "UTC")
            moment = pc.assume_timezone(moment, zone, ambiguous="earliest", nonexistent="latest").as_py()
        in_utc = moment.astimezone(UTC) if moment.tzinfo else moment
        return in_utc if kind == "zoned timestamp" else in_utc.replace(tzinfo=None)
    if kind == "boolean":
        return pa.scalar(str(value)).cast(pa.bool_()).as_py()
    if kind != "text" or isinstance(value, bool):
        raise ValueError(value)
    return str(value)


def _exactly(number: object, kind: pa.DataType) -> pa.Scalar:
    """By way of text, so that 0.1 equals a float32 or decimal 0.1, and no whole number is rounded."""
    return pa.scalar(str(number).removesuffix(".0")).cast(kind)


def _comparable(values: pa.Array, limit: Any) -> tuple[pa.Array, Any]:
    if cells.is_number(values.type):
        try:
            return values, _exactly(limit, values.type)
        except pa.ArrowInvalid:
            return values.cast(pa.float64(), safe=False), float(str(limit))
    if cells.is_time(values.type) and not isinstance(limit, Number):
        moment = datetime.fromisoformat(str(limit))
        if getattr(values.type, "tz", None) and not moment.tzinfo:
            values = pc.local_timestamp(values)
        kind = pa.timestamp("us", "UTC")
        return values.cast(kind, safe=False), pa.scalar(moment, kind)
    return values, limit
