"""A file that has been opened."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from dq_core.errors import DataError

from .stream import BatchStream


@dataclass(frozen=True)
class Source:
    """What ``read`` returns.

    Attributes:
        frame: The rows, for wherever a frame goes. Parquet and Delta stay in their files, and are streamed.
        cells: The same rows and columns of a text file, with its names and values untouched.
        notes: Each decision that the user might not expect.
    """

    frame: pa.Table | BatchStream
    cells: pa.Table | None = None
    notes: tuple[str, ...] = ()
    delimiter: str = ","
    decimal: str = "."
    json_objects: pa.ChunkedArray | None = None
    lines: np.ndarray | None = None

    @cached_property
    def table(self) -> pa.Table:
        """All rows, in memory."""
        return self.frame.table(self.columns) if isinstance(self.frame, BatchStream) else self.frame

    @property
    def columns(self) -> list[str]:
        return list(self.frame.schema.names)

    @property
    def row_count(self) -> int:
        return self.frame.count() if isinstance(self.frame, BatchStream) else len(self.frame)

    def line_of(self, row_position: int) -> int | None:
        """The line, from 1, on which the row at this position, from 0, starts. None if there are no lines."""
        return None if self.lines is None else int(self.lines[row_position])


@contextmanager
def explained(location: object) -> Iterator[None]:
    """Make every failure to read a DataError that names the file."""
    try:
        yield
    except DataError as error:
        raise type(error)(f"{location}: {error}") from error
    except (OSError, pa.ArrowException) as error:
        cause = os.strerror(error.errno) if isinstance(error, OSError) and error.errno else str(error)
        raise DataError(f"Cannot read {location}: {cause.strip().rstrip('.')}.") from error
