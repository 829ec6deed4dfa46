"""Choosing the reader for a location."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

import pyarrow as pa

from dq_core.errors import DataError
from dq_core.rows.schema import Field

from .delimited import read_delimited
from .inference import typed
from .options import ReadOptions
from .source import Source

PARQUET = (".parquet", ".pq", ".parq")
DELIMITED = (".csv", ".tsv", ".tab", ".txt")
JSON_LINES = (".jsonl", ".ndjson", ".json")


def read(
    location: str | os.PathLike[str], options: ReadOptions | None = None, fields: Iterable[Field] = ()
) -> Source:
    """Read a file, a folder of Parquet files, or a Delta table, whole.

    ``fields`` are those of the model that will score it. Text is then read as it was in training.
    """
    expected: dict[str, Field] = {}
    for field in fields:
        expected.setdefault(field.column, field)
    try:
        return _read(os.fspath(location), options or ReadOptions(), expected)
    except DataError as error:
        raise type(error)(f"{location}: {error}") from error
    except (OSError, pa.ArrowException) as error:
        cause = os.strerror(error.errno) if isinstance(error, OSError) and error.errno else str(error)
        raise DataError(f"Cannot read {location}: {cause.rstrip('.')}.") from error


def _read(location: str, options: ReadOptions, expected: Mapping[str, Field]) -> Source:
    path = Path(location).expanduser()
    if "://" in location or (path / "_delta_log").is_dir():
        from dq_core.storage.delta import read_table

        table = read_table(location if "://" in location else str(path), options.storage_options)
        return Source(table, table)
    path.stat()
    if path.is_dir():
        return _read_folder(path, options, expected)
    suffix = Path(path.name.lower().removesuffix(".gz").removesuffix(".zst")).suffix
    if suffix in PARQUET:
        from pyarrow.parquet import ParquetFile

        table = ParquetFile(path).read()
        return Source(table, table)
    if suffix in DELIMITED:
        return typed(read_delimited(path, options), options, expected)
    if suffix in JSON_LINES:
        from .json_lines import read_json_lines

        return typed(read_json_lines(path), options, expected)
    raise DataError("Its name does not end in .parquet, .csv, .tsv or .jsonl. Export it as one of these.")


def _read_folder(folder: Path, options: ReadOptions, expected: Mapping[str, Field]) -> Source:
    from pyarrow import dataset

    visible = dataset.dataset(folder, schema=pa.schema([])).files
    files = [file for file in visible if Path(file).suffix.lower() in ("", *PARQUET)]
    if not files:
        raise DataError("The folder holds neither Parquet files nor a Delta table. Name one file.")
    stored = pa.unify_schemas(
        [fragment.physical_schema for fragment in dataset.dataset(files).get_fragments()],
        promote_options="permissive",
    )
    # Folder names such as zip=01234 are text, and get their types as the cells of a CSV file do.
    levels = (part for file in files for part in Path(file).relative_to(folder).parent.parts if "=" in part)
    keys = list(
        dict.fromkeys(key for level in levels if (key := level.partition("=")[0]) not in stored.names)
    )
    partitions = pa.schema(dict.fromkeys(keys, pa.string()))
    table = dataset.dataset(
        files,
        schema=pa.unify_schemas([stored, partitions]),
        partitioning=dataset.partitioning(partitions, flavor="hive"),
        partition_base_dir=str(folder),
    ).to_table()
    labels = typed(Source(table.select(keys), table.select(keys)), options, expected).table
    table = pa.table(
        [*table.drop_columns(keys).columns, *labels.columns], [*stored.names, *labels.column_names]
    )
    return Source(table, table)
