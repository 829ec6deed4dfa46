"""The tree kernels by themselves, on the very trees and features that the libraries use."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial

import numpy as np
from sklearn.ensemble import GradientBoostingRegressor

from benchmarks.figures import Figure, seconds, speed_up
from benchmarks.recipe import Recipe, shuffled_flights
from dq_core.trees import Ensemble, Feature, TreeBank
from dq_core.trees.from_sklearn import decision_tree, isolation_trees


def figures() -> Iterator[Figure]:
    table = shuffled_flights()
    recipe = Recipe(table[:50_000])
    matrix = recipe.encode(table[50_000:150_000])
    inputs = np.ascontiguousarray(matrix.T)
    features = [Feature(row) for row in range(len(inputs))]
    forest = TreeBank([Ensemble(features, isolation_trees(recipe.forest))])
    yield speed_up(
        "kernel: 600 isolation trees, 100,000 rows",
        ours=seconds(lambda: forest.predict(inputs)),
        baseline=seconds(lambda: recipe.forest.score_samples(matrix)),
        at_least=10,
    )

    shap_per_row = seconds(lambda: recipe.explainer.shap_values(matrix[:100], check_additivity=False)) / 100
    for rows, target in ((1, None), (20, 25), (500, None), (5_000, 100)):
        ours = seconds(partial(forest.shap, inputs[:, :rows]))
        yield speed_up(
            f"kernel: TreeSHAP, {rows:,} rows", ours=ours, baseline=shap_per_row * rows, at_least=target
        )

    booster = GradientBoostingRegressor(max_leaf_nodes=32, max_depth=None, max_features=0.3, random_state=0)
    booster.fit(matrix[:10_000, 1:], matrix[:10_000, 0])
    trees = [decision_tree(tree) for (tree,) in booster.estimators_]
    boosted = TreeBank([Ensemble(features[1:], trees)] * 10)
    per_tree = seconds(lambda: boosted.predict(inputs)) / len(matrix) / (10 * len(trees))
    yield Figure("kernel: a boosted tree of 32 leaves, ns a row", per_tree * 1e9)

    with tempfile.TemporaryDirectory() as cache:
        load = partial(
            subprocess.run,
            [sys.executable, "-c", "import dq_core.trees.prediction, dq_core.trees.explanation"],
            env=os.environ | {"NUMBA_CACHE_DIR": cache},
            check=True,
        )
        wall = partial(seconds, clock=time.perf_counter)
        yield Figure("new process that compiles both kernels, seconds", wall(load, runs=1), at_most=10)
        yield Figure("new process that finds them cached, seconds", wall(load))
