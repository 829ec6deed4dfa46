"""A file that has been opened."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from dq_core.engines import to_arrow, wrap
from dq_core.engines.protocol import Frame
from dq_core.errors import DataError


@dataclass(frozen=True)
class Source:
    """What ``read`` returns.

    Attributes:
        frame: The rows, for wherever a frame goes. Parquet and Delta stay in their files, and are streamed.
        cells: The same rows and columns of a text file, with its names and values untouched.
        notes: Each decision that the user might not expect.
    """

    frame: pa.Table | Frame
    cells: pa.Table | None = None
    notes: tuple[str, ...] = ()
    delimiter: str = ","
    decimal: str = "."
    json_objects: pa.ChunkedArray | None = None
    lines: np.ndarray | None = None

    @cached_property
    def table(self) -> pa.Table:
        """All rows, in memory."""
        return to_arrow(self.frame) if isinstance(self.frame, Frame) else self.frame

    @property
    def columns(self) -> list[str]:
        return list(wrap(self.frame).columns)

    @property
    def row_count(self) -> int:
        return wrap(self.frame).count()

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
