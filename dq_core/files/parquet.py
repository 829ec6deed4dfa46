"""A Parquet file, or a folder of them, read a batch at a time."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa
from pyarrow.parquet import ParquetFile

from dq_core.engines.local import BATCH_ROWS
from dq_core.errors import DataError

from .options import PARQUET
from .source import explained
from .stream import BatchStream

# Most of Arrow's functions, or DuckDB, do not take these.
_PLAIN = {
    pa.string_view(): pa.large_string(),
    pa.binary_view(): pa.large_binary(),
    pa.float16(): pa.float32(),
}


def open_parquet(location: Path, typed: Callable[[pa.Table], pa.Table]) -> BatchStream:
    """Folder names such as zip=01234 are text, which ``typed`` reads as it does the cells of a CSV file."""
    paths = _files_in(location) if location.is_dir() else [location]
    schemas, rows = [], 0
    for path in paths:
        with ParquetFile(path) as file:
            schemas.append(file.schema_arrow)
            rows += file.metadata.num_rows
    stored = pa.unify_schemas(schemas, promote_options="permissive")
    labels = typed(_folder_labels([path.relative_to(location) for path in paths], stored.names))
    schema = pa.schema(
        [*(each.with_type(_PLAIN.get(each.type, each.type)) for each in stored), *labels.schema]
    )

    def scan(columns: list[str]) -> Iterator[pa.RecordBatch]:
        wanted = pa.schema(map(schema.field, columns))
        for number, path in enumerate(paths):
            constant = {name: labels[name][number] for name in labels.column_names}
            with explained(path), ParquetFile(path, pre_buffer=False, buffer_size=1 << 16) as file:
                for batch in file.iter_batches(BATCH_ROWS, columns=columns):
                    present = set(batch.schema.names)
                    arrays = [
                        batch[each.name].cast(each.type)
                        if each.name in present
                        else pa.repeat(constant.get(each.name, pa.scalar(None, each.type)), len(batch))
                        for each in wanted
                    ]
                    yield pa.record_batch(arrays, schema=wanted)

    return BatchStream(schema, scan, rows)


def _files_in(folder: Path) -> list[Path]:
    from pyarrow.dataset import dataset

    visible = map(Path, dataset(folder, schema=pa.schema([])).files)
    if paths := [path for path in visible if path.suffix.lower() in ("", *PARQUET)]:
        return paths
    raise DataError("The folder holds neither Parquet files nor a Delta table. Name one file.")


def _folder_labels(paths: Sequence[Path], stored: Sequence[str]) -> pa.Table:
    """A row for each file, and a column for each key of the key=value folders above it."""
    levels = [
        {
            unquote(key): unquote(value)
            for key, _, value in (part.partition("=") for part in path.parent.parts if "=" in part)
        }
        for path in paths
    ]
    keys = dict.fromkeys(key for level in levels for key in level if key not in stored)
    return pa.table(
        {
            key: [level.get(key, "").replace("__HIVE_DEFAULT_PARTITION__", "") for level in levels]
            for key in keys
        }
    )
