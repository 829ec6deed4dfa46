"""The badge that learns when a table is loaded. A sensor fails it when a load does not come."""

from dataclasses import dataclass, replace

from dq_core.monitor import loads, notes
from dq_core.monitor.loads import FRESHNESS_CHECK, REPLAY, Loads
from dq_core.monitor.session import Subject
from dq_core.storage.batches import Level, Outcome


@dataclass(frozen=True)
class FreshnessBadge:
    level: Level
    name: str = FRESHNESS_CHECK
    question: str = "Has the table been loaded when it usually is?"

    def judge(self, subject: Subject) -> Outcome:
        batch, options = subject.batch, subject.session.options
        earlier = [record for record in subject.session.state.batches if record.batch.time < batch.time]
        known, arrived = Loads(**notes.latest(earlier, self.name)), loads.arrival(batch)
        if arrived - batch.time.timestamp() > REPLAY:
            subject.note(self.name, known)
            return Outcome(self.name, "passed", "This partition is an old one, and says nothing of loads.")
        now = replace(known.with_load(arrived), missed=0)
        if rhythm := now.rhythm(options):
            now = now.expecting(rhythm)
        subject.note(self.name, now)
        if now.due is None:
            return Outcome(self.name, "passed" if known.times else "not_judged", "A load has come.")
        return Outcome(self.name, "passed", f"The next load is due by {loads.moment(now.due, options)}.")
