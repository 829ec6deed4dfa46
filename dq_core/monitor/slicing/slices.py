"""A whole table's periods at one check: which are new, which are over, and their rows."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from datetime import UTC, datetime, time, timedelta
from functools import cached_property
from itertools import pairwise
from statistics import median
from typing import Any
from zoneinfo import ZoneInfo

from dq_core.columns.cells import read_times
from dq_core.engines import wrap
from dq_core.engines.counters import Counters
from dq_core.engines.kinds import TIMES
from dq_core.engines.periods import Overview, Periods
from dq_core.engines.protocol import Frame
from dq_core.metrics.strategies.calendar import Calendar
from dq_core.monitor import notes
from dq_core.monitor.loads import REPLAY
from dq_core.monitor.options import MonitorOptions
from dq_core.monitor.reviews import period_decisions
from dq_core.monitor.rhythm import Rhythm
from dq_core.monitor.slicing import time_column
from dq_core.monitor.slicing.lateness import OLDEST_AGE, WHOLE, Lateness, profile
from dq_core.monitor.slicing.progress import COUNTERS, NOTE, Progress
from dq_core.monitor.slicing.totals import Totals
from dq_core.storage.batches import Batch, BatchRecord, Cause, State, utc_now

PAST = {"hour": 360, "day": 90, "week": 104, "month": 60}  # periods that the first check makes history of
RECENT = {"hour": 192, "day": 30, "week": 30, "month": 30}  # periods in which late rows are looked for
FAULTY_TOTALS = "faulty totals"  # the note of totals that are right only if a person says so

_WIDEST_ZONE = timedelta(hours=14)  # by which times without a zone can be ahead of the clock
_GROWN, _GROWN_SINCE_FAILING = 1.01, 1.25  # the factor on its rows at which a period is judged again
_PROFILED_ROWS = 50_000
_FEWEST_MOVED = 3  # periods that lose some rows at once, if updates move them
_FEWEST_ROWS = 10  # of a usual period, for an empty one to be a fault


def slices_of(
    table: Frame, batch: Batch, state: State, options: MonitorOptions
) -> "tuple[Slices | None, Progress]":
    """None if the frame is to be judged as one batch. The progress is then the note to leave."""
    if options.time_column is False or (batch.partition and batch.asset):
        return None, Progress()
    earlier = [record for record in state.before(batch) if record.batch.asset == batch.asset]
    known, (clock, until) = Progress.latest(earlier), _clock(batch, options)
    counters = Counters(table.sql, notes.latest(earlier, COUNTERS))
    column = table.sql.find(options.time_column) if options.time_column else known.column
    is_usable = options.time_column or (
        column in table.columns and table.sql.kind(column) in (*TIMES, "text", "null")
    )
    wanted = column, options.every or known.every, options.timezone
    if known.is_sliced and is_usable and wanted == (known.column, known.every, known.timezone):
        periods = Periods(*wanted)
        since = periods.shifted(known.start(known.front), -_recent(known, options)) if known.front else None
        overview = table.overview(*wanted, since=since, until=until, counters=counters)
        return Slices(table, batch, state, options, known, overview, counters, clock, until), known

    may_be_batch = bool(batch.partition) and not table.sql.remote
    if options.time_column:
        days = table.overview(column, "day", options.timezone, until=until)
        if batch.partition and len(days.counts) <= 2 and options.every != "hour":
            return None, Progress()
    elif (may_be_batch and earlier) or not (
        found := time_column.find(table, options, until, may_be_batch=may_be_batch)
    ):
        return None, Progress()
    else:
        column, days = found
        front = f"{max(days.counts):%Y-%m-%d}"
        # An archive may be rewritten anywhere. It is sliced once it is seen to grow at its end.
        if (clock - max(days.counts)).total_seconds() > REPLAY and not (
            known.column == column and known.front < front
        ):
            return None, Progress(column, front=front)
    every = options.every or time_column.usual_period(days)
    known = Progress(column, every, options.timezone, True, time_column.rows_move(column))
    overview = days if every == "day" else table.overview(column, every, options.timezone, until=until)
    return Slices(table, batch, state, options, known, overview, counters, clock, until), known


def _recent(known: Progress, options: MonitorOptions) -> int:
    return max(RECENT[known.every], options.window or 0)


def _clock(batch: Batch, options: MonitorOptions) -> tuple[datetime, datetime]:
    """The time of the check, and that from which rows are in the future. A date means through that day."""
    zone = ZoneInfo(options.timezone)
    if batch.partition and batch.time.time() == time.min and options.every != "hour":
        end = batch.time.replace(tzinfo=zone) + timedelta(days=1)
        return end, end
    now = (max(utc_now(), batch.time) if batch.asset else batch.time).astimezone(zone)
    return now, now + _WIDEST_ZONE


class Slices:
    """``known`` is the progress before this check. Periods are named by their labels, oldest first."""

    def __init__(
        self,
        table: Frame,
        batch: Batch,
        state: State,
        options: MonitorOptions,
        known: Progress,
        overview: Overview,
        counters: Counters,
        clock: datetime,
        until: datetime,
    ) -> None:
        self.known, self.clock, self.newest, self.counters = known, clock, overview.newest, counters
        self.periods = Periods(known.column, known.every, known.timezone)
        self._table, self._batch, self._options, self._until = table, batch, options, until
        self._earlier = [record for record in state.before(batch) if NOTE in record.notes]
        self._decided = period_decisions(state, known)
        self._reviews = state.reviews
        self.counts = {known.label(start): rows for start, rows in overview.counts.items()}
        self.front = max(self.counts, default="")
        oldest = known.label(self.periods.containing(overview.oldest)) if overview.oldest else ""
        self.totals = Totals(overview.rows, overview.undated, oldest, self._last(_recent(known, options)))
        self.fills_history = not known.finished

    def end(self, label: str) -> datetime:
        return self.periods.shifted(self.known.start(label), 1)

    @cached_property
    def lateness(self) -> Lateness:
        return Lateness(self.known.sightings, self._profile, self.counts, self.front)

    @cached_property
    def ages(self) -> dict[str, float]:
        """Of the newest periods, as ``Lateness`` counts them."""
        running = [label for label in self.counts if self.end(label) > self.clock]
        if not running and self.front and self._stops_short:
            running = [self.front]
        over = [label for label in self.counts if label not in running][::-1][:OLDEST_AGE]
        return {label: self._passed(label) for label in running} | {
            label: place + 1.0 for place, label in enumerate(over)
        }

    @cached_property
    def unfinished(self) -> list[str]:
        return [label for label, age in self.ages.items() if age < 1 and not self.lateness.is_whole(age)]

    @cached_property
    def finished(self) -> str:
        return max((label for label in self.counts if label not in self.unfinished), default="")

    @cached_property
    def due(self) -> list[str]:
        """The periods that the verdict is about. They stay so until another is finished."""
        known, recent = self.known, self._last(PAST[self.known.every])
        changed = [label for label in recent if known.finished and self._has_changed(label)]
        again = known.short if self.finished > known.finished else known.judged
        due = sorted({*changed, *again, self.finished, *self.unfinished}.intersection(recent))
        return [label for label in due if label in changed or label not in self._decided] or due

    @cached_property
    def rows(self) -> Frame:
        """Those of the periods that are due, or of all the recent past while that is to be history."""
        labels = list(self._last(PAST[self.known.every])) if self.fills_history else self.due
        start = self.known.start(labels[0]) if labels else self._until
        return wrap(self._table.between(self.known.column, start, self._until))

    @property
    def rows_due(self) -> Frame:
        start = self.known.start(self.due[0]) if self.due else self._until
        return wrap(self._fetched.between(self.known.column, start, None))

    def rows_of(self, label: str) -> Frame:
        """Of a table in a database, the period's part of the one sample."""
        return wrap(self._fetched.between(self.known.column, self.known.start(label), self.end(label)))

    @cached_property
    def rhythm(self) -> Rhythm | None:
        """That of the periods with rows."""
        starts = [self.known.start(label).timestamp() for label in self._last(RECENT[self.known.every])]
        calendar = Calendar.of(self._options.calendar)
        return Rhythm.of(starts, self.known.timezone, calendar) if len(starts) > 2 else None

    @cached_property
    def faults(self) -> list[Cause]:
        """Of the table as a whole. They last until they are repaired or reviewed."""
        return list(self.totals.faults(self._right_totals, self.known.column, self.due, self.rows_move))

    @cached_property
    def gaps(self) -> list[Cause]:
        """Periods without rows, just before those that are due, in a table that always had some."""
        if not (self.rhythm and self.known.finished) or self.rows_move:
            return []
        skipped = {
            later: self.rhythm.between(self.end(earlier).timestamp(), self.known.start(later).timestamp())
            for earlier, later in pairwise(self.totals.counts)
        }
        new = [label for label in skipped if skipped[label] and label in self.due and self._is_new(label)]
        earlier_gaps = sum(map(bool, skipped.values())) - len(new)
        if earlier_gaps > 1 or median(self.totals.counts.values()) < _FEWEST_ROWS:
            return []
        before = {later: earlier for earlier, later in pairwise(self.totals.counts)}
        return [Cause((), "empty", f"There are no rows between {before[each]} and {each}.") for each in new]

    @cached_property
    def rows_move(self) -> bool:
        shrunk = self.totals.shrunk(self._right_totals) if self._right_totals else []
        thinned = sum(label in self.counts for label in shrunk)
        is_growing = self._right_totals is not None and self.totals.rows >= self._right_totals.rows
        return self.known.rows_move or (thinned >= _FEWEST_MOVED and is_growing)

    def has_only_lost_updated_rows(self, label: str) -> bool:
        had_passed = label in self.known.counts and label not in (*self.known.failed, *self.known.short)
        is_all_there = self._right_totals is not None and self.totals.rows >= self._right_totals.rows
        return self.rows_move and had_passed and is_all_there

    def progress(self, failed: Sequence[str], short: Sequence[str], restart: str) -> Progress:
        """The note to leave, once the periods that are due have been judged."""
        known, time = self.known, self._batch.time.timestamp()
        reported = known.reported | {
            label: [known.reported.get(label, [time])[0], time] for label in self.due
        }
        failures = {label: at for label, at in known.failed.items() if label not in self.due}
        failures |= dict.fromkeys(failed, utc_now().timestamp())
        reviewed = {label for review in self._reviews for label in known.periods_of(review)}
        first = known.label(self.periods.shifted(self.clock, -PAST[known.every]))
        kept = {*self.totals.counts, *reviewed, *(label for label in failures if label >= first)}
        right = self._right_totals if self.faults and self._right_totals else self.totals
        return replace(
            known,
            rows_move=self.rows_move,
            front=self.front or known.front,
            finished=self.finished or known.finished,
            counts={
                label: rows if label in self.due else known.counts.get(label, rows)
                for label, rows in self.totals.counts.items()
                if label not in self.unfinished
            }
            or known.counts,
            judged=self.due,
            short=list(short),
            reported={label: times for label, times in reported.items() if label in kept},
            failed={label: at for label, at in failures.items() if label in kept},
            restart=restart or known.restart,
            sightings=self.lateness.with_sightings(self.ages, self.counts),
            profile=self._profile,
            totals=asdict(right),
        )

    @cached_property
    def _right_totals(self) -> Totals | None:
        """After a decision on the last batch, the table as it was then is what counts."""
        last: BatchRecord | None = self._earlier[-1] if self._earlier else None
        if not (last and self.known.totals):
            return None
        fields: dict[str, Any] = notes.latest([last], FAULTY_TOTALS) if last.decision else {}
        return Totals(**fields or self.known.totals)

    @cached_property
    def _profile(self) -> list[float]:
        """From the past that the first check reads anyway."""
        known = self.known
        if known.finished or not self.front:
            return known.profile
        dates = self.rows.sample([known.column], _PROFILED_ROWS, 0)[0].combine_chunks()
        times, ages = read_times(known.column, dates, known.timezone, lenient=True), []
        for label in list(self._last(RECENT[known.every]))[:-2]:  # the newest may still await rows
            start, end = (
                each.replace(tzinfo=UTC).timestamp() for each in (known.start(label), self.end(label))
            )
            ages.append((times[(times >= start) & (times < end)] - start) / (end - start))
        return profile(ages)

    @cached_property
    def _fetched(self) -> Frame:
        rows = self.rows
        return wrap(rows.sample(rows.columns, rows.sample_limit, 0)) if rows.sample_limit else rows

    @property
    def _stops_short(self) -> bool:
        """Whether the newest period is unfinished although its time is over."""
        if self.lateness.is_known:
            return self.lateness.ends_within_periods and self._passed(self.front) < WHOLE
        is_long_over = self.periods.shifted(self.end(self.front), 1) < self.clock
        return is_long_over and self._passed(self.front) < WHOLE

    def _passed(self, label: str) -> float:
        """The part of a period that its rows cover. A date does not tell, so there it is the clock's."""
        start, end = self.known.start(label), self.end(label)
        is_date = self.newest is None or self.newest.time() == time.min
        reached = self.clock if is_date or self.newest is None else min(self.newest, self.clock)
        return min(max((reached - start) / (end - start), 0), 0.999)

    def _has_changed(self, label: str) -> bool:
        if label not in self.known.counts:
            return label > min(self.known.counts, default="")
        factor = _GROWN_SINCE_FAILING if label in self.known.failed else _GROWN
        return self.counts[label] > factor * self.known.counts[label]

    def _is_new(self, label: str) -> bool:
        """Whether this is the first verdict on it, or nothing has been finished since that."""
        return label not in self.known.reported or self.finished == self.known.finished

    def _last(self, count: int) -> dict[str, int]:
        if not self.front:
            return {}
        first = self.known.label(self.periods.shifted(self.known.start(self.front), -count))
        return {label: rows for label, rows in self.counts.items() if label >= first}
