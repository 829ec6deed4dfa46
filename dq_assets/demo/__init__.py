"""``dq demo``: two months of New York's 2013 flights under a monitor, with planted incidents."""

from dq_assets.demo.launcher import run

__all__ = ["run"]
