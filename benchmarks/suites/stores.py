"""What the registry and a Delta table cost as they grow."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import dq_core as dq
from benchmarks.figures import Figure, cost, seconds


def figures(versions: int = 500, monitors: int = 300) -> Iterator[Figure]:
    random = np.random.default_rng(0)
    model = dq.train(pd.DataFrame(random.lognormal(size=(2000, 5)), columns=list("abcde")))
    with tempfile.TemporaryDirectory() as folder:
        _fill(Path(folder, "old"), ["orders"] * versions, model)
        _fill(Path(folder, "new"), ["orders"], model)
        for mlflow_uri, label in (("none", "no MLflow"), (None, "embedded MLflow")):
            registries = [dq.Stores(Path(folder, home), mlflow_uri).registry for home in ("old", "new")]
            for registry in registries:
                registry.sync()
            for name, use in (("save", _save), ("load", _load)):
                # Turn about, since the machine's speed drifts.
                times = [
                    [seconds(partial(use, each, model), runs=1) for each in registries] for _ in range(7)
                ]
                ours, baseline = np.median(times, axis=0)
                title = f"{name} after {versions} versions, beside a new model; {label}"
                yield cost(title, ours=ours, baseline=baseline, at_most=1.5)

    with tempfile.TemporaryDirectory() as folder:
        _fill(Path(folder), [f"table_{number}" for number in range(monitors)], model)
        dq.Stores(folder).registry.sync()

        def tick() -> None:
            registry = dq.Stores(folder).registry
            registry.sync()
            registry.champions()

        yield Figure(f"idle sync and champions of {monitors} models, seconds", seconds(tick))
        saving = seconds(lambda: _save(dq.Stores(folder).registry, model))
        yield Figure(f"save beside {monitors} other models, seconds", saving)


def _fill(home: Path, names: list[str], model: dq.RowModel) -> None:
    registry = dq.Stores(home, "none").registry
    for name in names:
        registry.save(name, model)


def _save(registry, model):
    registry.save("orders", model)


def _load(registry, _):
    registry.load("orders")
