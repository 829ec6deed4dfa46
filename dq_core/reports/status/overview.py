"""What the stores say of every monitor now."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any, Self

from dq_core.monitor import loads
from dq_core.monitor.incidents.tracker import Incidents
from dq_core.monitor.options import MonitorOptions
from dq_core.reports import health
from dq_core.reports.blocks import Code, Heading, Mark, Table, Text
from dq_core.reports.report import Report
from dq_core.storage.batches import BatchRecord, Mute, State, utc_now
from dq_core.storage.incidents import Incident
from dq_core.storage.registry import ModelVersion
from dq_core.storage.stores import Stores

BATCHES = 100  # of each table


@dataclass(frozen=True)
class TableStatus:
    """One monitor. ``incidents`` are those that it shows, as the origin or downstream of it."""

    name: str
    state: State
    incidents: Sequence[Incident]
    model: ModelVersion | None
    mutes: Sequence[Mute]

    @cached_property
    def batches(self) -> list[BatchRecord]:
        """Those that were not written again, oldest first."""
        return [each for each in self.state.batches if not self.state.is_replaced(each)]

    @cached_property
    def verdicts(self) -> dict[str, str]:
        """By batch id."""
        return {each.batch.id: health.of_record(each) for each in self.batches}

    @cached_property
    def latest(self) -> BatchRecord | None:
        """The newest batch that was loaded."""
        return next((each for each in reversed(self.batches) if each.rows is not None), None)

    @cached_property
    def telling(self) -> BatchRecord | None:
        """The batch that decides its health: the worst of each group's newest and those of open incidents."""
        unresolved = {
            failure.batch_id for each in self.incidents if each.is_open for failure in each.failures
        }
        newest = {each.batch.group: each.batch.id for each in self.batches}.values()
        deciding = {*unresolved, *newest}
        current = [each for each in reversed(self.batches) if each.batch.id in deciding]
        return min(current, key=lambda each: health.rank(self.verdicts[each.batch.id]), default=None)

    @property
    def health(self) -> str:
        if any(each.is_open for each in self.incidents) and not self._is_red:
            return "failed"  # in a batch older than those that were read
        return self.verdicts[self.telling.batch.id] if self.telling else "not_judged"

    @property
    def summary(self) -> str:
        """Why it is not simply well."""
        if self.health in health.RED and not self._is_red:
            return next(each.summary for each in self.incidents if each.is_open)
        if not self.telling:
            return "No batch has been checked yet."
        outcomes = [self.telling.outcome(name) for name in self.telling.outcomes]
        if self.health in ("not_judged", "partly_judged"):
            return (
                f"Not judged yet: {', '.join(each.name for each in outcomes if each.status == 'not_judged')}."
            )
        return next((each.summary for each in outcomes if each.status == self.health != "passed"), "")

    @property
    def asset(self) -> str:
        return next((each.batch.asset for each in reversed(self.batches) if each.batch.asset), "")

    @property
    def title(self) -> str:
        """Its asset's key, unless it was given a name of its own."""
        return self.asset if self.asset.replace("/", "__") == self.name else self.name

    @property
    def owners(self) -> tuple[str, ...]:
        return self.latest.batch.provenance.owners if self.latest else ()

    @property
    def _is_red(self) -> bool:
        return bool(self.telling and self.verdicts[self.telling.batch.id] in health.RED)


@dataclass(frozen=True)
class Status:
    """Tables come worst first, and incidents newest first.

    >>> import pandas as pd, dq_core
    >>> _ = dq_core.TableMonitor("returns").check(pd.DataFrame({"amount": [9.5]}))
    >>> next(each.health for each in Status.read().tables if each.name == "returns")
    'not_judged'
    """

    stores: Stores
    tables: Sequence[TableStatus]
    incidents: Sequence[Incident]
    at: datetime

    @classmethod
    def read(cls, stores: Stores | None = None, batches: int = BATCHES) -> Self:
        """With that many batches of each table. Nothing is stored."""
        stores, now = stores or Stores(), utc_now()
        incidents = sorted(Incidents(stores).update(save=False), key=lambda each: each.began, reverse=True)
        shown_by = defaultdict(list)
        for incident in incidents:
            for name in {failure.monitor for failure in incident.failures}:
                shown_by[name].append(incident)
        models = stores.registry.champions()
        states = stores.results.read_many(sorted({*stores.results.monitors(), *models}), batches)
        tables = [
            TableStatus(
                name,
                _with_overdue_load(state, now),
                shown_by[name],
                models.get(name),
                [each for each in state.mutes if each.until > now],
            )
            for name, state in states.items()
        ]
        return cls(stores, sorted(tables, key=lambda each: health.rank(each.health)), incidents, now)

    @property
    def open_incidents(self) -> list[Incident]:
        """Those that nobody has acknowledged come first."""
        return sorted(
            (each for each in self.incidents if each.is_open), key=lambda each: each.status != "open"
        )

    @property
    def counts(self) -> dict[str, int]:
        """Of tables, by health."""
        return dict(Counter(each.health for each in self.tables))

    @property
    def headline(self) -> str:
        count = len(self.open_incidents)
        return f"{count or 'No'} open incident{'s' * (count > 1)}"

    @property
    def summary(self) -> str:
        counts = ", ".join(f"{count:,} {health.worded(word)}" for word, count in self.counts.items())
        return f"{self.headline}. Tables: {counts or 'none'}."

    def report(self) -> Report:
        listed = [
            (
                each.title,
                Mark(each.health),
                each.latest and each.latest.batch.label,
                each.latest and each.latest.rows,
                each.model and each.model.version,
                ", ".join(incident.id for incident in each.incidents if incident.is_open),
            )
            for each in self.tables
        ]
        shown = Report(Table(["Table", "Health", "Newest batch", "Rows", "Model", "Incident"], listed))
        for each in self.open_incidents:
            title = f"Incident {each.id} in {each.table}, since {each.first_batch}"
            shown += Report(Heading(title, each.status), Text(each.description))
            if each.note or each.author:
                shown += Report(Text(f"{each.author or 'Note'}: {each.note or 'is on it.'}"))
            if each.status == "open":
                shown += Report(Code(f"dq acknowledge {each.id}"))
        late = [each for each in self.tables if each.health in health.RED and not each.incidents]
        return shown + Report(
            *(Text(f"{each.title}: {each.summary}") for each in late), Heading(self.summary)
        )

    def data(self) -> dict[str, Any]:
        """For JSON."""
        monitors = [
            {
                "name": each.name,
                "asset": each.asset or None,
                "health": each.health,
                "summary": each.summary,
                "batch": each.latest and each.latest.batch.label,
                "time": each.latest and each.latest.batch.time,
                "rows": each.latest and each.latest.rows,
                "model_version": each.model and each.model.version,
                "owners": each.owners,
                "incidents": [incident.id for incident in each.incidents if incident.is_open],
                "mutes": each.mutes,
            }
            for each in self.tables
        ]
        incidents = [vars(each) | {"affected": each.affected} for each in self.open_incidents]
        return {"at": self.at, "monitors": monitors, "incidents": incidents}


def _with_overdue_load(state: State, now: datetime) -> State:
    """The sensor records a load that did not come. If it has stopped too, the table must not stay green."""
    is_watched = state.batches and loads.FRESHNESS_CHECK in state.batches[-1].outcomes
    is_muted = any(each.check_name == loads.FRESHNESS_CHECK and each.until > now for each in state.mutes)
    missed = loads.missed(state, now, MonitorOptions.checked({})) if is_watched and not is_muted else None
    return state.with_record(missed) if missed else state
