"""The only code that calls delta-rs."""

from .access import fork_explained, object_store, scan_table
from .log import DeltaLog, Rows, literal

__all__ = ["DeltaLog", "Rows", "fork_explained", "literal", "object_store", "scan_table"]
