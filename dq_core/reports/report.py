"""A sequence of blocks."""

from . import markdown, page
from .blocks import Block


class Report:
    def __init__(self, *blocks: Block) -> None:
        self.blocks = blocks

    def __add__(self, other: "Report") -> "Report":
        return Report(*self.blocks, *other.blocks)

    def markdown(self) -> str:
        """For a Dagster check's metadata: under 100 KB, with the charts inline."""
        return markdown.render(self.blocks)

    def html(self, title: str) -> str:
        """A self-contained page."""
        return page.render(self.blocks, title)

    def terminal(self) -> str:
        """Text and tables, laid out for standard output."""
        from . import terminal

        return terminal.render(self.blocks)
