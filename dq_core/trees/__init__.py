"""Every tree in the product is predicted and explained here. Libraries only fit them."""

from dq_core.trees.bank import TreeBank
from dq_core.trees.ensemble import Ensemble, Feature, Tree

__all__ = ["Ensemble", "Feature", "Tree", "TreeBank"]
