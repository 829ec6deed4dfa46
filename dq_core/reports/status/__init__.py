"""The health of every table, with the incidents: as data, as text and as one page."""

from .overview import Status, TableStatus
from .site import site

__all__ = ["Status", "TableStatus", "site"]
