"""Small tables and models, and an MLflow database that is built once and then copied."""

import shutil
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from deltalake import DeltaTable

import dq_core

_SCRATCH = tempfile.TemporaryDirectory()


def orders(rows=1000, seed=0):
    random = np.random.default_rng(seed)
    qty, price = random.integers(1, 40, rows), random.uniform(5, 120, rows).round(2)
    return pd.DataFrame(
        {
            "order_id": [f"{seed:03d}{number:05d}" for number in range(rows)],
            "city": random.choice(["Zürich", "New York", "Paris, TX"], rows),
            "qty": qty,
            "price": price,
            "total": (qty * price).round(2),
        }
    )


@cache
def model(seed=0):
    return dq_core.train(orders(), trees=5, ensemble_size=1, seed=seed)


@cache
def _empty_database():
    with dq_core.Stores(_SCRATCH.name).registry.training_run("template"):
        return Path(_SCRATCH.name, "mlflow.db")


def new_stores(home, **settings):
    home.mkdir(parents=True, exist_ok=True)
    shutil.copy(_empty_database(), home)
    return dq_core.Stores(home, **settings)


def client(stores):
    from mlflow import MlflowClient

    return MlflowClient(stores.mlflow_uri, stores.mlflow_uri)


def in_mlflow(stores, name):
    """Each version and whether it is the champion, by MLflow's own client."""
    champion = client(stores).get_registered_model(name).aliases.get("champion")
    versions = client(stores).search_model_versions(f"name = '{name}'")
    return sorted((int(each.version), str(each.version) == str(champion)) for each in versions)


def in_table(stores, name):
    """The same, by a plain Delta reader."""
    table = DeltaTable(stores.registry_table, storage_options=stores.storage_options or None)
    rows = pa.table(table.scan()).to_pylist()
    return sorted(
        (row["version"], row["is_champion"])
        for row in rows
        if row["name"] == name and not row.get("pruned_at")
    )


def modules_after_loading(stores, how="registry.load(name)"):
    """What a new process imports to load the champion."""
    code = "import sys, dq_core; registry = dq_core.Stores(*sys.argv[1:]).registry; name = 'orders'"
    command = [sys.executable, "-c", f"{code}; {how}; print(*sys.modules)", stores.home, stores.mlflow_uri]
    return set(subprocess.check_output(command, text=True).split())
