"""One version of a model, and how it is written in MLflow's names and tags."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Self
from urllib.parse import quote, unquote

from dq_core.errors import ConfigError

if TYPE_CHECKING:
    from dq_core.rows.model import RowModel

CHAMPION = "champion"
DIGEST_TAG = "dq.sha256"
PROMOTED_TAG = "dq.promoted_at"
_SUMMARY_TAG = "dq.summary"
OURS_FILTER = f"tag.`{DIGEST_TAG}` LIKE '%'"

_LONGEST_NAME = 256
_ROOM_FOR_COLUMNS = 80_000  # of a tag's 100,000 characters; only a very wide model's names are cut
# What MLflow refuses in a name, or would misread in a search or in models:/NAME@champion.
_RESERVED = re.compile(r"""[%/\\:@?#;"'\x00-\x1f]|^[\s.]|\s$""")


@dataclass(frozen=True)
class ModelVersion:
    """A stored model. ``promoted_at`` is None if it was never champion, or was rolled back."""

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

    @property
    def uri(self) -> str:
        """What ``mlflow.pyfunc.load_model`` takes."""
        return f"models:/{registered_name(self.name)}/{self.version}"

    @classmethod
    def from_mlflow(
        cls,
        *,
        name: str,
        version: int | str,
        is_champion: bool,
        created_ms: int | str,
        run_id: str | None,
        source: str,
        tags: Mapping[str, str],
    ) -> Self:
        summary = json.loads(tags.get(_SUMMARY_TAG, "{}"))
        return cls(
            name=name,
            version=int(version),
            is_champion=is_champion,
            created_at=datetime.fromtimestamp(int(created_ms) / 1000, UTC),
            promoted_at=datetime.fromisoformat(tags[PROMOTED_TAG]) if PROMOTED_TAG in tags else None,
            detector=summary.get("detector", ""),
            training_rows=summary.get("training_rows", 0),
            columns=tuple(summary.get("columns", ())),
            figures=summary.get("figures", {}),
            tags={key: value for key, value in sorted(tags.items()) if not key.startswith("dq.")},
            run_id=run_id or "",
            source=source,
            digest=tags.get(DIGEST_TAG, ""),
        )


def version_tags(model: "RowModel", digest: str, figures: Mapping[str, float]) -> dict[str, str]:
    summary = {
        "detector": model.detector,
        "training_rows": int(model.training_rows),
        "columns": [column[: _ROOM_FOR_COLUMNS // len(model.columns)] for column in model.columns],
        "figures": figures,
    }
    return {DIGEST_TAG: digest, _SUMMARY_TAG: json.dumps(summary, ensure_ascii=False)}


def registered_name(name: str) -> str:
    """The name in MLflow. Distinct names stay distinct."""
    encoded = _RESERVED.sub(lambda found: quote(found[0], safe="").replace(".", "%2E"), name)
    if not 0 < len(encoded) <= _LONGEST_NAME:
        raise ConfigError(f"A model's name has 1 to {_LONGEST_NAME} characters; got {len(encoded)}.")
    return encoded


def name_filter(name: str) -> str:
    return f"name = '{registered_name(name)}'"


def plain_name(registered: str) -> str:
    return unquote(registered)
