"""Every call to MLflow's client. It has no active run and leaves MLflow's global settings alone."""

import gc
import logging
import os
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock

from dq_core.errors import DQError, StoreError

from .address import Address
from .files import MODEL_FILE, write_folder
from .versions import CHAMPION, DIGEST_TAG, ModelVersion, number_in_mlflow, plain_name, registered_name

if TYPE_CHECKING:
    from mlflow import MlflowClient

EXPERIMENT = "dagster-dq"

_SYNCED_TAG = "dq.synced"
# MLflow takes these only from the environment. They hold during our calls, unless the user set them.
_QUIET_AND_QUICK = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_DISABLE_AGENT_HINT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",  # what fails is caught up later
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "20",
    "MLFLOW_SQLALCHEMYSTORE_POOLCLASS": "NullPool",
}
_ENVIRONMENT_LOCK = threading.RLock()


@dataclass(frozen=True)
class Registered:
    """A registered model without its versions. ``note`` is what :meth:`Tracking.note` last left on it."""

    aliases: Mapping[str, str]
    newest: int
    note: str
    is_ours: bool


class Tracking:
    """MLflow's runs and registered models, at one address."""

    def __init__(self, address: Address) -> None:
        self.address = address
        self._file_lock = (
            FileLock(f"{address.sqlite_path}.lock", timeout=300) if address.sqlite_path else None
        )
        self._prepared = not address.is_database

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        """Keeps our other processes out of a SQLite database."""
        with ExitStack() as stack:
            if self._file_lock:
                with self._explained():
                    Path(self._file_lock.lock_file).parent.mkdir(parents=True, exist_ok=True)
                    stack.enter_context(self._file_lock)
            yield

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
        # A name that MLflow refuses must not keep the version out of it for ever.
        with self._client() as client, _ignoring("INVALID_PARAMETER_VALUE"):
            from mlflow.entities import Metric, Param

            now = int(time.time() * 1000)
            client.log_batch(
                run_id,
                params=[Param(key, str(value)[:6000]) for key, value in parameters.items()],
                metrics=[Metric(key, value, now, 0) for key, value in figures.items()],
            )

    def upload(self, run_id: str, data: bytes | None) -> str:
        """Put a model, if there is one, among a run's artifacts, and return its URI."""
        with self._client() as client, tempfile.TemporaryDirectory() as folder:
            if data is not None:
                write_folder(Path(folder), data)
                client.log_artifacts(run_id, folder, "model")
            return f"{client.get_run(run_id).info.artifact_uri}/model"

    def download(self, version: ModelVersion) -> bytes:
        with self._client(), tempfile.TemporaryDirectory() as folder:
            from mlflow.artifacts import download_artifacts

            file = f"{version.source}/{MODEL_FILE}"
            return Path(download_artifacts(file, dst_path=folder, tracking_uri=self.address.uri)).read_bytes()

    def register(self, version: ModelVersion) -> ModelVersion:
        """Gives the version as MLflow now has it: with a number and a URI, and without a status."""
        with self._client() as client:
            name = registered_name(version.name)
            with _ignoring("RESOURCE_ALREADY_EXISTS"):
                client.create_registered_model(name)

            def create(tags: Mapping[str, str]) -> ModelVersion:
                tags = {**tags, **version.own_tags()}
                return ModelVersion.from_mlflow(
                    client.create_model_version(name, version.source, version.run_id, tags)
                )

            with _ignoring("INVALID_PARAMETER_VALUE"):
                return create(version.tags)
            return create({})

    def set_champion(self, version: ModelVersion) -> None:
        with self._client() as client:
            _set(
                client.set_registered_model_alias,
                registered_name(version.name),
                CHAMPION,
                number_in_mlflow(version),
            )

    def set_status(self, version: ModelVersion, before: ModelVersion | None) -> None:
        """Write when it was promoted or rolled back, where that differs from ``before``."""
        known = before.status_tags() if before else {}
        for tag, value in version.status_tags().items():
            if value != known.get(tag):
                with self._client() as client:
                    where = registered_name(version.name), number_in_mlflow(version), tag
                    if value:
                        _set(client.set_model_version_tag, *where, value)
                    else:
                        client.delete_model_version_tag(*where)

    def delete(self, version: ModelVersion) -> None:
        with self._client() as client, _ignoring("RESOURCE_DOES_NOT_EXIST"):
            client.delete_model_version(registered_name(version.name), number_in_mlflow(version))

    def note(self, name: str, text: str) -> None:
        with self._client() as client:
            _set(client.set_registered_model_tag, registered_name(name), _SYNCED_TAG, text)

    def models(self, name: str | None = None) -> dict[str, Registered]:
        """One or all. A search, since getting a model by its name loads every version."""
        with self._client() as client:
            return {
                plain_name(model.name): Registered(
                    aliases={alias: str(number) for alias, number in model.aliases.items()},
                    newest=max((int(each.version) for each in model.latest_versions or ()), default=0),
                    note=model.tags.get(_SYNCED_TAG, ""),
                    is_ours=any(DIGEST_TAG in each.tags for each in model.latest_versions or ()),
                )
                for model in _search(client.search_registered_models, name)
            }

    def versions(self, name: str) -> tuple[list[ModelVersion], Mapping[str, str]]:
        """Oldest first, and the aliases. A version that has any other alias than the champion's is pinned."""
        with self._client() as client:
            found = sorted(_search(client.search_model_versions, name), key=lambda each: int(each.version))
        # A promotion writes the alias and then its tags. Read in this order, it is never seen as undone.
        model = self.models(name).get(name)
        aliases = model.aliases if model else {}
        pinned = {number for alias, number in aliases.items() if alias != CHAMPION}
        versions = [
            replace(
                ModelVersion.from_mlflow(each),
                is_champion=str(each.version) == aliases.get(CHAMPION),
                pinned=str(each.version) in pinned,
            )
            for each in found
        ]
        return versions, aliases

    def _experiment(self, client: "MlflowClient") -> str:
        experiment: Any = client.get_experiment_by_name(EXPERIMENT)
        if experiment is None:
            # Left to itself, a database puts artifacts under whichever folder we happen to run in.
            path = self.address.sqlite_path
            with _ignoring("RESOURCE_ALREADY_EXISTS"):
                client.create_experiment(EXPERIMENT, str(path.with_name("mlruns")) if path else None)
            experiment = client.get_experiment_by_name(EXPERIMENT)
        if experiment.lifecycle_stage != "active":
            client.restore_experiment(experiment.experiment_id)
        return experiment.experiment_id

    @contextmanager
    def _client(self) -> Iterator["MlflowClient"]:
        with self.exclusive(), self._explained(), _quiet_and_quick():
            from mlflow import MlflowClient

            path = self.address.sqlite_path
            if not self._prepared or (path and not path.exists()):
                from .tracking_database import prepare

                prepare(self.address)
                self._prepared = True
            try:
                yield MlflowClient(self.address.uri, self.address.uri)
            except Exception:
                self._prepared = not self.address.is_database  # MLflow waits minutes for a lost database
                raise

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except DQError:
            raise
        except Exception as error:  # MLflow passes on the errors of whichever driver it uses.
            cause = str(error).replace(self.address.uri, str(self.address)).partition("\n")[0]
            raise StoreError(
                f"MLflow at {self.address} failed: {cause.rstrip('.')}. "
                "Check that it is running, writable and has room."
            ) from error


def _search(search: Callable[..., Any], name: str | None) -> Iterator[Any]:
    condition = name and f"name = '{registered_name(name)}'"
    page = search(condition, max_results=1000)
    yield from page
    while page.token:
        page = search(condition, max_results=1000, page_token=page.token)
        yield from page


def _set(write: Callable[..., None], *arguments: str) -> None:
    """Of two processes that set a new tag or alias at once, MLflow refuses one. Its next try overwrites."""
    with _ignoring("BAD_REQUEST"):
        write(*arguments)
        return
    write(*arguments)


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
        if gc.isenabled():  # a fifth of the time to import MLflow goes to collections that free nothing
            gc.disable()
            undo.callback(gc.enable)
        import mlflow

        for logger in map(logging.getLogger, [mlflow.__name__, "alembic"]):
            undo.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.CRITICAL)  # we report their errors ourselves, once
        yield
