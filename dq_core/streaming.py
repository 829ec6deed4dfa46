"""Metric checks on each micro-batch of a Spark stream."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dq_core.engines import is_spark
from dq_core.errors import ConfigError, DataError
from dq_core.metrics.keys import ResultKey
from dq_core.metrics.verification import verify
from dq_core.storage.repository_delta import DeltaRepository

if TYPE_CHECKING:
    from pyspark.sql import DataFrame
    from pyspark.sql.streaming import DataStreamWriter

    from dq_core.metrics.results import VerificationResult

_TIME = "__dq_batch_time"
_SHARE = "Give a DeltaRepository on an object store, or on a volume that the server mounts at the same path."


def verify_stream(
    stream: DataFrame,
    checks: Sequence[Any],
    *,
    repository: DeltaRepository,
    tags: Mapping[str, str] | None = None,
    on_result: Callable[[DataFrame, int, VerificationResult], object] | None = None,
) -> DataStreamWriter:
    """A writer that runs ``verify`` on each micro-batch. Give it a checkpoint and start it.

    A micro-batch is stored under the time that Spark's checkpoint records for it. So a replay
    replaces its own entry, and is judged against the same earlier ones.

    Args:
        repository: On Spark Connect the server writes to it, so it must be in a place that both can reach.
        tags: Name the history, as in ``ResultKey``.
        on_result: Gets each micro-batch, its number and its result, to write the rows or to alert.
            If it raises, the query stops, and a restart replays that micro-batch.
    """
    if not (is_spark(stream) and stream.isStreaming):
        raise DataError("verify_stream takes a streaming Spark frame. For any other frame, call verify.")
    from pyspark.sql import functions as F

    folder = _folder_to_share(repository) if ".connect." in type(stream).__module__ else None

    def verify_batch(stamped: DataFrame, number: int) -> None:
        if folder and not folder.is_dir():
            raise ConfigError(f"The Spark server cannot see the folder {folder}. {_SHARE}")
        with _cached(stamped):
            (micros,) = stamped.agg(F.max(_TIME)).collect()[0]
            # Without a row there is no time that a replay would repeat, so the batch is judged only.
            time = None if micros is None else datetime.fromtimestamp(0, UTC) + timedelta(microseconds=micros)
            batch, key = stamped.drop(_TIME), ResultKey(time, tags)
            result = verify(batch, checks, repository=repository, key=key, save=time is not None)
            if on_result:
                on_result(batch, number, result)

    # In a stream, current_timestamp is the micro-batch's time from the checkpoint.
    return stream.withColumn(_TIME, F.unix_micros(F.current_timestamp())).writeStream.foreachBatch(
        verify_batch
    )


def _folder_to_share(repository: object) -> Path | None:
    """On Connect the server checks micro-batches. It sees a folder made here only if they share a disk."""
    if not isinstance(repository, DeltaRepository):
        raise ConfigError(f"On Spark Connect, history in memory would stay on the server. {_SHARE}")
    if "://" in repository.location:
        return None
    (folder := Path(repository.location)).mkdir(parents=True, exist_ok=True)
    return folder


@contextmanager
def _cached(frame: DataFrame) -> Iterator[None]:
    """Serverless compute forbids caching. There each statement reads the micro-batch again."""
    from pyspark.errors import PySparkException

    with ExitStack() as stack:
        with suppress(PySparkException):
            stack.callback(frame.persist().unpersist)
        yield
