"""Whether to train now. Causes count from the last attempt, so that one cause gives one training."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from dq_assets import internals
from dq_assets.monitor import Monitor
from dq_assets.monitoring.window import Window
from dq_core.storage.batches import ROW_CHECK, Ledger, Training
from dq_core.storage.registry import ModelVersion


@dataclass(frozen=True)
class Decision:
    """``cause`` is None if there is none; ``reason`` says why either way."""

    cause: str | None
    reason: str


def decide(monitor: Monitor, ledger: Ledger, champion: ModelVersion | None, now: datetime) -> Decision:
    window = Window.of(monitor, ledger)
    if shortage := window.shortage(monitor.options.min_rows, first_model=champion is None):
        return Decision(None, shortage)
    last = ledger.trainings[-1] if ledger.trainings else None
    if champion is None:
        if last and last.outcome != "promoted" and last.batches == window.ids:
            return Decision(None, f"{last.summary} The next good batch brings another attempt.")
        return Decision("first model", f"There is no model, and {window.rows:,} good rows to learn from.")

    crowned = champion.promoted_at or champion.created_at
    if last is None or (last.version != champion.version and crowned > last.at):
        last = _chosen_by_hand(window, champion, crowned)
    is_new = set(window.ids) != set(last.batches)
    if is_new and (urgent := _urgent(ledger, window, last, champion)):
        return urgent
    routine = _routine(monitor, window, last, champion, now)
    if routine is None:
        reason = f"Version {champion.version} is up to date with the good batches."
        if ledger.batches and (failing := ledger.failing(ledger.batches[-1].batch.group)):
            reason += (
                f" Those from {failing[0].batch.label} on failed, and count only if a person accepts them."
            )
        return Decision(None, reason)
    if not is_new and routine.cause != "schedule":
        return Decision(None, f"{routine.reason} But no good batch has arrived since the last training.")
    rested = last.at + timedelta(minutes=monitor.options.cooldown_minutes)
    if now < rested:
        return Decision(None, f"{routine.reason} Cooling down until {rested:%Y-%m-%d %H:%M} UTC.")
    return routine


def _chosen_by_hand(window: Window, champion: ModelVersion, crowned: datetime) -> Training:
    """A rollback, or a model from the command line, counts as an attempt, and is not undone at once."""
    seen = [check for check in window.checks if (check.decided_at or check.at) <= crowned]
    ids, rows = tuple(check.batch.id for check in seen), sum(check.rows for check in seen)
    return Training(
        "promoted", "", champion.version, ids, window.groups, max(rows, champion.training_rows), crowned
    )


def _urgent(ledger: Ledger, window: Window, last: Training, champion: ModelVersion) -> Decision | None:
    """Causes that cannot repeat by themselves, and so skip the cooldown."""
    if last.outcome == "too few rows":
        return Decision("retry", "The last attempt had too few good rows, and there are new ones.")
    learned = ledger.training_of(champion.version)
    for check in ledger.batches:
        if check.decided_at is None or check.decided_at <= last.at:
            continue
        rows_failed = not check.passed.get(ROW_CHECK, True)
        if check.batch.id in window.ids and (rows_failed or check.decision == "accept_change"):
            return Decision("review", f"A person accepted {check.batch.label}.")
        if check.decision == "exclude" and learned and check.batch.id in learned.batches:
            return Decision("review", f"A person excluded {check.batch.label}, which the model learned from.")
    if unknown := set(window.groups) - set(last.groups):
        return Decision("new series", f"The model has not learned from {min(unknown)}.")
    if window.rows >= 2 * last.rows:
        return Decision("more data", f"The good rows have grown from {last.rows:,} to {window.rows:,}.")
    return None


def _routine(
    monitor: Monitor, window: Window, last: Training, champion: ModelVersion, now: datetime
) -> Decision | None:
    options = monitor.options
    tick = internals.last_cron_tick(options.cron, options.cron_timezone, now) if options.cron else None
    if tick and tick > last.at:
        return Decision("schedule", f"Training was due at {tick:%Y-%m-%d %H:%M %Z}.")
    for check in window.checks if options.retrain_on_drift else ():
        if check.drifted and check.model_version == champion.version and check.batch.id not in last.batches:
            return Decision("drift", f"{check.batch.label} passed, but has drifted from the training data.")
    if options.max_age_days is not None and now - last.at >= timedelta(days=options.max_age_days):
        return Decision("age", f"The last training was more than {options.max_age_days:g} days ago.")
    return None
