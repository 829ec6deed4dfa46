"""Columns that Dagster's or dbt's metadata marks as personal."""

import re
from collections.abc import Mapping
from typing import Any

import dagster as dg

from dq_assets import dbt

_MARK = re.compile(r"(^|[\W_])(pii|phi|personal|sensitive|confidential|gdpr)($|[\W_])", re.IGNORECASE)
_DENIAL = re.compile(r"^(non?|not)[\W_]", re.IGNORECASE)
_NO = ("false", "no", "none", "0")


def personal_columns(metadata: Mapping[str, Any]) -> list[str]:
    """From an asset's metadata, or a materialization's."""
    schema = metadata.get("dagster/column_schema")
    schema = getattr(schema, "value", schema)
    found = (
        [each.name for each in schema.columns if _marks(each.tags)]
        if isinstance(schema, dg.TableSchema)
        else []
    )
    for name, column in dbt.node(metadata).get("columns", {}).items():
        if any(
            _marks(part.get(key)) for part in (column, column.get("config") or {}) for key in ("tags", "meta")
        ):
            found.append(name)
    return list(dict.fromkeys(found))


def _marks(labels: Any) -> bool:
    """Tags such as ``pii``, ``contains_pii: true`` or ``classification: personal``."""
    if isinstance(labels, Mapping):
        return any(
            _marks(value) or (_marks(key) and str(value).lower() not in _NO) for key, value in labels.items()
        )
    if isinstance(labels, list | tuple):
        return any(map(_marks, labels))
    return isinstance(labels, str) and bool(_MARK.search(labels)) and not _DENIAL.match(labels)
