"""A model as bytes: a zip of one JSON document and plain arrays. Loading it runs no code.

The document is the model's dataclasses, field by field, so their names are the format: a change to
them needs a new ``FORMAT_VERSION`` and a migration here.
"""

import io
import json
import math
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import numpy as np

from dq_core.columns.roles import Role
from dq_core.errors import ModelFormatError
from dq_core.rows.schema import Kind
from dq_core.trees import TreeBank

FORMAT_VERSION = 1
DOCUMENT = "model.json"


def _stored_classes() -> dict[str, type]:
    from dq_core.rows import (
        calendar,
        calibration,
        detectors,
        drift,
        expectations,
        forest,
        linear,
        model,
        neighbours,
        profile,
        rarity,
        schema,
        segments,
        settings,
        tail,
        trend,
    )

    classes: list[type] = [model.RowModel, settings.TrainingSettings, segments.Segments]
    classes += [schema.Schema, schema.Field, calendar.Restatement, profile.Profile, trend.Period]
    classes += [calibration.Calibrated, tail.Tail, detectors.ForestDetector, detectors.AutoDetector]
    classes += [forest.Forest, neighbours.Neighbours, rarity.Rarity, rarity.NumberShape]
    classes += [
        expectations.Expectations,
        expectations.NumberModel,
        expectations.ClassModel,
        expectations.Context,
    ]
    classes += [linear.Terms, linear.Scale, linear.Line, drift.Baselines, drift.Baseline]
    return {one.__name__: one for one in classes}


class _Writer:
    """Objects are listed once, after their parts, and referred to by number."""

    def __init__(self) -> None:
        self.objects: list[dict[str, Any]] = []
        self.arrays: dict[str, list[np.ndarray]] = defaultdict(list)
        self._sizes: dict[str, int] = defaultdict(int)
        self._numbers: dict[int, int] = {}

    def encode(self, value: Any) -> Any:
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, Role):
            return {"role": value.value}
        if isinstance(value, Kind):
            return {"kind": value.value}
        if isinstance(value, float) and not math.isfinite(value):
            return {"float": str(value)}
        if value is None or isinstance(value, str | int | float):
            return value
        if isinstance(value, tuple | list):
            return [self.encode(item) for item in value]
        if isinstance(value, Mapping):
            return {"map": {key: self.encode(item) for key, item in value.items()}}
        if isinstance(value, np.ndarray):
            name = value.dtype.name
            self.arrays[name].append(value.ravel())
            self._sizes[name] += value.size
            return {"array": [name, self._sizes[name] - value.size, value.shape]}
        if isinstance(value, TreeBank):
            return {"trees": self.encode(value.to_arrays())}
        if id(value) not in self._numbers:
            parts = {field.name: self.encode(getattr(value, field.name)) for field in fields(value)}
            self._numbers[id(value)] = len(self.objects)
            self.objects.append({"class": type(value).__name__, "fields": parts})
        return {"object": self._numbers[id(value)]}


def dump(model: object) -> bytes:
    writer = _Writer()
    writer.encode(model)
    files = {DOCUMENT: json.dumps({"format_version": FORMAT_VERSION, "objects": writer.objects}).encode()}
    for name, parts in sorted(writer.arrays.items()):
        np.save(buffer := io.BytesIO(), np.concatenate(parts), allow_pickle=False)
        files[f"{name}.npy"] = buffer.getvalue()
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            # A ZipInfo has a fixed date, so the same model gives the same bytes.
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, compresslevel=1)
    return packed.getvalue()


def load(data: bytes) -> Any:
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
        classes, objects = _stored_classes(), list[Any]()
        for entry in document["objects"]:
            parts = {name: _decode(part, objects, arrays) for name, part in entry["fields"].items()}
            objects.append(classes[entry["class"]](**parts))
        return objects[-1]
    except (
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        LookupError,
        RuntimeError,
        TypeError,
        ValueError,
    ) as error:
        raise ModelFormatError(
            f"The model file is damaged ({type(error).__name__}: {error}). "
            "Restore it, roll back to another version, or train again."
        ) from error


def _decode(value: Any, objects: list[Any], arrays: dict[str, np.ndarray]) -> Any:
    match value:
        case list():
            return tuple(_decode(item, objects, arrays) for item in value)
        case {"object": number}:
            return objects[number]
        case {"array": [name, start, shape]}:
            return arrays[name][start : start + math.prod(shape)].reshape(shape)
        case {"map": items}:
            return {key: _decode(item, objects, arrays) for key, item in items.items()}
        case {"trees": bank}:
            return TreeBank.from_arrays(_decode(bank, objects, arrays))
        case {"role": role}:
            return Role(role)
        case {"kind": kind}:
            return Kind(kind)
        case {"float": text}:
            return float(text)
    return value
