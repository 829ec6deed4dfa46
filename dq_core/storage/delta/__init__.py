"""The only code that calls delta-rs."""

from .access import fork_explained, object_store, scan_table
from .conditions import Condition, all_of, among, where
from .log import DeltaLog, Rows

__all__ = [
    "Condition",
    "DeltaLog",
    "Rows",
    "all_of",
    "among",
    "fork_explained",
    "object_store",
    "scan_table",
    "where",
]
