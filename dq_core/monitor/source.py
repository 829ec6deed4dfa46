"""Where a monitor finds its batches again, to learn from them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from datetime import datetime
from typing import Any

from dq_core.errors import ConfigError, DQError
from dq_core.storage.batches import Batch

DEFAULT_WINDOW = 30


class LoadError(DQError):
    """The IO manager or the loader did not give a batch's rows."""


class Source(ABC):
    @abstractmethod
    def holds(self, batch: Batch) -> bool:
        """Whether the batch came from here, and not, say, from a file checked under the same name."""

    @abstractmethod
    def load(self, batch: Batch) -> AbstractContextManager[Any]:
        """Its rows, which may be a lazy frame that needs a connection until the block ends."""

    @property
    def window(self) -> int:
        """How many batches to learn from, unless the user says."""
        return DEFAULT_WINDOW

    @property
    def most_batches(self) -> int | None:
        """How many can exist at once; None if there is no end to them."""
        return None

    def recent(self, count: int) -> list[Batch]:
        """The latest batches that exist, checked or not, oldest first."""
        return []

    def reports_changes(self, batch: Batch) -> bool:
        """Whether :meth:`overwritten` would know of a change to its rows."""
        return False

    def overwritten(self, batch: Batch) -> bool:
        return False

    def training_label(self, batch: Batch, groups: int) -> str:
        """Training leaves out the columns that only restate this."""
        return batch.partition

    def reference(self, table: Any) -> AbstractContextManager[Any]:
        """All rows of another table, which ``references`` names by something that is no frame."""
        raise ConfigError(f"references names {table!r:.80}, which is no table. Give a frame or a sql_table.")

    def offer(self, batch: Batch, frame: Any, rows: int) -> None:  # noqa: B027
        """Hear of a batch that was checked and stored."""


class LoaderSource(Source):
    """A user's function from a batch's time to its rows."""

    def __init__(self, loader: Callable[[datetime], Any]) -> None:
        self._loader = loader

    def holds(self, batch: Batch) -> bool:
        return not batch.asset

    @contextmanager
    def load(self, batch: Batch) -> Iterator[Any]:
        try:
            frame = self._loader(batch.time)
        except Exception as error:
            raise LoadError(f"Cannot load {batch.label}: {type(error).__name__}: {error}.") from error
        yield frame


class MemorySource(Source):
    """Without a loader, the latest frames that were checked: the newest, and others up to ``most_rows``."""

    def __init__(self, most_batches: int, most_rows: int) -> None:
        self._most_batches = most_batches
        self._most_rows = most_rows
        self._frames: dict[str, tuple[Any, int]] = {}

    def holds(self, batch: Batch) -> bool:
        return batch.id in self._frames

    @contextmanager
    def load(self, batch: Batch) -> Iterator[Any]:
        yield self._frames[batch.id][0]

    def offer(self, batch: Batch, frame: Any, rows: int) -> None:
        frames = self._frames
        frames[batch.id] = frame, rows
        while len(frames) > 1 and (
            len(frames) > self._most_batches or sum(size for _, size in frames.values()) > self._most_rows
        ):
            del frames[next(iter(frames))]
