"""The replay on the tables and incidents for which the checks were built. It guards against regressions."""

from collections.abc import Iterator

from benchmarks.figures import Figure
from benchmarks.replay import tables
from benchmarks.replay.comparison import compared
from benchmarks.replay.crawler import crawler_errors
from benchmarks.replay.incidents import INCIDENTS
from benchmarks.replay.subtle import SUBTLE


def figures() -> Iterator[Figure]:
    yield from compared("tables", tables.TUNED_ON, (INCIDENTS | SUBTLE, 28, 2))
    yield from compared("crawls", tables.TUNED_ON_CRAWLS, ({"crawler errors": crawler_errors}, 8, 1))
