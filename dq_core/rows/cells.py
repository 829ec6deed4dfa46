"""Moved to ``dq_core.columns.cells``."""

from dq_core.columns.cells import decoded, is_number, is_text, is_time

__all__ = ["decoded", "is_number", "is_text", "is_time"]
