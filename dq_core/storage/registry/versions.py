"""One version of a model, and how it is written in MLflow's names and tags."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, Self
from urllib.parse import quote, unquote

from dq_core.errors import ConfigError

CHAMPION = "champion"
DIGEST_TAG = "dq.sha256"
NEVER = datetime.min.replace(tzinfo=UTC)
TICK = timedelta(microseconds=1)

_SUMMARY_TAG = "dq.summary"
_CREATED_TAG = "dq.created_at"
_VERSION_TAG = "dq.version"
_STATUS_TAGS = {"promoted_at": "dq.promoted_at", "rolled_back_at": "dq.rolled_back_at"}
_LONGEST_NAME = 256
_ROOM_FOR_COLUMNS = 80_000  # of a tag's 100,000 characters; only a very wide model's names are cut
# What MLflow refuses in a name, or would misread in a search or in models:/NAME@champion.
_RESERVED = re.compile(r"""[%/\\:@?#;"'\x00-\x1f]|^[\s.]|\s$""")


@dataclass(frozen=True)
class ModelVersion:
    """A stored model.

    Attributes:
        promoted_at: When it last became the champion. None if it never did, or was rolled back since.
        rolled_back_at: When it was rolled back. None if it never was, or was promoted since.
        uri: What ``mlflow.pyfunc.load_model`` takes. Empty while MLflow lacks this version.
        pinned: Whether something depends on this very version, so that it is never pruned.
    """

    name: str
    version: int
    is_champion: bool
    created_at: datetime
    promoted_at: datetime | None
    detector: str
    training_rows: int
    columns: tuple[str, ...]
    figures: Mapping[str, float]
    tags: Mapping[str, str]
    run_id: str
    source: str
    digest: str
    uri: str = ""
    rolled_back_at: datetime | None = None
    pinned: bool = False
    pruned_at: datetime | None = None

    @property
    def identity(self) -> tuple[datetime, str]:
        """The same in the table and in MLflow, which numbers versions by itself."""
        return self.created_at, self.digest

    @property
    def status_changed_at(self) -> datetime:
        return self.promoted_at or self.rolled_back_at or NEVER

    def own_tags(self) -> dict[str, str]:
        """What MLflow needs to give this version back, apart from its status."""
        summary = {
            "detector": self.detector,
            "training_rows": self.training_rows,
            "columns": [column[: _ROOM_FOR_COLUMNS // len(self.columns)] for column in self.columns],
            "figures": self.figures,
        }
        return {
            DIGEST_TAG: self.digest,
            _CREATED_TAG: self.created_at.isoformat(),
            _SUMMARY_TAG: json.dumps(summary, ensure_ascii=False),
            **({_VERSION_TAG: str(self.version)} if self.version else {}),
        }

    def status_tags(self) -> dict[str, str | None]:
        times = {tag: getattr(self, field) for field, tag in _STATUS_TAGS.items()}
        return {tag: time and time.isoformat() for tag, time in times.items()}

    @classmethod
    def from_mlflow(cls, found: Any) -> Self:
        """From MLflow's own ``ModelVersion``, without what its aliases say."""
        tags = found.tags
        summary = json.loads(tags.get(_SUMMARY_TAG, "{}"))

        def time(tag: str) -> datetime | None:
            return datetime.fromisoformat(tags[tag]) if tag in tags else None

        return cls(
            name=plain_name(found.name),
            version=int(tags.get(_VERSION_TAG, found.version)),
            is_champion=False,
            created_at=time(_CREATED_TAG) or datetime.fromtimestamp(found.creation_timestamp / 1000, UTC),
            promoted_at=time(_STATUS_TAGS["promoted_at"]),
            rolled_back_at=time(_STATUS_TAGS["rolled_back_at"]),
            detector=summary.get("detector", ""),
            training_rows=summary.get("training_rows", 0),
            columns=tuple(summary.get("columns", ())),
            figures=summary.get("figures", {}),
            tags={key: value for key, value in sorted(tags.items()) if not key.startswith("dq.")},
            run_id=found.run_id or "",
            source=found.source,
            digest=tags.get(DIGEST_TAG, ""),
            uri=f"models:/{found.name}/{found.version}",
        )


def number_in_mlflow(version: ModelVersion) -> str:
    return version.uri.rpartition("/")[2]


def registered_name(name: str) -> str:
    """The name in MLflow. Distinct names stay distinct."""
    encoded = _RESERVED.sub(lambda found: quote(found[0], safe="").replace(".", "%2E"), name)
    if not 0 < len(encoded) <= _LONGEST_NAME:
        raise ConfigError(f"A model's name has 1 to {_LONGEST_NAME} characters; got {len(encoded)}.")
    return encoded


def plain_name(registered: str) -> str:
    return unquote(registered)
