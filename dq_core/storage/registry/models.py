"""Saving, promoting and loading row models."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import asdict
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

from dq_core.errors import ConfigError, ModelFormatError, ModelNotFoundError, StoreError

from .address import Address
from .catalog import Catalog, NeedsClientError, direct_catalog
from .files import ModelFiles, digest_of
from .table import RegistryTable
from .versions import ModelVersion, version_tags

if TYPE_CHECKING:
    from dq_core.rows.model import RowModel

    from .tracking import Tracking

Answer = TypeVar("Answer")

_MIRROR_ATTEMPTS = 20


class ModelRegistry:
    """Named, numbered row models. The one with MLflow's alias ``champion`` is the one in use.

    A model's file is written first, then its version, then the alias, so a crash leaves a whole
    champion. The Delta table follows MLflow: every use of a name brings its rows up to date.
    Reading does not import MLflow. Get a registry from ``Stores().registry``.
    """

    def __init__(
        self,
        mlflow_uri: str,
        *,
        table: str,
        models_location: str,
        storage_options: Mapping[str, str] | None = None,
    ) -> None:
        self._address = Address(mlflow_uri)
        self._table = RegistryTable(table, storage_options)
        self._files = ModelFiles(models_location, storage_options)

    def names(self) -> list[str]:
        return sorted(self._ask(lambda catalog: catalog.names()))

    def versions(self, name: str) -> list[ModelVersion]:
        """Oldest first; none for an unknown name."""
        versions = self._versions_in_mlflow(name)
        # Reading a model must work for those who may not write.
        with suppress(StoreError):
            self._mirror(name, versions)
        return versions

    def champion(self, name: str) -> ModelVersion | None:
        return _champion(self.versions(name))

    def version(self, name: str, version: int | None = None) -> ModelVersion:
        """That version, or the champion."""
        return self._pick(name, self.versions(name), version)

    def load(self, name: str, version: int | None = None) -> "RowModel":
        """That version's model, or the champion's."""
        return self.read(self.version(name, version))

    def read(self, version: ModelVersion) -> "RowModel":
        from dq_core.rows.model import RowModel

        try:
            return RowModel.from_bytes(self._bytes(version))
        except ModelFormatError as error:
            raise ModelFormatError(
                f"Cannot load {version.name!r} version {version.version}. {error}"
            ) from error

    @contextmanager
    def training_run(
        self, name: str, *, parent_run_id: str | None = None, tags: Mapping[str, str] | None = None
    ) -> Iterator[str]:
        """An MLflow run of its own, which ends as FAILED if the block raises. Yields its id."""
        self._require_ours(name)
        run_id = self._tracking.start_run(name, parent_run_id, tags or {})
        try:
            yield run_id
        except BaseException as error:
            with suppress(StoreError):
                self._tracking.end_run(run_id, "FAILED" if isinstance(error, Exception) else "KILLED")
            raise
        self._tracking.end_run(run_id, "FINISHED")

    def save(
        self,
        name: str,
        model: "RowModel",
        *,
        figures: Mapping[str, float] | None = None,
        tags: Mapping[str, str] | None = None,
        promote: bool = True,
        run_id: str | None = None,
        parent_run_id: str | None = None,
    ) -> ModelVersion:
        """Store a new version, in the ``training_run`` that ``run_id`` names or in a new one."""
        data = model.to_bytes()
        digest = digest_of(data)
        figures = {key: float(value) for key, value in {**model.validation, **(figures or {})}.items()}
        tags = {key: str(value) for key, value in (tags or {}).items()} | version_tags(model, digest, figures)
        with nullcontext(run_id) if run_id else self.training_run(name, parent_run_id=parent_run_id) as run:
            self._files.write(data)
            source = self._files.folder(digest)
            if self._files.is_local and not self._address.is_database:
                # A server's other users cannot see our disk, so our file is only a copy of the server's.
                source = self._tracking.upload(run, data)
            self._tracking.log(run, parameters=asdict(model.settings), figures=figures)
            number = self._tracking.register(name, source=source, run_id=run, tags=tags)
            # A table that cannot be written stops us here, before the champion changes.
            saved = self._publish(name, number)
            return self._succeed(saved) if promote else saved

    def promote(self, name: str, version: int) -> ModelVersion:
        """Make a version the champion, if it loads."""
        return self._succeed(self._loadable(name, version))

    def rollback(self, name: str) -> ModelVersion:
        """Go back to the champion before this one. Versions that were rolled back are passed over."""
        versions = self.versions(name)
        current = self._pick(name, versions, None)
        earlier = {v.promoted_at: v for v in versions if v.promoted_at and not v.is_champion}
        if not earlier:
            raise ModelNotFoundError(
                f"{name!r} had no champion before version {current.version}. Promote a version by its number."
            )
        restored = self._loadable(name, earlier[max(earlier)].version)
        self._tracking.unmark_promoted(name, current.version)
        return self._crown(restored)

    @cached_property
    def _tracking(self) -> "Tracking":
        from .tracking import Tracking

        return Tracking(self._address)

    def _ask(self, question: Callable[[Catalog], Answer]) -> Answer:
        try:
            return question(direct_catalog(self._address))
        except NeedsClientError:
            return question(self._tracking)

    def _versions_in_mlflow(self, name: str) -> list[ModelVersion]:
        return sorted(self._ask(lambda catalog: catalog.versions(name)), key=lambda each: each.version)

    def _mirror(self, name: str, versions: list[ModelVersion]) -> list[ModelVersion]:
        # Whoever writes looks at MLflow again, so the last of several writers leaves the truth.
        # An MLflow that lacks the name may be the wrong MLflow, and is no reason to drop rows.
        for _ in range(_MIRROR_ATTEMPTS):
            if not versions or not self._table.update(name, versions):
                break
            versions = self._versions_in_mlflow(name)
        return versions

    def _publish(self, name: str, version: int) -> ModelVersion:
        return self._pick(name, self._mirror(name, self._versions_in_mlflow(name)), version)

    def _loadable(self, name: str, number: int) -> ModelVersion:
        version = self._publish(name, number)
        self.read(version)
        return version

    def _succeed(self, heir: ModelVersion) -> ModelVersion:
        # The outgoing champion may have been chosen in MLflow's UI, which leaves no mark to roll back to.
        if outgoing := _champion(self._versions_in_mlflow(heir.name)):
            self._tracking.mark_promoted(heir.name, outgoing.version)
        return self._crown(heir)

    def _crown(self, chosen: ModelVersion) -> ModelVersion:
        self._tracking.crown(chosen.name, chosen.version)
        self._tracking.mark_promoted(chosen.name, chosen.version)
        return self._publish(chosen.name, chosen.version)

    def _pick(self, name: str, versions: list[ModelVersion], number: int | None) -> ModelVersion:
        if not versions:
            known = self.names()
            hint = f"It has {', '.join(map(repr, known[:10]))}." if known else "Train one first."
            raise ModelNotFoundError(f"There is no model named {name!r} in {self._address}. {hint}")
        for version in versions:
            if version.is_champion if number is None else version.version == int(number):
                return version
        wanted = "champion" if number is None else f"version {number}"
        newest = ", ".join(str(version.version) for version in versions[-10:])
        raise ModelNotFoundError(f"{name!r} has no {wanted}. Promote or pin one of its versions: {newest}.")

    def _require_ours(self, name: str) -> None:
        if not all(version.digest for version in self._versions_in_mlflow(name)):
            raise ConfigError(
                f"{name!r} is another kind of model in {self._address}, and training would take over "
                "its champion. Choose another name."
            )

    def _bytes(self, version: ModelVersion) -> bytes:
        if not version.digest:
            raise ModelFormatError(
                "It is another kind of model, not saved by dagster-dq. Choose another name."
            )
        data = self._files.read(version.digest)
        if data is not None and digest_of(data) == version.digest:
            return data
        if version.source != self._files.folder(version.digest):
            data = self._tracking.download(version)
        if data is None or digest_of(data) != version.digest:
            raise ModelFormatError(
                f"Its file in {version.source} is {'missing' if data is None else 'damaged'}. "
                "Restore it, roll back, or train again."
            )
        with suppress(StoreError):
            self._files.write(data)
        return data


def _champion(versions: list[ModelVersion]) -> ModelVersion | None:
    return next((version for version in versions if version.is_champion), None)
