"""Keeping the stored incidents up to date, and acting on them."""

from collections import defaultdict
from dataclasses import replace
from datetime import timedelta

from dq_core.errors import ConfigError
from dq_core.monitor.incidents.grouping import grouped
from dq_core.monitor.table_monitor import TableMonitor
from dq_core.storage.batches import State, utc_now
from dq_core.storage.incidents import Incident
from dq_core.storage.stores import Stores

_BATCHES = 100  # of each monitor, in which episodes are looked for
_LONGEST_CHECK = timedelta(days=1)  # a verdict is stored at most this long after it was made


class Incidents:
    """The incidents of every monitor in the stores.

    >>> import pandas as pd
    >>> monitor = TableMonitor("refunds")
    >>> rows = pd.DataFrame({"amount": [9.5, 12.0], "city": ["Oslo", "Rome"]})
    >>> _ = monitor.check(rows, time="2024-01-01"), monitor.check(rows[["amount"]], time="2024-01-02")
    >>> [(each.table, each.columns, each.status) for each in Incidents().update()]
    [('refunds', ('city',), 'open')]
    """

    def __init__(self, stores: Stores | None = None) -> None:
        self._stores = stores or Stores()

    def update(self, *, save: bool = True, deployment: str = "") -> list[Incident]:
        """All of them as of now, oldest first. Only monitors that have failed of late are read.

        Args:
            deployment: Leave out those of monitors that another deployment owns.
        """
        results = self._stores.results
        stored = results.incidents()
        seen = max((each.seen for each in stored), default=None)
        names = results.written_since(seen and seen - _LONGEST_CHECK, failed=True)
        names |= {failure.monitor for each in stored if each.is_open for failure in each.failures}
        found = {each.id: each for each in stored}
        changed = [
            replace(each, at=utc_now())
            for each in grouped(self._with_ancestors(names), stored)
            if each != found.get(each.id)
        ]

        def ours(incident: Incident) -> bool:
            return not deployment or incident.deployment in ("", deployment)

        if save:
            results.save_incidents(filter(ours, changed))
        found |= {each.id: each for each in changed}
        return [each for each in found.values() if ours(each) and each.status != "merged"]

    def get(self, incident_id: str) -> Incident:
        found = self.update()
        for incident in found:
            if incident.id == incident_id:
                return incident
        listed = ", ".join(f"{each.id} ({each.table})" for each in found if each.is_open) or "none"
        raise ConfigError(f"There is no incident {incident_id!r}. The open ones are: {listed}.")

    def acknowledge(self, incident_id: str, *, note: str = "", author: str = "") -> Incident:
        """Say that someone is on it. It stays open until the data is right again."""
        incident = self.get(incident_id)
        if not incident.is_open:
            raise ConfigError(f"Incident {incident_id} is already {incident.status}.")
        incident = replace(incident, status="acknowledged", note=note, author=author, at=utc_now())
        self._stores.results.save_incidents([incident])
        return incident

    def accept(self, incident_id: str, *, change: bool = False, note: str = "", author: str = "") -> Incident:
        """Accept its failed batches, in every table. With ``change``, they are the new normal."""
        batches = defaultdict(list)
        for failure in self.get(incident_id).failures:
            batches[failure.monitor].append(failure.batch_id)
        for name, ids in batches.items():
            monitor = TableMonitor(name, stores=self._stores)
            state = monitor.state()
            records = filter(None, map(state.get, ids))
            if standing := [each.batch for each in records if not state.is_replaced(each)]:
                monitor.accept(*standing, change=change, note=note, author=author)
        return self.get(incident_id)

    def _with_ancestors(self, names: set[str]) -> dict[str, State]:
        """Healthy tables in between carry the lineage, and show which columns were right upstream."""
        results = self._stores.results
        states = results.read_many(sorted(names), _BATCHES)
        wanted = {
            key
            for state in states.values()
            for each in state.batches[-1:]
            for key in each.batch.provenance.upstream
        }
        if wanted:
            others = results.read_many([name for name in results.monitors() if name not in names], 1)
            states |= {name: replace(state, batches=_passed(state)) for name, state in others.items()}
        return states


def _passed(state: State) -> tuple:
    """Without outcomes, since their failures are long dealt with."""
    return tuple(replace(record, outcomes={}) for record in state.batches)
