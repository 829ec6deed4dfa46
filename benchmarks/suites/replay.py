"""The whole default monitor on real tables, a batch at a time, beside three baselines."""

import tempfile
from collections.abc import Callable, Iterator, Mapping

import pandas as pd

import dq_core as dq
from benchmarks.figures import Figure
from benchmarks.replay import tables
from benchmarks.replay.baselines import BASELINES
from benchmarks.replay.crawler import crawler_errors
from benchmarks.replay.incidents import INCIDENTS
from benchmarks.replay.protocol import as_method, monitor_in, replay, scores, trials
from benchmarks.replay.subtle import SUBTLE

# The incidents, the batches of the warm-up, and the incidents tried on each later batch.
PIPELINES = INCIDENTS | SUBTLE, 28, 2
CRAWLER = {"crawler errors": crawler_errors}, 8, 1
SETS = {
    "held-out tables": (tables.HELD_OUT, PIPELINES),
    "held-out crawls": (tables.HELD_OUT_CRAWLS, CRAWLER),
    "tables tuned on": (tables.TUNED_ON, PIPELINES),
    "crawls tuned on": (tables.TUNED_ON_CRAWLS, CRAWLER),
}


def compared(
    name: str, streams: Mapping[str, Callable[[], tables.Stream]], setting: tuple
) -> Iterator[Figure]:
    found = {}
    for table, stream in streams.items():
        tried = list(trials(stream(), *setting))
        with tempfile.TemporaryDirectory() as home:
            found["ours", table] = scores(replay(monitor_in(dq.Stores(home, "none")), tried))
        found |= {
            (label, table): scores(replay(as_method(method()), tried)) for label, method in BASELINES.items()
        }
    for figure, values in pd.DataFrame(found).iterrows():
        means, ours = values.groupby(level=0).mean(), values["ours"]
        others = ", ".join(f"{label} {means[label]:.3f}" for label in BASELINES)
        yield Figure(
            f"{name}: {figure}", means["ours"], f"{others}; our worst: {ours.idxmin()} {ours.min():.3f}"
        )


def figures() -> Iterator[Figure]:
    for name, (streams, setting) in SETS.items():
        yield from compared(name, streams, setting)
