"""JSON Lines, as a table of text: one column per key, nested values as JSON."""

import glob
import io
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dq_core.errors import DataError, LimitError

from .database import LONGEST_RECORD, connect
from .options import MOST_COLUMNS
from .source import Source


def read_json_lines(path: Path) -> Source:
    with connect() as database:
        try:
            database.execute(
                "CREATE TABLE file AS FROM read_json_objects("
                f"?, format = 'auto', maximum_object_size = {LONGEST_RECORD})",
                [glob.escape(str(path))],
            )
        except duckdb.Error as error:
            cause = " ".join(str(error).partition("\n\n")[0].partition("Error: ")[2].split())
            raise DataError(f"It is not JSON Lines in UTF-8, with one object a line: {cause}") from error

        def query(sql: str, *parameters: object) -> pa.Table:
            return pa.table(database.sql(sql, params=parameters))

        if len(others := query("SELECT rowid + 1 FROM file WHERE NOT starts_with(json, '{') LIMIT 1")):
            raise DataError(f"Record {others[0][0]} is not a JSON object. Write one object a line.")
        keys = pc.unique(pc.list_flatten(query("SELECT json_keys(json) FROM file")[0])).to_pylist()
        if not keys:
            raise DataError("It is empty. Check the export that wrote it.")
        if len(keys) > MOST_COLUMNS:
            raise LimitError(f"Its objects have {len(keys):,} different keys; the limit is {MOST_COLUMNS:,}.")
        pointers = ["/" + key.replace("~", "~0").replace("/", "~1") for key in keys]
        objects, values = query(
            "SELECT json::VARCHAR, json_extract_string(json, ?) FROM file", pointers
        ).columns
    cells = pa.table([pc.list_element(values, position) for position in range(len(keys))], names=keys)
    with io.BufferedReader(pa.input_stream(path)) as file:
        lines = np.fromiter((at for at, line in enumerate(file, 1) if b"{" in line), np.int64)
    # Plain JSON may have several objects on a line, or one on several.
    return Source(cells, cells, json_objects=objects, lines=lines if len(lines) == len(cells) else None)
