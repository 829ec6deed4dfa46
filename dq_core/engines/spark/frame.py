"""A Spark frame, classic or Connect, batch or streaming, seen as Arrow batches on its executors."""

import pickle
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from typing import Any

import pyarrow as pa
from pyspark import cloudpickle
from pyspark.errors import AnalysisException
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema
from pyspark.sql.types import StructField, StructType

from dq_core.engines.dialects.spark import lenient
from dq_core.engines.local import sample_positions
from dq_core.engines.protocol import Compute, Frame, Summary, distinct_names
from dq_core.engines.ranges import Range
from dq_core.engines.spark.table import SparkTable
from dq_core.engines.sql import QueryError, SqlTable
from dq_core.errors import ConfigError, DataError, DQError

# Twice what a model may have as segments. It bounds what a poor choice of columns can collect.
MOST_SAMPLED_GROUPS = 1_000

Batches = Iterator[pa.RecordBatch]


class SparkFrame(Frame):
    """Spark reads dots and case in names as syntax, so the plan knows columns only by position."""

    sql: SparkTable

    def __init__(self, native: DataFrame) -> None:
        self.native, self.streaming = native, native.isStreaming
        self.columns = distinct_names(native.columns)
        self._aliases = {name: f"__dq_{position}" for position, name in enumerate(self.columns)}
        self._frame = native.toDF(*self._aliases.values())

    def count(self) -> int:
        return self._count

    def collect(self) -> Any:
        raise DataError(
            "This needs a frame on this machine. Collect a sample first, with limit(n).toPandas()."
        )

    def sample(self, columns: Sequence[str], rows: int, seed: int) -> pa.Table:
        # Spark draws each row independently. Draw a few more than asked, and trim.
        fraction = min((rows + 6 * rows**0.5 + 10) / max(self.count(), 1), 1.0)
        drawn = self._collect(self._bounded.sample(fraction=fraction, seed=seed), columns)
        return drawn.take(sample_positions(len(drawn), rows, seed))

    def sample_groups(
        self, columns: Sequence[str], by: Sequence[str], fraction: float, least: int, seed: int
    ) -> pa.Table:
        keys = {f"key{index}": self._aliases[name] for index, name in enumerate(by)}
        sizes = self._bounded.groupBy(*(F.col(alias).alias(key) for key, alias in keys.items())).count()
        largest = sizes.orderBy(F.desc("count"), *keys).limit(MOST_SAMPLED_GROUPS)
        same_group = [F.col(key).eqNullSafe(F.col(alias)) for key, alias in keys.items()]
        rows = self._bounded.withColumn("draw", F.rand(seed)).join(F.broadcast(largest), same_group)
        share = F.greatest(F.lit(fraction), least / F.col("count"))
        return self._collect(rows.where(F.col("draw") < share), columns)

    def extend(
        self,
        columns: Sequence[str],
        compute: Compute,
        added: pa.Schema,
        conditions: Mapping[str, str] | None = None,
    ) -> DataFrame:
        conditions = conditions or {}
        kept = {name: alias for name, alias in self._aliases.items() if name not in added.names}
        fields = [self._frame.schema[alias] for alias in kept.values()]
        fields += [
            StructField(f"added{index}", field.dataType)
            for index, field in enumerate(from_arrow_schema(added))
        ]
        schema = StructType(fields)
        work = partial(_extend, self._reader(columns, conditions), compute, list(kept.values()), schema.names)
        return _on_workers(self._with_conditions(conditions), work, schema).toDF(*kept, *added.names)

    def summarise(
        self,
        columns: Sequence[str],
        summarise: Callable[[pa.RecordBatch, int | None], Summary],
        merge: Callable[[Summary, Summary], Summary],
    ) -> Summary | None:
        """Each task merges its own summaries and one more task merges those, so the driver gets one."""
        inputs = self._bounded.select(*(self._aliases[name] for name in columns))
        parts = _on_workers(inputs, partial(_summarise, self._reader(columns), summarise, merge), _PICKLES)
        in_order = (
            parts.withColumn("task", F.spark_partition_id()).repartition(1).sortWithinPartitions("task")
        )
        merged = _on_workers(in_order, partial(_merge, merge), _PICKLES).collect()
        return _unpickled(merged[0][0]) if merged else None

    def where(self, condition: str) -> DataFrame:
        return self._with_conditions({"dq_met": condition}).where("dq_met").drop("dq_met").toDF(*self.columns)

    def split_by_null(self, column: str, dropped: Sequence[str]) -> tuple[DataFrame, DataFrame]:
        is_null = self.native[column].isNull()
        return self.native.where(is_null).drop(*dropped), self.native.where(~is_null)

    def _sql(self) -> SqlTable:
        return SparkTable(self.native)

    def _within(self, range_: Range) -> DataFrame:
        rows = self.native.where(range_.condition(self.sql))
        is_float = self.sql.kind(range_.column) == "float"
        return rows.where(f"NOT isnan({self.sql.reference(range_.column)})") if is_float else rows

    @property
    def _bounded(self) -> DataFrame:
        if self._frame.isStreaming:
            raise DataError(
                "This needs all the rows, and a stream has no end. Pass a batch frame, "
                "such as the micro-batch that foreachBatch gives."
            )
        return self._frame

    @cached_property
    def _count(self) -> int:
        return self._bounded.count()

    def _reader(self, columns: Sequence[str], conditions: Iterable[str] = ()) -> "_Reader":
        aliases = {name: self._aliases[name] for name in columns} | {name: name for name in conditions}
        return _Reader(aliases, self.sql.zone)

    def _collect(self, rows: DataFrame, columns: Sequence[str]) -> pa.Table:
        return self._reader(columns)(_to_arrow(rows.select(*(self._aliases[name] for name in columns))))

    def _with_conditions(self, conditions: Mapping[str, str]) -> DataFrame:
        if not conditions:
            return self._frame
        types = dict(self._frame.dtypes)
        named = [_nan_as_null(alias, types[alias]).alias(name) for name, alias in self._aliases.items()]
        truths = [F.expr(lenient(sql)).alias(name) for name, sql in conditions.items()]
        try:
            frame = self._frame.select("*", *named).select(*self._aliases.values(), *truths)
            types = dict(frame.dtypes)
        except AnalysisException as error:
            raise QueryError.of(error, read_rows=False) from error
        for name, sql in conditions.items():
            if types[name] != "boolean":
                raise ConfigError(f"{sql!r} is not a condition. Write one that is true or false.")
        return frame


def _to_arrow(frame: DataFrame) -> pa.Table:
    """Spark 3.5 has no ``toArrow``, so there the workers send their batches as bytes."""
    if hasattr(type(frame), "toArrow"):
        return frame.toArrow()
    pickles = _on_workers(frame, _pickled, _PICKLES).collect()
    batches = [pickle.loads(row[0]) for row in pickles]
    return pa.Table.from_batches(batches) if batches else to_arrow_schema(frame.schema).empty_table()


def _nan_as_null(column: str, kind: str) -> Column:
    return F.nanvl(column, F.lit(None).cast(kind)) if kind in ("float", "double") else F.col(column)


@dataclass(frozen=True)
class _Reader:
    """Gives columns back their names, and timestamps the wall clock that the session shows."""

    aliases: Mapping[str, str]
    zone: str

    def __call__(self, rows: Any) -> Any:
        rows = rows.select(list(self.aliases.values())).rename_columns(list(self.aliases))
        for index, field in enumerate(rows.schema):
            if getattr(field.type, "tz", None) not in (None, self.zone):
                rows = rows.set_column(index, field.name, rows[index].cast(pa.timestamp("us", self.zone)))
        return rows


def _on_workers(frame: DataFrame, work: Callable[[Batches], Batches], schema: StructType | str) -> DataFrame:
    payload = cloudpickle.dumps(work)

    # Spark ships a nested function by value, so this one runs even where dq_core is missing.
    def run(batches: Any) -> Any:
        try:
            unpickled = pickle.loads(payload)
            yield from unpickled(batches)
        except ModuleNotFoundError as error:
            raise ImportError(
                f"This Spark worker's Python has no module {error.name!r}. Install the driver's release of "
                "dagster-dq on every worker, or point PYSPARK_PYTHON at a Python that has it."
            ) from None

    return frame.mapInArrow(run, schema)


def _extend(read: _Reader, compute: Callable, kept: list[str], names: list[str], batches: Batches) -> Batches:
    for batch in filter(len, batches):
        yield pa.record_batch([*batch.select(kept).columns, *compute(read(batch)).columns], names=names)


_PICKLES = "pickle binary"


def _pickled(batches: Batches) -> Batches:
    return (pa.record_batch({"pickle": [pickle.dumps(batch)]}) for batch in batches)


def _summarise(read: _Reader, summarise: Callable, merge: Callable, batches: Batches) -> Batches:
    return _reduce(merge, (summarise(read(batch), None) for batch in filter(len, batches)))


def _merge(merge: Callable, batches: Batches) -> Batches:
    return _reduce(merge, (_unpickled(cell.as_py()) for batch in batches for cell in batch[0]))


def _reduce(merge: Callable, summaries: Iterator[Any]) -> Batches:
    """A fault in the data travels as the summary, so that the driver raises it as it is."""
    try:
        first = next(summaries, None)
        merged = None if first is None else reduce(merge, summaries, first)
    except DQError as error:
        merged = error
    if merged is not None:
        yield pa.record_batch({"pickle": [pickle.dumps(merged)]})


def _unpickled(data: bytes) -> Any:
    summary = pickle.loads(data)
    if isinstance(summary, DQError):
        raise summary
    return summary
