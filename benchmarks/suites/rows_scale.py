"""Ten times the rows: time should grow ten times, and memory only by the output."""

import threading
import time
from collections.abc import Callable, Iterator
from functools import partial

import pandas as pd
import polars as pl
import psutil

import dq_core
from benchmarks.figures import Figure, cost, seconds
from benchmarks.recipe import shuffled_flights

MB = 2**20


def figures() -> Iterator[Figure]:
    table = shuffled_flights()[:250_000]
    model = dq_core.train(table)
    small, large = pd.concat([table] * 4, ignore_index=True), pd.concat([table] * 40, ignore_index=True)
    model.score(table)
    for kind, convert in (("pandas", lambda frame: frame), ("Polars", pl.from_pandas)):
        usual, frame = seconds(partial(model.score, convert(small)), runs=1), convert(large)
        taken, extra = _cost(partial(model.score, frame))
        yield cost(f"score 10M rows against 1M, {kind}", ours=taken, baseline=usual, at_most=11)
        yield Figure("  MB beyond input and output", extra, at_most=500)
    yield Figure("check 10M rows, MB beyond input", _cost(lambda: model.check(large))[1], at_most=500)
    capped = seconds(lambda: dq_core.train(large[:3_400_000]), runs=1)
    taken, extra = _cost(lambda: dq_core.train(large))
    yield cost(
        "train on 10M rows against 3.4M, where the cap starts", ours=taken, baseline=capped, at_most=1.2
    )
    yield Figure("  MB beyond input", extra, at_most=500)


def _cost(work: Callable[[], object]) -> tuple[float, float]:
    """CPU seconds, and the peak of resident memory less the size of the result."""
    process, done = psutil.Process(), threading.Event()
    sizes = [process.memory_info().rss]

    def watch() -> None:
        while not done.wait(0.01):
            sizes.append(process.memory_info().rss)

    watcher = threading.Thread(target=watch)
    watcher.start()
    start = time.process_time()
    result = work()
    taken = time.process_time() - start
    done.set()
    watcher.join()
    return taken, (max(sizes) - sizes[0] - _size(result)) / MB


def _size(result: object) -> float:
    """Of what a scored frame does not share with its input."""
    if isinstance(result, pl.DataFrame):
        return (
            result.select(pl.selectors.starts_with("dq_"))
            .to_arrow(compat_level=pl.CompatLevel.newest())
            .nbytes
        )
    if isinstance(result, pd.DataFrame):
        copies_input = pd.__version__ < "3"
        return (result if copies_input else result.filter(regex="^dq_")).memory_usage().sum()
    return 0
