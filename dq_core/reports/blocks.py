"""The parts of a report. They hold plain text, which each kind of output escapes in its own way."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral, Real

from dq_core.reports.charts import Chart
from dq_core.reports.charts.chart import label
from dq_core.reports.health import worded

_LONGEST_TEXT = 4000
_LONGEST_CELL = 400
_SHORT_CELL = 20


@dataclass(frozen=True)
class Text:
    text: str

    @property
    def line(self) -> str:
        return label(self.text, _LONGEST_TEXT).strip()


@dataclass(frozen=True)
class Heading(Text):
    """Starts a section. ``verdict`` is a word of ``health``, which ``note`` may put otherwise."""

    verdict: str = ""
    note: str = ""

    @property
    def with_verdict(self) -> str:
        return f"{self.line}: {self.note or worded(self.verdict)}" if self.verdict else self.line


class Subheading(Text):
    pass


@dataclass(frozen=True)
class Banner(Text):
    """What a page opens with. Other outputs leave it out. An index lists the page's headings."""

    verdict: str = ""
    facts: Sequence[tuple[str, str]] = ()
    has_index: bool = False


@dataclass(frozen=True)
class Mark:
    """A verdict in a table's cell."""

    verdict: str

    def __str__(self) -> str:
        return worded(self.verdict)


class Code(Text):
    @property
    def lines(self) -> str:
        return "\n".join(label(line, _LONGEST_TEXT) for line in self.text.splitlines())


@dataclass(frozen=True)
class Table:
    """Cells are text, numbers, marks or None."""

    header: Sequence[str]
    rows: Sequence[Sequence[object]]

    @cached_property
    def cells(self) -> list[list[str]]:
        """The header and the rows, as text."""
        return [[label(_shown(cell), _LONGEST_CELL) for cell in row] for row in (self.header, *self.rows)]

    @property
    def numeric(self) -> list[bool]:
        """For each column, whether it holds only numbers."""
        return [
            all(row[column] is None or isinstance(row[column], Real) for row in self.rows)
            for column in range(len(self.header))
        ]

    @property
    def short(self) -> list[bool]:
        """For each column, whether its cells are better not wrapped."""
        columns = list(zip(*self.cells, strict=True))
        return [len(columns) <= 8 and max(map(len, column)) <= _SHORT_CELL for column in columns]


Block = Text | Table | Chart


def _shown(cell: object) -> str:
    if cell is None or cell != cell:
        return ""
    if isinstance(cell, Integral) or (isinstance(cell, float) and 1e4 <= abs(cell) < 1e15):
        return f"{cell:,.0f}"
    return f"{cell:,.5g}" if isinstance(cell, float) else str(cell)
