"""Keeps MLflow in step with the registry table. While MLflow is down, everything here only warns.

Each registered model carries a note of how it and the table's rows stood when the two last agreed. While
the note holds, there is nothing to compare. Once it does not, because a person moved an alias or one side
missed a write, the table learns from MLflow (``lifecycle.merged``), and then MLflow from the table.
"""

import json
import logging
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from dq_core.errors import ConfigError, StoreError

from . import lifecycle
from .address import Address
from .files import ModelFiles, digest_of
from .table import Change, RegistryTable, Update
from .tracking import Registered, Tracking
from .versions import CHAMPION, ModelVersion, number_in_mlflow

_SLOW_FAILURE_SECONDS = 5
_PAUSE_SECONDS = 120  # after such a failure, so that a server that hangs does not hold up every call

_logger = logging.getLogger(__name__)
_paused_until: dict[Address, float] = {}


@dataclass(frozen=True)
class Agreement:
    """A revision of a model's rows, with the aliases and the newest version that MLflow then has."""

    revision: str
    aliases: Mapping[str, str]
    newest: int

    @property
    def note(self) -> str:
        return json.dumps([self.revision, self.aliases, self.newest], sort_keys=True)

    @classmethod
    def between(cls, revision: str, model: Registered | None) -> "Agreement | None":
        """None if either has changed since they last agreed."""
        if model is None:
            return None if revision else cls("", {}, 0)
        agreement = cls(revision, model.aliases, model.newest)
        return agreement if agreement.note == model.note else None


class Mirror:
    def __init__(self, address: Address, table: RegistryTable, files: ModelFiles) -> None:
        self._address = address
        self._tracking = Tracking(address)
        self._table = table
        self._files = files

    def sync(self, name: str | None) -> None:
        if time.monotonic() < _paused_until.get(self._address, 0):
            return
        with self._tolerating(ConfigError):
            if path := self._address.sqlite_path:
                self._sync_file(path)
            else:
                self._sync_models(name)

    def settle(self) -> None:
        """After our own writes to a SQLite file, spare the next ``sync`` from importing MLflow."""
        if self._address.sqlite_path:
            self.sync(None)

    def start_run(self, name: str, parent_run_id: str | None, tags: Mapping[str, str]) -> str:
        """Empty in an outage. Raises if MLflow could never take this model."""
        with self._tolerating(), self._tracking.exclusive():
            self._agree(name)
            return self._tracking.start_run(name, parent_run_id, tags)
        return ""

    def end_run(self, run_id: str, status: str) -> None:
        with self._tolerating():
            self._tracking.end_run(run_id, status)
            self.settle()

    def add(
        self, new: ModelVersion, data: bytes, parameters: Mapping[str, object], *, promote: bool
    ) -> Update:
        """MLflow goes first, so that its number is the version's, and no other process registers it too."""
        with self._agreed(new.name) as agreed:
            if agreed:
                with self._tolerating():
                    found = self._register(new, data, parameters)
                    new = replace(new, version=found.version, uri=found.uri, source=found.source)
                    agreed = replace(agreed, newest=agreed.newest + 1)
            return self._write(
                new.name,
                lambda versions: lifecycle.added(versions, new, promote=promote),
                agreed if new.uri else None,
            )

    def update(self, name: str, change: Change) -> Update:
        with self._agreed(name) as agreed:
            update = self._write(name, change, agreed)
            if agreed:
                self.settle()
            return update

    def fetch(self, version: ModelVersion) -> bytes | None:
        """The file of a version that a server keeps, of which the folder of models then gets a copy."""
        if version.source.endswith(version.digest):  # a folder of models, though it may have moved since
            return None
        data = self._tracking.download(version)
        if digest_of(data) == version.digest:
            with suppress(StoreError):  # reading must work for those who may not write
                self._files.write(data)
        return data

    @contextmanager
    def _agreed(self, name: str) -> Iterator[Agreement | None]:
        agreed = None
        with ExitStack() as stack:
            with self._tolerating(ConfigError):
                stack.enter_context(self._tracking.exclusive())
                agreed = self._agree(name)
            yield agreed

    def _agree(self, name: str) -> Agreement:
        revision = self._table.read(name).revision
        return Agreement.between(revision, self._tracking.models(name).get(name)) or self._reconcile(name)

    def _write(self, name: str, change: Change, agreed: Agreement | None) -> Update:
        update = self._table.update(name, change)
        if agreed and update.written:
            with self._tolerating(ConfigError):
                if update.before.revision == agreed.revision:
                    pairs = [(each, update.before.get(each.version)) for each in update.written]
                    self._publish(name, pairs, replace(agreed, revision=update.revision))
                else:
                    self._reconcile(name)
        return update

    def _sync_file(self, path: Path) -> None:
        """A stamp beside the file says how it and the table looked when all models last agreed."""
        stamp = path.with_name(f"{path.name}.synced")

        def state() -> str:
            files = [file.stat() for file in (path, Path(f"{path}-wal")) if file.exists()]
            revision = self._table.revision()
            return (
                json.dumps([revision, *((f.st_mtime_ns, f.st_size) for f in files)])
                if revision or files
                else ""
            )

        try:
            if state() in ("", stamp.read_text() if stamp.exists() else ""):
                return
            with self._tracking.exclusive():
                for _ in range(3):
                    before = state()  # not after: an alias that is moved meanwhile must not match the stamp
                    if not self._sync_models(None):
                        stamp.write_text(before)
                        return
        except OSError as error:
            raise StoreError(f"Cannot use MLflow's database {path}: {error}.") from error

    def _sync_models(self, only: str | None) -> bool:
        """Whether any model had to be reconciled."""
        revisions = {only: self._table.read(only).revision} if only else self._table.revisions()
        models = self._tracking.models(only)
        reconciled = False
        for name in sorted(revisions.keys() | {name for name, model in models.items() if model.is_ours}):
            if not Agreement.between(revisions.get(name, ""), models.get(name)):
                try:
                    reconciled |= bool(self._reconcile(name).revision)
                except ConfigError as error:
                    _logger.warning("%s", error)
        return reconciled

    def _reconcile(self, name: str, *, register: bool = True) -> Agreement:
        # A version that another process adds after this moment may be unlisted, but is not missing.
        earlier = {each.version for each in self._table.read(name).all()}
        in_mlflow, aliases = self._tracking.versions(name)
        if not all(each.digest for each in in_mlflow):
            raise ConfigError(
                f"{name!r} is another kind of model in {self._address}, and training would take over "
                "its champion. Choose another name."
            )
        update = self._table.update(name, lambda versions: lifecycle.merged(versions, in_mlflow))
        rows = {each.version: each for each in (*update.before.all(), *update.written)}
        newest = int(number_in_mlflow(in_mlflow[-1])) if in_mlflow else 0
        agreement = Agreement(update.revision, aliases, newest)
        if not rows:
            return agreement
        known = {each.identity: each for each in in_mlflow}
        if missing := _missing([rows[number] for number in sorted(rows.keys() & earlier)], set(known)):
            if not register:
                raise StoreError(f"MLflow at {self._address} does not list every version of {name!r} yet.")
            for version in missing:
                self._register_late(version)
            return self._reconcile(name, register=False)
        pairs = [(each, known[each.identity]) for each in rows.values() if each.identity in known]
        agreement = self._publish(name, pairs, agreement)
        for version in rows.values():
            if version.is_champion and self._files.read(version.digest) is None:
                self.fetch(version)  # now, so that checks outlast the server
        return agreement

    def _publish(
        self, name: str, pairs: Sequence[tuple[ModelVersion, ModelVersion | None]], agreement: Agreement
    ) -> Agreement:
        """Each pair is a version as the table has it, and as MLflow does."""
        for version, _ in pairs:
            if version.is_champion and agreement.aliases.get(CHAMPION) != number_in_mlflow(version):
                self._tracking.set_champion(version)
                agreement = replace(
                    agreement, aliases={**agreement.aliases, CHAMPION: number_in_mlflow(version)}
                )
        for version, before in sorted(pairs, key=lambda pair: pair[0].status_changed_at):
            if version.pruned_at:
                self._tracking.delete(version)
            else:
                self._tracking.set_status(version, before)
        self._tracking.note(name, agreement.note)
        return agreement

    def _register(
        self, version: ModelVersion, data: bytes | None, parameters: Mapping[str, object]
    ) -> ModelVersion:
        source = self._files.folder(version.digest)
        if self._files.is_local and not self._address.is_database:
            # A server's other users cannot see our disk, so our file is only a copy of the server's.
            source = self._tracking.upload(version.run_id, data)
        self._tracking.log(version.run_id, parameters=parameters, figures=version.figures)
        return self._tracking.register(replace(version, source=source))

    def _register_late(self, version: ModelVersion) -> None:
        run_id = self._tracking.start_run(version.name, None, {})
        self._register(replace(version, run_id=run_id), self._files.read(version.digest), {})
        self._tracking.end_run(run_id, "FINISHED")

    @contextmanager
    def _tolerating(self, also: type[Exception] = StoreError) -> Iterator[None]:
        started = time.monotonic()
        try:
            yield
        except (StoreError, also) as error:
            if time.monotonic() - started > _SLOW_FAILURE_SECONDS and not self._address.sqlite_path:
                _paused_until[self._address] = time.monotonic() + _PAUSE_SECONDS
            _logger.warning("MLflow is out of step with the registry until this is mended: %s", error)


def _missing(versions: list[ModelVersion], known: set[object]) -> list[ModelVersion]:
    """What MLflow should be given, in order.

    Everything after the newest version that it has, pruned or not, so that both number versions alike.
    Before that, only what it never had, and the champion: a person deleted the others there.
    """
    newest = max((each.version for each in versions if each.identity in known), default=0)
    return [
        each
        for each in versions
        if each.identity not in known
        and (each.version > newest or each.is_champion or not (each.uri or each.pruned_at))
    ]
