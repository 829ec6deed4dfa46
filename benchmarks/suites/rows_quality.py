"""Finding planted faults and labelled outliers, beside the forest recipe and nearest neighbours."""

import warnings
from collections.abc import Iterator

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.neighbors import NearestNeighbors

import dq_core
from benchmarks import row_sets
from benchmarks.faults import damage
from benchmarks.figures import Figure
from benchmarks.recipe import Recipe


def figures() -> Iterator[Figure]:
    warnings.simplefilter("ignore", dq_core.SmallSampleWarning)
    yield from _faults()
    yield from _outliers()


def _faults() -> Iterator[Figure]:
    results = []
    for name in row_sets.FAULT_TABLES:
        train, test = row_sets.split(name)
        test, blame = damage(test, max(0.02, 80 / len(test)), seed=0)
        faulty, recipe = blame != "", Recipe(train)
        scored = dq_core.train(train).score(test)
        from_dirty = dq_core.train(damage(train, 0.01, seed=1)[0]).score(test)
        flagged = scored["dq_is_anomaly"]
        results.append(
            {
                "ours": average_precision_score(faulty, scored["dq_score"]),
                "dirty": average_precision_score(faulty, from_dirty["dq_score"]),
                "forest": average_precision_score(faulty, recipe.score(test)),
                "near": average_precision_score(faulty, _distance(recipe.encode(train), recipe.encode(test))),
                "recall": flagged[faulty].mean(),
                "dirty recall": from_dirty["dq_is_anomaly"][faulty].mean(),
                "blame": (scored["dq_column"] == blame)[flagged & faulty].mean(),
                "passed": 1 - flagged[~faulty].mean(),
            }
        )
    mean = pd.DataFrame(results).mean()
    baselines = f"forest {mean['forest']:.3f}, nearest neighbours {mean['near']:.3f}"
    yield Figure(f"average precision, {len(results)} tables", mean["ours"], baselines, at_least=0.84)
    yield Figure("  with 1% of training rows faulty", mean["dirty"])
    yield Figure("faults flagged", mean["recall"], f"{mean['dirty recall']:.3f} with 1% of training faulty")
    yield Figure("right column among faults found", mean["blame"], at_least=0.9)
    yield Figure("good rows passed", mean["passed"], at_least=0.992)


def _outliers() -> Iterator[Figure]:
    results = []
    for _, values, is_outlier in row_sets.outlier_sets():
        normal = np.random.default_rng(0).permutation(np.flatnonzero(~is_outlier))
        seen = np.isin(np.arange(len(values)), normal[: len(normal) // 2])
        train, test = pd.DataFrame(values[seen]), pd.DataFrame(values[~seen])
        ours = dq_core.train(train).score(test, contributions=False)["dq_score"]
        scores = (ours, _distance(values[seen], values[~seen]), Recipe(train).score(test))
        results.append([roc_auc_score(is_outlier[~seen], score) for score in scores])
    ours, near, forest = np.mean(results, axis=0)
    baselines = f"forest {forest:.3f}, nearest neighbours {near:.3f}"
    yield Figure(f"ROC AUC, {len(results)} outlier sets", ours, baselines, at_least=round(near + 0.02, 3))


def _distance(train: np.ndarray, test: np.ndarray) -> np.ndarray:
    """To the fifth nearest training row, on standardised columns."""
    spread = train.std(axis=0) + 1e-9
    return NearestNeighbors(n_neighbors=5).fit(train / spread).kneighbors(test / spread)[0][:, -1]
