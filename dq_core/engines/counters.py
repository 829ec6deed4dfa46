"""Knowing that a counter is still unique without grouping a large table, where grouping is slow.

Take the top value and the checksum of a column at a time when it had no repeats. If the recent rows above
that top differ from each other, and explain all of the checksum's change, then the other values are as they
were, and there are still no repeats. Anything else, such as a deleted row, proves nothing either way.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from dq_core.engines.ranges import Range
from dq_core.engines.sql import Rows, Select, SqlTable

Digest = list[int]  # a column's top value, and the sum of its values' 64-bit hashes

_HASH = "hash of integer"


class Counters:
    """``known`` has each column's last digest without repeats, which is empty if there has been none."""

    def __init__(self, table: SqlTable, known: Mapping[str, Digest]) -> None:
        self._table = table
        self._known = {name: digest for name, digest in known.items() if self._suits(name)}
        self._provable = [name for name, digest in self._known.items() if digest]
        self._now: dict[str, Digest] = {}
        self.still_unique: set[str] = set()

    def aggregates(self) -> list[str]:
        """Of the whole table. They share the scan that counts its rows."""
        return [each for name in self._known for each in self._digest(name)]

    def selects(self, recent: Range) -> list[Select]:
        selects = []
        for name in self._provable:
            column, top = self._table.reference(name), int(self._known[name][0])
            found = [f"count(*) - count(DISTINCT {column})", self._digest(name)[1]]
            selects.append(Select(found, f"t WHERE {recent.condition(self._table)} AND {column} > {top}"))
        return selects

    def read(self, aggregates: Sequence[Any], selects: Sequence[Rows]) -> None:
        """The answers to :meth:`aggregates` and :meth:`selects`, which must be from one statement."""
        self._keep(list(self._known), aggregates)
        for name, [(repeats, added)] in zip(self._provable, selects, strict=True):
            if not repeats and self._now[name][1:] == [self._known[name][1] + int(added or 0)]:
                self.still_unique.add(name)

    def digests(self, columns: Sequence[str]) -> dict[str, Digest]:
        """Ask before looking for repeats, or one that came in between would pass for ever."""
        if new := [name for name in columns if self._suits(name) and name not in self._now]:
            aggregates = [each for name in new for each in self._digest(name)]
            self._keep(new, self._table.query(str(Select(aggregates, "t")))[0])
        return {name: self._now[name] for name in columns if name in self._now}

    def _keep(self, columns: Sequence[str], values: Sequence[Any]) -> None:
        for name, top, checksum in zip(columns, values[::2], values[1::2], strict=True):
            self._now[name] = [] if top is None else [int(top), int(checksum)]

    def _suits(self, name: str) -> bool:
        table = self._table
        is_integer = _HASH in table.functions and name in table.columns and table.kind(name) == "integer"
        return is_integer and not table.enforces_unique(name)

    def _digest(self, name: str) -> list[str]:
        column = self._table.reference(name)
        return [f"max({column})", f"sum({self._table.call(_HASH, column)})"]
