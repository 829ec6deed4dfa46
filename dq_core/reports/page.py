"""Blocks as one HTML page that needs no other file."""

import os
from collections.abc import Mapping, Sequence
from itertools import groupby
from pathlib import Path

from . import health, templating
from .blocks import Banner, Block, Heading


def render(blocks: Sequence[Block], title: str) -> str:
    banner = next((each for each in blocks if isinstance(each, Banner)), Banner(title))
    parts: list[tuple[Heading | None, list[Block]]] = [(None, [])]
    for block in blocks:
        if isinstance(block, Heading):
            parts.append((block, []))
        elif block is not banner:
            parts[-1][1].append(block)
    sections = [(heading, _by_kind(body)) for heading, body in parts if heading or body]
    title = f"{banner.line} {health.worded(banner.verdict)}" if banner.verdict else banner.line
    return str(templating.render("report.html", title=title, banner=banner, sections=sections))


def save(
    html: str, location: str | os.PathLike[str], storage_options: Mapping[str, str] | None = None
) -> None:
    """To a file or an object store."""
    content, location = html.encode(errors="replace"), os.fspath(location)
    if "://" in location:
        from dq_core.storage.delta import object_store

        folder, _, name = location.rpartition("/")
        with object_store(folder, storage_options).open_output_stream(
            name, buffer_size=len(content) + 1
        ) as file:
            file.write(content)
    else:
        path = Path(location).expanduser()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)


def _by_kind(blocks: list[Block]) -> list[tuple[str, list[Block]]]:
    """Charts that follow one another stand side by side."""
    return [(kind.__name__, list(run)) for kind, run in groupby(blocks, type)]
