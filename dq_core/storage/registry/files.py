"""Model files, each in an MLflow model folder that is named by the file's SHA-256."""

import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from dq_core.errors import DQError, StoreError
from dq_core.rows.settings import DEFAULT_THRESHOLD
from dq_core.storage.delta import fork_explained, object_store

MODEL_FILE = "model.zip"

# The options of RowModel.score. MLflow passes on only the params that a model's signature lists.
_PARAMS = [
    {"name": "threshold", "type": "double", "default": DEFAULT_THRESHOLD, "shape": None},
    {"name": "contributions", "type": "boolean", "default": True, "shape": None},
    {"name": "confidence_std", "type": "boolean", "default": False, "shape": None},
]
# JSON is YAML. With this file beside it, MLflow loads the model as a pyfunc.
_MLMODEL = json.dumps(
    {
        "flavors": {"python_function": {"loader_module": "dq_core.storage.pyfunc", "data": MODEL_FILE}},
        "signature": {"inputs": None, "outputs": None, "params": json.dumps(_PARAMS)},
    },
    indent=2,
).encode()


def digest_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def write_folder(folder: Path, data: bytes) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in _contents(data):
        draft = folder / f".{uuid.uuid4().hex}"
        try:
            with draft.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(folder / name)
        finally:
            draft.unlink(missing_ok=True)


class ModelFiles:
    """A local folder or an object store prefix."""

    def __init__(self, location: str, storage_options: Mapping[str, str] | None) -> None:
        self.location = location
        self.is_local = "://" not in location
        self._storage_options = storage_options

    def folder(self, digest: str) -> str:
        return f"{self.location}/{digest}"

    def write(self, data: bytes) -> None:
        digest = digest_of(data)
        with self._explained("write"):
            if self.is_local:
                write_folder(Path(self.folder(digest)), data)
                return
            store = object_store(self.location, self._storage_options)
            for name, content in _contents(data):
                # Buffered, since delta-rs takes only bytes, and Arrow would hand it a Buffer.
                with store.open_output_stream(f"{digest}/{name}", buffer_size=len(content) + 1) as file:
                    file.write(content)

    def read(self, digest: str) -> bytes | None:
        with self._explained("read"):
            try:
                if self.is_local:
                    return Path(self.folder(digest), MODEL_FILE).read_bytes()
                store = object_store(self.location, self._storage_options)
                with store.open_input_file(f"{digest}/{MODEL_FILE}") as file:
                    return file.read()
            except FileNotFoundError:
                return None

    def delete(self, digest: str) -> None:
        with self._explained("delete"), suppress(FileNotFoundError):
            if self.is_local:
                shutil.rmtree(self.folder(digest))
            else:
                object_store(self.location, self._storage_options).delete_dir(digest)

    @contextmanager
    def _explained(self, action: str) -> Iterator[None]:
        try:
            with fork_explained():
                yield
        except DQError:
            raise
        except Exception as error:  # delta-rs raises plain Exceptions for some object store faults.
            cause = str(error).partition("\n")[0]
            raise StoreError(
                f"Cannot {action} a model in {self.location}: {cause}. "
                "Check models_location, its permissions and its free space."
            ) from error


def _contents(data: bytes) -> list[tuple[str, bytes]]:
    return [(MODEL_FILE, data), ("MLmodel", _MLMODEL)]
