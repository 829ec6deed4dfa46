"""One tick of the alert sensor."""

import json
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from time import monotonic
from typing import Any

import dagster as dg

from dq_assets import internals
from dq_assets.alerts import runs
from dq_assets.alerts.alert import Alert, Event
from dq_assets.monitoring.connection import deployment_of
from dq_assets.resource import DQResource
from dq_core.errors import StoreError
from dq_core.monitor.incidents.tracker import Incidents
from dq_core.storage.batches import utc_now
from dq_core.storage.incidents import Incident
from dq_core.storage.stores import Stores

TICK_SECONDS = 30  # Dagster ends a tick after 60, and its progress would be lost
_FIRST_LOOK_BACK_SECONDS = 3_600
_LONGEST_WAIT = timedelta(minutes=30)  # for a run that may still find the origin further upstream
_WORSE_FACTOR, _WORSE_SHARE = 3, 0.1  # how much the share of faulty rows must grow, both ways


@dataclass(frozen=True)
class Subscription:
    """The arguments of ``build_alert_sensor``."""

    notify: Callable[[Alert], object]
    on_resolved: Callable[[Alert], object] | None
    monitors: Sequence[str] | None
    warnings: bool
    backfills: bool
    dagster_url: str


class Tick:
    """The cursor holds what was told of each incident, so an alert is repeated until it is delivered."""

    def __init__(self, subscription: Subscription, context: dg.SensorEvaluationContext) -> None:
        self._wanted = subscription
        self._context = context
        self._deadline = monotonic() + TICK_SECONDS
        fresh: dict[str, Any] = {name: {} for name in ("endings", "told", "revisions", "broken")}
        self._cursor = (
            {"since": time.time() - _FIRST_LOOK_BACK_SECONDS} | fresh | json.loads(context.cursor or "{}")
        )
        self._sent = 0
        self._errors: list[Exception] = []

    def run(self) -> dg.SkipReason:
        self._read_runs()
        for stores in self._stores():
            if not self._late:
                try:
                    self._tell_of_incidents(stores)
                except StoreError as error:
                    self._errors.append(error)
        # A tick that fails keeps no cursor, and would send its other alerts again.
        if self._errors and not self._sent:
            raise self._errors[0]
        self._context.update_cursor(json.dumps(self._cursor))
        rest = f" {len(self._errors)} failed, with {type(self._errors[0]).__name__}." if self._errors else ""
        return dg.SkipReason(f"Sent {self._sent} alerts.{rest}{' The next tick goes on.' * self._late}")

    @property
    def _late(self) -> bool:
        return monotonic() > self._deadline

    def _read_runs(self) -> None:
        instance, cursor = self._context.instance, self._cursor
        for run_id in runs.ended_runs(instance, cursor["endings"], cursor["since"]):
            if self._late:
                return
            for result in runs.monitors_results(instance, run_id):
                told = {name: value.value for name, value in result.metadata.items()}
                if told["stored_batch"] and "results_table" in told:
                    cursor["revisions"].setdefault(told["results_table"], "")
                    cursor["broken"].pop(told["monitor"], None)
                elif told["status"] == "error" and not told["stored_batch"] and "results_table" not in told:
                    alert = runs.unstored_alert(result, run_id, self._wanted.dagster_url)
                    if self._concerns([alert.monitor], alert.severity == dg.AssetCheckSeverity.ERROR):
                        # One broken store is one alert, however many monitors share it.
                        if not cursor["broken"] and not self._send(self._wanted.notify, alert):
                            return
                        cursor["broken"][alert.monitor] = True

    def _stores(self) -> Iterator[Stores]:
        """The default ones, those of this code location's resources, and others that results name."""
        repository = self._context.repository_def
        definitions = repository.get_top_level_resources() if repository else {}
        ours = {key: each for key, each in definitions.items() if internals.is_resource(each, DQResource)}
        with dg.build_resources(ours) as resources:
            known = [Stores(), *(getattr(resources, key).stores() for key in ours)]
        by_table = {stores.results_table: stores for stores in known}
        for table in dict.fromkeys([*by_table, *self._cursor["revisions"]]):
            yield by_table.get(table) or Stores(results_table=table, batches_table=f"{table}/none")

    def _tell_of_incidents(self, stores: Stores) -> None:
        revision, told = stores.results.revision(), self._cursor["told"]
        if revision == self._cursor["revisions"].get(stores.results_table):
            return
        done = True
        for incident in Incidents(stores).update(deployment=deployment_of(self._context.instance)):
            event = self._news(incident, told.get(incident.id))
            if event and (self._late or (event == "opened" and self._still_running(incident))):
                done = False
            elif event:
                done &= self._tell(incident, event)
        if done:
            self._cursor["revisions"][stores.results_table] = revision
            self._forget(stores)

    def _news(self, incident: Incident, told: Sequence[Any] | None) -> Event | None:
        if told is None or (told[0] == "closed" and incident.is_open):
            recent = incident.is_open or incident.seen.timestamp() >= self._cursor["since"]
            monitors = [failure.monitor for failure in incident.failures]
            wanted = self._concerns(monitors, incident.level == "error") and incident.status != "accepted"
            return (
                "opened" if recent and wanted and (self._wanted.backfills or not incident.old_data) else None
            )
        level, share, _ = told
        if not incident.is_open:
            return None if level == "closed" else "accepted" if incident.status == "accepted" else "resolved"
        grew = share and incident.share >= max(_WORSE_FACTOR * share, share + _WORSE_SHARE)
        return "worse" if grew or (level, incident.level) == ("warning", "error") else None

    def _tell(self, incident: Incident, event: Event) -> bool:
        alert, closes = Alert.of(incident, event, self._wanted.dagster_url), event in ("resolved", "accepted")
        if event == "worse":
            share = f" It now concerns {incident.share:.0%} of a batch's rows." if incident.share else ""
            alert = replace(alert, summary=alert.summary + share)
        function = self._wanted.on_resolved if closes else self._wanted.notify
        if function and not self._send(function, alert):
            return False
        self._cursor["told"][incident.id] = [
            "closed" if closes else incident.level,
            incident.share,
            time.time(),
        ]
        later = self._news(incident, self._cursor["told"][incident.id])  # it came and went between two ticks
        return self._tell(incident, later) if later else True

    def _forget(self, stores: Stores) -> None:
        """Keeps the cursor small: an incident that closed before ``since`` is never news."""
        cursor = self._cursor
        cursor["since"] = max(cursor["since"], time.time() - timedelta(days=30).total_seconds())
        cursor["told"] = {
            name: told
            for name, told in cursor["told"].items()
            if told[0] != "closed" or told[2] >= cursor["since"]
        }

    def _still_running(self, incident: Incident) -> bool:
        run = self._context.instance.get_run_by_id(incident.run_id) if incident.run_id else None
        return bool(run and not run.is_finished) and utc_now() - incident.seen < _LONGEST_WAIT

    def _concerns(self, monitors: Sequence[str], is_error: bool) -> bool:
        wanted = self._wanted
        return (is_error or wanted.warnings) and (
            not wanted.monitors or bool({*monitors} & {*wanted.monitors})
        )

    def _send(self, function: Callable[[Alert], object], alert: Alert) -> bool:
        try:
            function(alert)
        except Exception as error:  # the other alerts still go out
            self._errors.append(error)
            return False
        self._sent += 1
        return True
