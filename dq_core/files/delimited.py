"""CSV and its kin, as a table of text."""

import codecs
import csv
import io
import re
import shutil
from collections import Counter
from dataclasses import dataclass
from functools import reduce
from itertools import islice, pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from dq_core.errors import DataError, LimitError

from .options import MOST_COLUMNS, ReadOptions
from .source import Source

_DELIMITERS = "\t;|,"  # the comma loses ties, since it may be a decimal mark
_HEAD_LINES = 200
_VALUE = re.compile(r"[-+]?\d[\d.,:/ TZ+-]*")
_TOTAL = r"(?i)^\s*(grand )?(totals?|sum|summe|gesamt)\s*:?\s*$"


@dataclass(frozen=True)
class _Layout:
    delimiter: str
    header: list[str]
    first_line: int
    last_line: int

    @property
    def is_spaced(self) -> bool:
        return len(self.header) > 1 and all(name.startswith(" ") for name in self.header[1:])


def read_delimited(path: Path, options: ReadOptions) -> Source:
    try:
        with _open_text(path, options) as file:
            head = [line.lstrip("\ufeff") for line in islice(file, _HEAD_LINES)]
        if head and head[0].count("\0") > len(head[0]) / 4:
            raise UnicodeError
        layout = _find_layout(head, options)
        cells = _read_rows(path, layout, options)
    except (UnicodeError, pa.ArrowInvalid, csv.Error) as error:
        if isinstance(error, UnicodeError):
            raise DataError(
                f"It is not {options.encoding} text. Give its --encoding, such as cp1252 or utf-16."
            ) from error
        raise DataError(f"It cannot be read as CSV: {error}. Look for a quote that is not closed.") from error

    notes = [f"The header is taken from line {layout.first_line}."] if layout.first_line > 1 else []
    rows, cells = len(cells), _without_padding(cells)
    if len(cells) < rows:
        notes.append(f"Rows without any value are left out: {rows - len(cells):,}.")
    if _ends_with_total(cells):
        cells = cells[:-1]
        notes.append("The last row holds totals, and is left out.")
    return Source(cells, cells, tuple(notes), layout.delimiter)


def _open_text(path: Path, options: ReadOptions) -> io.TextIOWrapper:
    return io.TextIOWrapper(pa.input_stream(path), options.encoding, newline="")


def _find_layout(head: list[str], options: ReadOptions) -> _Layout:
    skipped = (options.header_line or 1) - 1
    longest = csv.field_size_limit()
    lines = [line for line in head[skipped:] if len(line) < longest] or head[skipped : skipped + 1]
    if not any(line.strip() for line in lines):
        raise DataError("It is empty, without even a header. Check the export that wrote it.")
    delimiter = options.delimiter or max(_DELIMITERS, key=lambda each: _regularity(lines, each))
    if not options.delimiter and not _regularity(lines, delimiter):
        delimiter = ","
    width = _usual_width(lines, delimiter)[0]
    most_filled = max(map(_filled, csv.reader(lines, delimiter=delimiter)))

    reader = csv.reader(head[skipped:], delimiter=delimiter)
    first_line = skipped + 1
    for record in reader:
        # Titles, export details and group names above a table fill few of its columns.
        if options.header_line or _filled(record) > 0.6 * min(width, most_filled):
            break
        first_line = skipped + reader.line_num + 1
    if not options.header_line and _looks_like_data(record):
        raise DataError(
            f"Line {first_line} looks like data, not like column names. Add a header, or give --header-line."
        )
    if len(record) > MOST_COLUMNS:
        raise LimitError(f"It has {len(record):,} columns; the limit is {MOST_COLUMNS:,}.")
    return _Layout(delimiter, record, first_line, skipped + reader.line_num)


def _usual_width(lines: list[str], delimiter: str) -> tuple[int, float]:
    """The commonest number of fields, and the share of records that have it."""
    records = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    widths = Counter(len(record) for record in records if "".join(record).strip())
    width = max(widths, key=lambda each: (widths[each], each), default=1)
    return width, widths[width] / max(widths.total(), 1)


def _regularity(lines: list[str], delimiter: str) -> float:
    width, share = _usual_width(lines, delimiter)
    return share if width > 1 else 0


def _filled(record: list[str]) -> int:
    """The first name counts even if it is empty, as pandas and R leave it above their row labels."""
    return 1 + sum(bool(cell.strip()) for cell in record[1:]) if "".join(record).strip() else 0


def _looks_like_data(record: list[str]) -> bool:
    values = [cell.strip() for cell in record if _VALUE.fullmatch(cell.strip())]
    if len(values) > 1 and all(map(str.isdigit, values)):  # names such as 0, 1, 2 or 2023, 2024
        return any(int(after) != int(before) + 1 for before, after in pairwise(values))
    return len(values) > len(record) / 4


def _read_rows(path: Path, layout: _Layout, options: ReadOptions) -> pa.Table:
    misfits: list[pyarrow.csv.InvalidRow] = []

    def skip_if_blank(row: pyarrow.csv.InvalidRow) -> str:
        if row.text.strip(f" \t\x1a{layout.delimiter}"):
            misfits.append(row)
            return "error"
        return "skip"

    positions = [str(position) for position in range(len(layout.header))]
    try:
        rows = pyarrow.csv.read_csv(
            _body(path, layout, options),
            pyarrow.csv.ReadOptions(column_names=positions, block_size=1 << 24, use_threads=False),
            pyarrow.csv.ParseOptions(
                delimiter=layout.delimiter, newlines_in_values=True, invalid_row_handler=skip_if_blank
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(positions, pa.string())),
        )
    except pa.ArrowInvalid as error:
        if not misfits:
            raise
        row = misfits[0]
        raise DataError(
            f"Row {row.number} has {row.actual_columns} fields, but the header on line {layout.first_line} "
            f"has {row.expected_columns}. Correct it, or give --delimiter or --header-line."
        ) from error
    last = rows[positions[-1]][-1].as_py() if len(rows) else ""
    if last.endswith(("\n", "\r")) and last.count(layout.delimiter) >= len(positions) - 1:
        raise DataError(
            f"A quote in row {len(rows)} is not closed, and takes in the rows after it. Close it."
        )
    return rows.rename_columns(layout.header)


def _body(path: Path, layout: _Layout, options: ReadOptions) -> pa.Buffer:
    """What follows the header, in UTF-8."""
    body = pa.BufferOutputStream()
    body.write(b"\n")  # Arrow refuses an empty stream
    with _open_text(path, options) as file:
        for _ in range(layout.last_line):
            file.readline()
        text = codecs.getwriter("utf-8")(body)
        if layout.is_spaced:  # Arrow does not see a quote that follows a space
            records = csv.reader(file, delimiter=layout.delimiter, skipinitialspace=True)
            csv.writer(text, delimiter=layout.delimiter).writerows(records)
        else:
            shutil.copyfileobj(file, text, 1 << 20)
    return body.getvalue()


def _without_padding(cells: pa.Table) -> pa.Table:
    """Drop what spreadsheets add: nameless empty columns, and rows of bare separators."""
    if cells.num_columns == 1:
        return cells
    filled = [pc.not_equal(column, "") for column in cells.columns]
    kept = [at for at, name in enumerate(cells.column_names) if name.strip() or pc.any(filled[at]).as_py()]
    has_value = reduce(pc.or_, filled).to_numpy()
    table = cells.select(kept)[: np.flatnonzero(has_value).max(initial=-1) + 1]
    # Between other rows, a few are spacers. More are data that has gone missing, and must be judged.
    empty = len(table) - has_value.sum()
    return table.filter(has_value[: len(table)]) if 0 < empty <= max(1, len(table) / 100) else table


def _ends_with_total(cells: pa.Table) -> bool:
    labels = (column for column in cells.columns if len(column) > 2 and column[-1].as_py().strip())
    first = next(labels, None)
    if first is None or not re.match(_TOTAL, first[-1].as_py()):
        return False
    return pc.sum(pc.match_substring_regex(first, _TOTAL)).as_py() == 1
