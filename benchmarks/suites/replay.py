"""The whole default monitor on real tables, a batch at a time, beside three baselines."""

from collections.abc import Iterator

from benchmarks.figures import Figure
from benchmarks.replay import tables
from benchmarks.replay.comparison import compared
from benchmarks.replay.crawler import scraper_errors
from benchmarks.replay.stages import STAGES


def figures() -> Iterator[Figure]:
    yield from compared("tables", tables.LATER, (STAGES, 28, 2))
    yield from compared("crawls", tables.LATER_CRAWLS, ({"scraper errors": scraper_errors}, 8, 1))
