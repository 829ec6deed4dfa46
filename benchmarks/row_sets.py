"""The tables and outlier sets on which row detection is measured."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from sklearn import datasets

from benchmarks.tables import from_r

FAULT_TABLES = [
    "modeldata/credit_data",
    "modeldata/lending_club",
    "modeldata/wa_churn",
    "modeldata/taxi",
    "modeldata/hpc_data",
    "dplyr/storms",
    "ggplot2/txhousing",
    "gt/pizzaplace",
    "Ecdat/Computers",
    "mosaicData/SaratogaHouses",
    "nycflights13/planes",
    "plyr/baseball",
    "ratdat/surveys",
    "wooldridge/airfare",
]
# A table, its label column as published, and the classes that count as outliers.
LABELLED_TABLES = [
    ("MASS/biopsy", "class", ["malignant"]),
    ("MASS/Pima.te", "type", ["Yes"]),
    ("MASS/fgl", "type", ["Tabl", "Con"]),
    ("DAAG/spam7", "yesno", ["y"]),
    ("modeldata/cells", "class", ["WS"]),
    ("modeldata/hpc_data", "class", ["L"]),
    ("modeldata/mlc_churn", "churn", ["yes"]),
    ("modeldata/leaf_id_flavia", "species", ["chinese_redbud", "peach"]),
    ("dslabs/olive", "area", ["Sicily", "Umbria"]),
]


def split(name: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    table = from_r(name).sample(frac=1, random_state=0)[:30_000]
    return table[: len(table) * 3 // 5], table[len(table) * 3 // 5 :]


def outlier_sets() -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Each set's name, its rows, and which of them are outliers."""
    for name, label, outliers in LABELLED_TABLES:
        table = from_r(name)
        numbers = table.drop(columns=label).select_dtypes("number").dropna()
        yield name, numbers.to_numpy(float), table[label][numbers.index].isin(outliers).to_numpy()
    for name, load, outliers in (
        ("digits", datasets.load_digits, [8, 9]),
        ("breast cancer", datasets.load_breast_cancer, [0]),
        ("wine", datasets.load_wine, [0]),
    ):
        values, labels = load(return_X_y=True)
        yield name, values, np.isin(labels, outliers)
    rng = np.random.default_rng(0)
    is_outlier = np.arange(4_000) < 200
    yield "wider noise", rng.normal(size=(4_000, 12)) * np.where(is_outlier, 1.5, 1)[:, None], is_outlier
    clusters = rng.normal(size=(8, 6))[rng.integers(8, size=4_000)] * 2 + rng.normal(size=(4_000, 6))
    clusters[is_outlier] = rng.uniform(-4, 4, (200, 6))
    yield "between clusters", clusters, is_outlier
    along = np.where(
        is_outlier, rng.uniform(-1.5, 1.5, 4_000), rng.choice([-3, 3], 4_000) + rng.normal(0, 0.7, 4_000)
    )
    yield "gap on a line", along[:, None] + rng.normal(0, 0.3, (4_000, 5)), is_outlier
