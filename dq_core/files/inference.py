"""Giving a text file's columns their types. Where one column is ambiguous, the others may settle it."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pyarrow as pa

from dq_core.columns.roles import ColumnType
from dq_core.errors import DataError

from .columns import Readings, TextColumn
from .options import MARKS, ORDERS, ReadOptions
from .source import Source

_REMEDIES = {MARKS: "--decimal '.' or --decimal ','", ORDERS: "--date-order dmy or --date-order mdy"}


def typed(source: Source, options: ReadOptions, expected: Mapping[str, ColumnType]) -> Source:
    cells = source.table
    names, notes = _names(cells.column_names, list(expected))

    def read(name: str, text: pa.ChunkedArray) -> tuple[TextColumn, Readings]:
        column = TextColumn(name, text, source, options, expected.get(name))
        return column, column.as_text() if name in options.text_columns else column.read()

    with ThreadPoolExecutor(pa.cpu_count()) as threads:
        columns = list(threads.map(read, names, cells.columns))
    evidence = {key for _, each in columns if len(each.values) == 1 for key in each.values}
    arrays = []
    for column, readings in columns:
        try:
            values, remarks = column.dated(readings.column(_convention(readings, evidence, source.delimiter)))
            arrays.append(values)
            notes += [*readings.notes, *remarks]
        except DataError as error:
            if options.needs(readings.name):
                raise
            arrays.append(column.as_text().column(None))
            notes.append(f"{error} It is read as text.")
    return replace(
        source,
        frame=pa.table(arrays, names=names),
        notes=(*source.notes, *notes),
        decimal="," if evidence & set(MARKS) == {","} else ".",
    )


def _convention(readings: Readings, evidence: set[str | None], delimiter: str) -> str | None:
    if len(readings.values) == 1:
        return next(iter(readings.values))
    choices = MARKS if "." in readings.values else ORDERS
    likely = evidence & set(choices)
    if choices == MARKS and "." in readings.example and delimiter != ";":
        likely.add(".")
    if len(likely) != 1:
        raise DataError(
            f"Column {readings.name!r} has {readings.quoted}, "
            f"which can be read in two ways. Give {_REMEDIES[choices]}."
        )
    return likely.pop()


def _names(header: Sequence[str], expected: Sequence[str]) -> tuple[list[str], list[str]]:
    """Tidy names, spelt as the model spells them where only case, spaces or underscores differ."""

    def bare(name: str) -> str:
        return re.sub(r"[\s_-]", "", name).casefold()

    names = [
        name if name in expected else name.strip() or f"column_{at + 1}" for at, name in enumerate(header)
    ]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise DataError(
            f"Its header repeats {', '.join(map(repr, repeated))}. Rename them, or give --header-line."
        )
    absent = {bare(name): name for name in expected if name not in names}
    matched = [name if name in expected else absent.pop(bare(name), name) for name in names]
    changes = [f"{old!r} as {new!r}" for old, new in zip(names, matched, strict=True) if old != new]
    more = f" and {len(changes) - 3} more" if len(changes) > 3 else ""
    return matched, [f"Columns are named as in training: {', '.join(changes[:3])}{more}."] if changes else []
