"""What an alert says."""

import json
from dataclasses import dataclass
from typing import Literal, Self

import dagster as dg

from dq_core.monitor.links import DagsterLinks
from dq_core.storage.incidents import Incident

Event = Literal["opened", "worse", "resolved", "accepted"]


@dataclass(frozen=True)
class Alert:
    """One incident, told of by its origin: the most upstream table that shows it. All text is plain.

    Attributes:
        check_name: The first check that failed there, with its ``partition`` and ``run_id``.
        link: To that check in Dagster. It is only a path unless the sensor knows Dagster's address.
        affected: The other tables that show it.
        incident: None if the check could not even store its result.
    """

    monitor: str
    asset_key: dg.AssetKey
    check_name: str
    partition: str | None
    severity: dg.AssetCheckSeverity
    summary: str
    run_id: str
    owners: tuple[str, ...] = ()
    link: str = ""
    affected: tuple[dg.AssetKey, ...] = ()
    event: Event = "opened"
    incident: Incident | None = None

    @classmethod
    def of(cls, incident: Incident, event: Event, dagster_url: str) -> Self:
        key = dg.AssetKey.from_user_string(incident.table)
        return cls(
            monitor=incident.monitor,
            asset_key=key,
            check_name=incident.check_name,
            partition=incident.partition or None,
            severity=dg.AssetCheckSeverity.ERROR if incident.level == "error" else dg.AssetCheckSeverity.WARN,
            summary=incident.description,
            run_id=incident.run_id,
            owners=incident.owners,
            link=check_link(dagster_url, key, incident.check_name),
            affected=tuple(map(dg.AssetKey.from_user_string, incident.affected)),
            event=event,
            incident=incident,
        )

    @property
    def title(self) -> str:
        where = self.asset_key.to_user_string() + (f" [{self.partition}]" if self.partition else "")
        prefix = "" if self.event == "opened" else f"{self.event.capitalize()}: "
        return f"{prefix}{self.check_name} failed on {where}"

    @property
    def text(self) -> str:
        return f"{self.title}: {self.summary}"

    def to_json(self) -> str:
        incident = self.incident
        return json.dumps(
            {
                "event": self.event,
                "incident": incident and incident.id,
                "monitor": self.monitor,
                "table": self.asset_key.to_user_string(),
                "check": self.check_name,
                "partition": self.partition,
                "severity": self.severity.value,
                "summary": self.summary,
                "columns": incident.columns if incident else (),
                "began": incident and incident.began.isoformat(),
                "affected": [key.to_user_string() for key in self.affected],
                "owners": self.owners,
                "link": self.link,
                "run_id": self.run_id,
            }
        )


def check_link(dagster_url: str, key: dg.AssetKey, check: str) -> str:
    return DagsterLinks(dagster_url).check(key.to_user_string(), check)
