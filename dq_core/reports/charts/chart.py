"""A finished chart, and the look that all charts share."""

import base64
import os
import re
import xml.etree.ElementTree as ET
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import leather

# An image cannot see the page's theme, so each colour has enough contrast with white and with black.
GREY = "#787f91"
BLUE = "#4f7ff0"
RED = "#e5484d"

_WIDTH = 680
_MARGIN = 34  # leather keeps a twentieth of the width free on every side
_PADDING = 14
_STYLE = (
    f"text{{fill:{GREY};font:12px system-ui,sans-serif}}"
    "svg>g>rect{fill:none}"
    "svg>g>g>g>text{font-size:13px;font-weight:600}"
    f".tick line{{stroke:{GREY};stroke-opacity:.22}}"
)
_LONG_DECIMALS = re.compile(r"(\.\d)\d+(?![\de])")


@dataclass(frozen=True)
class Chart:
    title: str
    svg: str

    @classmethod
    def draw(cls, plot: leather.Chart, title: str, *, height: int) -> Self:
        drawing = plot.to_svg_group(_WIDTH, height + 2 * _MARGIN)
        for element in drawing.iter():
            element.attrib = {
                name: _LONG_DECIMALS.sub(r"\1", value)
                for name, value in element.items()
                if not name.startswith("font-")
            }
        width, height = _WIDTH - _MARGIN + _PADDING, height + 2 * _PADDING
        root = ET.Element(
            "svg",
            xmlns="http://www.w3.org/2000/svg",
            width=str(width),
            height=str(height),
            viewBox=f"{_MARGIN - 6} {_MARGIN - _PADDING} {width} {height}",
        )
        ET.SubElement(root, "style").text = _STYLE
        root.append(drawing)
        return cls(title, ET.tostring(root, encoding="unicode"))

    @property
    def data_uri(self) -> str:
        return "data:image/svg+xml;base64," + base64.b64encode(self.svg.encode()).decode()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the chart as an SVG file."""
        Path(path).write_text(self.svg, encoding="utf-8")

    def _repr_svg_(self) -> str:
        return self.svg


def label(text: str, longest: int) -> str:
    """Text as one printable line, cut to a length."""
    line = "".join(c if c.isprintable() else " " for c in text[: longest + 1])
    return line if len(line) <= longest else line[: longest - 1] + "…"
