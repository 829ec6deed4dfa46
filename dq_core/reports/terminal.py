"""Blocks for a terminal, without the charts."""

import sys
from collections.abc import Iterable

import rich.box
import rich.console
import rich.table

from .blocks import Banner, Block, Code, Heading, Subheading, Table, Text


def render(blocks: Iterable[Block]) -> str:
    # In a pipe or a log, a row stays on one line, so that grep finds all of it.
    width = None if sys.stdout.isatty() else 10_000
    console = rich.console.Console(width=width, markup=False, emoji=False, highlight=False)
    with console.capture() as output:
        for block in blocks:
            match block:
                case Table():
                    console.print(_table(block))
                case Banner():
                    pass
                case Heading():
                    console.print(f"\n{block.with_verdict}", style="bold")
                case Subheading():
                    console.print(f"\n{block.line}", style="bold")
                case Code():
                    console.print(f"  {block.lines}", style="cyan", soft_wrap=True)
                case Text():
                    console.print(block.line)
    lines = [line.rstrip() for line in output.get().strip("\n").splitlines()]
    return "\n".join(lines).replace("\n\n\n", "\n\n").strip("\n") + "\n"


def _table(block: Table) -> rich.table.Table:
    header, *rows = block.cells
    table = rich.table.Table(box=rich.box.SIMPLE_HEAD, pad_edge=False)
    for name, is_numeric in zip(header, block.numeric, strict=True):
        table.add_column(name, justify="right" if is_numeric else "left", overflow="fold")
    for row in rows:
        table.add_row(*row)
    return table
