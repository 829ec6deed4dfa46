"""What is known of a monitor's batches."""

from .records import (
    ROW_CHECK,
    Action,
    Batch,
    BatchRecord,
    Cause,
    Claim,
    Level,
    Mute,
    Outcome,
    Provenance,
    Review,
    Status,
    Training,
    utc_now,
)
from .state import State, in_time_order

__all__ = [
    "ROW_CHECK",
    "Action",
    "Batch",
    "BatchRecord",
    "Cause",
    "Claim",
    "Level",
    "Mute",
    "Outcome",
    "Provenance",
    "Review",
    "State",
    "Status",
    "Training",
    "in_time_order",
    "utc_now",
]
