"""The parts of a report. They hold plain text, which each kind of output escapes in its own way."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral, Real

from dq_core.reports.charts import Chart
from dq_core.reports.charts.chart import label

_LONGEST_TEXT = 4000
_LONGEST_CELL = 300


@dataclass(frozen=True)
class Text:
    text: str

    @property
    def line(self) -> str:
        return label(self.text, _LONGEST_TEXT).strip()


class Heading(Text):
    pass


class Code(Text):
    @property
    def lines(self) -> str:
        return "\n".join(label(line, _LONGEST_TEXT) for line in self.text.splitlines())


@dataclass(frozen=True)
class Table:
    """Cells are text, numbers or None."""

    header: Sequence[str]
    rows: Sequence[Sequence[object]]

    @property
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


Block = Text | Table | Chart


def _shown(cell: object) -> str:
    if cell is None or cell != cell:
        return ""
    if isinstance(cell, Integral) or (isinstance(cell, float) and 1e4 <= abs(cell) < 1e15):
        return f"{cell:,.0f}"
    return f"{cell:,.5g}" if isinstance(cell, float) else str(cell)
