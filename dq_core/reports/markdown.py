"""Blocks as GitHub-flavoured Markdown, which Dagster renders in a check's metadata."""

import re
from collections.abc import Iterable

from dq_core.reports.charts import Chart

from .blocks import Banner, Block, Code, Heading, Subheading, Table, Text

MOST_BYTES = 95_000

_MARKUP = re.compile(
    # Dagster links an address even when its punctuation is escaped, but never inside a code span.
    r"(?P<address>(?:(?:https?://|www\.)[\w./:%?=&#~+-]*|(?<![\w.+-])[\w.+-]*@[\w.-]+)+)"
    r"|[\\`*\[\]<>|~&#$]"
    r"|(?<![^\W_])_|_(?![^\W_])"
    r"|^[-+=]"
    r"|^(?P<number>\d+)(?=[.)](?: |$))(?P<mark>.)",
    re.IGNORECASE,
)


def escape(text: str) -> str:
    """Text that shows as itself, on one line, in a paragraph or in a table's cell."""

    def disarm(found: re.Match[str]) -> str:
        if found["address"]:
            return f"`{found[0]}`"
        return f"{found['number']}\\{found['mark']}" if found["number"] else f"\\{found[0]}"

    return _MARKUP.sub(disarm, Text(text).line)


def render(blocks: Iterable[Block]) -> str:
    """Blocks that do not fit are left out, charts first."""
    parts = [(isinstance(block, Chart), _block(block)) for block in blocks if not isinstance(block, Banner)]
    kept, room = set(), MOST_BYTES
    for index in sorted(range(len(parts)), key=lambda index: parts[index][0]):
        if (size := len(parts[index][1].encode()) + 2) <= room:
            kept.add(index)
            room -= size
    shown = [parts[index][1] for index in sorted(kept)]
    if left_out := len(parts) - len(kept):
        shown.append(f"Left out to keep this result small: {left_out} more charts or tables.")
    return "\n\n".join(shown)


def _block(block: Block) -> str:
    match block:
        case Chart():
            return f"![{escape(block.title)}]({block.data_uri})"
        case Table():
            header, *rows = ([escape(cell) for cell in row] for row in block.cells)
            rule = ["--:" if numeric else ":--" for numeric in block.numeric]
            return "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *rows))
        case Heading():
            return f"### {escape(block.with_verdict)}"
        case Subheading():
            return f"#### {escape(block.text)}"
        case Code():
            fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", block.lines))])
            return f"{fence}\n{block.lines}\n{fence}"
        case Text():
            return escape(block.text)
