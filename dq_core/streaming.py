"""Metric checks on each micro-batch of a Spark stream."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any

import dq_core
from dq_core.engines import is_spark
from dq_core.errors import DataError

if TYPE_CHECKING:
    from pyspark.sql import DataFrame
    from pyspark.sql.streaming import DataStreamWriter

_TIME = "__dq_batch_time"


def verify_stream(
    stream: DataFrame,
    checks: Sequence[Any],
    *,
    repository: dq_core.DeltaRepository,
    tags: Mapping[str, str] | None = None,
    on_result: Callable[[DataFrame, int, dq_core.VerificationResult], object] | None = None,
) -> DataStreamWriter:
    """A writer that runs ``verify`` on each micro-batch. Give it a checkpoint and start it.

    A micro-batch is stored under the time that Spark's checkpoint records for it. So a replay
    replaces its own entry, and is judged against the same earlier ones.

    Args:
        tags: Name the history, as in ``ResultKey``.
        on_result: Gets each micro-batch, its number and its result, to write the rows or to alert.
            If it raises, the query stops, and a restart replays that micro-batch.
    """
    if not (is_spark(stream) and stream.isStreaming):
        raise DataError("verify_stream takes a streaming Spark frame. For any other frame, call verify.")
    from pyspark.sql import functions as F

    def verify_batch(stamped: DataFrame, number: int) -> None:
        stamped.persist()
        try:
            (micros,) = stamped.agg(F.max(_TIME)).collect()[0]
            # Without a row there is no time that a replay would repeat, so the batch is judged only.
            time = None if micros is None else datetime.fromtimestamp(0, UTC) + timedelta(microseconds=micros)
            batch, key = stamped.drop(_TIME), dq_core.ResultKey(time, tags)
            result = dq_core.verify(batch, checks, repository=repository, key=key, save=time is not None)
            if on_result:
                on_result(batch, number, result)
        finally:
            stamped.unpersist()

    # In a stream, current_timestamp is the micro-batch's time from the checkpoint.
    return stream.withColumn(_TIME, F.unix_micros(F.current_timestamp())).writeStream.foreachBatch(
        verify_batch
    )
