"""Running many analyzers' plans in as few statements as they can share."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Any, NamedTuple

from dq_core.engines.sql import QueryError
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
    sharing = defaultdict(list)
    for request in requests:
        sharing[request.plan.source, request.sql.keys].append(request)
    return {request: found for shared in sharing.values() for request, found in _isolating(shared).items()}


def _isolating(requests: Sequence[Request]) -> dict[Request, Groups | DataError]:
    """Halve a statement that fails, until the analyzers at fault stand alone."""
    try:
        return dict(_scan(requests))
    except (QueryError, LimitError) as error:
        if len(requests) == 1 or isinstance(error, LimitError):
            return dict.fromkeys(requests, error)
        middle = len(requests) // 2
        return _isolating(requests[:middle]) | _isolating(requests[middle:])


def _scan(requests: Sequence[Request]) -> dict[Request, Groups]:
    sql, source, most_groups = requests[0].sql, requests[0].plan.source, requests[0].most_groups
    keys = [key_name(index) for index in range(len(sql.keys))]
    if source is None:
        derived = dict(zip(keys, sql.keys, strict=True))
        derived |= {name: column for request in requests for name, column in request.sql.derived.items()}
        source = (
            f"SELECT {', '.join(['*', *(f'{column} AS {name}' for name, column in derived.items())])} FROM t"
        )
    selection = _Selection(sql, [aggregate for request in requests for aggregate in request.aggregates])
    statement = f"SELECT {', '.join([*selection.expressions, *keys])} FROM ({source})"
    if keys:
        statement += f" GROUP BY {', '.join(keys)} LIMIT {most_groups + 1}"
    rows = sql.table.query(statement)
    if len(rows) > most_groups:
        raise LimitError(f"There are more than {most_groups:,} groups. Group by something coarser")

    found: dict[Request, Groups] = {}
    for request in requests:
        readers = [selection.reader(aggregate) for aggregate in request.aggregates]
        found[request] = {}
        for row in rows:
            size, *cells = (read(row) for read in readers)
            if size:
                found[request][tuple(row[len(selection.expressions) :])] = Found(
                    request.plan.finish(*cells), size
                )
    return found


class _Selection:
    """A SELECT list in which no aggregate is computed twice."""

    def __init__(self, sql: Sql, aggregates: Sequence[str | Quantiles]) -> None:
        self._quantiles: dict[str | Quantiles, list[float]] = {}
        for aggregate in aggregates:
            at = self._quantiles.setdefault(_shared(aggregate), [])
            if isinstance(aggregate, Quantiles):
                at.extend(quantile for quantile in aggregate.at if quantile not in at)
        self._positions = {aggregate: position for position, aggregate in enumerate(self._quantiles)}
        self.expressions = [
            aggregate
            if isinstance(aggregate, str)
            else sql.call(aggregate.function, aggregate.of, ", ".join(map(str, at)), aggregate.accuracy)
            for aggregate, at in self._quantiles.items()
        ]

    def reader(self, aggregate: str | Quantiles) -> Callable[[Sequence[Any]], Any]:
        position = self._positions[_shared(aggregate)]
        if isinstance(aggregate, str):
            return itemgetter(position)
        places = [self._quantiles[_shared(aggregate)].index(quantile) for quantile in aggregate.at]
        return lambda row: row[position] and [row[position][place] for place in places]


def _shared(aggregate: str | Quantiles) -> str | Quantiles:
    return aggregate if isinstance(aggregate, str) else aggregate._replace(at=())
