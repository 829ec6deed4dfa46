"""Running many analyzers' plans in as few statements as they can share."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, NamedTuple

from dq_core.engines.sql import QueryError, Rows, Select
from dq_core.errors import DataError, LimitError
from dq_core.metrics.plans import Plan, Quantiles, Sql, Value, key_name


class Found(NamedTuple):
    """A value, and the number of rows behind it."""

    value: Value
    rows: int


Groups = dict[tuple[Any, ...], Found]  # by the values of the keys; groups without rows are left out


@dataclass(frozen=True, eq=False)
class Request:
    plan: Plan
    sql: Sql
    most_groups: int

    @property
    def aggregates(self) -> list[str | Quantiles]:
        return ["sum(size)" if self.plan.source else self.sql.count(), *self.plan.aggregates]


def run(requests: Sequence[Request]) -> dict[Request, Groups | DataError]:
    """If a statement fails, the requests are halved until those at fault stand alone."""
    sharing = defaultdict(list)
    for request in requests:
        sharing[request.plan.source, request.sql.keys].append(request)
    scans = [_Scan(shared) for shared in sharing.values()]
    try:
        answers = requests[0].sql.table.query_all([scan.select for scan in scans]) if scans else []
    except QueryError as error:
        if len(requests) == 1:
            return {requests[0]: error}
        ordered = [request for shared in sharing.values() for request in shared]
        return run(ordered[: len(ordered) // 2]) | run(ordered[len(ordered) // 2 :])
    return {
        request: found
        for scan, rows in zip(scans, answers, strict=True)
        for request, found in scan.read(rows).items()
    }


class _Scan:
    """Requests with the same source and the same groups."""

    def __init__(self, requests: Sequence[Request]) -> None:
        self._requests, self._most_groups = requests, requests[0].most_groups
        sql, source = requests[0].sql, requests[0].plan.source
        keys = [key_name(index) for index in range(len(sql.keys))]
        if source is None:
            derived = dict(zip(keys, sql.keys, strict=True))
            derived |= {name: column for request in requests for name, column in request.sql.derived.items()}
            source = str(Select(["*", *(f"{column} AS {name}" for name, column in derived.items())], "t"))
        self._selection = _Selection(sql, [each for request in requests for each in request.aggregates])
        grouping = f" GROUP BY {', '.join(keys)} LIMIT {self._most_groups + 1}" if keys else ""
        self.select = Select([*self._selection.expressions, *keys], f"({source}){grouping}")

    def read(self, rows: Rows) -> dict[Request, Groups | DataError]:
        if len(rows) > self._most_groups:
            message = f"There are more than {self._most_groups:,} groups. Group by something coarser"
            return dict.fromkeys(self._requests, LimitError(message))
        width = len(self._selection.expressions)
        groups = [tuple(row[width:]) for row in rows]
        columns = [_plain(cells) for cells in zip(*rows, strict=True)] or [()] * width
        found: dict[Request, Groups | DataError] = {}
        for request in self._requests:
            sizes, *cells = (self._selection.column(each, columns) for each in request.aggregates)
            finish = request.plan.finish
            found[request] = {
                group: Found(finish(*values), size)
                for group, size, *values in zip(groups, sizes, *cells, strict=True)
                if size
            }
        return found


def _plain(cells: Sequence[Any]) -> Sequence[Any]:
    """Databases give sums of integers as decimals, which do not mix with floats."""
    if not isinstance(next((cell for cell in cells if cell is not None), None), Decimal):
        return cells
    return [
        cell if cell is None else int(cell) if cell.as_tuple().exponent == 0 else float(cell)
        for cell in cells
    ]


class _Selection:
    """A SELECT list in which no aggregate is computed twice."""

    def __init__(self, sql: Sql, aggregates: Sequence[str | Quantiles]) -> None:
        self._sql = sql
        self._fractions: dict[Quantiles, dict[float, int]] = defaultdict(dict)
        for quantiles in aggregates:
            if isinstance(quantiles, Quantiles):
                places = self._fractions[quantiles._replace(at=())]
                for fraction in quantiles.at:
                    places.setdefault(fraction, len(places))
        self._spelt = {aggregate: self._spell(aggregate) for aggregate in dict.fromkeys(aggregates)}
        self.expressions = list(dict.fromkeys(each for spelt in self._spelt.values() for each in spelt))
        self._positions = {expression: position for position, expression in enumerate(self.expressions)}

    def column(self, aggregate: str | Quantiles, columns: Sequence[Sequence[Any]]) -> Sequence[Any]:
        """The aggregate's result for each group."""
        own = [columns[self._positions[each]] for each in self._spelt[aggregate]]
        if isinstance(aggregate, str):
            return own[0]
        if aggregate.function not in self._sql.table.functions:
            return [None if cells[0] is None else list(cells) for cells in zip(*own, strict=True)]
        places = [self._fractions[aggregate._replace(at=())][fraction] for fraction in aggregate.at]
        return [cell and [cell[place] for place in places] for cell in own[0]]

    def _spell(self, aggregate: str | Quantiles) -> list[str]:
        if isinstance(aggregate, str):
            return [aggregate]
        function, of, at, accuracy = aggregate
        if function not in self._sql.table.functions:  # an engine without lists
            return [self._sql.call(function.removesuffix("s"), of, fraction, accuracy) for fraction in at]
        shared = ", ".join(map(str, self._fractions[aggregate._replace(at=())]))
        return [self._sql.call(function, of, shared, accuracy)]
