"""What the row model found: each cause with rows of its own, and the columns that drifted."""

from collections.abc import Callable
from dataclasses import dataclass

from dq_core.reports import charts
from dq_core.rows.results import BatchVerdict, Cause, DriftReport, FlaggedRow

from .blocks import Block, Code, Subheading, Table, Text
from .report import Report

_CAUSES_WITH_ROWS = 12
_EXAMPLES = 5
_MOST_DRIFTED = 10
_MOST_CHARTS = 4


@dataclass(frozen=True)
class Origin:
    """Where a batch's rows came from, so that a reader can get back to them.

    Attributes:
        line_of: The file's line for a row's position.
        way: A sentence on how to get every flagged row, and ``command`` the one that it speaks of.
    """

    line_of: Callable[[int], int | None] = lambda _: None
    way: str = "The model's score method gives every row, with the column to blame in dq_column."
    command: str = ""


def rows(verdict: BatchVerdict, origin: Origin | None = None) -> Report:
    """Where the flagged rows concentrate, and for each cause its count and its worst rows."""
    origin = origin or Origin()
    blocks: list[Block] = [Text(verdict.summary)]
    if verdict.passed:  # any good batch has a few odd rows, and they are nobody's business
        return Report(*blocks)
    if verdict.slice and verdict.slice.summary not in verdict.summary:
        blocks.append(Text(verdict.slice.summary))
    if len(verdict.columns) > 1:
        blocks.append(charts.blame_chart(verdict.columns))
    for cause in verdict.causes[:_CAUSES_WITH_ROWS]:
        blocks += _cause(cause, origin)
    if others := verdict.causes[_CAUSES_WITH_ROWS:]:
        listed = [(each.column, each.kind, each.rows, each.example) for each in others]
        blocks += [Subheading("Other causes"), Table(["Column", "Cause", "Rows", "Worst row"], listed)]
    blocks += [Subheading(f"All {verdict.flagged:,} flagged rows"), Text(origin.way)]
    return Report(*blocks, *[Code(origin.command)] * bool(origin.command))


def drift(report: DriftReport) -> Report:
    """Training against this batch, for the columns that moved."""
    moved = [column for column in report.columns if column.drifted][:_MOST_DRIFTED]
    sentences = [report.summary, *(each.summary for each in moved if each.summary not in report.summary)]
    drawn = [charts.drift_chart(each) for each in moved[:_MOST_CHARTS] if each.bins]
    return Report(*map(Text, sentences), *drawn)


def _cause(cause: Cause, origin: Origin) -> list[Block]:
    examples = cause.examples[:_EXAMPLES]
    names = [_names(row, origin) for row in examples]
    count = f"{cause.rows:,} row{'s' * (cause.rows != 1)}"
    shown = f", of which these are the worst {len(examples)}" * (len(examples) < cause.rows)
    listed = [(*named.values(), row.reason) for named, row in zip(names, examples, strict=True)]
    return [
        Subheading(f"{cause.column}: {cause.kind} in {count}{shown}"),
        Table([*next(iter(names), ()), "Reason"], listed),
    ]


def _names(row: FlaggedRow, origin: Origin) -> dict[str, object]:
    """A row's number would miss its line by the header, and by each blank line or line break in a cell."""
    if row.position is None or (line := origin.line_of(row.position)) is None:
        return dict(row.key)
    return {"Line of the file": str(line), **({} if row.key == {"row": str(row.position + 1)} else row.key)}
