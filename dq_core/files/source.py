"""A file that has been read."""

from dataclasses import dataclass

import pyarrow as pa


@dataclass(frozen=True)
class Source:
    """``table`` is for the engines. The rest lets the same rows be written back as they came.

    ``cells`` has the same rows and columns, with a text file's names and values untouched.
    ``notes`` tell the user of each decision that they might not expect.
    """

    table: pa.Table
    cells: pa.Table
    notes: tuple[str, ...] = ()
    delimiter: str = ","
    decimal: str = "."
    json_objects: pa.ChunkedArray | None = None
