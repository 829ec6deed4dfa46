"""What ``mlflow.pyfunc.load_model`` calls. Stored models name this module, so it must not move."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dq_core.rows.model import RowModel


@dataclass(frozen=True)
class PyfuncModel:
    model: RowModel

    def predict(self, model_input: Any, params: Mapping[str, Any] | None = None) -> Any:
        return self.model.score(model_input, **(params or {}))

    def get_raw_model(self) -> RowModel:
        return self.model


def _load_pyfunc(path: str) -> PyfuncModel:
    return PyfuncModel(RowModel.from_bytes(Path(path).read_bytes()))
