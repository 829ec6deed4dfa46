"""A model's state as bytes: a zip of one JSON document and plain arrays. Loading it runs no code.

The document holds the keys that each part's ``state()`` spells out, and no name of a class. Any change
to them, or to a formula that reads them, needs a new ``FORMAT_VERSION`` and a migration.
"""

import io
import json
import math
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import numpy as np

from dq_core.errors import ModelFormatError
from dq_core.rows.format.from_format_1 import migrated
from dq_core.rows.state import State

FORMAT_VERSION = 2
DOCUMENT = "model.json"
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    AttributeError,
    EOFError,
    LookupError,
    RuntimeError,
    TypeError,
    ValueError,
)

Model = TypeVar("Model")


def dump(state: State) -> bytes:
    """Arrays of one type lie end to end in one file; the document gives each one's type, start and shape."""
    arrays: dict[str, list[np.ndarray]] = defaultdict(list)
    sizes: dict[str, int] = defaultdict(int)

    def encode(value: Any) -> Any:
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, float) and not math.isfinite(value):
            return {"float": str(value)}
        if value is None or isinstance(value, str | int | float):
            return value
        if isinstance(value, tuple | list):
            return [encode(item) for item in value]
        if isinstance(value, np.ndarray):
            name = value.dtype.name
            arrays[name].append(value.ravel())
            sizes[name] += value.size
            return {"array": [name, sizes[name] - value.size, value.shape]}
        return {
            key: encode(item)
            for key, item in (value if isinstance(value, Mapping) else value.state()).items()
        }

    files = {DOCUMENT: json.dumps({"format_version": FORMAT_VERSION, "model": encode(state)}).encode()}
    for name, parts in sorted(arrays.items()):
        np.save(buffer := io.BytesIO(), np.concatenate(parts), allow_pickle=False)
        files[f"{name}.npy"] = buffer.getvalue()
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            # A ZipInfo has a fixed date, so the same model gives the same bytes.
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, compresslevel=1)
    return packed.getvalue()


def load(data: bytes, build: Callable[[State], Model]) -> Model:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            document = json.loads(archive.read(DOCUMENT))
            if (version := document["format_version"]) > FORMAT_VERSION:
                raise ModelFormatError(
                    f"The model has format {version}, and this release reads formats up to "
                    f"{FORMAT_VERSION}. Upgrade dagster-dq."
                )
            arrays = {
                name.removesuffix(".npy"): np.load(io.BytesIO(archive.read(name)), allow_pickle=False)
                for name in archive.namelist()
                if name != DOCUMENT
            }
        decoded = _decode(document, arrays)
        return build(migrated(decoded["objects"]) if version == 1 else decoded["model"])
    except _DAMAGE as error:
        raise ModelFormatError(
            f"The model file is damaged ({type(error).__name__}: {error}). "
            "Restore it, roll back to another version, or train again."
        ) from error


def _decode(value: Any, arrays: Mapping[str, np.ndarray]) -> Any:
    match value:
        case list():
            return tuple(_decode(item, arrays) for item in value)
        case {"array": [name, start, shape]}:
            return arrays[name][start : start + math.prod(shape)].reshape(shape)
        case {"float": "inf" | "-inf" | "nan" as text}:
            return float(text)
        case dict():
            return {key: _decode(item, arrays) for key, item in value.items()}
    return value
