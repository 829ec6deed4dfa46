"""What the checks of one call share: the monitor's state, its model, and its metric history."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from dq_core.errors import StoreError
from dq_core.metrics.checks import Check
from dq_core.monitor import notes
from dq_core.monitor.options import MonitorOptions
from dq_core.monitor.source import Source
from dq_core.storage.batches import Batch, BatchRecord, State
from dq_core.storage.stores import Stores

if TYPE_CHECKING:
    import pyarrow as pa

    from dq_core.columns import Privacy, Role
    from dq_core.metrics.results import VerificationResult
    from dq_core.metrics.verification import Verifier
    from dq_core.monitor.slicing.slices import Slices
    from dq_core.rows.model import RowModel
    from dq_core.storage.registry import ModelVersion

_PROFILED_ROWS = 2_000


@dataclass(frozen=True)
class ModelInUse:
    version: "ModelVersion"
    model: "RowModel"


@dataclass(eq=False)
class Session:
    """``state`` grows as batches are judged. ``selected`` names the checks that run."""

    name: str
    options: MonitorOptions
    stores: Stores
    state: State
    selected: Sequence[str] = ()
    batches: Sequence[Batch] = ()
    source: Source | None = None
    _verifiers: "dict[tuple[str, ...], Verifier]" = field(default_factory=dict, init=False)

    @property
    def model(self) -> ModelInUse | None:
        """The pinned version or the champion. None only if there has never been one."""
        if isinstance(self._model, StoreError):
            raise self._model
        return self._model

    def verifier(self, checks: Sequence[Check]) -> "Verifier":
        from dq_core.metrics.verification import Verifier
        from dq_core.monitor.reviews import metric_decisions

        if (names := tuple(check.name for check in checks)) not in self._verifiers:
            decisions = metric_decisions(self.name, self.state, self.batches)
            self._verifiers[names] = Verifier(checks, repository=self.stores.repository, decisions=decisions)
        return self._verifiers[names]

    def save(self) -> None:
        for verifier in self._verifiers.values():
            verifier.save()

    @cached_property
    def _model(self) -> ModelInUse | StoreError | None:
        registry, pinned = self.stores.registry, self.options.model_version
        try:
            version = registry.version(self.name, pinned) if pinned else registry.champion(self.name)
            if version is not None:
                return ModelInUse(version, registry.read(version))
        except StoreError as error:
            return error  # kept, so that a backfill does not wait for a dead store with each batch
        promoted = any(training.outcome == "promoted" for training in self.state.trainings)
        if promoted or any(record.model_version for record in self.state.batches):
            return StoreError(
                f"The registry at {self.stores.registry_table} no longer has a champion for {self.name}. "
                "Restore it, or train again: with dq train, or by materializing the model's asset."
            )
        return None


@dataclass(eq=False)
class Subject:
    """One batch while it is judged.

    Attributes:
        redact: Its columns that the user or their metadata marked. The engines hide identifiers and free
            text by themselves.
        slices: The periods of a whole table that has a time column.
        noted: Fields of its ``BatchRecord``, which checks fill in.
        shared: Work that one check did and another can use.
    """

    session: Session
    batch: Batch
    frame: Any
    rows: int
    redact: tuple[str, ...]
    slices: "Slices | None" = None
    noted: dict[str, Any] = field(default_factory=dict)
    shared: dict[str, Any] = field(default_factory=dict)

    @cached_property
    def earlier(self) -> list[BatchRecord]:
        """The recent batches of its group, oldest first."""
        return self.session.state.before(self.batch)

    @property
    def is_whole_table(self) -> bool:
        return not self.batch.partition or self.slices is not None

    @cached_property
    def profiled(self) -> "pa.Table":
        """A few rows, which tell what each column is."""
        rows = self.slices.rows if self.slices and self.slices.due else self.frame
        return rows.sample(rows.columns, _PROFILED_ROWS, 0)

    @cached_property
    def roles(self) -> "dict[str, Role]":
        from dq_core.columns import column_roles

        return column_roles(self.profiled)

    @cached_property
    def privacy(self) -> "Privacy":
        """A column that is left out, or of which the profile saw no value, is not known to be harmless."""
        from dq_core.columns import Privacy, Role

        options = self.session.options
        unknown = [name for name, role in self.roles.items() if role == Role.EMPTY]
        hidden = [*self.redact, *unknown, *(options.exclude_columns or ())]
        return Privacy.of(self.roles, hidden, options.key_columns or ())

    def note(self, name: str, note: Any) -> None:
        """Hand something on to the next batch."""
        self.noted.setdefault("notes", {})[name] = notes.written(note)

    @cached_property
    def whole_table_checks(self) -> list[Check]:
        """The metric checks that measure the frame as one."""
        return [each for each in self.session.options.metric_checks() if each.name in self.session.selected]

    @cached_property
    def verification(self) -> "VerificationResult":
        """All metric checks, from one scan."""
        key = self.batch.result_key(self.session.name)
        return self.session.verifier(self.whole_table_checks).verify(key, self.frame, redact=self.redact)
