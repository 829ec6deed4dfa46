"""What a row model says about a whole batch."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class FlaggedRow:
    """One anomalous row, shown by its key and its blamed cell, never whole.

    Its ``position`` in the frame counts from 0, and is None where rows have no order.
    """

    key: Mapping[str, str]
    column: str
    reason: str
    score: float
    severity: float
    position: int | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Cause:
    """Flagged rows that share a column and a kind of fault, such as "too high" or "null".

    Attributes:
        example: The worst row's reason.
        severe: How many of the ``rows`` are far beyond any in training.
        examples: Up to ten of the rows, worst first.
    """

    column: str
    kind: str
    rows: int
    example: str
    severe: int = 0
    examples: tuple[FlaggedRow, ...] = ()


@dataclass(frozen=True)
class Slice:
    """A category that holds far more than its share of the flagged rows."""

    column: str
    value: str
    share_of_flagged: float
    share_of_all: float

    @property
    def summary(self) -> str:
        return (
            f"{self.share_of_flagged:.0%} of flagged rows have {self.column} = {self.value}, "
            f"against {self.share_of_all:.0%} of all rows."
        )


@dataclass(frozen=True)
class BatchVerdict:
    """Whether a batch passes, and the evidence.

    It fails if too many rows are flagged, or if too many of those are severe: far beyond any good row.

    Attributes:
        causes: Largest first. If the batch fails, only those that stand out from ordinary flagged rows.
        columns: The rows of those causes, by the column to blame.
        all_causes: Every flagged row's cause, by name.
        sampled_from: The table's rows, if only a random sample of them was scored.
    """

    passed: bool
    summary: str
    rows: int
    flagged: int
    flagged_share: float
    allowed_share: float
    threshold: float
    columns: Mapping[str, int]
    causes: tuple[Cause, ...]
    worst_rows: tuple[FlaggedRow, ...]
    slice: Slice | None
    severe: int = 0
    allowed_severe_share: float = 0.0
    all_causes: tuple[Cause, ...] = ()
    sampled_from: int | None = None

    @property
    def flagged_by_cause(self) -> dict[tuple[str, str], int]:
        """All flagged rows, by column and kind."""
        return {(cause.column, cause.kind): cause.rows for cause in self.all_causes}

    @property
    def severe_by_cause(self) -> dict[tuple[str, str], int]:
        """All severe rows, by column and kind."""
        return {(cause.column, cause.kind): cause.severe for cause in self.all_causes if cause.severe}


@dataclass(frozen=True)
class ColumnDrift:
    """One column in a batch against the same column in training, as shares of the same bins."""

    column: str
    score: float
    drifted: bool
    summary: str
    bins: tuple[str, ...]
    training_shares: tuple[float, ...]
    batch_shares: tuple[float, ...]


@dataclass(frozen=True)
class DriftReport:
    """Which columns have moved since training. ``columns`` has them all, highest score first."""

    drifted: bool
    summary: str
    rows: int
    threshold: float
    columns: tuple[ColumnDrift, ...]
    sampled_from: int | None = None

    @property
    def drifted_columns(self) -> tuple[str, ...]:
        return tuple(column.column for column in self.columns if column.drifted)


@dataclass(frozen=True)
class Evaluation:
    """A model on good rows: the share it flags, and the share of planted faults it finds."""

    rows: int
    false_alarm_share: float
    planted: int
    recall: float
