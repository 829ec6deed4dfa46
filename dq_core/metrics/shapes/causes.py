"""From the series that failed to the few causes behind them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from dq_core.metrics.shapes.judgement import Judged
from dq_core.metrics.shapes.record import Facet
from dq_core.metrics.shapes.series import NAMES

# One fault moves many statistics. The first of these that failed says best what happened.
_TELLING = (
    *("missing", "garbled", "placeholder", "markup", "padded", "blank", "infinite", "one value"),
    *("middle", "mean", "negative", "zero", "late", "early", "age", "lost", "high", "low", "top", "bottom"),
    *(
        "upper",
        "lower",
        "form",
        "repeats",
        "copies",
        "new",
        "largest new",
        "largest rare",
        "commonest",
        "usual",
        "mix",
    ),
    *("variety", "link"),
)
_SHARED = (*_TELLING[:7], "negative", "zero", "late", "early")  # what one fault does to several columns
_OF_REPEATS = (
    "copies",
    "repeats",
    "new",
    "early",
    "age",
    "middle",
    "low",
    "lower",
    "bottom",
    "commonest",
    "variety",
)


@dataclass(frozen=True)
class Failure:
    """A series that is out of its band. ``place`` is its column's."""

    index: int
    place: int
    name: str
    facet: int
    key: int
    value: float
    expected: float
    size: float
    excess: float

    @property
    def is_rise(self) -> bool:
        return self.value > self.expected

    @property
    def kind(self) -> str:
        if self.name == "commonest" and self.value > 0.98:
            return "one value"
        if self.name == "usual" and self.facet == Facet.VALUE and self.value < self.expected / 10:
            return "lost"
        return "form" if self.facet == Facet.FORM else self.name


def failures(judged: Judged) -> list[Failure]:
    series = judged.series
    return [
        Failure(
            index,
            int(series.place[index]),
            NAMES[series.code[index]],
            int(series.facet[index]),
            int(series.key[index]),
            float(series.values[-1, index]),
            float(judged.band.expected[index]),
            float(series.sizes[-1, index]),
            float(judged.excess[index]),
        )
        for index in np.flatnonzero(judged.excess > 1).tolist()
    ]


def causes(failed: list[Failure], names: list[str], partner: Callable[[int], str]) -> list[list[Failure]]:
    """The most telling failure of each column, worst first. Those with one cause are in one list.

    ``partner`` names the column that the one at a place usually follows.
    """
    of_rows = sorted((each for each in failed if not names[each.place]), key=lambda each: -each.facet)[:1]
    by_column: dict[int, list[Failure]] = {}
    for each in sorted(failed, key=lambda each: (_TELLING.index(each.kind), -each.excess)):
        if names[each.place] and not (of_rows and each.name in _OF_REPEATS):
            by_column.setdefault(each.place, []).append(each)

    def blame(own: list[Failure]) -> tuple[bool, float]:
        """A broken link shows in both its columns. The one at fault has lost all its others too."""
        direct = [each.excess * (2 if each.kind == "lost" else 1) for each in own if each.name != "link"]
        return bool(direct), max(direct, default=own[0].expected - 2 * own[0].value)

    groups: list[list[Failure]] = []
    for own in sorted(by_column.values(), key=blame, reverse=True):
        lead = own[0]
        same = next((group for group in groups if _is_same_cause(group[0], lead)), None)
        if lead.name == "link" and groups:
            blamed = [names[each.place] for group in groups for each in group]
            if groups[0][0].name != "link" or partner(lead.place) in blamed:
                continue
        if same:
            same.append(lead)
        else:
            groups.append([lead])
    return [of_rows, *groups] if of_rows else groups


def _is_same_cause(one: Failure, other: Failure) -> bool:
    if one.kind != other.kind or one.kind not in _SHARED:
        return False
    changes = one.value - one.expected, other.value - other.expected
    return abs(changes[0] - changes[1]) <= 0.2 * abs(changes[0])
