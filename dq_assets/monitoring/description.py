"""Markdown that can also be read where Dagster does not render it.

A check's Partitions tab shows its description as plain text, and one long address there pushes the whole
pane off the screen. So addresses go to the end, with spaces in them at which lines can break.
"""

import re
from collections.abc import Mapping
from urllib.parse import quote

_CHART = re.compile(r"^(!\[.*\])\((data:image/[^()\s]+)\)$", re.MULTILINE)
_FIRST_FIGURE = re.compile(r"^(?=!\[|\| |#### )", re.MULTILINE)
_COMMENT = "[//]: # (The Execution history tab draws the charts and tables that follow.)"
_WORD = 60


def describe(markdown: str, links: Mapping[str, str], *, partitioned: bool) -> str:
    """The report, and then the links, by their text. Their addresses may hold spaces."""
    addresses = [f"[{text}]: <{quote(address, safe='/?= ')}>" for text, address in links.items()]

    def refer(chart: re.Match[str]) -> str:
        label = f"chart {len(addresses)}"
        words = (chart[2][start : start + _WORD] for start in range(0, len(chart[2]), _WORD))
        addresses.append(f"[{label}]: <{' '.join(words)}>")
        return f"{chart[1]}[{label}]"

    markdown = _CHART.sub(refer, markdown)
    if partitioned:
        markdown = _FIRST_FIGURE.sub(f"{_COMMENT}\n\n", markdown, count=1)
    return "\n\n".join([markdown, " · ".join(f"[{text}]" for text in links), *addresses]).strip()
