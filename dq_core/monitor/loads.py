"""When a table is loaded, when the next load is overdue, and the record of one that did not come."""

from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from dq_core.metrics.strategies.calendar import Calendar
from dq_core.monitor import notes
from dq_core.monitor.options import MonitorOptions
from dq_core.monitor.rhythm import DAY, HOUR, Rhythm
from dq_core.storage.batches import Batch, BatchRecord, Cause, Outcome, State

FRESHNESS_CHECK = "freshness"
MISSED = "missed@"  # begins the id of a load that did not come
REPLAY = 60 * DAY  # data that comes further behind the clock is an archive, or is being replayed

_ONE_LOAD = 20 * 60  # seconds within which writes are one load
_FEWEST_LOADS, _SHORTEST_PAST = 4, 2 * DAY
_KEPT_LOADS = 400
_MISSES_IN_STEP = 30  # later reports come ever more rarely, or they would crowd out the table's batches


@dataclass(frozen=True)
class Loads:
    """The freshness check's note. Times are Unix seconds.

    Attributes:
        times: Of the recent loads.
        due: When the next is overdue, and ``step`` the working seconds until the one after that.
        missed: How many have been reported since the last that came.
        newest: The time of the table's newest row, and ``front`` the end of that row's period.
        waits: For each recent front, the least and most working seconds past it at which a check passed,
            and how far it lay beyond the one before.
    """

    times: list[int] = field(default_factory=list)
    due: float | None = None
    step: float = 0
    missed: int = 0
    newest: float | None = None
    front: float | None = None
    waits: list[list[float]] = field(default_factory=list)

    def with_load(self, time: float) -> "Loads":
        if self.times and time - self.times[-1] < _ONE_LOAD:
            return self
        return replace(self, times=[*self.times, int(time)][-_KEPT_LOADS:])

    def rhythm(self, options: MonitorOptions) -> Rhythm | None:
        if len(self.times) < _FEWEST_LOADS or self.times[-1] - self.times[0] < _SHORTEST_PAST:
            return None
        return Rhythm.of(self.times, options.timezone, Calendar.of(options.calendar))

    def expecting(self, rhythm: Rhythm) -> "Loads":
        """The more the gaps vary, the more grace a load gets."""
        grace = max(min(rhythm.usual / 4, 3 * DAY), rhythm.long - rhythm.usual, HOUR / 2)
        return replace(self, due=rhythm.after(self.times[-1], rhythm.long + grace), step=rhythm.usual)


def arrival(batch: Batch) -> float:
    """An orchestrator knows when a partition was written. Otherwise, the time given is the clock."""
    return batch.written if batch.asset else batch.time.timestamp()


def next_due(state: State) -> datetime | None:
    due = notes.latest(state.batches, FRESHNESS_CHECK).get("due")
    return None if due is None else datetime.fromtimestamp(due, UTC)


def missed(state: State, now: datetime, options: MonitorOptions) -> BatchRecord | None:
    """The record of a load that is overdue and not yet reported."""
    last, clock = notes.latest_with(state.batches, FRESHNESS_CHECK), now.timestamp()
    loads = Loads(**notes.latest(state.batches, FRESHNESS_CHECK))
    if last is None or loads.due is None or clock < loads.due:
        return None
    if not loads.missed and loads.due + REPLAY < last.batch.written <= clock:
        return None
    sentence = overdue(loads, loads.due, clock, options)
    numbers = {"hours_since_load": (clock - loads.times[-1]) / HOUR}
    outcome = Outcome(
        FRESHNESS_CHECK, "failed", sentence, (Cause((), "late", sentence),), numbers, options.level
    )

    rhythm, due = loads.rhythm(options) or Rhythm(options.timezone), loads.due
    step = loads.step * 2 ** max(loads.missed - _MISSES_IN_STEP, 0)
    following = rhythm.after(due, (rhythm.between(due, clock) // step + 1) * step)
    note = replace(loads, due=max(following, clock + 1), missed=loads.missed + 1)
    # It has a partition of its own, so that it replaces no batch, and sorts before the load that ends it.
    time = last.batch.time + timedelta(microseconds=1)
    label, about = f"The load due by {moment(due, options)}", last.batch
    batch = Batch(
        time,
        label,
        group=about.group,
        asset=about.asset,
        id=f"{MISSED}{due:.0f}",
        provenance=about.provenance,
    )
    return BatchRecord(batch, None, {FRESHNESS_CHECK: outcome}, notes={FRESHNESS_CHECK: notes.written(note)})


def overdue(loads: Loads, due: float, clock: float, options: MonitorOptions) -> str:
    sentence = (
        f"No load has come for {duration(clock - loads.times[-1])}; one was due by {moment(due, options)}."
    )
    if loads.newest is not None and 0 < clock - loads.newest < clock - loads.times[-1] + REPLAY:
        sentence += f" The newest row is {duration(clock - loads.newest)} old."
    return sentence


def duration(seconds: float) -> str:
    """
    >>> duration(90 * 60), duration(3.4 * DAY)
    ('90 minutes', '3 days')
    """
    unit, length = (
        ("day", DAY) if seconds >= 2 * DAY else ("hour", HOUR) if seconds >= 2 * HOUR else ("minute", 60)
    )
    count = max(int(seconds // length), 0)
    return f"{count:,} {unit}{'s' * (count != 1)}"


def moment(time: float, options: MonitorOptions) -> str:
    return f"{datetime.fromtimestamp(time, ZoneInfo(options.timezone)):%Y-%m-%d %H:%M %Z}"
