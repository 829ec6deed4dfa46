"""The default monitor and the baselines on a set of tables, as figures."""

import tempfile
from collections.abc import Callable, Iterator, Mapping

import pandas as pd

import dq_core as dq
from benchmarks.figures import Figure
from benchmarks.replay import tables
from benchmarks.replay.baselines import BASELINES
from benchmarks.replay.protocol import as_method, monitor_in, replay, scores, trials


def compared(
    name: str, streams: Mapping[str, Callable[[], tables.Stream]], setting: tuple
) -> Iterator[Figure]:
    """``setting``: the incidents, the batches of the warm-up, and the incidents tried on each later batch."""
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
