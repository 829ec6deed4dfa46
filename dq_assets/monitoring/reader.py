"""Reaching an asset's rows from inside a step."""

import inspect
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import dagster as dg

from dq_assets import internals
from dq_assets.location import Location
from dq_assets.monitoring.warehouse import open_warehouse
from dq_assets.partitions import Partitioning
from dq_core.engines import is_frame, wrap
from dq_core.errors import ConfigError, DQError
from dq_core.monitor.source import LoadError

Materialization = dg.EventLogRecord | None


class Reader:
    def __init__(self, location: Location, context: internals.StepContext) -> None:
        self._location, self._context = location, context
        self._partitioning = Partitioning(location.partitions, separate_series=True)

    @contextmanager
    def load(self, partition: str, materialization: Materialization) -> Iterator[Any]:
        """The rows of a partition, or with ``""`` of the whole table."""
        loading = self._loading(partition, materialization)
        try:
            frame = next(loading)
        except Exception as error:
            where = f"partition {partition} of " if partition else ""
            why = str(error) if isinstance(error, DQError) else f"{type(error).__name__}: {error}."
            if not (self._location.options.loader or self._location.table or isinstance(error, DQError)):
                why += " If it stores its rows by itself, pass loader=."
            raise LoadError(f"Cannot load {where}{self._location.key.to_user_string()}: {why}") from error
        try:
            yield frame
        finally:
            next(loading, None)

    def why_no_table(self, partition: str, materialization: Materialization) -> str | None:
        if self._table(materialization):
            return None
        if materialization and not internals.was_stored(self._context.instance, materialization):
            return "It stored nothing through its IO manager, and names no table."
        with self.load(partition, materialization) as value:
            return None if is_frame(value) else f"It returned {type(value).__name__}, which is no table."

    def _loading(self, partition: str, materialization: Materialization) -> Iterator[Any]:
        location = self._location
        typed = internals.typed_key(location.partitions, partition) if partition else None
        if location.options.loader:
            known = {
                "asset_key": location.key,
                "context": self._context,
                "partition_key": typed,
                "time_window": self._partitioning.time_window(partition) if partition else None,
            }
            arguments = {
                name: known[name] if name in known else getattr(self._context.resources, name)
                for name in location.loader_parameters
            }
            loaded = location.options.loader(**arguments)
            yield from loaded if inspect.isgenerator(loaded) else [loaded]
        elif name := self._table(materialization):
            yield self._from_warehouse(name, partition)
        else:
            yield internals.load_value(self._context, location.asset, location.key, typed, materialization)

    def _table(self, materialization: Materialization) -> str | None:
        """Its name in the warehouse, which an IO manager or a run may be the first to know."""
        location = self._location
        if location.table or location.options.warehouse is None or location.options.row_assets:
            return location.table
        event = materialization and materialization.asset_materialization
        told = event.metadata.get("dagster/table_name") if event else None
        placed = internals.table_of_io_manager(self._context, location.asset, location.key)
        return placed or (str(told.value) if told else None)

    def _from_warehouse(self, name: str, partition: str) -> Any:
        from dq_core.engines.database import sql_table

        location, options = self._location, self._location.options
        limits: dict[str, Any] = {"sample_rows": options.sample_rows, "timeout": options.query_seconds}
        rows = wrap(sql_table(self._warehouse, name, label="__".join(location.key.path), **limits))
        for dimension, key in self._partitioning.keys(partition).items() if partition else ():
            expression = location.slices[dimension]
            if expression is None:
                raise ConfigError(f"Give it partition_expr=, to say which rows of {name} a partition holds.")
            rows = wrap(self._slice(rows, expression, key, partition, dimension))
        return rows

    def _slice(self, rows: Any, expression: str, key: str, partition: str, dimension: str) -> Any:
        window = self._partitioning.time_window(partition) if dimension == self._partitioning.clock else None
        # Warehouses change the case of names that are not quoted.
        columns = {name.lower(): name for name in rows.columns} | {name: name for name in rows.columns}
        column = columns.get(expression.strip('"`')) or columns.get(expression.lower())
        if column is None and re.fullmatch(r"\w+", expression):
            raise ConfigError(f"It has no column {expression!r} to find a partition's rows by.")
        if window and column:
            return rows.between(column, window.start, window.end)
        from sqlglot import exp, parse_one

        # As for an IO manager, the expression is in the warehouse's own SQL. Conditions are in Spark's.
        value = (
            exp.column(column, quoted=True)
            if column
            else exp.paren(parse_one(expression, read=rows.sql.dialect.name))
        )
        if window:
            return rows.where(
                exp.and_(value >= f"{window.start:%F %T}", value < f"{window.end:%F %T}").sql("spark")
            )
        return rows.where(value.eq(exp.Literal.string(key)).sql("spark"))

    @cached_property
    def _warehouse(self) -> Any:
        return open_warehouse(self._location, self._context)
