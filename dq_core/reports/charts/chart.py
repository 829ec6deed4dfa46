"""A finished chart."""

import base64
import os
from dataclasses import dataclass
from pathlib import Path

from markupsafe import Markup

from dq_core.reports.templating import render

NARROWEST = 320  # pixels, at which labels must still fit
CHARACTER = 7  # pixels


@dataclass(frozen=True)
class Chart:
    """A page sets the title and the caption as text, which wraps. An image has them drawn in.

    Attributes:
        key: The marks that need explaining, each as its class and its meaning.
        readings: Unseen shapes that tell the point under the pointer.
    """

    title: str
    caption: str
    drawing: Markup
    height: int
    key: tuple[tuple[str, str], ...] = ()
    readings: str = ""

    @property
    def svg(self) -> str:
        return str(render("charts/image.svg", chart=self, readings=self.readings))

    @property
    def data_uri(self) -> str:
        """For an image, which no pointer reaches."""
        image = render("charts/image.svg", chart=self, readings="")
        return "data:image/svg+xml;base64," + base64.b64encode(image.encode()).decode()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the chart as an SVG file."""
        Path(path).write_text(self.svg, encoding="utf-8")

    def _repr_svg_(self) -> str:
        return self.svg


def label(text: str, longest: int) -> str:
    """Text as one printable line, cut to a length."""
    line = text[: longest + 1]
    if not line.isprintable():
        line = "".join(c if c.isprintable() else " " for c in line)
    return line if len(line) <= longest else line[: longest - 1] + "…"
