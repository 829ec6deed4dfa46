"""CSV and its kin, as a table of text. DuckDB finds the dialect and parses; here the table is cut out."""

import io
import re
import tempfile
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from statistics import multimode

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dq_core.errors import DataError, LimitError

from .database import LONGEST_RECORD, connect
from .options import MOST_COLUMNS, ReadOptions
from .source import Source

_DELIMITERS = "\t;|,"
_HEAD = 200  # records
_VALUE = re.compile(r"[-+]?\d[\d.,:/ TZ+-]*")
_TOTAL = r"(?i)^\s*(grand )?(totals?|sum|summe|gesamt)\s*:?\s*$"


def read_delimited(path: Path, options: ReadOptions) -> Source:
    skipped = (options.header_line or 1) - 1
    text = _text(path, options.encoding).split("\n", skipped)[skipped:] or [""]
    if not text[0].strip():
        raise DataError("It is empty, without even a header. Check the export that wrote it.")
    delimiter, records = _parse(text[0], options.delimiter, skipped)
    lines = _lines(text.pop(), records, skipped)

    has_value = np.any([_is_filled(column) for column in records.columns], axis=0)
    first = 0 if options.header_line else _header_position(records[:_HEAD])
    header = [column[first].as_py() for column in records.columns if column[first].is_valid]
    if not options.header_line and _looks_like_data(header):
        raise DataError(
            f"Line {lines[first]} looks like data, not like column names. "
            "Add a header, or give --header-line."
        )
    widths = sum(column.is_valid().to_numpy().astype(np.int32) for column in records.columns)
    rows = np.flatnonzero((widths == len(header)) | has_value)
    rows = rows[rows > first]
    for row in np.flatnonzero(widths[rows] != len(header))[:1]:
        raise DataError(
            f"Row {row + 1} has {widths[rows[row]]} fields, but the header on line {lines[first]} has "
            f"{len(header)}. Correct line {lines[rows[row]]}, or give --delimiter or --header-line."
        )

    notes = [f"The header is taken from line {lines[first]}."] if lines[first] > 1 else []
    if len(header) > 1 and (spacers := _spacers(~has_value[rows])).any():
        rows = rows[~spacers]
        notes.append(f"Rows without any value are left out: {spacers.sum():,}.")
    cells = _cells(records.take(rows), header)
    if _ends_with_total(cells):
        cells, rows = cells[:-1], rows[:-1]
        notes.append("The last row holds totals, and is left out.")
    return Source(cells, cells, tuple(notes), delimiter, lines=lines[rows])


def _text(path: Path, encoding: str) -> str:
    """With one kind of line end outside quotes, which is all that DuckDB takes."""
    try:
        with io.TextIOWrapper(pa.input_stream(path), encoding, newline="") as file:
            text = file.read().lstrip("\ufeff").rstrip("\x1a")
        if text[:100].count("\0") > len(text[:100]) / 4:  # UTF-16 without its mark is valid UTF-8
            raise UnicodeError
    except UnicodeError:
        raise DataError(
            f"It is not {encoding} text. Give its --encoding, such as cp1252 or utf-16."
        ) from None
    if "\r" not in text:
        return text
    if "\r" not in "".join(text.split('"')[1::2]):
        return text.replace("\r\n", "\n").replace("\r", "\n")
    quoted = r'(?<![^\n\r,;|\t ])"[^"]*(?:""[^"]*)*"'
    return re.sub(rf"({quoted})|\r\n?", lambda found: found[1] or "\n", text)


def _parse(text: str, delimiter: str | None, skipped: int) -> tuple[str, pa.Table]:
    """Every record that is not an empty line, with nulls after its last field."""
    with tempfile.TemporaryDirectory() as folder, connect() as database:
        copy = Path(folder, "utf8.csv")
        size = copy.write_bytes(text.encode() + b"\n")
        longest = min(size + 64, LONGEST_RECORD)
        file = (
            f"$path, quote = '\"', escape = '\"', comment = '', header = false, new_line = '\\n', "
            f"max_line_size = {longest}, buffer_size = {2 * longest}"
        )
        delimiter, width = _dialect(database, file, copy, text[: 1 << 20], delimiter)
        columns = {f"c{position}": "VARCHAR" for position in range(width + 1)}  # one spare, for long rows
        query = (
            f"FROM read_csv({file}, delim = $delimiter, columns = $columns, auto_detect = false, "
            "null_padding = true, parallel = false, nullstr = chr(10), allow_quoted_nulls = false)"
        )
        try:
            parameters = {"path": str(copy), "delimiter": delimiter, "columns": columns}
            return delimiter, pa.table(database.sql(query, params=parameters))
        except (duckdb.Error, OSError) as error:  # whose message quotes the line
            found = re.search(r"Error on Line: (\d+)", str(error))
            place = f" near line {int(found[1]) + skipped}" if found else ""
            cause = "A quote is not closed, or text follows it,"
            if "Expected Number of Columns" in str(error):
                cause = "A row has more fields than the header"
            elif "Maximum line size" in str(error):
                cause = f"A row is longer than {LONGEST_RECORD >> 20} MB, or its quote is not closed,"
            raise DataError(f"{cause}{place}. Correct it, or give --delimiter or --header-line.") from None


def _dialect(
    database: duckdb.DuckDBPyConnection, file: str, path: Path, head: str, given: str | None
) -> tuple[str, int]:
    """The delimiter, and the most fields that the first records have."""
    lines = [line for line in head.split("\n", _HEAD)[:_HEAD] if line.strip()]
    first = next((line for line in lines if set(line) & set(given or _DELIMITERS)), "")
    # A broken quote leaves DuckDB without an answer. Reading on with this one lets it name the line.
    fallback = given or max(reversed(_DELIMITERS), key=first.count)
    if (fields := first.count(fallback) + 1) > MOST_COLUMNS:
        raise LimitError(f"It has {fields:,} columns; the limit is {MOST_COLUMNS:,}.")
    guesses = {}
    # Padding sees past titles, but is misled by decimal commas; ignoring errors is the other way round.
    for leniency in ("ignore_errors", "null_padding"):
        query = (
            f"SELECT Delimiter, len(Columns) FROM sniff_csv({file}, {leniency} = true, "
            f"all_varchar = true, sample_size = {_HEAD}{', delim = $delimiter' if given else ''})"
        )
        with suppress(duckdb.Error):
            parameters = {"path": str(path)} | ({"delimiter": given} if given else {})
            found, width = database.execute(query, parameters).fetchall()[0]
            if width > 1:
                guesses[found] = width
    if fields > 1:
        guesses.setdefault(fallback, fields)
    lines_with = {each: sum(each in line for line in lines) for each in guesses}
    # A list of values, of which a few hold a semicolon, is one column.
    guesses = {
        each: guesses[each] for each in guesses if each in lines[0] or lines_with[each] >= len(lines) / 3
    }
    best = max(guesses, key=lambda each: (lines_with[each], each != ","), default=given or ",")
    return best, guesses.get(best, 1)


def _lines(text: str, records: pa.Table, skipped: int) -> np.ndarray:
    """The line on which each record starts."""
    if text.count("\n") + (not text.endswith("\n")) == len(records):
        return np.arange(len(records)) + skipped + 1
    breaks = sum(pc.count_substring(column, "\n").fill_null(0).to_numpy() for column in records.columns)
    lines, starts, at = text.split("\n"), [], 0
    for within in breaks.tolist():
        while not lines[at]:
            at += 1
        starts.append(at + 1)
        at += within + 1
    if any(lines[at:]):  # DuckDB stops there without a word
        line = at + skipped + (not (starts and lines[at - 1].count('"') % 2))
        raise DataError(f"A quote is not closed near line {line}, and takes in the rows after it. Close it.")
    return np.array(starts) + skipped


def _is_filled(cells: pa.ChunkedArray) -> np.ndarray:
    return pc.not_equal(pc.utf8_trim_whitespace(cells), "").fill_null(False).to_numpy()


def _header_position(head: pa.Table) -> int:
    """Titles, export details and group names above a table fill few of its columns."""
    filled = np.array([_is_filled(column) for column in head.columns])
    filled[0] = filled.any(axis=0)  # pandas and R leave the name above their row labels empty
    widths = sum(column.is_valid().to_numpy().astype(int) for column in head.columns)[filled[0]]
    usual = max(multimode(widths.tolist()), default=0)
    counts = filled.sum(axis=0)
    return int(np.argmax(counts > 0.6 * min(counts.max(), usual)))


def _looks_like_data(record: list[str]) -> bool:
    values = [cell.strip() for cell in record if _VALUE.fullmatch(cell.strip())]
    if len(values) > 1 and all(map(str.isdigit, values)):  # names such as 0, 1, 2 or 2023, 2024
        return any(int(after) != int(before) + 1 for before, after in pairwise(values))
    return len(values) > len(record) / 4


def _spacers(is_empty: np.ndarray) -> np.ndarray:
    """Empty rows at the end, and a few between others. More are data that has gone missing."""
    at_end = np.logical_and.accumulate(is_empty[::-1])[::-1]
    return is_empty if (is_empty & ~at_end).sum() <= max(1, (~at_end).sum() / 100) else at_end


def _cells(rows: pa.Table, header: list[str]) -> pa.Table:
    """Without the nameless empty columns that spreadsheets add, or a space after every delimiter."""
    columns = rows.columns[: len(header)]
    if all(name.startswith(" ") for name in header[1:]):
        columns[1:] = [pc.utf8_ltrim(column, " ") for column in columns[1:]]
    kept = [at for at, name in enumerate(header) if name.strip() or _is_filled(columns[at]).any()]
    return pa.table([columns[at] for at in kept], [header[at] for at in kept])


def _ends_with_total(cells: pa.Table) -> bool:
    labels = (column for column in cells.columns if len(column) > 2 and column[-1].as_py().strip())
    first = next(labels, None)
    if first is None or not re.match(_TOTAL, first[-1].as_py()):
        return False
    return pc.sum(pc.match_substring_regex(first, _TOTAL)).as_py() == 1
