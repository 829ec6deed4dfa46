"""Judging batches with every badge, and recording what was found."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, ExitStack
from dataclasses import replace
from functools import partial
from typing import Any

from dq_core.engines import wrap
from dq_core.errors import ConfigError, DataError, DQError
from dq_core.monitor import notes
from dq_core.monitor.checks import DriftBadge, FreshnessBadge, MetricBadge, RowBadge
from dq_core.monitor.checks.protocol import Badge
from dq_core.monitor.fingerprint import fingerprint
from dq_core.monitor.mutes import with_mutes
from dq_core.monitor.report import BatchReport
from dq_core.monitor.session import Session, Subject
from dq_core.monitor.slicing import progress
from dq_core.monitor.slicing.filled import apart_from_filled_history
from dq_core.monitor.slicing.judging import PeriodJudge
from dq_core.monitor.slicing.slices import slices_of
from dq_core.storage.batches import Batch, BatchRecord, Outcome, Review, utc_now

Load = Callable[[Batch], AbstractContextManager[Any]]

# Up to here, hashing costs less than judging the batch again when training must know that it is unchanged.
_ALWAYS_HASHED_ROWS = 20_000


class Run:
    """Each batch is judged knowing the ones before it. ``events`` are still to be stored."""

    def __init__(self, session: Session, badges: Mapping[str, Badge], run_id: str = "") -> None:
        self._session = session
        self._badges = [badges[name] for name in session.selected]
        self._run_id = run_id
        self.events: list[BatchRecord | Review] = []

    def judge(self, batch: Batch, load: Load) -> BatchReport:
        session, state = self._session, self._session.state
        with ExitStack() as loaded:
            try:
                subject, unsliced = self._subject(batch, loaded.enter_context(load(batch)))
            except DQError as error:
                found = BatchRecord(
                    batch, None, {each.name: could_not_run(each, error) for each in self._badges}
                )
            else:
                found = self._inspect(subject, unsliced)
        found = replace(found, run_id=self._run_id)
        self.events.append(found)
        known = state.get(batch.id)
        record = self._with_earlier_review(known.updated_by(found) if known else found)
        session.state = state.with_record(record)
        failing = tuple(each.batch for each in state.failing(batch.group, before=batch.time))
        return BatchReport(
            session.name,
            record,
            tuple(session.selected),
            False,
            failed_before=failing,
            store=session.stores.results_table,
        )

    def _subject(self, batch: Batch, frame: Any) -> tuple[Subject, DQError | None]:
        """And the error that kept a whole table from being sliced, if there was one."""
        options, table = self._session.options, wrap(frame)
        seen = [
            *table.columns,
            *(name for each in self._session.state.batches[-1:] for name in each.redacted),
        ]
        # A misspelt name would leak the column that it was meant to hide.
        unknown = {name.lower() for name in options.redact or ()} - {name.lower() for name in seen}
        if unknown and table.columns:
            raise ConfigError(
                f"redact names {min(unknown)!r}, which the table lacks. "
                f"Its columns are: {', '.join(table.columns)}."
            )
        redact = options.redacted_among(table.columns)
        try:
            slices, known = slices_of(table, batch, self._session.state, options)
        except DataError as error:
            return Subject(self._session, batch, table, table.count(), redact), error
        if slices is None:
            batch = apart_from_filled_history(batch, table, self._session)
        subject = Subject(self._session, batch, table, table.count(), redact, slices)
        if known.column and not slices:
            subject.note(progress.NOTE, known)
        return subject, None

    def _outcomes(self, subject: Subject, unsliced: DQError | None) -> dict[str, Outcome]:
        periods = PeriodJudge(subject, subject.slices) if subject.slices else None
        outcomes = {}
        for badge in self._badges:
            if unsliced and isinstance(badge, MetricBadge | RowBadge | DriftBadge | FreshnessBadge):
                outcomes[badge.name] = could_not_run(badge, unsliced)
            elif periods and periods.takes(badge):
                outcomes[badge.name] = _judged(badge, partial(periods.judge, badge))
            else:
                outcomes[badge.name] = _judged(badge, partial(badge.judge, subject))
        if periods:
            periods.leave_notes(outcomes)
        return outcomes

    def _inspect(self, subject: Subject, unsliced: DQError | None) -> BatchRecord:
        mutes, now = self._session.state.mutes, utc_now()
        found = self._outcomes(subject, unsliced)
        outcomes = {name: with_mutes(outcome, mutes, now) for name, outcome in found.items()}
        replaced = self._predecessor(subject.batch)
        # Only a batch that may be reviewed needs to be known again.
        reviewable = not all(each.passed for each in outcomes.values()) or bool(
            replaced and replaced.decision
        )
        if subject.slices:
            hashed = fingerprint(subject.slices.rows_due) if reviewable else ""
        else:
            hashed = fingerprint(subject.frame) if reviewable or subject.rows <= _ALWAYS_HASHED_ROWS else ""
        redacted = tuple(dict.fromkeys([*subject.redact, *(self._session.options.redact or ())]))
        return BatchRecord(
            subject.batch, subject.rows, outcomes, fingerprint=hashed, redacted=redacted, **subject.noted
        )

    def _predecessor(self, batch: Batch) -> BatchRecord | None:
        """The batch that this one replaces. Each of a sliced table does so, whatever its label."""
        state = self._session.state
        sliced = notes.latest_with(state.before(batch), progress.NOTE)
        return state.current.get(batch.partition) or sliced

    def _with_earlier_review(self, record: BatchRecord) -> BatchRecord:
        """A decision is about data, so it passes to a partition's next batch if that holds the very same."""
        replaced = self._predecessor(record.batch)
        if record.review or not (replaced and replaced.review and replaced.decision and record.fingerprint):
            return record
        # A table that stays empty or unchanged is news each time.
        if (replaced.fingerprint, replaced.rows) != (record.fingerprint, record.rows) or not (
            record.batch.partition or record.rows
        ):
            return record
        # Only a sliced table's new rows are hashed, and its old ones may have changed.
        if progress.NOTE in record.notes and not _failing(record) <= _failing(replaced):
            return record
        review = replace(replaced.review, batch=record.batch)
        self.events.append(review)
        return replace(record, review=review)


def _failing(record: BatchRecord) -> set[str]:
    return {name for name, outcome in record.outcomes.items() if not outcome.passed}


def could_not_run(badge: Badge, error: Exception) -> Outcome:
    why = str(error) if isinstance(error, DQError) else f"{type(error).__name__}: {error}"
    return Outcome(badge.name, "error", f"The check could not run. {why}", level=badge.level, error=error)


def _judged(badge: Badge, judge: Callable[[], Outcome]) -> Outcome:
    try:
        outcome = judge()
    except Exception as error:  # the other badges still run
        return could_not_run(badge, error)
    return replace(outcome, level="warning" if outcome.status == "warned" else badge.level)
