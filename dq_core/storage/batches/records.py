"""What a monitor records: batches and their verdicts, people's decisions, trainings and claims."""

import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from dq_core.metrics.keys import ResultKey

ROW_CHECK = "row_anomalies"

Action = Literal["accept", "accept_change", "exclude", "withdraw"]
Level = Literal["warning", "error"]
Status = Literal["passed", "not_judged", "warned", "accepted", "muted", "failed", "error"]


def utc_now() -> datetime:
    return datetime.now(UTC)


@dataclass(frozen=True)
class Provenance:
    """What an orchestrator knows of a batch, for incidents and alerts.

    Attributes:
        upstream: The keys of the nearest monitored assets that it is made from.
        review_job: The job that takes decisions on it.
    """

    upstream: tuple[str, ...] = ()
    owners: tuple[str, ...] = ()
    code_version: str = ""
    backfill: bool = False
    review_job: str = ""


@dataclass(frozen=True)
class Batch:
    """One delivery of data. A partition that is written again is a new batch, with a new ``id``.

    ``series`` tags its metric history. Batches of one ``group``, such as a region, follow one another.
    ``asset`` is the key of the Dagster asset that it came from, if any. ``written`` is a Unix time.
    """

    time: datetime
    partition: str = ""
    series: Mapping[str, str] = field(default_factory=dict)
    group: str = ""
    asset: str = ""
    written: float = field(default_factory=lambda: utc_now().timestamp())
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    provenance: Provenance = field(default=Provenance(), repr=False, compare=False)

    def __post_init__(self) -> None:
        if self.time.tzinfo is None:
            object.__setattr__(self, "time", self.time.replace(tzinfo=UTC))

    @property
    def label(self) -> str:
        return self.partition or f"{self.time:%Y-%m-%d %H:%M:%S}"

    def result_key(self, monitor: str) -> "ResultKey":
        from dq_core.metrics.keys import ResultKey

        return ResultKey(self.time, {**self.series, "dataset": monitor})


@dataclass(frozen=True)
class Cause:
    """One thing that is wrong with a batch. Its sentence holds no row's values."""

    columns: tuple[str, ...]
    kind: str
    sentence: str
    rows: int | None = None


@dataclass(frozen=True)
class Outcome:
    """What one check says of one batch.

    Attributes:
        status: "not_judged" is a monitor that is warming up. "warned" is worth a look but no fault.
            "accepted" failed, and a person said that it was right. "muted" failed only in what a
            person has muted. "error" could not run.
        summary: A few plain sentences, with no row's values.
        causes: Worst first.
        slice: Where the faulty rows concentrate, such as ``origin = JFK``.
        numbers: Figures to plot or query.
        details: The engines' own results, for reports. They are not stored, and nor is ``error``.
    """

    name: str
    status: Status
    summary: str
    causes: tuple[Cause, ...] = ()
    numbers: Mapping[str, float] = field(default_factory=dict)
    level: Level = "error"
    slice: str = ""
    details: tuple[Any, ...] = field(default=(), repr=False, compare=False)
    error: Exception | None = field(default=None, repr=False, compare=False)

    @property
    def passed(self) -> bool:
        return self.status not in ("failed", "error")

    @property
    def columns(self) -> tuple[str, ...]:
        """Those at fault, most to blame first."""
        return tuple(dict.fromkeys(name for cause in self.causes for name in cause.columns))


@dataclass(frozen=True)
class Review:
    """A person's decision about one batch. A later one takes its place."""

    batch: Batch
    action: Action
    note: str = ""
    author: str = ""
    at: datetime = field(default_factory=utc_now)


@dataclass(frozen=True)
class BatchRecord:
    """What the checks found in a batch, by check name, and what a person then decided.

    Attributes:
        rows: None if it could not be loaded.
        fingerprint: A hash of its rows, in any order. Large batches have one only if they failed.
        schema: The kind of each column, and ``expected_schema`` the kinds that it was compared with.
        highest: The top value of each column that might count up as a table grows.
        grew_past: The one of them that marked off this batch's new rows.
        notes: What checks hand on to the next batch, as JSON, each under a name of its own.
    """

    batch: Batch
    rows: int | None
    outcomes: Mapping[str, Outcome] = field(default_factory=dict)
    model_version: int | None = None
    drifted: bool = False
    fingerprint: str = ""
    schema: Mapping[str, str] = field(default_factory=dict)
    expected_schema: Mapping[str, str] = field(default_factory=dict)
    redacted: tuple[str, ...] = ()
    highest: Mapping[str, int | str] = field(default_factory=dict)
    grew_past: Mapping[str, int | str] = field(default_factory=dict)
    run_id: str = ""
    at: datetime = field(default_factory=utc_now)
    review: Review | None = None
    notes: Mapping[str, str] = field(default_factory=dict, repr=False)

    @property
    def decision(self) -> Action | None:
        return self.review.action if self.review and self.review.action != "withdraw" else None

    @property
    def accepted(self) -> bool:
        return self.decision in ("accept", "accept_change")

    @property
    def failed(self) -> bool:
        """Whether a check found a fault, whatever was then decided."""
        return any(outcome.status == "failed" for outcome in self.outcomes.values())

    @property
    def good(self) -> bool:
        """Whether a model may learn from it."""
        judged = any(outcome.status != "error" for outcome in self.outcomes.values())
        faulty = any(outcome.status in ("failed", "muted") for outcome in self.outcomes.values())
        return judged and (self.accepted or (self.decision is None and not faulty))

    def outcome(self, name: str) -> Outcome:
        """As the badge shows it: a failure that a person accepted passes, and still says what failed."""
        outcome = self.outcomes[name]
        if not (self.review and self.accepted and outcome.status in ("failed", "warned")):
            return outcome
        who = f" by {self.review.author}" if self.review.author else ""
        note = f' Note: "{self.review.note}".' if self.review.note else ""
        accepted = f"It failed, and was accepted earlier{who}, on {self.review.at:%Y-%m-%d}.{note}"
        return replace(outcome, status="accepted", summary=f"{accepted} {outcome.summary}")

    def updated_by(self, later: "BatchRecord") -> "BatchRecord":
        """The same batch, checked again, perhaps by other checks."""
        if later.rows is None:
            return replace(self, outcomes={**self.outcomes, **later.outcomes}, at=later.at)
        changed = self.fingerprint and later.fingerprint and self.fingerprint != later.fingerprint
        if self.rows != later.rows or changed:  # other data: nothing said before holds
            return later
        scored = later if ROW_CHECK in later.outcomes or later.model_version else self
        return replace(
            later,
            outcomes={**self.outcomes, **later.outcomes},
            model_version=scored.model_version,
            drifted=scored.drifted,
            fingerprint=later.fingerprint or self.fingerprint,
            schema=later.schema or self.schema,
            expected_schema=later.expected_schema or self.expected_schema,
            highest=later.highest or self.highest,
            grew_past=later.grew_past or self.grew_past,
            review=self.review,
            notes={**self.notes, **later.notes},
        )


@dataclass(frozen=True)
class Training:
    """An attempt to replace the champion, on the good batches of its day.

    ``settings`` stands for the options that it used. ``at`` is when it began, and ``as_of`` the time
    that it took for now, which differs in a replay.
    """

    outcome: Literal["promoted", "rejected", "too few rows"]
    summary: str
    version: int | None
    batches: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()
    rows: int = 0
    cause: str = ""
    settings: str = ""
    at: datetime = field(default_factory=utc_now)
    as_of: datetime = field(default_factory=utc_now)


@dataclass(frozen=True)
class Claim:
    """The deployment that may change a monitor. If a person ``adopted`` it, its past counts as whole."""

    deployment: str
    adopted: bool = False
    at: datetime = field(default_factory=utc_now)


@dataclass(frozen=True)
class Mute:
    """A column or a check that fails nothing ``until`` then. A later one for the same takes its place."""

    column: str
    check_name: str
    until: datetime
    note: str = ""
    author: str = ""
    at: datetime = field(default_factory=utc_now)
