"""Blocks as one HTML page that needs no other file and runs no script."""

from collections.abc import Iterable
from html import escape

from dq_core.reports.charts import Chart

from .blocks import Block, Code, Heading, Table, Text

_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{title}</title>
<style>
:root {{ color-scheme: light dark; font: 15px/1.5 system-ui, sans-serif }}
body {{ max-width: 56rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: break-word }}
h1 {{ font-size: 1.5rem }}
h2 {{ font-size: 1.1rem; margin: 2rem 0 .5rem }}
img {{ display: block; max-width: 100%; height: auto; margin: 1rem 0 }}
table {{ border-collapse: collapse; font-size: .9rem; margin: 1rem 0 }}
th, td {{ border-bottom: 1px solid #8884; padding: .3rem 1.2rem .3rem 0 }}
th, td {{ text-align: left; vertical-align: top }}
pre {{ background: #8882; padding: .6rem; overflow-x: auto }}
.number {{ text-align: right; font-variant-numeric: tabular-nums }}
</style>
<h1>{title}</h1>
{body}
</html>
"""


def render(blocks: Iterable[Block], title: str) -> str:
    return _PAGE.format(title=escape(Text(title).line), body="\n".join(map(_block, blocks)))


def _block(block: Block) -> str:
    match block:
        case Chart():
            return f'<img alt="{escape(block.title)}" src="{block.data_uri}">'
        case Table():
            header, *rows = block.cells
            numeric = block.numeric
            lines = [_row("th", header, numeric), *(_row("td", row, numeric) for row in rows)]
            return "\n".join(["<table>", *lines, "</table>"])
        case Heading():
            return f"<h2>{escape(block.line)}</h2>"
        case Code():
            return f"<pre>{escape(block.lines)}</pre>"
        case Text():
            return f"<p>{escape(block.line)}</p>"


def _row(tag: str, cells: list[str], numeric: list[bool]) -> str:
    starts = [f'<{tag} class="number">' if is_number else f"<{tag}>" for is_number in numeric]
    row = "".join(f"{start}{escape(cell)}</{tag}>" for start, cell in zip(starts, cells, strict=True))
    return f"<tr>{row}</tr>"
