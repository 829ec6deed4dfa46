"""A source's rows with columns added. The user's own cells are written as they came."""

import os
import uuid
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa
import pyarrow.compute as pc

from dq_core import engines
from dq_core.errors import ConfigError, DataError

from .database import connect, literal
from .options import DELIMITED, JSON_LINES, PARQUET
from .source import Source

_BATCH_CELLS = 1 << 20


def check_output(output: str | os.PathLike[str], source: str | os.PathLike[str]) -> None:
    """Refuse early what ``write`` could not write, or what would change the input."""
    path = Path(output)
    if path.suffix.lower() not in (*PARQUET, *DELIMITED, *JSON_LINES):
        raise ConfigError(f"The output {path} must end in .parquet, .csv, .tsv or .jsonl.")
    if path.resolve().is_relative_to(Path(source).resolve()):
        raise ConfigError(f"The output {path} would change the input. Choose another place.")


def write(
    source: Source,
    added: pa.Table | Callable[[pa.RecordBatch], pa.RecordBatch],
    output: str | os.PathLike[str],
    keep: pa.Array | str | None = None,
) -> None:
    """Write the source's rows with columns added, a batch at a time. The file appears whole or not at all.

    Args:
        added: The new columns, or a function that computes them from a batch, such as a model's scorer.
        keep: Write only the rows where this mask, or the added column of this name, is true.

    >>> from tempfile import mkdtemp
    >>> output = Path(mkdtemp(), "out.csv")
    >>> write(Source(pa.table({"id": [7, 8]})), pa.table({"odd": [True, False]}), output, keep="odd")
    >>> output.read_text().split()
    ['id,odd', '7,true']
    """
    path = Path(output)
    suffix = path.suffix.lower()
    draft = path.with_name(f".{uuid.uuid4().hex}{suffix}")

    def beside(own: pa.Table | None) -> Iterator[pa.Table]:
        start = 0
        for rows in _batches(source):
            here, start = slice(start, start + len(rows)), start + len(rows)
            new = added[here] if isinstance(added, pa.Table) else pa.table(added(rows))
            table = _beside(pa.table(rows) if own is None else own[here], new)
            yield table if keep is None else table.filter(new[keep] if isinstance(keep, str) else keep[here])

    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if suffix in PARQUET:
            _write_parquet(beside(_typed_cells(source)), draft)
        elif suffix in DELIMITED:
            delimiter = "\t" if suffix in (".tsv", ".tab") else source.delimiter.replace("\t", ",")
            query = partial(_delimited_query, decimal=source.decimal)
            _copy(beside(source.cells), query, draft, f"DELIMITER {literal(delimiter)}")
        else:
            new = added if isinstance(added, pa.Table) else added(next(_batches(source))[:1])
            extend = source.json_objects is not None and set(new.schema.names).isdisjoint(source.columns)
            own = pa.table({"": source.json_objects}) if extend else _typed_cells(source)
            _copy(beside(own), partial(_json_query, extend=extend), draft, "QUOTE '', ESCAPE ''")
        draft.replace(path)
    except (OSError, pa.ArrowException) as error:
        cause = os.strerror(error.errno) if isinstance(error, OSError) and error.errno else error
        raise DataError(
            f"Cannot write {path}: {cause}. Check the folder's permissions and free space."
        ) from error
    finally:
        if draft.exists():
            draft.unlink()


def _batches(source: Source) -> Iterator[pa.RecordBatch]:
    """At least one, so that a file without rows still gets its columns."""
    rows = max(1, _BATCH_CELLS // max(len(source.columns), 16))
    batches = iter(engines.wrap_local(source.frame).batches(source.columns, rows))
    first = next(batches, None)
    yield pa.RecordBatch.from_pylist([], source.table.schema) if first is None else first
    yield from batches


def _typed_cells(source: Source) -> pa.Table | None:
    """A text file's numbers and dates as such, and its text as it was before tidying."""
    if source.cells is None:
        return None
    columns = [
        pc.if_else(pc.equal(cells, ""), None, cells) if values.type == pa.large_string() else values
        for values, cells in zip(source.table.columns, source.cells.columns, strict=True)
    ]
    return pa.table(columns, source.columns)


def _beside(own: pa.Table, added: pa.Table) -> pa.Table:
    """Scores from an earlier run give way to the new ones."""
    own = own.select([at for at, name in enumerate(own.column_names) if name not in added.column_names])
    return pa.table([*own.columns, *added.columns], [*own.column_names, *added.column_names])


def _write_parquet(tables: Iterator[pa.Table], path: Path) -> None:
    from pyarrow.parquet import ParquetWriter

    first = next(tables)
    with ParquetWriter(path, first.schema) as writer:
        for table in filter(len, chain([first], tables)):
            writer.write_table(table)


def _delimited_query(schema: pa.Schema, is_first: bool, decimal: str) -> str:
    cells = []
    for position, kind in enumerate(schema.types):
        cell = f"c{position}"
        values = kind.value_type if pa.types.is_dictionary(kind) else kind
        if pa.types.is_nested(kind):
            cell = f"to_json({cell})"
        elif pa.types.is_floating(kind) and decimal == ",":
            cell = f"replace({cell}::VARCHAR, '.', ',')"
        elif "string" in str(values) or "binary" in str(values):
            cell = f"nullif({_disarmed(f'{cell}::VARCHAR')}, '')"
        cells.append(f"({cell})::VARCHAR")
    header = ", ".join(f"nullif({_disarmed(literal(name))}, '')" for name in schema.names)
    return (f"SELECT {header} UNION ALL " if is_first else "") + f"SELECT {', '.join(cells)} FROM scored"


def _disarmed(text: str) -> str:
    """SQL that puts an apostrophe before what a spreadsheet would run as a formula. Numbers stay."""
    formula = f"regexp_matches({text}, '^(\\s*[-+=@]|[\\t\\r])')"
    number = (
        f"regexp_full_match({text}, ' *(-+|[-+]\\p{{Sc}}?[\\d.,'' ]+([eE][-+]?\\d+)? ?[%\\p{{Sc}}]?|-inf) *')"
    )
    return f"CASE WHEN {formula} AND NOT {number} THEN '''' || {text} ELSE {text} END"


def _json_query(schema: pa.Schema, _is_first: bool, extend: bool) -> str:
    """With ``extend``, the first column holds the user's objects, which gain the other columns."""
    members = [
        f"{literal(field.name)}, "
        + (f"nullif(c{position}, 'NaN')" if pa.types.is_floating(field.type) else f"c{position}")
        for position, field in enumerate(schema)
    ]
    line = f"json_object({', '.join(members[extend:])})::VARCHAR"
    if extend:
        opened = r"rtrim(regexp_replace(c0, '[\r\n]+\s*', ' ', 'g')[:-2])"
        line = f"{opened} || CASE WHEN {opened} = '{{' THEN '' ELSE ',' END || ({line})[2:]"
    return f"SELECT {line} FROM scored"


def _copy(
    tables: Iterator[pa.Table], query: Callable[[pa.Schema, bool], str], path: Path, options: str
) -> None:
    """DuckDB cannot append to a file, so each batch is written beside it first."""
    import duckdb

    with (
        connect() as database,
        path.open("wb") as file,
        TemporaryDirectory(prefix=".", dir=path.parent) as folder,
    ):
        part = Path(folder, "part").absolute()
        for number, table in enumerate(tables):
            try:
                # By position, because DuckDB would take "a" and "A" for one name.
                database.register(
                    "scored", table.rename_columns([f"c{at}" for at in range(table.num_columns)])
                )
                database.execute(
                    f"COPY ({query(table.schema, number == 0)}) TO {literal(str(part))} "
                    f"(FORMAT csv, HEADER false, {options})"
                )
            except duckdb.Error as error:
                raise OSError(str(error).partition("\n")[0]) from error
            file.write(part.read_bytes())
