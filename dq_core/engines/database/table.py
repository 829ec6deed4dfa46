"""SQL on a table in a database. Every statement is a round trip, so those asked together go as one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial

import pyarrow as pa

from dq_core.engines.database import DatabaseTable
from dq_core.engines.dialects.columns import Column
from dq_core.engines.dialects.database import DatabaseDialect
from dq_core.engines.kinds import Kind
from dq_core.engines.sql import QueryError, Rows, Select, SqlTable
from dq_core.errors import DataError, TableNotFoundError


@dataclass(frozen=True)
class Described:
    """A table's quoted name and its columns, as the database has them."""

    dialect: DatabaseDialect
    name: str
    columns: dict[str, Column]


def describe(table: DatabaseTable) -> Described:
    dialect, missing = table.database.new_dialect(), "Check its name, its schema, and the right to read it"
    try:
        name, found = dialect.describe(table.parts, partial(table.database.run, dialect))
    except QueryError as error:
        found, missing = [], str(error).rstrip(".!")
    if not found:
        raise TableNotFoundError(f"There is no table {table.name!r} in {table.database.dialect}. {missing}.")
    columns = {column.name: column for column in found}
    if absent := [each for each in table.columns or () if each not in columns]:
        raise DataError(f"{table.name} has no column {absent[0]!r}. The columns are: {', '.join(columns)}")
    return Described(dialect, name, {each: columns[each] for each in table.columns or columns})


@dataclass(eq=False)
class RemoteTable(SqlTable):
    """The rows of a table that meet all ``conditions``."""

    table: DatabaseTable
    described: Described
    conditions: tuple[str, ...] = ()
    _others: dict[str, "RemoteTable"] = field(default_factory=dict)

    remote = True

    def __post_init__(self) -> None:
        self.dialect = self.described.dialect
        self.columns = list(self.described.columns)

    def kind(self, column: str) -> Kind:
        return self.described.columns[column].kind

    def arrow_type(self, column: str) -> pa.DataType | None:
        return self.described.columns[column].arrow

    def enforces_unique(self, column: str) -> bool:
        return self.described.columns[column].is_unique

    def beside(self, other: SqlTable) -> str | None:
        if not (isinstance(other, RemoteTable) and other.table.database == self.table.database):
            return None
        self._others[name := f"dq_beside_{len(self._others)}_"] = other
        return name

    def query(self, statement: str, where: str = "TRUE") -> Rows:
        dialect = self.described.dialect
        return self.table.database.run(dialect, self._whole(statement, where), dialect.rows)

    def query_all(self, selects: Sequence[Select]) -> list[Rows]:
        return [rows for together in self._fitting(selects) for rows in self._query_together(together)]

    def read(self, statement: str, columns: Sequence[Column]) -> pa.Table:
        dialect = self.described.dialect
        return self.table.database.run(
            dialect, self._whole(statement), partial(dialect.arrow, columns=columns)
        )

    def _fitting(self, selects: Sequence[Select]) -> Iterator[list[Select]]:
        together: list[Select] = []
        for select in selects:
            width = sum(len(each.expressions) + 1 for each in (*together, select))
            if together and width > self.described.dialect.most_expressions:
                yield together
                together = []
            together.append(select)
        if together:
            yield together

    def _query_together(self, selects: Sequence[Select]) -> list[Rows]:
        """A full join that never matches is a UNION ALL whose parts keep their own columns and types."""
        if len(selects) == 1:
            return [self.query(str(selects[0]))]
        sources = []
        for part, (expressions, rest) in enumerate(selects):
            named = [f"{each} AS dq_{part}_{place}" for place, each in enumerate([part, *expressions])]
            source = f"({Select(named, rest)}) AS dq_part{part}"
            sources.append(f"FULL JOIN {source} ON dq_0_0 = dq_{part}_0" if part else source)
        rows, answers, start = self.query(f"SELECT * FROM {' '.join(sources)}"), [], 0
        for select in selects:
            stop = start + 1 + len(select.expressions)
            answers.append([row[start + 1 : stop] for row in rows if row[start] is not None])
            start = stop
        return answers

    @cached_property
    def _rows(self) -> str:
        dialect, columns = self.described.dialect, self.described.columns.values()
        names = [dialect.quoted(column.name) for column in columns]
        read = (
            f"{column.reading.format(name)} AS {name}" for column, name in zip(columns, names, strict=True)
        )
        met = " AND ".join(f"({dialect.spell(each)})" for each in self.conditions) or "TRUE"
        stored = Select(list(read), f"{self.described.name} AS dq_stored")
        return f"SELECT * FROM ({stored}) AS dq_read WHERE {met}"

    def _whole(self, statement: str, where: str = "TRUE") -> str:
        dialect = self.described.dialect
        # t comes last, because the tables in the database may have that name too.
        views = {name: other._rows for name, other in self._others.items() if name in statement}
        views |= {"dq_rows": self._rows, "t": f"SELECT * FROM dq_rows WHERE {dialect.spell(where)}"}
        clauses = ", ".join(f"{name} AS {dialect.inlined} ({rows})" for name, rows in views.items())
        return f"WITH {clauses} {dialect.spell(statement)}"
