"""What checks hand on from one batch to the next. A note is whole, so only the latest is ever read."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from dq_core.storage.batches import BatchRecord


def written(note: Any) -> str:
    """As JSON. The names of a dataclass's fields are part of the stored format."""
    return json.dumps(note, default=asdict, separators=(",", ":"))


def latest_with(records: Sequence[BatchRecord], name: str) -> BatchRecord | None:
    return next((record for record in reversed(records) if name in record.notes), None)


def latest(records: Sequence[BatchRecord], name: str) -> dict[str, Any]:
    """The fields of the newest note of that name; none if there is no such note."""
    record = latest_with(records, name)
    return json.loads(record.notes[name]) if record else {}
