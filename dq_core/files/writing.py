"""A source's rows with columns added. The user's own cells are written as they came."""

import os
import uuid
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from dq_core.errors import ConfigError, DataError
from dq_core.rows.cells import decoded, is_text

from .reading import DELIMITED, JSON_LINES, PARQUET
from .source import Source


def check_output(output: str | os.PathLike[str], source: str | os.PathLike[str]) -> None:
    """Refuse early what ``write`` could not write, or what would change the input."""
    path = Path(output)
    if path.suffix.lower() not in (*PARQUET, *DELIMITED, *JSON_LINES):
        raise ConfigError(f"The output {path} must end in .parquet, .csv, .tsv or .jsonl.")
    if path.resolve().is_relative_to(Path(source).resolve()):
        raise ConfigError(f"The output {path} would change the input. Choose another place.")


def write(
    source: Source, added: pa.Table, output: str | os.PathLike[str], keep: pa.Array | None = None
) -> None:
    """Write all rows, or those to ``keep``. The file appears whole or not at all."""
    path = Path(output)
    suffix = path.suffix.lower()
    draft = path.with_name(f".{uuid.uuid4().hex}{suffix}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if suffix in PARQUET:
            from pyarrow.parquet import write_table

            write_table(_kept(_beside(_typed_cells(source), added), keep), draft)
        elif suffix in DELIMITED:
            delimiter = "\t" if suffix in (".tsv", ".tab") else source.delimiter.replace("\t", ",")
            _write_delimited(_kept(_beside(source.cells, added), keep), draft, delimiter, source.decimal)
        elif source.json_objects is None or set(added.column_names) & set(source.cells.column_names):
            _write_json_lines(_kept(_beside(_typed_cells(source), added), keep), draft)
        else:
            _write_json_lines(_kept(added.add_column(0, "", source.json_objects), keep), draft, extend=True)
        draft.replace(path)
    except (OSError, pa.ArrowException) as error:
        cause = os.strerror(error.errno) if isinstance(error, OSError) and error.errno else error
        raise DataError(
            f"Cannot write {path}: {cause}. Check the folder's permissions and free space."
        ) from error
    finally:
        if draft.exists():
            draft.unlink()


def _typed_cells(source: Source) -> pa.Table:
    """Numbers and dates as such, and text as it was before tidying."""
    columns = [
        pc.if_else(pc.equal(cells, ""), None, cells)
        if values.type == pa.large_string() and source.cells is not source.table
        else values
        for values, cells in zip(source.table.columns, source.cells.columns, strict=True)
    ]
    return pa.table(columns, source.table.column_names)


def _beside(own: pa.Table, added: pa.Table) -> pa.Table:
    """Scores from an earlier run give way to the new ones."""
    own = own.select([at for at, name in enumerate(own.column_names) if name not in added.column_names])
    return pa.table([*own.columns, *added.columns], [*own.column_names, *added.column_names])


def _kept(table: pa.Table, keep: pa.Array | None) -> pa.Table:
    return table if keep is None else table.filter(keep)


def _write_delimited(table: pa.Table, path: Path, delimiter: str, decimal: str) -> None:
    cells = []
    for position, kind in enumerate(table.schema.types):
        cell = f"c{position}"
        if pa.types.is_nested(kind):
            cell = f"to_json({cell})"
        elif pa.types.is_floating(kind) and decimal == ",":
            cell = f"replace({cell}::VARCHAR, '.', ',')"
        elif (
            is_text(decoded(pa.nulls(0, kind)).type)
            or pa.types.is_binary(kind)
            or pa.types.is_large_binary(kind)
        ):
            cell = f"nullif({_disarmed(f'{cell}::VARCHAR')}, '')"
        cells.append(cell)
    header = ", ".join(f"nullif({_disarmed(_literal(name))}, '')" for name in table.column_names)
    rows = ", ".join(f"({cell})::VARCHAR" for cell in cells)
    _copy(
        table,
        f"SELECT {header} UNION ALL SELECT {rows} FROM scored",
        path,
        f"DELIMITER {_literal(delimiter)}",
    )


def _disarmed(text: str) -> str:
    """SQL that puts an apostrophe before what a spreadsheet would run as a formula. Numbers stay."""
    formula = f"regexp_matches({text}, '^(\\s*[-+=@]|[\\t\\r])')"
    number = (
        f"regexp_full_match({text}, ' *(-+|[-+]\\p{{Sc}}?[\\d.,'' ]+([eE][-+]?\\d+)? ?[%\\p{{Sc}}]?|-inf) *')"
    )
    return f"CASE WHEN {formula} AND NOT {number} THEN '''' || {text} ELSE {text} END"


def _write_json_lines(table: pa.Table, path: Path, *, extend: bool = False) -> None:
    """With ``extend``, the first column holds the user's objects, which gain the other columns."""
    members = [
        f"{_literal(field.name)}, "
        + (f"nullif(c{position}, 'NaN')" if pa.types.is_floating(field.type) else f"c{position}")
        for position, field in enumerate(table.schema)
    ]
    line = f"json_object({', '.join(members[extend:])})::VARCHAR"
    if extend:
        opened = r"rtrim(regexp_replace(c0, '[\r\n]+\s*', ' ', 'g')[:-2])"
        line = f"{opened} || CASE WHEN {opened} = '{{' THEN '' ELSE ',' END || ({line})[2:]"
    _copy(table, f"SELECT {line} FROM scored", path, "QUOTE '', ESCAPE ''")


def _copy(table: pa.Table, query: str, path: Path, options: str) -> None:
    import duckdb

    with duckdb.connect(config={"autoinstall_known_extensions": False}) as database:
        database.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
        try:
            # By position, because DuckDB would take "a" and "A" for one name.
            database.register("scored", table.rename_columns([f"c{at}" for at in range(table.num_columns)]))
            database.execute(
                f"COPY ({query}) TO {_literal(str(path.absolute()))} (FORMAT csv, HEADER false, {options})"
            )
        except duckdb.Error as error:
            raise OSError(str(error).partition("\n")[0]) from error


def _literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
