"""Every call to MLflow's client. It has no active run and leaves MLflow's global settings alone."""

import glob
import logging
import os
import tempfile
import threading
import uuid
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock

from dq_core.errors import DQError, StoreError

from .address import Address
from .files import MODEL_FILE, write_folder
from .versions import (
    CHAMPION,
    OURS_FILTER,
    PROMOTED_TAG,
    ModelVersion,
    name_filter,
    plain_name,
    registered_name,
)

if TYPE_CHECKING:
    from mlflow import MlflowClient

EXPERIMENT = "dagster-dq"

# MLflow takes these only from the environment. They hold during our calls, unless the user set them.
_QUIET_AND_QUICK = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_DISABLE_AGENT_HINT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1",
    "MLFLOW_SQLALCHEMYSTORE_POOLCLASS": "NullPool",
}
_ENVIRONMENT_LOCK = threading.RLock()


class Tracking:
    """MLflow's runs and registered models, at one address."""

    def __init__(self, address: Address) -> None:
        self._address = address

    def start_run(self, name: str, parent_run_id: str | None, tags: Mapping[str, str]) -> str:
        with self._client() as client:
            if parent_run_id:
                experiment_id = client.get_run(parent_run_id).info.experiment_id
                tags = {**tags, "mlflow.parentRunId": parent_run_id}
            else:
                experiment_id = self._experiment(client)
            return client.create_run(experiment_id, run_name=name, tags=dict(tags)).info.run_id

    def end_run(self, run_id: str, status: str) -> None:
        with self._client() as client:
            client.set_terminated(run_id, status)

    def log(self, run_id: str, *, parameters: Mapping[str, object], figures: Mapping[str, float]) -> None:
        with self._client() as client:
            from mlflow.entities import Metric, Param

            now = int(datetime.now(UTC).timestamp() * 1000)
            client.log_batch(
                run_id,
                params=[Param(key, str(value)[:6000]) for key, value in parameters.items()],
                metrics=[Metric(key, value, now, 0) for key, value in figures.items()],
            )

    def upload(self, run_id: str, data: bytes) -> str:
        """Put a model among a run's artifacts, and return its URI."""
        with self._client() as client, tempfile.TemporaryDirectory() as folder:
            write_folder(Path(folder), data)
            client.log_artifacts(run_id, folder, "model")
            return f"{client.get_run(run_id).info.artifact_uri}/model"

    def download(self, version: ModelVersion) -> bytes:
        with self._client() as client, tempfile.TemporaryDirectory() as folder:
            from mlflow.artifacts import download_artifacts

            source = client.get_model_version_download_uri(
                registered_name(version.name), str(version.version)
            )
            path = download_artifacts(
                f"{source}/{MODEL_FILE}", dst_path=folder, tracking_uri=self._address.uri
            )
            return Path(path).read_bytes()

    def register(self, name: str, *, source: str, run_id: str, tags: Mapping[str, str]) -> int:
        with self._client() as client:
            with _ignoring("RESOURCE_ALREADY_EXISTS"):
                client.create_registered_model(registered_name(name))
            created = client.create_model_version(registered_name(name), source, run_id, dict(tags))
            return int(created.version)

    def crown(self, name: str, version: int) -> None:
        with self._client() as client:
            client.set_registered_model_alias(registered_name(name), CHAMPION, str(version))

    def mark_promoted(self, name: str, version: int) -> None:
        with self._client() as client:
            now = datetime.now(UTC).isoformat()
            client.set_model_version_tag(registered_name(name), str(version), PROMOTED_TAG, now)

    def unmark_promoted(self, name: str, version: int) -> None:
        with self._client() as client:
            client.delete_model_version_tag(registered_name(name), str(version), PROMOTED_TAG)

    def versions(self, name: str) -> list[ModelVersion]:
        with self._client() as client, _ignoring("RESOURCE_DOES_NOT_EXIST"):
            champion = client.get_registered_model(registered_name(name)).aliases.get(CHAMPION)
            return [
                ModelVersion.from_mlflow(
                    name=name,
                    version=version.version,
                    is_champion=str(version.version) == str(champion),
                    created_ms=version.creation_timestamp,
                    run_id=version.run_id,
                    source=version.source,
                    tags=version.tags,
                )
                for version in _search(client, name_filter(name))
            ]
        return []

    def names(self) -> list[str]:
        with self._client() as client:
            return list({plain_name(version.name) for version in _search(client, OURS_FILTER)})

    def _experiment(self, client: "MlflowClient") -> str:
        if not client.get_experiment_by_name(EXPERIMENT):
            # Left to itself, a database puts artifacts under whichever folder we happen to run in.
            path = self._address.sqlite_path
            with _ignoring("RESOURCE_ALREADY_EXISTS"):
                client.create_experiment(EXPERIMENT, str(path.with_name("mlruns")) if path else None)
        experiment: Any = client.get_experiment_by_name(EXPERIMENT)
        if experiment.lifecycle_stage != "active":
            client.restore_experiment(experiment.experiment_id)
        return experiment.experiment_id

    @contextmanager
    def _client(self) -> Iterator["MlflowClient"]:
        try:
            with _quiet_and_quick(), ExitStack() as stack:
                from mlflow import MlflowClient

                if path := self._address.sqlite_path:
                    path.parent.mkdir(parents=True, exist_ok=True)
                    stack.enter_context(FileLock(f"{path}.lock", timeout=300))
                    if not path.exists():
                        _create_database(path)
                yield MlflowClient(self._address.uri, self._address.uri)
        except DQError:
            raise
        except Exception as error:  # MLflow passes on the errors of whichever driver it uses.
            cause = str(error).replace(self._address.uri, str(self._address)).partition("\n")[0]
            raise StoreError(
                f"MLflow at {self._address} failed: {cause.rstrip('.')}. "
                "Check that it is running, writable and has room."
            ) from error


def _create_database(path: Path) -> None:
    """Build the database aside and move it in: one that was killed while migrating never opens."""
    from mlflow import MlflowClient

    for leftover in path.parent.glob(f"{glob.escape(path.name)}.new-*"):
        leftover.unlink()
    draft = path.with_name(f"{path.name}.new-{uuid.uuid4().hex}")
    MlflowClient(f"sqlite:///{draft}", f"sqlite:///{draft}").search_registered_models()
    draft.replace(path)


def _search(client: "MlflowClient", condition: str) -> Iterator[Any]:
    page = client.search_model_versions(condition)
    yield from page
    while page.token:
        page = client.search_model_versions(condition, page_token=page.token)
        yield from page


@contextmanager
def _ignoring(error_code: str) -> Iterator[None]:
    from mlflow.exceptions import MlflowException

    try:
        yield
    except MlflowException as error:
        if error.error_code != error_code:
            raise


@contextmanager
def _quiet_and_quick() -> Iterator[None]:
    with _ENVIRONMENT_LOCK, ExitStack() as undo:
        for key in _QUIET_AND_QUICK.keys() - os.environ.keys():
            os.environ[key] = _QUIET_AND_QUICK[key]
            undo.callback(os.environ.pop, key, None)
        import mlflow

        logger = logging.getLogger(mlflow.__name__)
        undo.callback(logger.setLevel, logger.level)
        logger.setLevel(max(logger.level, logging.WARNING))
        yield
