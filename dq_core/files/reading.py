"""Choosing the reader for a location."""

import os
from collections.abc import Mapping
from pathlib import Path

from dq_core.columns.roles import ColumnType
from dq_core.errors import DataError

from .inference import typed
from .options import DELIMITED, JSON_LINES, PARQUET, ReadOptions
from .source import Source, explained
from .stream import BatchStream


def read(
    location: str | os.PathLike[str],
    options: ReadOptions | None = None,
    types: Mapping[str, ColumnType] | None = None,
) -> Source:
    """Open a file, a folder of Parquet files, or a Delta table.

    With a model's column ``types``, text is read as it was in training.

    >>> from tempfile import mkdtemp
    >>> path = Path(mkdtemp(), "orders.csv")
    >>> _ = path.write_text("id;price\\n007;1.234,50\\n")
    >>> read(path).table.to_pylist()
    [{'id': '007', 'price': 1234.5}]
    """
    with explained(location):
        return _read(os.fspath(location), options or ReadOptions(), types or {})


def _read(location: str, options: ReadOptions, types: Mapping[str, ColumnType]) -> Source:
    path = Path(location).expanduser()
    if "://" in location or (path / "_delta_log").is_dir():
        from dq_core.storage.delta import scan_table

        scan = scan_table(location if "://" in location else str(path), options.storage_options)
        return Source(BatchStream(*scan))
    path.stat()
    suffix = Path(path.name.lower().removesuffix(".gz").removesuffix(".zst")).suffix
    if path.is_dir() or suffix in PARQUET:
        from .parquet import open_parquet

        return Source(open_parquet(path, lambda labels: typed(Source(labels), options, types).table))
    if suffix in DELIMITED:
        from .delimited import read_delimited

        return typed(read_delimited(path, options), options, types)
    if suffix in JSON_LINES:
        from .json_lines import read_json_lines

        return typed(read_json_lines(path), options, types)
    raise DataError("Its name does not end in .parquet, .csv, .tsv or .jsonl. Export it as one of these.")
