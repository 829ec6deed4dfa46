"""Moved to ``dq_core.columns.wording``."""

from dq_core.columns.wording import LONGEST_VALUE, listed, percent

__all__ = ["LONGEST_VALUE", "listed", "percent"]
