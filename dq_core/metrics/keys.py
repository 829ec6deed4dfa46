"""When a batch was, and which dataset it belongs to."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from numbers import Integral
from typing import Any

from dq_core.errors import ConfigError

Time = datetime | date | str | int

_EPOCH = datetime.fromtimestamp(0, UTC)


@dataclass(frozen=True, init=False, eq=False)
class ResultKey:
    """Names one batch. Batches with the same tags form one history.

    Args:
        time: A datetime, a date, ISO text, or milliseconds since 1970; now by default. Without a zone it
            is UTC. Seasons follow the wall clock of its zone.
        tags: Text to text, such as ``{"dataset": "orders"}``.
    """

    time: datetime
    tags: Mapping[str, str]

    def __init__(self, time: Time | None = None, tags: Mapping[str, Any] | None = None) -> None:
        object.__setattr__(self, "time", datetime.now(UTC) if time is None else as_datetime(time))
        object.__setattr__(self, "tags", as_tags(tags))

    @property
    def tags_text(self) -> str:
        """The tags as JSON, the same for equal tags."""
        return json.dumps(self.tags, ensure_ascii=False)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ResultKey) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity())

    def _identity(self) -> tuple[int, str]:
        # Not the datetime itself: two in one zone compare by their clocks, and an hour repeats each autumn.
        return microseconds(self.time), self.tags_text


def as_tags(tags: Mapping[str, Any] | None) -> dict[str, str]:
    if not isinstance(tags, Mapping | None):
        raise ConfigError(f"Tags are a mapping, such as {{'dataset': 'orders'}}, not {tags!r}.")
    return dict(sorted((str(name), str(value)) for name, value in (tags or {}).items()))


def has_tags(tags_text: str, wanted: Mapping[str, Any] | None) -> bool:
    return as_tags(wanted).items() <= json.loads(tags_text).items()


def as_datetime(time: Time) -> datetime:
    """A plain datetime with a zone."""
    try:
        if isinstance(time, Integral):
            return _EPOCH + timedelta(milliseconds=int(time))
        if not isinstance(time, datetime):
            time = datetime.fromisoformat(str(time))
        return datetime.combine(time.date(), time.time(), time.tzinfo or UTC)
    except (ValueError, OverflowError) as error:
        raise ConfigError(
            f"{time!r} is not a time. Give a datetime, a date, ISO text or milliseconds since 1970."
        ) from error


def microseconds(time: datetime) -> int:
    return (time - _EPOCH) // timedelta(microseconds=1)
