"""Where models, metric history and the batch log are kept."""

import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from dq_core.errors import ConfigError

if TYPE_CHECKING:
    from dq_core.storage.registry import ModelRegistry
    from dq_core.storage.repository_delta import DeltaRepository
    from dq_core.storage.results import Results

Location = str | os.PathLike[str]

NO_MLFLOW = "none"

_THREE_PART_NAME = re.compile(r"[\w-]+\.[\w-]+\.[\w-]+")


@dataclass(frozen=True, init=False)
class Stores:
    """The stores that Dagster and the ``dq`` command share. Nothing is touched until it is used.

    Each setting falls back on its environment variable (``DQ_HOME``, ``DQ_MLFLOW_URI``, ...), and
    then on a place under ``home``, which is ``$DAGSTER_HOME/dq``, or else ``./.dq``.

    Tables and ``models_location`` are folders or object store URLs, opened with delta-rs's
    ``storage_options``. A table given as ``catalog.schema.table`` is a folder under ``home``.

    MLflow is a SQLite file in a local home. A home on an object store has none until ``mlflow_uri``
    names one, and ``mlflow_uri="none"`` turns it off anywhere.

    >>> stores = Stores("s3://quality/dq", mlflow_uri="none")
    >>> stores.registry_table
    's3://quality/dq/registry'
    """

    home: str
    mlflow_uri: str = field(repr=False)
    registry_table: str
    metrics_table: str
    batches_table: str
    models_location: str
    storage_options: dict[str, str] = field(repr=False, hash=False)
    results_table: str

    def __init__(
        self,
        home: Location | None = None,
        mlflow_uri: str | None = None,
        registry_table: Location | None = None,
        metrics_table: Location | None = None,
        batches_table: Location | None = None,
        models_location: Location | None = None,
        storage_options: Mapping[str, str] | None = None,
        results_table: Location | None = None,
    ) -> None:
        home = _absolute(home or os.environ.get("DQ_HOME") or _default_home())

        def locate(given: Location | None, variable: str, folder: str) -> str:
            location = given or os.environ.get(variable)
            if not location or (isinstance(location, str) and _THREE_PART_NAME.fullmatch(location)):
                return f"{home}/{location or folder}"
            return _absolute(location)

        batches = locate(batches_table, "DQ_BATCHES_TABLE", "batches")
        # Whoever placed the batch log, as on a shared store, wants its successor there too.
        beside_batches = f"{home}/results" if batches == f"{home}/batches" else f"{batches}_results"
        results = results_table or os.environ.get("DQ_RESULTS_TABLE") or beside_batches
        vars(self).update(
            home=home,
            mlflow_uri=_mlflow_uri(mlflow_uri or os.environ.get("DQ_MLFLOW_URI"), home),
            registry_table=locate(registry_table, "DQ_REGISTRY_TABLE", "registry"),
            metrics_table=locate(metrics_table, "DQ_METRICS_TABLE", "metrics"),
            batches_table=batches,
            results_table=locate(results, "DQ_RESULTS_TABLE", "results"),
            models_location=locate(models_location, "DQ_MODELS_LOCATION", "models"),
            storage_options=dict(storage_options or _options_from_environment()),
        )

    @cached_property
    def registry(self) -> "ModelRegistry":
        from dq_core.storage.registry import ModelRegistry

        return ModelRegistry(
            None if self.mlflow_uri == NO_MLFLOW else self.mlflow_uri,
            embedded=self.mlflow_uri == _embedded_mlflow(self.home),
            table=self.registry_table,
            models_location=self.models_location,
            storage_options=self.storage_options,
        )

    @cached_property
    def repository(self) -> "DeltaRepository":
        from dq_core.storage.repository_delta import DeltaRepository

        return DeltaRepository(self.metrics_table, storage_options=self.storage_options)

    @cached_property
    def results(self) -> "Results":
        from dq_core.storage.results import Results

        return Results(self.results_table, self.batches_table, self.storage_options)


def _default_home() -> str:
    dagster_home = os.environ.get("DAGSTER_HOME")
    return f"{dagster_home}/dq" if dagster_home else ".dq"


def _absolute(location: Location) -> str:
    text = os.fspath(location)
    if text.startswith("dbfs:"):
        raise ConfigError(
            f"Cannot keep a store at {text}: only Databricks' own tools read dbfs: addresses. "
            "Give the URL of the storage behind it, such as s3://bucket/dq or abfss://..."
        )
    if found := re.match(r"([a-z][a-z0-9+]+):/(?!/)", text):  # what pathlib makes of a URL
        raise ConfigError(f"{text} is neither a folder nor a URL. Write {found[1]}://..., as text.")
    if text.startswith("file://"):
        from urllib.request import url2pathname

        text = url2pathname(text.removeprefix("file://"))
    return text.rstrip("/") if "://" in text else str(Path(text).expanduser().absolute())


def _mlflow_uri(given: str | None, home: str) -> str:
    if not given:
        return NO_MLFLOW if "://" in home else _embedded_mlflow(home)
    if re.match(r"(databricks(-uc)?|uc)(:|$)", given):
        raise ConfigError(
            f"mlflow_uri names {given.partition(':')[0]}, and Databricks' MLflow and Unity Catalog are not "
            f'supported. Name an MLflow server or database, or "{NO_MLFLOW}" to do without.'
        )
    return NO_MLFLOW if given.lower() == NO_MLFLOW else given


def _embedded_mlflow(home: str) -> str:
    return f"sqlite:///{home}/mlflow.db"


def _options_from_environment() -> dict[str, str]:
    try:
        options = json.loads(os.environ.get("DQ_STORAGE_OPTIONS") or "{}")
        return {key: str(value) for key, value in options.items()}
    except (ValueError, AttributeError):
        # Neither the message nor its cause repeats the text, which holds keys.
        raise ConfigError(
            'DQ_STORAGE_OPTIONS must be a JSON object, such as {"aws_region": "..."}.'
        ) from None
