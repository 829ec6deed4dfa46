"""One tick of the sensor. It looks only at monitors that have news, and at a few others in turn."""

import json
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from itertools import takewhile
from typing import Self

import dagster as dg

from dq_assets import internals
from dq_assets.monitor import Monitor
from dq_assets.monitoring import model_page
from dq_assets.monitoring.badges import corrections
from dq_assets.monitoring.connection import connect
from dq_assets.monitoring.trainings import Trainings
from dq_core.errors import DQError
from dq_core.monitor.table_monitor import TableMonitor
from dq_core.storage.batches import State
from dq_core.storage.stores import Stores

SECONDS = 30.0  # Dagster ends a tick after 60, and its progress would be lost

_IN_TURN = 5  # this finds what no write announces: a model's age, a schedule, changed options
_READ_TOGETHER = 20
_MOST_TOLD = 5
_WRITE_SECONDS = 120  # from a record's time to its commit; one that took longer is found in its turn


@dataclass
class Place:
    """The cursor.

    Attributes:
        read: For each store, its revision and the time when it was last read.
        changed: Monitors whose badges may disagree with the store, in the order in which to look.
        training: Those with a training due.
        alarms: When each one's next load is late.
        turn: The last that was looked at in its turn.
    """

    read: dict[str, tuple[str, float]] = field(default_factory=dict)
    changed: list[str] = field(default_factory=list)
    training: list[str] = field(default_factory=list)
    alarms: dict[str, float] = field(default_factory=dict)
    turn: str = ""

    @classmethod
    def of(cls, cursor: str | None) -> Self:
        try:
            return cls(**json.loads(cursor or "{}"))
        except (ValueError, TypeError):  # a person edited it
            return cls()


class Tick:
    def __init__(
        self, monitors: Sequence[Monitor], context: dg.SensorEvaluationContext, now: datetime
    ) -> None:
        self._deadline = time.monotonic() + SECONDS
        self._monitors = {monitor.name: monitor for monitor in monitors}
        self._context, self._now = context, now
        self._place = Place.of(context.cursor)
        self._trainings = Trainings(context.instance, now, set(self._monitors))
        self._opened: dict[tuple[str, str | None], Stores] = {}
        self._reasons: dict[str, str] = {}

    def run(self) -> list[dg.RunRequest] | dg.SkipReason:
        place = self._place
        self._find_news()
        turns = self._turns()
        late = [name for name, due in place.alarms.items() if due <= self._now.timestamp()]
        waiting = place.training if place.training and not self._trainings.full else []
        names = [
            each
            for each in dict.fromkeys([*late, *place.changed, *turns, *waiting])
            if each in self._monitors
        ]
        only_waiting = set(waiting).difference(late, place.changed, turns)
        for name, state in self._states(names):
            if name in only_waiting and self._trainings.full:
                break
            try:
                self._reasons[name] = self._look_at(self._monitors[name], state)
            except DQError as error:  # one broken monitor must not stop the others
                if len(self._monitors) == 1:
                    raise
                self._context.log.error(f"{name}: {error}")
                self._reasons[name] = str(error)
            if not self._in_time():
                break
        # Whatever was begun goes to the back, so that a slow monitor does not starve the rest.
        place.changed = sorted(self._known(place.changed), key=self._reasons.__contains__)
        place.training = sorted(self._known(place.training), key=self._reasons.__contains__)
        place.alarms = {name: place.alarms[name] for name in self._known(list(place.alarms))}
        place.turn = [place.turn, *takewhile(self._reasons.__contains__, turns)][-1]
        self._context.update_cursor(json.dumps(asdict(place)))
        return self._trainings.requests or dg.SkipReason(self._summary())

    def _find_news(self) -> None:
        place, served = self._place, defaultdict(list)
        for monitor in self._monitors.values():
            served[self._stores(monitor)].append(monitor)
        for stores, monitors in served.items():
            revision, began = stores.results.revision(), time.time()
            known, read_at = place.read.get(stores.results_table, (None, 0.0))
            if revision != known:
                since = datetime.fromtimestamp(read_at - _WRITE_SECONDS, UTC) if known else None
                written = stores.results.written_since(since)
                news = [each.name for each in monitors if each.name in written]
                place.changed = list(dict.fromkeys([*place.changed, *news]))
            place.read[stores.results_table] = revision, began
            # Only the deployment that owns the monitors may take over an alias from MLflow.
            table = connect(monitors[0], self._context, stores=stores)
            if not table.refusal(stores.results.read(table.name, 1)):
                stores.registry.sync(table.name if len(monitors) == 1 else None)

    def _look_at(self, monitor: Monitor, state: State) -> str:
        place, name, instance = self._place, monitor.name, self._context.instance
        table = connect(monitor, self._context, stores=self._stores(monitor))
        state = self._watch_loads(table, state)
        if name in place.changed:
            for evaluation in corrections(monitor, table, state, instance):
                internals.report(instance, [evaluation])
                if not self._in_time():
                    return "Some of its badges follow in the next tick."
            place.changed.remove(name)
        if monitor.options.row_check and not table.refusal(state):
            told = model_page.correction(monitor, table.stores.registry, instance)
            if told and not self._trainings.running(monitor):
                instance.report_runless_asset_event(told)
        due = table.training_due(self._now, state)
        if due.cause:
            if name not in place.training:
                place.training.append(name)
            if obstacle := self._trainings.obstacle(monitor):
                return f"{due.reason} {obstacle}"
            due = table.training_due(self._now)  # a training may have ended while the runs were being read
        if due.cause:
            self._context.log.info(f"{name}: {due.reason}")
            self._trainings.request(monitor, due)
        elif name in place.training:
            place.training.remove(name)
        return due.reason

    def _watch_loads(self, table: TableMonitor, state: State) -> State:
        """Records a load that has not come, and notes when to look for the next."""
        place, name = self._place, table.name
        if missed := table.check_freshness(self._now, state):
            self._context.log.warning(f"{name}: {missed.checks[0].summary}")
            state = state.with_record(missed.record)
            if name not in place.changed:
                place.changed.append(name)
        place.alarms.pop(name, None)
        if (due := table.next_load_due(state)) and due > self._now:
            place.alarms[name] = due.timestamp()
        return state

    def _states(self, names: Sequence[str]) -> Iterator[tuple[str, State]]:
        for start in range(0, len(names), _READ_TOGETHER):
            chunk, by_store = names[start : start + _READ_TOGETHER], defaultdict(list)
            states: dict[str, State] = {}
            for name in chunk:
                by_store[self._stores(self._monitors[name])].append(name)
            for stores, stored in by_store.items():
                states |= stores.results.read_many(stored)
            yield from ((name, states[name]) for name in chunk)

    def _turns(self) -> list[str]:
        return sorted(self._monitors, key=lambda name: (name <= self._place.turn, name))[:_IN_TURN]

    def _stores(self, monitor: Monitor) -> Stores:
        setting = monitor.resource_key, monitor.options.mlflow_resource
        if setting not in self._opened:
            self._opened[setting] = monitor.stores(self._context)
        return self._opened[setting]

    def _known(self, names: Sequence[str]) -> list[str]:
        return [name for name in names if name in self._monitors]

    def _in_time(self) -> bool:
        return time.monotonic() < self._deadline

    def _summary(self) -> str:
        if len(self._monitors) == 1:
            return " ".join(self._reasons.values())
        left = len(self._place.changed)
        told = sorted(self._reasons, key=lambda name: name not in self._place.training)[:_MOST_TOLD]
        return "\n".join(
            [
                f"Looked at {len(self._reasons)} of {len(self._monitors)} tables"
                + (f"; {left} more follow in the next tick." if left else "."),
                *(f"{name}: {self._reasons[name]}" for name in told),
            ]
        )
