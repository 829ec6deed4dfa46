"""One table under watch."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from datetime import datetime, time
from typing import TYPE_CHECKING, Any, Self, Unpack, get_args

from dq_core.errors import ConfigError, NotEnoughDataError, ReadOnlyError
from dq_core.metrics.keys import Time, as_datetime
from dq_core.monitor import loads, reviews
from dq_core.monitor.checks import badges
from dq_core.monitor.mutes import new_mute
from dq_core.monitor.options import MOST_BATCHES, MonitorKeywords, MonitorOptions
from dq_core.monitor.report import BatchReport
from dq_core.monitor.reviews import BatchName
from dq_core.monitor.session import ModelInUse, Session
from dq_core.monitor.source import DEFAULT_WINDOW, LoaderSource, MemorySource, Source
from dq_core.monitor.window import Window
from dq_core.storage.batches import Action, Batch, BatchRecord, Claim, Review, State, Training, utc_now
from dq_core.storage.stores import Stores

if TYPE_CHECKING:
    from dq_core.monitor.policy import Due
    from dq_core.monitor.run import Load
    from dq_core.monitor.training import Trained, Trainer
    from dq_core.storage.registry import ModelVersion
    from dq_core.storage.result_rows import Event

_BATCHES_A_COMMIT = 100
_EARLIER_BATCHES = 100  # of its group, that a check knows


class TableMonitor:
    """Checks each batch of a table, records verdicts and decisions, and keeps a model trained.

    Args:
        name: Its model, history and results are stored under this.
        stores: By default, those of the environment.
        loader: Gives an earlier batch again, for training, from its time: a datetime with a zone. Without
            one, training uses the latest frames that this object checked.
        **options: See ``docs/options.md``.

    >>> import pandas as pd
    >>> monitor = TableMonitor("orders")
    >>> rows = pd.DataFrame({"price": [9.5, 12.0], "city": ["Oslo", "Rome"]})
    >>> monitor.check(rows, time="2024-01-01").passed
    True
    >>> report = monitor.check(rows.drop(columns="city"), time="2024-01-02")
    >>> report.passed, report.columns[0]
    (False, 'city')
    """

    def __init__(
        self,
        name: str,
        *,
        stores: Stores | None = None,
        loader: Callable[[datetime], Any] | None = None,
        **options: Unpack[MonitorKeywords],
    ) -> None:
        if not (isinstance(name, str) and name):
            raise ConfigError(f"A monitor's name is text, such as 'orders', not {name!r}.")
        if not (loader is None or callable(loader)):
            raise ConfigError(f"loader is {loader!r}. Give a function from a batch's time to its rows.")
        checked = MonitorOptions.checked(options)
        kept = MemorySource(checked.window or DEFAULT_WINDOW, checked.max_rows)
        self._set_up(name, checked, stores or Stores(), LoaderSource(loader) if loader else kept)

    @classmethod
    def on(
        cls,
        source: Source,
        name: str,
        options: MonitorOptions,
        stores: Stores,
        *,
        deployment: str = "",
        read_only: bool = False,
        run_id: str = "",
    ) -> Self:
        """For an orchestrator. The first ``deployment`` to store anything owns it; others only read."""
        monitor = cls.__new__(cls)
        monitor._set_up(name, options, stores, source)
        monitor._deployment, monitor._read_only, monitor._run_id = deployment, read_only, run_id
        return monitor

    def _set_up(self, name: str, options: MonitorOptions, stores: Stores, source: Source) -> None:
        self.name, self.options, self.stores, self.source = name, options, stores, source
        self.badges = badges(options)
        self._deployment, self._read_only, self._run_id = "", False, ""

    def state(self) -> State:
        """The recent batches with their verdicts, and the decisions and trainings."""
        return self.stores.results.read(self.name)

    def check(self, frame: Any, *, time: Time | Batch | None = None, save: bool = True) -> BatchReport:
        """Judge a batch with every check.

        Args:
            time: The batch's place in the history; only earlier batches are its baseline, and checking a
                time again replaces it. Without one, the frame is the whole table as it is now.
            save: Off to store nothing.
        """
        from dq_core.engines import wrap

        table = wrap(frame)  # what is no table is the caller's mistake, and no batch
        batch = time if isinstance(time, Batch) else _batch_at(time)
        (report,) = self._check([batch], lambda _: nullcontext(table), list(self.badges), save)
        if report.saved and report.record.rows is not None:
            self.source.offer(batch, frame, report.record.rows)
        return report

    def check_batches(
        self, batches: Sequence[Batch], *, only: Collection[str] | None = None, save: bool = True
    ) -> Iterator[BatchReport]:
        """Judge batches of the source, given oldest first, with ``only`` these checks."""
        names = [name for name in self.badges if only is None or name in only]
        for start in range(0, len(batches), _BATCHES_A_COMMIT):
            yield from self._check(batches[start : start + _BATCHES_A_COMMIT], self.source.load, names, save)

    def next_load_due(self, state: State | None = None) -> datetime | None:
        """When the next load is overdue. None until the table's rhythm is known."""
        return loads.next_due(state or self.state()) if self.options.freshness_check else None

    def check_freshness(self, now: Time | None = None, state: State | None = None) -> BatchReport | None:
        """Store and return a failure if a load is overdue, once for each that is missed. It reads no rows."""
        state = state or self.state()
        missed = self.options.freshness_check and loads.missed(state, _moment(now), self.options)
        if not missed or self.refusal(state):
            return None
        self._store(state, [missed])
        return BatchReport(self.name, missed, tuple(missed.outcomes), saved=True)

    def accept(
        self, *batches: BatchName, change: bool = False, note: str = "", author: str = ""
    ) -> list[BatchRecord]:
        """Say that batches were right. With ``change``, they are the new normal, and baselines restart."""
        return self.review("accept_change" if change else "accept", batches, note=note, author=author)

    def exclude(self, *batches: BatchName, note: str = "", author: str = "") -> list[BatchRecord]:
        """Keep batches out of every baseline and model."""
        return self.review("exclude", batches, note=note, author=author)

    def withdraw(self, *batches: BatchName, note: str = "", author: str = "") -> list[BatchRecord]:
        """Take back the decision on batches."""
        return self.review("withdraw", batches, note=note, author=author)

    def review(
        self, action: Action, batches: Sequence[BatchName] = (), *, note: str = "", author: str = ""
    ) -> list[BatchRecord]:
        """Decide on batches, by time, label or id. By default, on the newest that failed in a row."""
        if action not in get_args(Action):
            raise ConfigError(f"action is {action!r}. Choose one of: {', '.join(get_args(Action))}.")
        if action == "withdraw" and not batches:
            raise ConfigError("Name the batches whose decision you withdraw.")
        try:
            state = self.state()
            chosen = [record for name in batches for record in reviews.named(state, self.name, name)]
        except ConfigError:  # perhaps older than the recent ones
            state = self.stores.results.read(self.name, batches=None)
            chosen = [record for name in batches for record in reviews.named(state, self.name, name)]
        unique = {record.batch.id: record for record in chosen or reviews.failing(state, self.name)}
        at = utc_now()
        decided = [
            replace(record, review=Review(record.batch, action, note, author, at))
            for record in sorted(unique.values(), key=lambda record: record.batch.time)
        ]
        self._store(state, [record.review for record in decided if record.review])
        return decided

    def mute(
        self, *, column: str = "", check: str = "", until: Time | None, note: str = "", author: str = ""
    ) -> None:
        """Let a column or a check fail nothing until a date. ``until=None`` ends that now."""
        state = self.state()
        self._store(state, [new_mute(state, column, check, until, note, author)])

    def model(self) -> ModelInUse | None:
        """The pinned version or the champion. None only if there has never been one."""
        return Session(self.name, self.options, self.stores, self.state()).model

    def training_due(self, now: Time | None = None, state: State | None = None) -> "Due":
        """Whether there is cause to train, and why."""
        from dq_core.monitor import policy

        state = state or self.state()
        if not self.options.row_check:
            return policy.Due(None, "This monitor has no row model.")
        if refusal := self.refusal(state):
            return policy.Due(None, refusal)
        window, champion = (
            Window.of(state, self.source, self.options),
            self.stores.registry.champion(self.name),
        )
        return policy.decide(self.options, state, window, champion, _moment(now))

    def train_if_due(self, now: Time | None = None) -> "Trained | None":
        """Train if there is cause to. The result becomes the champion if it passes the gate."""
        due = self.training_due(now)
        try:
            return self.train(now, due=due) if due.cause else None
        except NotEnoughDataError:  # recorded; the next good batch brings another attempt
            return None

    def catch_up(self) -> State:
        """Judge the recent batches of the source that no check has seen."""
        return self._trainer().catch_up()

    def train(
        self,
        now: Time | None = None,
        *,
        due: "Due | None" = None,
        tags: Mapping[str, str] | None = None,
        parent_run_id: str | None = None,
    ) -> "Trained":
        """Train on the recent good batches now, and promote the result if it passes the gate."""
        from dq_core.monitor.policy import Due

        trainer = self._trainer()
        due = due or Due("asked for", "A person asked for it.")
        return trainer.train(trainer.catch_up(), due, _moment(now), tags or {}, parent_run_id)

    def train_on(self, frame: Any, *, promote: bool = True) -> "Trained":
        """Learn from rows that you vouch for, with no gate."""
        from dq_core.engines import wrap
        from dq_core.monitor.training import Trained
        from dq_core.rows.training import train

        state, registry, began = self._writable(self.state()), self.stores.registry, utc_now()
        tags = {"cause": "given rows", "reason": "A person gave it rows to learn from."}
        with registry.training_run(self.name) as run_id:
            model = train(
                frame, redact=self.options.redacted_among(wrap(frame).columns), **self.options.training
            )
            version = registry.save(self.name, model, run_id=run_id, tags=tags, promote=promote)
        summary = f"Version {version.version} learned from {model.training_rows:,} given rows."
        if promote:
            rows, cause = model.training_rows, tags["cause"]
            self._store(
                state, [Training("promoted", summary, version.version, rows=rows, cause=cause, at=began)]
            )
        return Trained(summary, version, model)

    def rollback(self, version: int | None = None) -> "ModelVersion":
        """Use the champion before this one, or that version. Acceptances behind the undone model lapse."""
        state, registry = self._writable(self.state()), self.stores.registry
        champion = registry.rollback(self.name) if version is None else registry.promote(self.name, version)
        self._store(state, reviews.undone_reviews(state, champion.version, utc_now()))
        return champion

    def adopt(self, deployment: str | None = None) -> None:
        """Take the stores as they are for this monitor's whole past, and hand it to a deployment.

        By default that is the caller's own or, outside any, the next one that checks a batch.
        """
        owner = self._deployment if deployment is None else deployment
        self.stores.results.append(self.name, [Claim(owner, adopted=True)])

    def refusal(self, state: State) -> str:
        """Why this caller may not change the monitor, if it may not."""
        if self._read_only:
            return f"{self.name} is read-only here, so nothing is stored."
        if self._deployment and state.owner not in ("", self._deployment):
            return (
                f"Another deployment owns {self.name}, so nothing is stored. "
                f"To hand it to this one: dq adopt --name {self.name} --to {self._deployment}"
            )
        return ""

    def _check(
        self, batches: Sequence[Batch], load: "Load", names: list[str], save: bool
    ) -> list[BatchReport]:
        from dq_core.monitor.run import Run

        depth = MOST_BATCHES * 2 if any(batch.group for batch in batches) else _EARLIER_BATCHES
        state = self.stores.results.read(
            self.name, depth + len(batches), max(batch.time for batch in batches)
        )
        session = Session(self.name, self.options, self.stores, state, names, batches, self.source)
        run = Run(session, self.badges, self._run_id)
        reports = [run.judge(batch, load) for batch in batches]
        if not save or (notice := self.refusal(state)):
            return [replace(report, notice=notice if save else "") for report in reports]
        session.save()
        self._store(state, run.events)
        if (
            not state.batches
            and not self.stores.results.read(self.name, 1 + len(batches)).batches[len(batches) :]
        ):
            reports[0] = replace(reports[0], notice=f"This batch starts the monitor {self.name}.")
        return [replace(report, saved=True) for report in reports]

    def _trainer(self) -> "Trainer":
        from dq_core.monitor.training import Trainer

        self._writable(self.stores.results.read(self.name, 1))
        return Trainer(self.name, self.options, self.stores, self.source, self.check_batches)

    def _writable(self, state: State) -> State:
        if refusal := self.refusal(state):
            raise ReadOnlyError(refusal)
        return state

    def _store(self, state: State, events: "Sequence[Event]") -> None:
        claims = [Claim(self._deployment)] if not self._writable(state).owner and self._deployment else []
        self.stores.results.append(self.name, [*claims, *events])


def _moment(now: Time | None) -> datetime:
    return utc_now() if now is None else as_datetime(now)


def _batch_at(given: Time | None) -> Batch:
    if given is None:
        return Batch(utc_now())
    moment = as_datetime(given)
    is_day = moment.time() == time.min
    return Batch(
        moment, moment.date().isoformat() if is_day else moment.isoformat(" ").removesuffix("+00:00")
    )
