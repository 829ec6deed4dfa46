"""The badge that learns when a table is loaded, and how old its newest row gets.

When no check runs, ``TableMonitor.check_freshness`` fails it from the note that the last one left.
"""

from dataclasses import dataclass, replace
from datetime import timedelta
from statistics import median
from typing import TYPE_CHECKING

from dq_core.monitor import loads, notes
from dq_core.monitor.loads import FRESHNESS_CHECK, REPLAY, Loads, duration, moment
from dq_core.monitor.rhythm import DAY, HOUR, Rhythm
from dq_core.monitor.session import Subject
from dq_core.storage.batches import Cause, Level, Outcome, Status, utc_now

if TYPE_CHECKING:
    from dq_core.monitor.slicing.slices import Slices

_KEPT_WAITS = 20
_UNTRIED_GAPS = 5  # periods by which rows may lag while nothing is known of the table's loads


@dataclass(frozen=True)
class FreshnessBadge:
    level: Level
    name: str = FRESHNESS_CHECK
    question: str = "Has the table been loaded when it usually is?"

    def judge(self, subject: Subject) -> Outcome:
        batch, options, slices = subject.batch, subject.session.options, subject.slices
        earlier = [record for record in subject.session.state.batches if record.batch.time < batch.time]
        known, arrived = Loads(**notes.latest(earlier, self.name)), loads.arrival(batch)
        if batch.partition and arrived - batch.time.timestamp() > REPLAY:
            subject.note(self.name, known)
            return Outcome(self.name, "passed", "This partition is an old one, and says nothing of loads.")
        clock = max(arrived, utc_now().timestamp()) if batch.asset and not batch.partition else arrived
        age = _Age(slices, known) if slices and slices.newest else None
        rows_before = next((record.rows for record in reversed(earlier) if record.rows is not None), 0)
        has_come = age is None or age.has_newer_rows or subject.rows > rows_before

        now = known.with_load(arrived) if has_come or not known.times else known
        # Rows that skip some days tell which, before the loads of a whole week can.
        skips_days = bool(slices and slices.rhythm and slices.rhythm.idle_days)
        rhythm = None if skips_days and now.times[-1] - now.times[0] < 6.5 * DAY else now.rhythm(options)
        if has_come:
            now = replace(now.expecting(rhythm) if rhythm else replace(now, due=None), missed=0)
        late, said, numbers = "", "A load has come.", {"hours_since_load": (clock - now.times[-1]) / HOUR}
        if age:
            now, late, said = age.noted(now, sets_due=has_come and not rhythm), age.complaint, age.sentence
            numbers["hours_since_newest_row"] = age.seconds / HOUR
        if rhythm and not late and clock > (due := now.expecting(rhythm).due or clock):
            late = loads.overdue(now, due, clock, options)
        subject.note(self.name, now)
        if late:
            columns = (slices.known.column,) if slices else ()
            return Outcome(self.name, "failed", late, (Cause(columns, "late", late),), numbers)
        if now.due is not None:
            said += f" The next load is due by {moment(now.due, options)}."
        status: Status = "passed" if known.times or (age and not age.is_archive) else "not_judged"
        return Outcome(self.name, status, said, numbers=numbers)


class _Age:
    """How long ago the newest period with rows ended, in working seconds, against how long is usual."""

    def __init__(self, slices: "Slices", known: Loads) -> None:
        assert slices.newest
        self._slices, self._known = slices, known
        self._newest, self._end = slices.newest.timestamp(), slices.end(slices.front)
        self._front = self._end.timestamp()
        length = self._front - slices.known.start(slices.front).timestamp()
        self._rhythm = slices.rhythm or Rhythm(slices.known.timezone, usual=length, long=length)
        self._wait = self._rhythm.between(self._front, slices.clock.timestamp())
        self.seconds = max(slices.clock.timestamp() - self._newest, 0)
        self.has_newer_rows = known.newest is None or self._newest > known.newest
        self.is_archive = not known.waits and self.seconds > REPLAY + 2 * self._rhythm.long
        self._has_advanced = known.front is not None and self._front > known.front

    @property
    def sentence(self) -> str:
        said = f"The newest row is {duration(self.seconds)} old, by {self._slices.known.column}."
        return said + " That makes the table an archive, whose age is not judged." * self.is_archive

    @property
    def complaint(self) -> str:
        limit = self._limit(self._known.waits)
        if self.is_archive or self._has_advanced or self._wait <= limit:
            return ""
        overdue = self._slices.clock.timestamp() - self._rhythm.after(self._front, limit)
        when = "by now" if overdue < HOUR else f"{duration(overdue)} ago"
        return f"{self.sentence} Newer ones were due {when}."

    def noted(self, note: Loads, *, sets_due: bool) -> Loads:
        waits, wait = note.waits, round(self._wait)
        if not (self.is_archive or self.complaint):
            if waits and not self._has_advanced:
                waits = [*waits[:-1], [waits[-1][0], max(waits[-1][1], wait), waits[-1][2]]]
            else:
                advance = self._rhythm.between(note.front, self._front) if note.front else 0
                waits = [*waits, [wait, wait, advance]][-_KEPT_WAITS:]
        note = replace(note, newest=self._newest, front=self._front, waits=waits)
        if not (sets_due and waits):
            return note
        # Until the loads' own rhythm is known, that of the rows stands in for it.
        gap = self._gap(waits)
        grace = min(gap / 4, 3 * DAY) if any(advance for *_, advance in waits) else self._rhythm.usual
        due = self._rhythm.after(self._front, self._limit(waits) + grace)
        if gap < 2 * DAY:  # rows of every day may be loaded on weekdays only
            working = Rhythm.on_days_of(note.times, self._rhythm.timezone)
            due = max(due, working.after(note.times[-1], 1.25 * gap))
        return replace(note, due=due, step=gap)

    def _limit(self, waits: list[list[float]]) -> float:
        """A check that comes one gap after the last load should find the next, give or take a little."""
        gap, period = self._gap(waits), self._rhythm.usual
        if not waits:
            return gap + (_UNTRIED_GAPS - 1) * min(period, 2 * DAY)
        soonest, latest = median(each[0] for each in waits), max(each[1] for each in waits)
        return max(gap + soonest - period / 48, latest + period / 8, period / 48)

    def _gap(self, waits: list[list[float]]) -> float:
        """How much time one load brings. Until that is seen, rows that end a month or week may tell."""
        period = self._rhythm.long
        if advances := [advance for *_, advance in waits if advance]:
            return 1.15 * min(advances) if min(advances) > 1.5 * period else period
        following = self._rhythm.after(self._front, 1)
        days = [self._end + timedelta(n) for n in range(int((following - self._front) // DAY) + 1)]
        if any(day.day == 1 for day in days):
            return max(period, 31 * DAY)
        lags = bool(waits) and waits[0][0] > 1.5 * period
        return max(period, 7 * DAY) if lags and days[-1].weekday() == 0 else period
