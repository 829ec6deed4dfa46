"""Saving, promoting and loading row models."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import asdict, replace
from datetime import UTC, datetime
from functools import cached_property
from typing import TYPE_CHECKING

from dq_core.errors import ModelFormatError, ModelNotFoundError, StoreError

from . import lifecycle
from .address import Address
from .files import ModelFiles, digest_of
from .table import Change, RegistryTable, Versions
from .versions import ModelVersion, registered_name

if TYPE_CHECKING:
    from dq_core.rows.model import RowModel

    from .mirror import Mirror

_logger = logging.getLogger(__name__)


class ModelRegistry:
    """Named, numbered row models. Get one from ``Stores().registry``.

    The Delta table says which version is the champion, and every change is one commit to it, made after
    the model's file is written. ``names``, ``versions``, ``version``, ``champion``, ``champions`` and
    ``read`` need nothing else. The other methods keep MLflow in step, and succeed while it is down.

    >>> import tempfile, numpy as np, pandas as pd, dq_core
    >>> registry = dq_core.Stores(tempfile.mkdtemp(), mlflow_uri="none").registry
    >>> model = dq_core.train(pd.DataFrame({"price": np.linspace(1, 9, 1000) ** 2}), trees=5)
    >>> [registry.save("orders", model).version for _ in range(2)]
    [1, 2]
    >>> registry.rollback("orders").version
    1
    >>> registry.load("orders").columns
    ('price',)
    """

    def __init__(
        self,
        mlflow_uri: str | None,
        *,
        table: str,
        models_location: str,
        storage_options: Mapping[str, str] | None = None,
        embedded: bool = False,
    ) -> None:
        self._address = Address(mlflow_uri, embedded) if mlflow_uri else None
        self._table = RegistryTable(table, storage_options)
        self._files = ModelFiles(models_location, storage_options)

    def names(self) -> list[str]:
        return sorted(self._table.revisions())

    def versions(self, name: str) -> list[ModelVersion]:
        """Oldest first, without those that were pruned; none for an unknown name."""
        return [version for version in self._table.read(name).all() if not version.pruned_at]

    def champion(self, name: str) -> ModelVersion | None:
        return self._table.find(name, None)

    def champions(self) -> dict[str, ModelVersion]:
        """Every champion by its name, in one read."""
        return {each.name: each for each in sorted(self._table.champions(), key=lambda each: each.name)}

    def version(self, name: str, version: int | None = None) -> ModelVersion:
        """That version, or the champion."""
        return self._required(self._table.find(name, version), name, version)

    def read(self, version: ModelVersion) -> "RowModel":
        """A version's model. Only a file that an MLflow server has, and the folder lacks, needs MLflow."""
        from dq_core.rows.model import RowModel

        try:
            return RowModel.from_bytes(self._bytes(version))
        except ModelFormatError as error:
            raise ModelFormatError(
                f"Cannot load {version.name!r} version {version.version}. {error}"
            ) from error

    def load(self, name: str, version: int | None = None) -> "RowModel":
        """After a ``sync``, the champion's model, or that of a version, which is thereby pinned."""
        self.sync(name)
        found = self.version(name, version)
        if version is not None and not found.pinned:
            with suppress(StoreError):  # reading must work for those who may not write
                self._table.update(name, self._pinning(name, version, True))
        return self.read(found)

    def sync(self, name: str | None = None) -> None:
        """Take over an alias that was moved in MLflow, and give MLflow what it missed.

        An outage is logged, not raised. If nothing has changed, this costs one request to a server, and
        does not import MLflow for a SQLite file.
        """
        if self._mirror:
            self._mirror.sync(name)

    @contextmanager
    def training_run(
        self, name: str, *, parent_run_id: str | None = None, tags: Mapping[str, str] | None = None
    ) -> Iterator[str]:
        """An MLflow run of its own, which ends as FAILED if the block raises.

        Yields its id, which is empty without MLflow and in an outage.
        """
        registered_name(name)
        run_id = self._mirror.start_run(name, parent_run_id, tags or {}) if self._mirror else ""
        status = "KILLED"
        try:
            yield run_id
            status = "FINISHED"
        except Exception:
            status = "FAILED"
            raise
        finally:
            if self._mirror and run_id:
                self._mirror.end_run(run_id, status)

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
        own_run = self.training_run(name, parent_run_id=parent_run_id)
        with own_run if run_id is None else nullcontext(run_id) as run:
            new = ModelVersion(
                name=name,
                version=0,  # none yet
                is_champion=False,
                created_at=datetime.now(UTC),
                promoted_at=None,
                detector=model.detector,
                training_rows=int(model.training_rows),
                columns=tuple(model.columns),
                figures={key: float(value) for key, value in {**model.validation, **(figures or {})}.items()},
                tags={key: str(value) for key, value in sorted((tags or {}).items())},
                run_id=run,
                source=self._files.folder(digest),
                digest=digest,
            )
            self._files.write(data)
            if self._mirror and run:
                update = self._mirror.add(new, data, asdict(model.settings), promote=promote)
            else:
                update = self._table.update(name, lambda rows: lifecycle.added(rows, new, promote=promote))
            if self._files.read(digest) is None:  # an older version had the same file, and was just pruned
                self._files.write(data)
            return update.written[-1]

    def promote(self, name: str, version: int) -> ModelVersion:
        """Make a version the champion, if it loads."""

        def change(versions: Versions) -> list[ModelVersion]:
            chosen = self._required(versions.get(int(version)), name, version)
            self.read(chosen)
            return lifecycle.promoted(versions, chosen)

        return self._update(name, change)[-1]

    def rollback(self, name: str) -> ModelVersion:
        """Go back to the champion before this one. Versions that were rolled back are passed over."""

        def change(versions: Versions) -> list[ModelVersion]:
            current = self._required(versions.champion, name, None)
            if not (earlier := lifecycle.earlier_champions(versions.all())):
                raise ModelNotFoundError(
                    f"{name!r} has no champion before version {current.version} to go back to. "
                    "Promote a version by its number."
                )
            self.read(earlier[0])
            return lifecycle.rolled_back(versions, earlier[0])

        return self._update(name, change)[-1]

    def pin(self, name: str, version: int, pinned: bool = True) -> ModelVersion:
        """Keep a version from being pruned, or stop doing so."""
        return self._update(name, self._pinning(name, version, pinned))[-1]

    def prune(self, name: str, keep: Iterable[int] = ()) -> list[ModelVersion]:
        """Delete the versions that nothing needs, and return them. Those to ``keep`` are pinned for good.

        What stays: the champion, the five champions before it, the five newest versions, and every version
        that is pinned or was rolled back. The row of a pruned version stays too, with ``pruned_at``.
        """
        numbers = {int(number) for number in keep}
        if not lifecycle.pruned(self._table.read(name), numbers):
            return []
        pruned = [
            each
            for each in self._update(name, lambda rows: lifecycle.pruned(rows, numbers))
            if each.pruned_at
        ]
        for digest in {each.digest for each in pruned} - self._table.digests_in_use():
            try:
                data = self._files.read(digest)
                self._files.delete(digest)
            except StoreError as error:  # a bucket that forbids deletes must not fail every training
                _logger.warning("The file of a pruned version of %r stays: %s", name, error)
                continue
            if data is not None and digest in self._table.digests_in_use():  # saved again meanwhile
                self._files.write(data)
        return pruned

    @cached_property
    def _mirror(self) -> "Mirror | None":
        from .mirror import Mirror

        return Mirror(self._address, self._table, self._files) if self._address else None

    def _update(self, name: str, change: Change) -> list[ModelVersion]:
        return (self._mirror or self._table).update(name, change).written

    def _pinning(self, name: str, number: int, pinned: bool) -> Change:
        return lambda versions: [
            replace(self._required(versions.get(int(number)), name, number), pinned=pinned)
        ]

    def _required(self, found: ModelVersion | None, name: str, number: int | None) -> ModelVersion:
        if found and not found.pruned_at:
            return found
        if not (versions := self.versions(name)):
            known = self.names()
            hint = f"It has {', '.join(map(repr, known[:10]))}." if known else "Train one first."
            raise ModelNotFoundError(f"There is no model named {name!r} in {self._table.location}. {hint}")
        wanted = "champion" if number is None else f"version {number}"
        why = f": it was pruned on {found.pruned_at:%Y-%m-%d}" if found else ""
        newest = ", ".join(str(version.version) for version in versions[-10:])
        raise ModelNotFoundError(
            f"{name!r} has no {wanted}{why}. Promote or pin one of its versions: {newest}."
        )

    def _bytes(self, version: ModelVersion) -> bytes:
        if not version.digest:
            raise ModelFormatError(
                "It is another kind of model, not saved by dagster-dq. Choose another name."
            )
        data = self._files.read(version.digest)
        if data is not None and digest_of(data) == version.digest:
            return data
        self.version(version.name, version.version)  # which says so if it was pruned meanwhile
        data = (self._mirror and self._mirror.fetch(version)) or data
        if data is None or digest_of(data) != version.digest:
            raise ModelFormatError(
                f"Its file in {version.source} is {'missing' if data is None else 'damaged'}. "
                "Restore it, roll back, or train again."
            )
        return data
