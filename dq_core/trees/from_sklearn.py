"""Fitted scikit-learn trees as our own. Nothing here imports scikit-learn, or uses its private names."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dq_core.trees.ensemble import Tree


def average_path_length(rows: ArrayLike) -> np.ndarray:
    """c(n) of the Isolation Forest paper: the mean depth at which one of n rows is isolated."""
    n = np.asarray(rows, np.float64)
    many = np.maximum(n, 2)
    return np.where(n > 2, 2 * (np.log(many - 1) + np.euler_gamma) - 2 * (many - 1) / many, 1.0 * (n == 2))


def decision_tree(fitted: Any) -> Tree:
    """The tree of a ``DecisionTreeRegressor``."""
    nodes = fitted.tree_
    return Tree(
        feature=nodes.feature,
        threshold=nodes.threshold,
        left=nodes.children_left,
        right=nodes.children_right,
        value=nodes.value[:, 0, 0],
        cover=nodes.weighted_n_node_samples,
    )


def isolation_trees(fitted: Any) -> list[Tree]:
    """The trees of an ``IsolationForest``, with path lengths as leaf values.

    The anomaly score is ``2 ** -(sum / (trees * average_path_length(max_samples)))``.
    """
    trees = []
    for member, features in zip(fitted.estimators_, fitted.estimators_features_, strict=True):
        tree = decision_tree(member)
        if len(features) < fitted.n_features_in_:
            tree = replace(tree, feature=features[np.maximum(tree.feature, 0)])
        depth = member.tree_.compute_node_depths() - 1
        trees.append(replace(tree, value=depth + average_path_length(member.tree_.n_node_samples)))
    return trees
