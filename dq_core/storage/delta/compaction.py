"""Which files of a table to rewrite as one."""

from typing import Any

import pyarrow as pa
from deltalake import DeltaTable

SMALL_FILE_BYTES = 1 << 18
_MOST_SMALL_FILES = 16
_MOST_COMPACTED_BYTES = 1 << 24  # so that the time and memory of a compaction do not grow with the table


def files_of(table: DeltaTable) -> list[dict[str, Any]]:
    """Newest first. A file that another engine wrote may lack the range of ``write_id``."""
    files = pa.table(table.get_add_actions(flatten=True))
    if not len(files):
        return []
    files = files.select(["path", "size_bytes", "min.write_id", "max.write_id"])
    return files.sort_by([("max.write_id", "descending")]).to_pylist()


def files_to_compact(table: DeltaTable) -> list[dict[str, Any]]:
    """The newest files. A large one joins once those after it are half its size, which is seldom."""
    chosen: list[dict[str, Any]] = []
    total = 0
    for file in filter(lambda file: file["max.write_id"], files_of(table)):
        size = file["size_bytes"]
        if (chosen and size > max(SMALL_FILE_BYTES, 2 * total)) or total + size > _MOST_COMPACTED_BYTES:
            break
        chosen.append(file)
        total += size
    is_due = len(chosen) > _MOST_SMALL_FILES or (len(chosen) > 2 and total > _MOST_COMPACTED_BYTES / 2)
    return chosen if is_due else []
