"""Training, scoring and explaining through the Python interface, against scikit-learn and shap."""

import time
from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

import dq_core
from benchmarks.figures import Figure, cost, seconds, speed_up
from benchmarks.recipe import Recipe, shuffled_flights


def figures() -> Iterator[Figure]:
    table = shuffled_flights()
    train, test = table[:50_000], table[50_000:250_000]
    recipe, default = Recipe(train), dq_core.train(train)
    forest = dq_core.train(train, list(train), segment_by=[], detector="isolation_forest")
    baseline = seconds(lambda: recipe.score(test))
    for kind, frame in (("pandas", test), ("Polars", pl.from_pandas(test))):
        ours = seconds(partial(forest.score, frame, contributions=False))
        yield speed_up(f"forest score, 200,000 rows, {kind}", ours=ours, baseline=baseline, at_least=12)
        ours = seconds(partial(default.score, frame))
        yield speed_up(f"default score with reasons, {kind}", ours=ours, baseline=baseline, at_least=10)
    wrong = test.assign(air_time=test["air_time"].fillna(99) * 60)
    for name, work in (("score", default.score), ("check", default.check)):
        ours = seconds(partial(work, wrong), runs=2)
        yield speed_up(f"default {name}, every row flagged", ours=ours, baseline=baseline, at_least=4)
    yield speed_up("default check", ours=seconds(lambda: default.check(test)), baseline=baseline)
    for rows in (1_500, 100_000, 1_000_000):
        batch = test.iloc[np.arange(rows) % len(test)]
        taken = seconds(partial(default.check_and_drift, batch), runs=2)
        yield Figure(f"check with drift, {rows:,} rows, seconds", taken)

    for rows in (1, 1_000):
        small = seconds(partial(recipe.score, test[:rows]), runs=9)
        for name, work in (
            ("forest", partial(forest.score, contributions=False)),
            ("default", default.score),
        ):
            ours = seconds(partial(work, test[:rows]), runs=9)
            yield speed_up(f"{name} score, {rows:,} rows", ours=ours, baseline=small, at_least=5)

    shap_row = seconds(lambda: recipe.shap(test[:100]), runs=2) / 100
    for rows, target in ((5_000, 100), (20, 25)):
        ours = seconds(partial(forest.explain, test[:rows]))
        yield speed_up(
            f"explain, {rows:,} rows, against shap", ours=ours, baseline=shap_row * rows, at_least=target
        )

    for name, work in (("forest", partial(forest.score, contributions=False)), ("default", default.score)):
        one, two = (_on_threads(threads, partial(work, pa.table(table))) for threads in (1, 2))
        yield speed_up(f"{name} score, two cores against one", ours=two, baseline=one, at_least=1.7)

    wide = table[:100_000].drop(columns="minute")
    fitting = seconds(lambda: Recipe(wide), runs=2)
    yield cost(
        "train, 100,000 x 15", ours=seconds(lambda: dq_core.train(wide), runs=2), baseline=fitting, at_most=2
    )
    yield from _shapes()


def _on_threads(threads: int, work) -> float:
    before = pa.cpu_count()
    pa.set_cpu_count(threads)
    try:
        return seconds(work, clock=time.perf_counter)
    finally:
        pa.set_cpu_count(before)


def _shapes() -> Iterator[Figure]:
    rng, rows = np.random.default_rng(0), 60_000
    causes = rng.normal(size=(rows, 10))
    numbers = pd.DataFrame(causes @ rng.normal(size=(10, 200)) + rng.normal(size=(rows, 200))).add_prefix("n")
    texts = (numbers.iloc[:, :30] * 2).round().astype(int).map("value {}".format).assign(x=causes[:, 0])
    shops = numbers.iloc[:, :8].assign(shop=[f"s{one}" for one in rng.integers(50, size=rows)])
    for name, table, options, most_cost, least_speed in (
        ("200 columns", numbers, {}, 6, 3),
        ("30 text columns", texts, {}, 5, None),
        ("50 segments", shops, {"segment_by": ["shop"]}, 8, None),
    ):
        train, test = table[: rows // 3], table[rows // 3 :]
        start = time.process_time()
        recipe = Recipe(train)
        middle = time.process_time()
        model = dq_core.train(train, **options)
        ours, baseline = time.process_time() - middle, middle - start
        yield cost(f"train, {name}, 20,000 rows", ours=ours, baseline=baseline, at_most=most_cost)
        ours, baseline = (
            seconds(partial(model.score, test), runs=2),
            seconds(partial(recipe.score, test), runs=2),
        )
        yield speed_up(f"default score, {name}", ours=ours, baseline=baseline, at_least=least_speed)
